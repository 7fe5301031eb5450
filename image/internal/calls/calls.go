// Package calls tells, from packet headers alone, what became of each attempt of a
// node's pods to get an answer: whom they dialled, which pod that was, and how it ended.
//
// It watches the caller's side of every hop, on the node's end of the pod's link. So it
// sees a new pod's first packet, and what is sent to a pod that has gone. The kubelet's
// probes come from the node, and are no pod's calls.
package calls

import (
	"context"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/vishvananda/netlink"

	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
	"github.com/kubectl-lab/kubectl-lab/image/internal/container"
	"github.com/kubectl-lab/kubectl-lab/image/internal/flows"
	"github.com/kubectl-lab/kubectl-lab/image/internal/kernel"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

const (
	readEvery = 50 * time.Millisecond
	// The blocks of a ring hold some seconds of packets, for an agent that waits for a CPU.
	nodeBlocks = 1024
	podBlocks  = 256
	// loopback is the index of that link in every namespace.
	loopback = 1
)

// Tap emits the calls that it sees, until the context that it was started with ends.
type Tap struct {
	node    string
	emit    func(lines.Line)
	tracker *tracker
	// isPodLink reports whether what comes in by a link was sent by a pod, and what goes out by it reaches one.
	isPodLink func(index int) bool

	mu      sync.Mutex
	ring    *ring // nil once it has ended
	callers wire.Callers
	ignored map[netip.Addr]bool
}

// OnNode follows the calls of the pods on the calling thread's node.
func OnNode(ctx context.Context, node string, callers wire.Callers, emit func(lines.Line)) (*Tap, error) {
	r, err := openRing(0, nodeBlocks)
	if err != nil {
		return nil, err
	}
	t := &Tap{node: node, emit: emit, ring: r, tracker: newTracker(originOnNode, "", emit), isPodLink: podLinks()}
	t.Aim(callers)
	go t.run(ctx)
	return t, nil
}

// InPod follows the calls that a pod makes to itself. It closes ns once ctx has ended, or if it fails.
func InPod(ctx context.Context, node, uid string, ns *container.Netns, emit func(lines.Line)) (*Tap, error) {
	t := &Tap{node: node, emit: emit, tracker: newTracker(originIn(ns), uid, emit)}
	if err := ns.Do(func() (err error) {
		t.ring, err = openRing(loopback, podBlocks)
		return err
	}); err != nil {
		_ = ns.Close()
		return nil, err
	}
	go func() {
		t.run(ctx)
		_ = ns.Close()
	}()
	return t, nil
}

// Aim says whose calls to report from now on.
func (t *Tap) Aim(callers wire.Callers) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.callers, t.ignored = callers, map[netip.Addr]bool{}
	for _, ip := range callers.Ignore {
		t.ignored[ip] = true
	}
}

// Flush returns once the taps have emitted a line for each call that had begun.
func Flush(taps ...*Tap) {
	begunBy := clock.Now()
	time.Sleep(clock.Until(begunBy + lag))
	for _, t := range taps {
		t.read(func(now float64) { t.tracker.flush(begunBy, now) })
	}
}

func (t *Tap) run(ctx context.Context) {
	for tick := time.Tick(readEvery); ctx.Err() == nil; <-tick {
		t.read(t.tracker.sweep)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.ring.close()
	t.ring = nil
}

// read takes the packets that have come, and then calls done with the stamp up to which none can be missing.
func (t *Tap) read(done func(now float64)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ring == nil {
		return
	}
	now := clock.Now()
	if lost := t.ring.drain(t.take); lost > 0 {
		t.emit(&lines.Drops{Head: lines.Head{T: now}, Node: t.node, Grown: map[string]uint64{"LabPacketsLost": lost}})
	}
	done(now - lag)
}

func (t *Tap) take(seen sighting) {
	var p packet
	if !p.parse(seen.headers, seen.length) {
		return
	}
	p.at = seen.at
	// Within a pod, and on a node whose own calls count, what goes out was sent.
	sent, received := seen.outgoing, !seen.outgoing
	if t.isPodLink != nil {
		if seen.outgoing {
			t.tracker.passed(&p)
		}
		if t.isPodLink(seen.link) {
			sent, received = received, sent
		} else {
			sent, received = sent && t.nodeCalls(p.from, p.to), received && t.nodeCalls(p.to, p.from)
		}
	}
	if sent && !t.ignored[p.from.Addr()] {
		t.tracker.sent(&p)
	} else if received && !t.ignored[p.to.Addr()] {
		t.tracker.received(&p)
	}
}

func (t *Tap) nodeCalls(local, remote netip.AddrPort) bool {
	return local.Addr() == t.callers.Node && slices.ContainsFunc(t.callers.PodNetworks, func(pods netip.Prefix) bool { return pods.Contains(remote.Addr()) })
}

// podLinks knows a pod's link by its other end, which lies in another namespace.
// So does that of an uplink, which the container engine names eth0 and so on.
func podLinks() func(index int) bool {
	known := map[int]bool{}
	return func(index int) bool {
		is, asked := known[index]
		if !asked {
			link, err := netlink.LinkByIndex(index)
			is = err != nil || link.Attrs().NetNsID >= 0 && !strings.HasPrefix(link.Attrs().Name, "eth") // only pods' links go away
			known[index] = is
		}
		return is
	}
}

func originOnNode(e ends) (outbound bool, backend netip.AddrPort) {
	opener, backend, err := flows.Origin(e.local, e.remote)
	if err != nil {
		return byPorts(e), netip.AddrPort{}
	}
	return opener == e.local, backend
}

func originIn(ns *container.Netns) origin {
	return func(e ends) (outbound bool, backend netip.AddrPort) {
		listening, _ := kernel.ListeningPorts(ns)
		if local, remote := listening[int(e.local.Port())], listening[int(e.remote.Port())]; local != remote {
			return remote, backend
		}
		return byPorts(e), backend
	}
}

// byPorts is the last resort: the port that the kernel gives a caller is mostly above a server's.
func byPorts(e ends) (outbound bool) { return e.local.Port() > e.remote.Port() }
