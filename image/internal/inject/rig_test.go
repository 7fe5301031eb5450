package inject

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/kubectl-lab/kubectl-lab/image/internal/container"
	"github.com/kubectl-lab/kubectl-lab/image/internal/container/containertest"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// long is a duration that no test waits out.
const long = cell.Duration(10 * time.Minute)

// rig is an agent on a node whose network is a new namespace, joined to nothing outside.
type rig struct {
	testing.TB
	agent *injector
	host  host
	pods  int
	// silent makes the plugin seem gone.
	silent atomic.Bool

	mu      sync.Mutex
	emitted []lines.Line
}

func newRig(t testing.TB) *rig {
	t.Helper()
	r := &rig{TB: t}
	r.host = host{name: "worker", node: containertest.Node(t), journal: journal{t.TempDir()}, patience: lookEvery}
	r.host.netns = containertest.NewPod(t, r.host.node, "node").Netns
	r.host.silence = func() time.Duration {
		if r.silent.Load() {
			return time.Hour
		}
		return 0
	}
	r.host.emit = func(line lines.Line) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.emitted = append(r.emitted, line)
	}
	r.within(r.host.netns, func() error {
		r.must(writeSetting("/proc/sys/net/ipv4/ip_forward", "1"))
		r.must(writeSetting("/proc/sys/net/ipv6/conf/all/forwarding", "1"))
		return netlink.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: loopbackIndex}})
	})
	r.startAgent()
	return r
}

func (r *rig) startAgent() {
	agent, err := start(r.Context(), r.host)
	r.must(err)
	r.agent = agent
	r.Cleanup(agent.stop)
}

// must does not end the goroutine, since it also runs inside Netns.Do.
func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Error(err)
	}
}

func (r *rig) within(ns *container.Netns, f func() error) {
	r.Helper()
	if r.must(ns.Do(f)); r.Failed() {
		r.FailNow()
	}
}

// pod is a container with one address of each family, routed through the node.
type pod struct {
	*containertest.Pod
	app     wire.Container
	process *exec.Cmd
	ips     [2]string
	// gateways are the node's addresses, from which a kubelet would probe.
	gateways [2]string
}

// families name the indexes of pod.ips.
var families = [2]string{"IPv4", "IPv6"}

func (r *rig) pod(name string) *pod { return r.podOn("veth"+name, name, containertest.Sleeper()) }

func (r *rig) podOn(link, name string, process *exec.Cmd) *pod {
	r.Helper()
	r.pods++
	p := &pod{
		Pod: containertest.NewPod(r.TB, r.host.node, name), process: process,
		ips:      [2]string{fmt.Sprintf("10.99.%d.2", r.pods), fmt.Sprintf("fd99:%d::2", r.pods)},
		gateways: [2]string{fmt.Sprintf("10.99.%d.1", r.pods), fmt.Sprintf("fd99:%d::1", r.pods)},
	}
	p.app = p.Run(r.TB, process)
	for _, ns := range []*container.Netns{r.host.netns, p.Netns} {
		r.within(ns, func() error { return writeSetting("/proc/sys/net/ipv6/conf/default/accept_dad", "0") })
	}
	r.within(r.host.netns, func() error {
		// With a txqueuelen of 0, as some network plugins leave it.
		r.must(netlink.LinkAdd(&netlink.Veth{LinkAttrs: netlink.LinkAttrs{Name: link}, PeerName: "eth0", PeerNamespace: netlink.NsFd(p.Netns.Fd())}))
		return r.raise(link, p.gateways)
	})
	r.within(p.Netns, func() error {
		r.must(r.raise("eth0", p.ips))
		for _, gateway := range p.gateways {
			r.must(netlink.RouteAdd(&netlink.Route{Gw: net.ParseIP(gateway)}))
		}
		return netlink.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: loopbackIndex}})
	})
	// Asking for a link spares the second that the kernel may take to notice its carrier.
	for name, ns := range map[string]*container.Netns{link: r.host.netns, "eth0": p.Netns} {
		r.within(ns, func() error { _, err := netlink.LinkByName(name); return err })
	}
	for _, ip := range p.ips {
		containertest.Eventually(r.TB, "the node reaches "+name, func() bool { return r.arrives(r.host.netns, p.Netns, ip) })
	}
	return p
}

func (r *rig) raise(name string, ips [2]string) error {
	link, err := netlink.LinkByName(name)
	if err != nil {
		return err
	}
	for _, cidr := range []string{ips[0] + "/24", ips[1] + "/64"} {
		address, _ := netlink.ParseAddr(cidr)
		address.Flags = unix.IFA_F_NODAD
		r.must(netlink.AddrAdd(link, address))
	}
	return netlink.LinkSetUp(link)
}

func on(pods ...*pod) (containers []wire.Container) {
	for _, p := range pods {
		containers = append(containers, p.app)
	}
	return containers
}

// inject applies a fault, by default for longer than the test and under the op's name.
func (r *rig) inject(fault wire.NodeFault) wire.Span {
	r.Helper()
	span, err := r.try(fault)
	if err != nil {
		r.Fatal(err)
	}
	return span
}

func (r *rig) try(fault wire.NodeFault) (wire.Span, error) {
	if fault.ID == "" {
		fault.ID = string(fault.Op)
	}
	if fault.For == 0 {
		fault.For = long
	}
	return r.agent.inject(context.Background(), fault)
}

func (r *rig) undo(op wire.NodeOp) wire.Undone {
	r.Helper()
	undone, err := r.agent.undo(context.Background(), string(op))
	if err != nil {
		r.Fatal(err)
	}
	return undone
}

// awaitWhole waits until the agent has undone everything without being told to.
func (r *rig) awaitWhole() {
	r.Helper()
	containertest.Eventually(r.TB, "no fault is left", func() bool { return len(r.agent.leftovers()) == 0 })
	if files, _ := os.ReadDir(r.host.journal.dir); len(files) > 0 {
		r.Errorf("the journal still holds %v", files)
	}
}

func (r *rig) find(p *pod) container.Container {
	r.Helper()
	found, err := r.host.node.Find(p.app)
	if err != nil {
		r.Fatal(err)
	}
	return found
}

func (r *rig) stopped(p *pod) int {
	processes, _ := r.find(p).Processes()
	stopped, _ := census(processes)
	return len(stopped)
}

func (r *rig) awaitStopped(p *pod, want int) {
	r.Helper()
	containertest.Eventually(r.TB, fmt.Sprint(want, " processes are stopped"), func() bool { return r.stopped(p) == want })
}
