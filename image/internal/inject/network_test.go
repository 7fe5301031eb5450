package inject

import (
	"encoding/binary"
	"errors"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/vishvananda/netlink"

	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
	"github.com/kubectl-lab/kubectl-lab/image/internal/container/containertest"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

func eachFamily(t *testing.T, test func(r *rig, family int)) {
	t.Parallel()
	for family, name := range families {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newRig(t), family)
		})
	}
}

func (r *rig) wantEvidence(op wire.NodeOp, words string) {
	r.Helper()
	if undone := r.undo(op); !undone.Effective || !strings.Contains(undone.Evidence, words) || undone.Early != "" {
		r.Errorf("got %+v, want the evidence %q", undone, words)
	}
}

func TestDropIsSilenceToBothEnds(t *testing.T) {
	eachFamily(t, func(r *rig, f int) {
		server, client, other := r.pod("server"), r.pod("client"), r.pod("other")
		near, far := r.tcp(server, client, client.ips[f])
		r.inject(wire.NodeFault{Op: wire.OpDrop, Containers: on(server), Peers: append(client.ips[:], client.ips[f])})

		r.wantLost("a packet from the peer", client.Netns, server.Netns, server.ips[f])
		r.wantLost("a packet to the peer", server.Netns, client.Netns, client.ips[f])
		r.wantPasses("the kubelet's probe", r.host.netns, server.Netns, server.ips[f])
		r.wantPasses("the answer to the probe", server.Netns, r.host.netns, server.gateways[f])
		r.wantPasses("another pod's packet", other.Netns, server.Netns, server.ips[f])
		_, err := near.Write([]byte("x"))
		r.must(err)
		if !silent(far) || !silent(near) || r.unacknowledged(near) != 1 {
			r.Errorf("TCP has %d segments in flight, want one, and silence", r.unacknowledged(near))
		}

		r.wantEvidence(wire.OpDrop, "dropped 2 packets in")
		r.must(receive(far))
	})
}

func TestDropOfEveryPeerSparesLoopback(t *testing.T) {
	eachFamily(t, func(r *rig, f int) {
		server := r.pod("server")
		r.inject(wire.NodeFault{Op: wire.OpDrop, Containers: on(server)})
		r.wantLost("the kubelet's probe", r.host.netns, server.Netns, server.ips[f])
		r.wantLost("a packet to the node", server.Netns, r.host.netns, server.gateways[f])
		r.wantPasses("a packet to the pod itself", server.Netns, server.Netns, server.ips[f])
	})
}

func TestDropThatNothingMeetsIsNotEffective(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.inject(wire.NodeFault{Op: wire.OpDrop, Containers: on(r.pod("server")), Peers: []string{"10.99.200.2"}})
	if undone := r.undo(wire.OpDrop); undone.Effective {
		t.Errorf("got %+v", undone)
	}
}

func TestStagedRulesWaitForTheirStamp(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	server, client := r.pod("server"), r.pod("client")
	refused := make(chan error, 1)
	go func() {
		_, err := r.try(wire.NodeFault{Op: wire.OpDrop, Containers: on(server), At: clock.Now() + clock.Millis(long.Std())})
		refused <- err
	}()
	containertest.Eventually(t, "the rules are staged", func() bool { return strings.Contains(r.state(server), "table") })
	r.wantPasses("a packet before the stamp", client.Netns, server.Netns, server.ips[0])
	if undone := r.undo(wire.OpDrop); undone.Effective || !errors.Is(<-refused, errOrdered) {
		t.Errorf("a fault that was called off gives %+v", undone)
	}
}

func TestResetAnswersThePeer(t *testing.T) {
	eachFamily(t, func(r *rig, f int) {
		server, client, other := r.pod("server"), r.pod("client"), r.pod("other")
		near, far := r.tcp(client, server, server.ips[f])
		r.inject(wire.NodeFault{Op: wire.OpReset, Containers: on(server), Peers: client.ips[f : f+1]})
		if err := r.carry(near, near); !errors.Is(err, syscall.ECONNRESET) || !silent(far) {
			r.Errorf("the client got %v, want a reset of which the server knows nothing", err)
		}
		r.must(r.carry(r.tcp(other, server, server.ips[f])))
		r.wantEvidence(wire.OpReset, "answered 1 packets")
		r.must(r.carry(r.tcp(client, server, server.ips[f])))
	})
}

func TestMiddleboxForgetsOnlySilentFlows(t *testing.T) {
	eachFamily(t, func(r *rig, f int) {
		const limit = 2 * time.Second
		server, client := r.pod("server"), r.pod("client")
		busyNear, busyFar := r.tcp(client, server, server.ips[f])
		oldNear, oldFar := r.tcp(client, server, server.ips[f])
		r.inject(wire.NodeFault{Op: wire.OpForget, Containers: on(server), Peers: client.ips[:], Silence: cell.Duration(limit)})
		newNear, newFar := r.tcp(client, server, server.ips[f])
		for began := time.Now(); time.Since(began) < limit+limit/4; time.Sleep(limit / 50) {
			if err := r.carry(busyNear, busyFar); err != nil {
				r.Fatalf("the busy flow: %v", err)
			}
		}

		for _, end := range []net.Conn{oldNear, newFar} {
			_, err := end.Write([]byte("x"))
			r.must(err)
		}
		if !silent(oldFar) || !silent(newNear) {
			r.Error("a flow that was silent for too long still carries data")
		}
		r.must(r.carry(r.tcp(client, server, server.ips[f])))
		r.wantEvidence(wire.OpForget, "of forgotten flows")
		r.must(errors.Join(receive(oldFar), receive(newNear)))
	})
}

// hasNetem says whether this kernel has the qdiscs that a delay prefers.
func (r *rig) hasNetem() bool {
	s := &site{ns: r.pod("trial").Netns}
	r.must(noteLinks(s))
	_, err := openNetem(s)
	return err == nil
}

func TestDelayKeepsOrderAndLosesNothing(t *testing.T) {
	eachFamily(t, func(r *rig, f int) {
		line := "NFQUEUE"
		if r.hasNetem() {
			line = "netem"
		}
		r.testDelay(r.pod("server"), f, line)
	})
}

func TestDelayLeavesAPodsOwnQdiscAlone(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	server := r.pod("server")
	r.within(server.Netns, func() error {
		link, err := netlink.LinkByName("eth0")
		if err != nil {
			return err
		}
		attrs := netlink.QdiscAttrs{LinkIndex: link.Attrs().Index, Parent: netlink.HANDLE_ROOT, Handle: netlink.MakeHandle(1, 0)}
		return netlink.QdiscAdd(&netlink.GenericQdisc{QdiscAttrs: attrs, QdiscType: "pfifo"})
	})
	r.testDelay(server, 0, "NFQUEUE")
}

func (r *rig) testDelay(server *pod, f int, line string) {
	const delay, burst = 300 * time.Millisecond, 100
	client := r.pod("client")
	sender, receiver := r.udp(server.Netns, client.Netns, client.ips[f])
	before := r.state(server)
	r.inject(wire.NodeFault{Op: wire.OpDelay, Containers: on(server), Peers: client.ips[:], Delay: cell.Duration(delay)})
	r.wantPasses("the answer to a probe", server.Netns, r.host.netns, server.gateways[f])

	send := func() {
		for i := range uint32(burst) {
			_, err := sender.Write(bigEndian(i))
			r.must(err)
		}
	}
	receiveInOrder := func() (first time.Time) {
		_ = receiver.SetReadDeadline(time.Now().Add(patience))
		for i := range uint32(burst) {
			packet := make([]byte, 4)
			if _, err := receiver.Read(packet); err != nil || binary.BigEndian.Uint32(packet) != i {
				r.Fatalf("packet %d: got %v, %v", i, packet, err)
			}
			if i == 0 {
				first = time.Now()
			}
		}
		return first
	}
	sent := time.Now()
	send()
	if took := receiveInOrder().Sub(sent); took < delay {
		r.Errorf("the first packet took %s, want at least %s", took, delay)
	}
	send() // still held at the undo
	r.wantEvidence(wire.OpDelay, line+" delayed")
	receiveInOrder()
	if after := r.state(server); after != before {
		r.Errorf("left %s\nwant %s", after, before)
	}
}

func TestIsolateCutsTheUplinkAndOutlastsSilence(t *testing.T) {
	eachFamily(t, func(r *rig, f int) {
		inside, outside := r.pod("inside"), r.podOn("eth7", "outside", containertest.Sleeper())
		node := r.host.netns
		before := r.network(node)
		ordered := clock.Now()
		r.silent.Store(true)
		if planned := r.inject(wire.NodeFault{Op: wire.OpIsolate}); planned.Start < ordered+clock.Millis(replyLead) {
			r.Errorf("the cut at %v leaves no time for the reply to an order at %v", planned, ordered)
		}
		containertest.Eventually(r.TB, "the node is cut off", func() bool { return !r.arrives(outside.Netns, node, outside.gateways[f]) })

		r.wantLost("a packet from the node", node, outside.Netns, outside.ips[f])
		r.wantLost("a packet to a pod", outside.Netns, inside.Netns, inside.ips[f])
		r.wantLost("a packet from a pod", inside.Netns, outside.Netns, outside.ips[f])
		r.wantPasses("the kubelet's probe", node, inside.Netns, inside.ips[f])
		r.wantEvidence(wire.OpIsolate, "dropped")
		r.wantPasses("a packet from a pod", inside.Netns, outside.Netns, outside.ips[f])
		if after := r.network(node); after != before {
			r.Errorf("left %s\nwant %s", after, before)
		}
	})
}

func TestNetworkFaultRefusesAHostNetworkPod(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	shared := containertest.NewPod(t, r.host.node, "proxy")
	r.host.netns = shared.Netns
	r.startAgent()
	_, err := r.try(wire.NodeFault{Op: wire.OpDrop, Containers: []wire.Container{shared.Run(t, containertest.Sleeper())}})
	if err == nil || !strings.Contains(err.Error(), "hostNetwork") || strings.Contains(r.network(shared.Netns), "table") {
		t.Errorf("got %v and %s", err, r.network(shared.Netns))
	}
}

func TestAbilitiesNameWhatIsMissing(t *testing.T) {
	t.Parallel()
	node := containertest.Node(t)
	node.Dir = t.TempDir()
	if reasons := inabilities(node); len(reasons) != 1 || !strings.Contains(reasons[wire.OpThrottle], "no CPU quota") {
		t.Errorf("got %v, want the throttle alone", reasons)
	}
}
