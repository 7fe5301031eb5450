package observe

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kubectl-lab/kubectl-lab/image/internal/container/containertest"
	"github.com/kubectl-lab/kubectl-lab/image/internal/nodetest"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// meshedPod also has the address 10.244.1.5, so that it can play its own backend.
type meshedPod struct {
	*containertest.Pod
	container wire.Container
}

func newMeshedPod(t *testing.T, name string) meshedPod {
	nodetest.Need(t, "nsenter")
	pod := containertest.NewPod(t, containertest.Node(t), name)
	nodetest.Run(t, fmt.Sprintf("nsenter --net=/proc/1/fd/%d ip -batch -", pod.Netns.Fd()), "link set lo up\naddress add 10.244.1.5/32 dev lo\n")
	return meshedPod{pod, pod.Run(t, containertest.Sleeper())}
}

func (p meshedPod) inside(t *testing.T, do func() error) {
	t.Helper()
	if err := p.Netns.Do(do); err != nil {
		t.Fatal(err)
	}
}

// connect returns both ends of a connection within the pod.
func (p meshedPod) connect(t *testing.T, address string) (near, far net.Conn) {
	t.Helper()
	p.inside(t, func() error {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return err
		}
		defer listener.Close()
		// The lab's clients bind before they connect.
		if near, err = (&net.Dialer{LocalAddr: &net.TCPAddr{}}).Dial("tcp", address); err == nil {
			far, err = listener.Accept()
		}
		return err
	})
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	return near, far
}

func TestTapsASidecarUntilObservingEnds(t *testing.T) {
	a, pod := startAgent(t), newMeshedPod(t, "client-0")
	admin := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, map[string]string{
			"/clusters":    "outbound|80||shop.prod.svc.cluster.local::10.244.1.5:8080::health_flags::healthy\n",
			"/stats":       "listener_manager.listener_modified: 2\n",
			"/config_dump": `{"policies": [{"namespace": "prod", "name": "deny"}], "certificates": []}`,
		}[r.URL.Path])
	})}
	defer admin.Close()
	pod.inside(t, func() error {
		listener, err := net.Listen("tcp", "127.0.0.1:15000")
		if err == nil {
			go func() { _ = admin.Serve(listener) }()
		}
		return err
	})
	a.podLogs = t.TempDir()
	log := filepath.Join(a.podLogs, "test_client-0_"+pod.container.PodUID, "app", "0.log")
	if err := os.MkdirAll(filepath.Dir(log), 0o700); err != nil || os.WriteFile(log, nil, 0o600) != nil {
		t.Fatal(err)
	}
	gone := pod.container
	gone.ID = "containerd://" + strings.Repeat("0", 64)
	taps := []wire.Tapping{
		{Kind: wire.TapHosts, Container: pod.container, Service: "shop.prod"}, {Kind: wire.TapListeners, Container: pod.container},
		{Kind: wire.TapClientLog, Container: pod.container}, {Kind: wire.TapListeners, Container: gone},
	}
	if _, err := wire.Call(t.Context(), a.conn, wire.Tap, taps); err == nil {
		t.Error("it tapped with no Service")
	}
	order(t, a, wire.Observe, shop)
	order(t, a, wire.Tap, taps)
	order(t, a, wire.Tap, taps)
	entry := fmt.Sprintf(`t stdout F {"start_time": %q, "response_code": 503, "response_flags": "UH"}`+"\n", time.Now().Format(time.RFC3339))
	if err := os.WriteFile(log, []byte(entry), 0o600); err != nil {
		t.Fatal(err)
	}
	nodetest.Find(t, &a.got, func(l *lines.Access) bool { return l.Pod == "client-0" && l.Flags == "UH" && !l.Inbound })
	nodetest.Find(t, &a.got, func(l *lines.ListenerUpdates) bool { return l.Count == 2 })
	if hosts := nodetest.Await[*lines.Hosts](t, &a.got, 1); len(hosts) != 1 || hosts[0].Node != "worker" {
		t.Errorf("got %+v", hosts)
	}
	if got := order(t, a, wire.AskZtunnel, pod.container); fmt.Sprint(got.Policies) != "[prod/deny]" {
		t.Errorf("got %+v", got)
	}

	// Taps that had outlived the first Service would not report again.
	order(t, a, wire.Observe, wire.Service{})
	order(t, a, wire.Observe, shop)
	order(t, a, wire.Tap, taps[:1])
	nodetest.Await[*lines.Hosts](t, &a.got, 2)
}

func TestTapsTheStatesOfOnePodsTunnels(t *testing.T) {
	a, pod, stranger := startAgent(t), newMeshedPod(t, "client-0"), newMeshedPod(t, "stranger")
	a.need(t, "listeners")
	order(t, a, wire.Observe, shop)
	old, _ := pod.connect(t, "10.244.1.5:15008")
	order(t, a, wire.Tap, []wire.Tapping{{Kind: wire.TapTunnels, Container: pod.container}})
	stranger.connect(t, "127.0.0.9:15008")
	pod.connect(t, "10.244.1.5:8080")
	tunnel, far := pod.connect(t, "10.244.1.5:15008")
	_, _ = old.Close(), far.Close()
	for conn, state := range map[net.Conn]int{old: unix.BPF_TCP_FIN_WAIT1, tunnel: unix.BPF_TCP_CLOSE_WAIT} {
		nodetest.Find(t, &a.got, func(l *lines.TunnelState) bool {
			return l.Source == conn.LocalAddr().String() && l.Old == unix.BPF_TCP_ESTABLISHED && l.New == state
		})
	}
	for _, line := range nodetest.All[*lines.TunnelState](&a.got) {
		if line.Destination != "10.244.1.5:15008" {
			t.Errorf("got %+v", line)
		}
	}
}

// After Cilium's hook has rewritten the address, a connect is one straight to the backend.
func TestTapsTheBackendThatASocketWasGiven(t *testing.T) {
	a, pod := startAgent(t), newMeshedPod(t, "client-0")
	a.need(t, "listeners")
	order(t, a, wire.Observe, wire.Service{ClusterIP: "10.244.1.5", Port: 80})
	order(t, a, wire.Tap, []wire.Tapping{{Kind: wire.TapConnects, Container: pod.container}})
	pod.connect(t, "10.244.1.5:80")
	pod.connect(t, "127.0.0.1:15000")
	near, _ := pod.connect(t, "10.244.1.5:8080")
	if got := nodetest.Await[*lines.Connection](t, &a.got, 1)[0]; got.Backend != "10.244.1.5:8080" || got.From != near.LocalAddr().String() || got.Node != "worker" {
		t.Errorf("got %+v for the connection from %s", got, near.LocalAddr())
	}
}
