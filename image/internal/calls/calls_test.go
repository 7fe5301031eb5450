package calls

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
	"github.com/kubectl-lab/kubectl-lab/image/internal/container"
	"github.com/kubectl-lab/kubectl-lab/image/internal/nodetest"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

func TestMain(m *testing.M) { nodetest.Main(m) }

// The Services of the test's node. The one at .9 has no endpoints.
const (
	apiService, apiPod = "10.96.0.1:80", "10.244.1.3:50051"
	dnsService, dnsPod = "10.96.0.10:53", "10.244.1.3:53"
	emptyService       = "10.96.0.9:80"
	ruleset            = `flush ruleset
table ip services {
	chain choose {
		type nat hook prerouting priority -100
		ip daddr 10.96.0.1 tcp dport 80 dnat to 10.244.1.3:50051
		ip daddr 10.96.0.10 udp dport 53 dnat to 10.244.1.3:53
	}
	chain hairpin {
		type nat hook postrouting priority 100
		ip saddr 10.244.1.3 ip daddr 10.244.1.3 masquerade fully-random
	}
	chain empty {
		type filter hook forward priority 0
		ip daddr 10.96.0.9 reject
	}
}`
)

// node has the pods front and api, and a link to another node, on which remote runs.
type node struct {
	front, api, remote pod
	tap                *Tap
	got                nodetest.Lines
}

type pod struct {
	*container.Netns
	t testing.TB
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newNode(t testing.TB) *node {
	nodetest.Need(t, "nft", "nsenter", "sysctl")
	nodetest.Run(t, "sysctl -w net.ipv4.ip_forward=1 net.ipv6.conf.all.forwarding=1 net.ipv6.conf.default.accept_dad=0", "")
	nodetest.Run(t, "nft -f -", ruleset)
	n := &node{front: newPod(t, "veth2", 1, 2), api: newPod(t, "veth3", 1, 3), remote: newPod(t, "eth0", 2, 4)}
	nodetest.Run(t, "ip route add 10.96.0.0/16 dev eth0", "")
	return n
}

// newPod links a namespace to the node as the ptp plugin does, with the addresses 10.244.NETWORK.HOST and fd00:HOST::2.
func newPod(t testing.TB, link string, network, host int) pod {
	ns, err := container.NewNetns()
	must(t, err)
	p := pod{ns, t}
	fill := strings.NewReplacer("LINK", link, "NET", fmt.Sprint("10.244.", network), "HOST", fmt.Sprint(host), "FD", fmt.Sprint(ns.Fd())).Replace
	nodetest.Run(t, "ip -batch -", fill(`link add LINK up type veth peer name eth0 netns /proc/1/fd/FD
		address add NET.1/32 dev LINK
		address add fd00:HOST::1/64 dev LINK nodad
		route add NET.HOST/32 dev LINK`))
	p.run("ip -batch -", fill(`link set lo up
		link set eth0 up
		address add NET.HOST/32 dev eth0
		address add fd00:HOST::2/64 dev eth0 nodad
		route add default via NET.1 dev eth0 onlink
		route add default via fd00:HOST::1`))
	t.Cleanup(func() {
		nodetest.Run(t, "ip link delete "+link, "")
		_ = ns.Close()
	})
	return p
}

func (p pod) run(command, input string) {
	nodetest.Run(p.t, fmt.Sprintf("nsenter --net=/proc/1/fd/%d %s", p.Fd(), command), input)
}

func (n *node) look(t *testing.T, callers wire.Callers) {
	var err error
	n.tap, err = OnNode(t.Context(), "worker", callers, n.got.Emit)
	must(t, err)
}

func (p pod) dial(network, address string) (conn net.Conn, err error) {
	err = p.Do(func() (err error) {
		conn, err = net.DialTimeout(network, address, 900*time.Millisecond)
		return err
	})
	if err == nil {
		p.t.Cleanup(func() { _ = conn.Close() })
	}
	return conn, err
}

func (p pod) connect(address string) net.Conn {
	conn, err := p.dial("tcp", address)
	must(p.t, err)
	return conn
}

// serve obeys each byte that it gets: answer, close, reset, or else nothing.
func (p pod) serve(address string) {
	var listener net.Listener
	must(p.t, p.Do(func() (err error) {
		listener, err = net.Listen("tcp", address)
		return err
	}))
	p.t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go obey(conn)
		}
	}()
}

func obey(conn net.Conn) {
	defer conn.Close()
	for order := make([]byte, 1); ; {
		if _, err := conn.Read(order); err != nil {
			return
		}
		switch order[0] {
		case 'a':
			_, _ = conn.Write(order)
		case 'r':
			_ = conn.(*net.TCPConn).SetLinger(0)
			return
		case 'c':
			return
		}
	}
}

// ask gives an order after a pause that keeps it apart from the one before, and waits briefly for any reply.
func ask(conn net.Conn, order string) {
	time.Sleep(20 * time.Millisecond)
	_, _ = io.WriteString(conn, order)
	_ = conn.SetReadDeadline(time.Now().Add(300 * time.Millisecond))
	_, _ = conn.Read(make([]byte, 1))
}

// story tells in a word or two each line about the connections that were dialled to an address.
func (n *node) story(to string) string {
	Flush(n.tap)
	var told []string
	for _, line := range nodetest.All[lines.Line](&n.got) {
		var link lines.Link
		var words []string
		say := func(holds bool, word string) {
			if holds {
				words = append(words, word)
			}
		}
		switch line := line.(type) {
		case *lines.Call:
			link = line.Link
			say(line.Reused, "kept")
			say(line.Lookup, "lookup")
			say(line.Taken && line.Outcome != lines.Closed && line.Outcome != lines.Reset, "taken")
			// A slow machine may take any call for a bare connect and a kept one.
			if say(true, string(line.Outcome)); line.Outcome == lines.Connected && line.Duration > bareAfter {
				continue
			}
		case *lines.Hangup:
			link = line.Link
			say(line.ByCallee, "callee")
			say(line.Reset, "resets")
			say(!line.Reset, "closes")
		}
		if say(link.Found, "(found)"); link.To == to {
			told = append(told, strings.Join(words, " "))
		}
	}
	return strings.Join(told, ", ")
}

func (n *node) want(t *testing.T, to, story string) {
	t.Helper()
	if got := n.story(to); got != story {
		t.Errorf("the calls to %s:\ngot  %s\nwant %s", to, got, story)
	}
}

func TestEachWayInWhichACallEnds(t *testing.T) {
	for name, c := range map[string]struct {
		do   func(*node, net.Conn)
		want string
	}{
		"answered, and closed by the caller": {func(_ *node, c net.Conn) { ask(c, "a"); _ = c.Close() }, "ok, kept ok, closes"},
		"closed by the callee":               {func(_ *node, c net.Conn) { ask(c, "c") }, "ok, kept closed, callee closes"},
		"reset":                              {func(_ *node, c net.Conn) { ask(c, "r") }, "ok, kept reset, callee resets"},
		"taken and given up":                 {func(_ *node, c net.Conn) { ask(c, "-"); _ = c.Close() }, "ok, kept taken abandoned, closes"},
		"still waiting at the end":           {func(_ *node, c net.Conn) { ask(c, "-") }, "ok, kept taken open"},
		"sent on after the callee closed":    {func(_ *node, c net.Conn) { ask(c, "ac"); ask(c, "a") }, "ok, kept ok, callee closes, kept closed"},
		"lost and retransmitted": {func(n *node, c net.Conn) {
			n.api.run("ip address flush dev eth0", "")
			ask(c, "a")
			_ = c.Close()
		}, "ok, kept abandoned, closes"},
	} {
		for _, to := range []string{apiService, apiPod, "[fd00:3::2]:50051"} {
			t.Run(name+" "+to, func(t *testing.T) {
				n := newNode(t)
				n.api.serve(":50051")
				n.look(t, wire.Callers{})
				conn := n.front.connect(to)
				ask(conn, "a")
				c.do(n, conn)
				n.want(t, to, c.want)
			})
		}
	}
}

func TestACallNamesItsEndsAndItsTimes(t *testing.T) {
	n := newNode(t)
	n.api.serve(":50051")
	n.look(t, wire.Callers{})
	before := clock.Now()
	conn := n.front.connect(apiService)
	ask(conn, "a")
	between := clock.Now()
	ask(conn, "a")
	after := clock.Now()
	ask(n.api.connect(apiService), "a") // through the Service to itself

	got := nodetest.Await[*lines.Call](t, &n.got, 3)
	slices.SortFunc(got, func(a, b *lines.Call) int { return cmp.Compare(a.T, b.T) })
	first, second, own := got[0], got[1], got[2]
	if first.From != conn.LocalAddr().String() || first.Backend != apiPod || second.Backend != apiPod || own.Backend != apiPod {
		t.Errorf("got %+v, %+v and %+v", first, second, own)
	}
	const rounding = 0.1
	if first.T < before-rounding || first.T+first.Duration > between+rounding || first.Duration < 20 || second.T < between || second.T+second.Duration > after+rounding {
		t.Errorf("got %+v and %+v, within %f, %f and %f", first, second, before, between, after)
	}
	if second.Idle < 20 || second.Age < second.Idle+20 || second.T-second.Age-first.T > rounding {
		t.Errorf("got the age %f and the idle time %f", second.Age, second.Idle)
	}
}

func TestConnectsThatFail(t *testing.T) {
	n := newNode(t)
	nodetest.Run(t, "ip route add unreachable 10.244.9.0/24", "")
	n.look(t, wire.Callers{})
	for to, want := range map[string]string{
		apiService: "refused", emptyService: "refused", "[fd00:3::2]:81": "refused", "10.244.9.9:80": "unreachable", "10.96.0.77:80": "open",
	} {
		if _, err := n.front.dial("tcp", to); err == nil {
			t.Fatalf("connected to %s", to)
		}
		call := nodetest.Find(t, &n.got, func(c *lines.Call) bool { return c.To == to })
		if string(call.Outcome) != want || call.Taken || call.Reused || (call.Backend != "") != (to == apiService) {
			t.Errorf("%s: got %+v, want %s", to, call, want)
		}
	}
	if hangups := nodetest.All[*lines.Hangup](&n.got); len(hangups) > 0 {
		t.Errorf("got %+v", hangups[0])
	}
}

func TestConnectionsFromBeforeTheTapKeepTheirDirection(t *testing.T) {
	n := newNode(t)
	n.api.serve(":50051")
	n.api.serve(":65000") // above any caller's port
	used, idle, inbound := n.front.connect(apiService), n.front.connect("10.244.1.3:65000"), n.remote.connect(apiPod)
	n.look(t, wire.Callers{})
	ask(used, "a")
	ask(inbound, "a")
	must(t, idle.Close())
	n.want(t, apiService, "kept ok (found)")
	n.want(t, "10.244.1.3:65000", "closes (found)")
	if all := nodetest.All[lines.Line](&n.got); len(all) != 2 || nodetest.All[*lines.Call](&n.got)[0].Backend != apiPod {
		t.Errorf("got %d lines, the first %+v", len(all), all[0])
	}
}

func TestProbesScrapersAndOtherNodesPodsAreNoCallers(t *testing.T) {
	n := newNode(t)
	n.api.serve(":50051")
	n.remote.serve(":80")
	n.look(t, wire.Callers{
		Ignore: []netip.Addr{netip.MustParseAddr("10.244.1.2")},
		Node:   netip.MustParseAddr("10.244.2.1"), PodNetworks: []netip.Prefix{netip.MustParsePrefix("10.244.0.0/16")},
	})
	own, err := container.OwnNetns()
	must(t, err)
	defer own.Close()
	kubelet := pod{own, t}
	for _, caller := range []pod{kubelet, n.front, n.remote} {
		ask(caller.connect(apiPod), "ac")
	}
	ask(kubelet.connect("10.244.2.4:80"), "a") // as a proxy on the host's network
	n.want(t, "10.244.2.4:80", "ok")
	if all := nodetest.All[lines.Line](&n.got); len(all) != 1 {
		t.Errorf("got %d lines, the first %+v", len(all), all[0])
	}
}

func TestALookupEndsWithItsLastAnswer(t *testing.T) {
	n := newNode(t)
	n.look(t, wire.Callers{})
	lookUp := func(queries ...string) {
		conn, err := n.front.dial("udp", dnsService)
		must(t, err)
		for _, query := range queries {
			_, _ = io.WriteString(conn, query)
		}
		ask(conn, queries[0])
	}
	lookUp("a")
	refused := nodetest.Await[*lines.Call](t, &n.got, 1)[0]

	var server net.PacketConn
	must(t, n.api.Do(func() (err error) {
		server, err = net.ListenPacket("udp", ":53")
		return err
	}))
	defer server.Close()
	go func() {
		query := make([]byte, 1)
		for _, from, err := server.ReadFrom(query); err == nil; _, from, err = server.ReadFrom(query) {
			if query[0] == 'a' {
				_, _ = server.WriteTo(query, from)
			}
		}
	}()
	lookUp("a", "a")
	nodetest.Find(t, &n.got, func(c *lines.Call) bool { return c.Outcome == lines.OK })
	lookUp("a", "-")
	lost := nodetest.Find(t, &n.got, func(c *lines.Call) bool { return c.Outcome == lines.StillOpen })
	if refused.Outcome != lines.Refused || !refused.Lookup || !lost.Lookup || lost.Backend != dnsPod {
		t.Errorf("got %+v and %+v", refused, lost)
	}
}

func TestCallsBetweenTheContainersOfAPod(t *testing.T) {
	n := newNode(t)
	n.api.serve(":65000")
	old := n.api.connect("127.0.0.1:65000")
	ns, err := container.OpenNetns(fmt.Sprint("/proc/self/fd/", n.api.Fd()))
	must(t, err)
	n.tap, err = InPod(t.Context(), "worker", "uid", ns, n.got.Emit)
	must(t, err)
	ask(old, "a")
	ask(n.api.connect("[::1]:65000"), "c")
	_, _ = n.api.dial("tcp", "127.0.0.1:81")
	n.want(t, "127.0.0.1:65000", "kept ok (found)")
	n.want(t, "[::1]:65000", "closed, callee closes")
	n.want(t, "127.0.0.1:81", "refused")
	if call := nodetest.All[*lines.Call](&n.got)[0]; call.Within != "uid" {
		t.Errorf("got %+v", call)
	}
}

func TestNoPayloadLeavesTheKernel(t *testing.T) {
	n := newNode(t)
	n.api.serve(":50051")
	r, err := openRing(0, podBlocks)
	must(t, err)
	defer r.close()
	// Nothing takes the datagrams, so ICMP quotes them too.
	for _, to := range [][2]string{{"tcp", apiService}, {"tcp", "[fd00:3::2]:50051"}, {"udp", dnsService}, {"udp", "[fd00:3::2]:53"}, {"udp", "10.244.1.3:54"}} {
		conn, err := n.front.dial(to[0], to[1])
		must(t, err)
		_, _ = io.WriteString(conn, "####")
	}
	time.Sleep(2 * lag * time.Millisecond)
	seen := 0
	r.drain(func(s sighting) {
		if seen++; bytes.Contains(s.headers, []byte("####")) || bytes.HasSuffix(s.headers, []byte("###")) {
			t.Errorf("got %q", s.headers)
		}
	})
	if seen < 20 {
		t.Errorf("saw only %d packets", seen)
	}
}
