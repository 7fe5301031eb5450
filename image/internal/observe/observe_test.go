package observe

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
	"github.com/kubectl-lab/kubectl-lab/image/internal/container/containertest"
	"github.com/kubectl-lab/kubectl-lab/image/internal/nodetest"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

func TestMain(m *testing.M) { nodetest.Main(m) }

var shop = wire.Service{ClusterIP: "127.96.0.1", Port: 80}

const ruleset = `flush ruleset
table ip kube-proxy {
	chain shop { meta l4proto tcp dnat to 127.0.1.1:8080 ; }
	map service-ips {
		type ipv4_addr . inet_proto . inet_service : verdict
		elements = { 127.96.0.1 . tcp . 80 : goto shop }
	}
	chain output {
		type nat hook output priority -100
		ip daddr . meta l4proto . th dport vmap @service-ips
	}
}`

// agent is a plugin's view of an observer.
type agent struct {
	*observer
	conn *wire.Conn
	got  nodetest.Lines
}

func startAgent(t testing.TB) *agent {
	t.Helper()
	nodetest.Need(t, "nft")
	nodetest.Run(t, "nft -f -", ruleset)
	log := wire.NewLog("agent")
	server := wire.NewServer(log, clock.Now)
	a := &agent{observer: register(t.Context(), server, log.Emit, "worker")}
	dial := func(context.Context) (io.ReadWriteCloser, error) {
		near, far := net.Pipe()
		go server.Serve(t.Context(), far)
		return near, nil
	}
	var err error
	a.conn, err = wire.Dial(t.Context(), dial, func(batch []json.RawMessage) {
		for _, encoded := range batch {
			line, _ := lines.Unmarshal(encoded)
			a.got.Emit(line)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(a.conn.Close)
	return a
}

func order[A, R any](t testing.TB, a *agent, method wire.Method[A, R], args A) R {
	t.Helper()
	result, err := wire.Call(t.Context(), a.conn, method, args)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func (a *agent) need(t *testing.T, sources ...string) {
	t.Helper()
	missing := order(t, a, wire.Describe, wire.None{}).Missing
	for _, source := range sources {
		if why := missing[source]; why != "" {
			t.Skipf("%s: %s", source, why)
		}
	}
}

func TestDescribesTheNode(t *testing.T) {
	a := startAgent(t)
	if info := order(t, a, wire.Describe, wire.None{}); info.Dataplane != "nftables" || info.CPUs < 1 || info.Cgroups < 1 || len(info.Clock) < 36 {
		t.Errorf("got %+v", info)
	}
	nodetest.Run(t, "nft flush ruleset", "")
	if info := order(t, a, wire.Describe, wire.None{}); info.Dataplane != "" || !strings.Contains(info.Missing["rules"], "kube-proxy") {
		t.Errorf("without rules, got %+v", info)
	}
}

func TestObservingStartsEverySource(t *testing.T) {
	a := startAgent(t)
	a.need(t, "connections")
	order(t, a, wire.Observe, shop)
	if rules := nodetest.All[*lines.Rules](&a.got); len(rules) != 1 || rules[0].Backends[0] != "127.0.1.1:8080" {
		t.Fatalf("the reply came after the rules %v", rules)
	}
	listener, err := net.Listen("tcp", "127.0.1.1:8080")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	conn, err := net.Dial("tcp", "127.96.0.1:80")
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	nodetest.Run(t, "nft flush map ip kube-proxy service-ips", "")
	if _, err := net.Dial("udp", "10.244.0.1:9"); err == nil {
		t.Fatal("the test's namespace has a route")
	}

	nodetest.Find(t, &a.got, func(c *lines.Connection) bool { return c.From == conn.LocalAddr().String() })
	nodetest.Find(t, &a.got, func(s *lines.Stale) bool { return s.Client == conn.LocalAddr().String() })
	nodetest.Find(t, &a.got, func(d *lines.Drops) bool { return d.Node == "worker" && d.Pod == "" && d.Grown["IpOutNoRoutes"] > 0 })
	nodetest.Await[*lines.Pressure](t, &a.got, 1)
}

func TestTheOtherServicesOfASystemHaveRoutesOfTheirOwn(t *testing.T) {
	a := startAgent(t)
	hops := wire.Hops{Services: []netip.AddrPort{netip.MustParseAddrPort("127.96.0.2:80"), netip.MustParseAddrPort("127.96.0.3:80")}}
	if _, err := wire.Call(t.Context(), a.conn, wire.FollowHops, hops); err == nil {
		t.Error("it follows hops with nothing observed")
	}
	order(t, a, wire.Observe, shop)
	order(t, a, wire.FollowHops, hops)
	order(t, a, wire.FollowHops, hops)
	nodetest.Run(t, "nft add element ip kube-proxy service-ips { 127.96.0.3 . tcp . 80 : goto shop }", "")
	var got []string
	for _, line := range nodetest.Await[*lines.Routes](t, &a.got, 3) {
		got = append(got, fmt.Sprint(line.Service, line.Backends))
	}
	if got := strings.Join(got, " "); got != "127.96.0.2:80[] 127.96.0.3:80[] 127.96.0.3:80[127.0.1.1:8080]" || len(nodetest.All[*lines.Rules](&a.got)) != 1 {
		t.Errorf("got %s, and the rules %v", got, nodetest.All[*lines.Rules](&a.got))
	}
}

func TestRefusesBadOrders(t *testing.T) {
	a := startAgent(t)
	for _, service := range []wire.Service{{ClusterIP: "None", Port: 80}, {ClusterIP: "127.96.0.1"}, {ClusterIP: "127.96.0.1", Port: 65616}} {
		if _, err := wire.Call(t.Context(), a.conn, wire.Observe, service); err == nil || !strings.Contains(err.Error(), "needs a cluster IP and a port") {
			t.Errorf("%v: got %v", service, err)
		}
	}
	if _, err := wire.Call(t.Context(), a.conn, wire.FlushHandshakes, wire.None{}); err == nil || !strings.Contains(err.Error(), "no Service") {
		t.Errorf("a flush without a Service: got %v", err)
	}
	if _, err := wire.Call(t.Context(), a.conn, wire.Track, []wire.Container{{Pod: "shop", ID: "abc"}}); err == nil || !strings.Contains(err.Error(), "track shop/") {
		t.Errorf("a malformed ID: got %v", err)
	}
}

func TestADroppedContainerIsFollowedForAWhile(t *testing.T) {
	a := startAgent(t)
	a.need(t, "signals", "exits")
	pod := containertest.NewPod(t, containertest.Node(t), "shop")
	lingering, expired, kept := containertest.Sleeper(), containertest.Sleeper(), containertest.Sleeper()
	set := []wire.Container{pod.Run(t, kept), pod.Run(t, lingering), pod.Run(t, expired), {ID: "containerd://" + strings.Repeat("0", 64)}}
	set[0].Name, set[1].Name, set[2].Name = "kept", "lingering", "expired"
	order(t, a, wire.Track, set)
	order(t, a, wire.Track, set[:1])

	a.tidy(time.Now().Add(linger/2), 0)
	_ = lingering.Process.Signal(unix.SIGTERM)
	nodetest.Await[*lines.Exit](t, &a.got, 1)
	a.tidy(time.Now().Add(2*linger), 0)
	_, _ = expired.Process.Signal(unix.SIGTERM), expired.Wait()
	_ = kept.Process.Signal(unix.SIGTERM)

	exits := nodetest.Await[*lines.Exit](t, &a.got, 2)
	if exits[0].Container != "lingering" || exits[1].Container != "kept" || len(nodetest.All[*lines.Signal](&a.got)) != 2 {
		t.Errorf("got the exits of %v and %v, and the signals %v", exits[0].Process, exits[1].Process, nodetest.All[*lines.Signal](&a.got))
	}
}

func TestATrackedPodHasItsOwnListenersAndDrops(t *testing.T) {
	a := startAgent(t)
	a.need(t, "listeners")
	pod := containertest.NewPod(t, containertest.Node(t), "shop")
	order(t, a, wire.Observe, shop)
	order(t, a, wire.Track, []wire.Container{pod.Run(t, containertest.Sleeper())})
	err := pod.Netns.Do(func() error {
		_, _ = net.Dial("udp", "10.244.0.1:9") // has no route
		listener, err := net.Listen("tcp4", ":8080")
		if err != nil {
			return err
		}
		return listener.Close()
	})
	if err != nil {
		t.Fatal(err)
	}
	nodetest.Find(t, &a.got, func(l *lines.Listener) bool { return l.Pod == "shop" && l.Port == 8080 && !l.Open })
	nodetest.Find(t, &a.got, func(d *lines.Drops) bool { return d.Pod == "shop" && d.Grown["IpOutNoRoutes"] == 1 })
}

func TestObservingEnds(t *testing.T) {
	for name, end := range map[string]func(*testing.T, *agent){
		"with an empty Service":        func(t *testing.T, a *agent) { order(t, a, wire.Observe, wire.Service{}) },
		"when the plugin stays silent": func(_ *testing.T, a *agent) { a.tidy(time.Now().Add(2*patience), 2*patience) },
	} {
		t.Run(name, func(t *testing.T) {
			a := startAgent(t)
			order(t, a, wire.Observe, shop)
			order(t, a, wire.Track, []wire.Container{containertest.NewPod(t, containertest.Node(t), "shop").Run(t, containertest.Sleeper())})
			a.tidy(time.Now().Add(2*patience), 0)
			order(t, a, wire.FlushHandshakes, wire.None{}) // so it still observes
			end(t, a)
			nodetest.Run(t, "nft flush map ip kube-proxy service-ips", "")
			a.mu.Lock()
			if len(a.tracked) > 0 {
				t.Error("a container is still tracked")
			}
			a.mu.Unlock()
			order(t, a, wire.Observe, shop)
			if rules := nodetest.All[*lines.Rules](&a.got); len(rules) != 2 || rules[1].Prev != nil {
				t.Errorf("got %d rules lines, want only the two first readings", len(rules))
			}
		})
	}
}
