package flows

import (
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/ti-mo/conntrack"

	"github.com/kubectl-lab/kubectl-lab/image/internal/nodetest"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

func TestMain(m *testing.M) { nodetest.Main(m) }

const (
	serving  = "127.0.1.1:8080"
	refusing = "127.0.1.2:8080"
	silent   = "127.0.1.3:8080"
)

// A client's port chooses its backend. Port 81 is another Service.
const ruleset = `
table ip test {
	chain choose {
		type nat hook output priority -100
		tcp dport { 80, 81 } tcp sport 1000-1999 dnat to ` + serving + `
		tcp dport { 80, 81 } tcp sport 2000-2999 dnat to ` + refusing + `
		tcp dport { 80, 81 } tcp sport 3000-3999 dnat to ` + silent + `
	}
	chain lose {
		type filter hook input priority 0
		ip daddr 127.0.1.3 drop
	}
}`

var services byte

// start gives each test a Service of its own, so that they share no entry.
func start(t *testing.T) (*Follower, *nodetest.Lines, net.Listener) {
	t.Helper()
	nodetest.Need(t, "nft")
	nodetest.Run(t, "nft -f -", "flush ruleset"+ruleset)
	if err := Available(); err != nil {
		t.Skip(err)
	}
	listener, err := net.Listen("tcp", serving)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	services++
	var got nodetest.Lines
	f := New("worker", netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 96, 0, services}), 80), got.Emit)
	f.SetBackends([]string{serving, refusing, silent})
	if err := f.Start(t.Context()); err != nil {
		t.Fatal(err)
	}
	return f, &got, listener
}

func client(port int) string { return fmt.Sprintf("127.0.2.%d:%d", services, port) }

// dial returns nil if the connection fails.
func dial(t *testing.T, port int, to netip.AddrPort) net.Conn {
	dialer := net.Dialer{LocalAddr: net.TCPAddrFromAddrPort(netip.MustParseAddrPort(client(port)))}
	if port/1000 == 3 {
		dialer.Timeout = 200 * time.Millisecond
	}
	conn, err := dialer.Dial("tcp", to.String())
	if err == nil {
		t.Cleanup(func() { _ = conn.Close() })
	}
	return conn
}

func neighbour(service netip.AddrPort) netip.AddrPort { return netip.AddrPortFrom(service.Addr(), 81) }

func TestEveryConnectionHasABackendEvenIfItFails(t *testing.T) {
	f, got, _ := start(t)
	dial(t, 1001, neighbour(f.service))
	dial(t, 4000, f.service) // matches no rule
	if dial(t, 1000, f.service) == nil || dial(t, 2000, f.service) != nil || dial(t, 3000, f.service) != nil {
		t.Fatal("the backends do not serve, refuse and keep silent")
	}
	var said []string
	for _, line := range nodetest.Await[*lines.Connection](t, got, 3) {
		said = append(said, line.Node, line.From, line.Backend)
	}
	want := []string{"worker", client(1000), serving, "worker", client(2000), refusing, "worker", client(3000), silent}
	if !slices.Equal(said, want) {
		t.Errorf("got %v, want %v", said, want)
	}
}

func TestTheKernelTellsOnlyOfTheServicesAddress(t *testing.T) {
	f, _, _ := start(t)
	events, err := subscribe(f.service.Addr())
	if err != nil {
		t.Fatal(err)
	}
	defer events.Close()
	dial(t, 2001, netip.AddrPortFrom(f.service.Addr().Next(), 80))
	dial(t, 2002, f.service)
	_ = events.SetReadDeadline(time.Now().Add(time.Minute))
	messages, err := events.Receive()
	var first conntrack.Event
	if err != nil || first.Unmarshal(messages[0]) != nil || !isFor(f.service, *first.Flow) {
		t.Errorf("the first event is %+v (%v)", first.Flow, err)
	}
}

func TestEntriesThatPinADepartedBackendAreStale(t *testing.T) {
	f, got, listener := start(t)
	ended := dial(t, 1000, f.service)
	accepted, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	_ = accepted.Close()
	_, _ = io.Copy(io.Discard, ended)
	_ = ended.Close()
	dial(t, 1001, f.service)
	dial(t, 2000, f.service)
	dial(t, 3000, f.service)

	handshake := lines.Flow{Node: "worker", Client: client(3000), Backend: silent, State: "SYN_SENT", Unreplied: true}
	if stalled := nodetest.Await[*lines.Stalled](t, got, 1)[0]; stalled.Flow != handshake {
		t.Errorf("stalled: got %+v, want %+v", stalled.Flow, handshake)
	}
	if stale := nodetest.All[*lines.Stale](got); len(stale) > 0 {
		t.Fatalf("%+v is stale while its backend is listed", stale[0])
	}

	f.SetBackends([]string{})
	nodetest.Await[*lines.Stale](t, got, 2)
	dial(t, 1002, f.service) // once this is reported, earlier ones have had sweeps in which to repeat
	stale := nodetest.Await[*lines.Stale](t, got, 3)
	kept := lines.Flow{Node: "worker", Client: client(1001), Backend: serving, State: "ESTABLISHED"}
	if stale[0].Flow != kept || stale[1].Flow != handshake || stale[2].Client != client(1002) {
		t.Errorf("got %+v, %+v and %+v", stale[0].Flow, stale[1].Flow, stale[2].Flow)
	}
	if stalled := nodetest.All[*lines.Stalled](got); len(stalled) != 1 {
		t.Errorf("%d handshakes stalled, want 1", len(stalled))
	}
}

func TestFlushDeletesOnlyTheUnansweredHandshakesOfServices(t *testing.T) {
	f, _, _ := start(t)
	if _, err := FlushHandshakes(f.service); err != nil { // those of earlier tests
		t.Fatal(err)
	}
	dial(t, 1000, f.service)
	dial(t, 3000, f.service)
	dial(t, 3001, f.service)
	dial(t, 3002, neighbour(f.service))
	dial(t, 3003, netip.MustParseAddrPort(silent)) // no Service, so it pins nothing
	for _, want := range []int{3, 0} {
		if got, err := FlushHandshakes(f.service); got != want || err != nil {
			t.Errorf("deleted %d, %v; want %d", got, err, want)
		}
	}
}

func TestSaysWhenEventsAreOff(t *testing.T) {
	start(t)
	nodetest.Run(t, "tee /proc/sys/net/netfilter/nf_conntrack_events", "0")
	defer nodetest.Run(t, "tee /proc/sys/net/netfilter/nf_conntrack_events", "1")
	if Available() == nil {
		t.Error("events are said to be available")
	}
}

func TestIPVSNamesTheBackendToo(t *testing.T) {
	if _, err := os.Stat("/proc/net/ip_vs"); err != nil {
		t.Skip("needs IPVS, which hack/testbed/guest has")
	}
	nodetest.Need(t, "ipvsadm")
	f, got, _ := start(t)
	nodetest.Run(t, "tee /proc/sys/net/ipv4/vs/conntrack", "1") // as kube-proxy sets it
	nodetest.Run(t, "ipvsadm --restore", fmt.Sprintf("-A -t %s -s rr\n-a -t %[1]s -r %s -m\n", f.service, serving))
	defer nodetest.Run(t, "ipvsadm --clear", "")
	if dial(t, 4000, f.service) == nil {
		t.Fatal("the Service does not answer")
	}
	if line := nodetest.Await[*lines.Connection](t, got, 1)[0]; line.From != client(4000) || line.Backend != serving {
		t.Errorf("got %+v", line)
	}
}
