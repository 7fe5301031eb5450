package kernel

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"net/netip"

	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/ringbuf"
	"golang.org/x/sys/unix"

	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
	"github.com/kubectl-lab/kubectl-lab/image/internal/container"
)

// SocketChange is a TCP socket going from one state to another, in the kernel's numbering.
type SocketChange struct {
	At            float64
	Local, Remote netip.AddrPort
	Old, New      int
}

// FollowSockets reports every change of a TCP socket in one namespace, until ctx ends.
// It has a program of its own, so that runs which do not ask pay nothing for it.
func FollowSockets(ctx context.Context, ns *container.Netns, report func(SocketChange)) error {
	t := &Tracer{}
	detach := func() {
		for _, opened := range t.opened {
			_ = opened.Close()
		}
	}
	a, ring, err := t.prepare()
	if err = cmp.Or(err, cookiesWork()); err == nil {
		err = ns.Do(func() error {
			cookie, err := ownCookie()
			return cmp.Or(err, a.networks.Put(cookie, true))
		})
	}
	if err == nil {
		err = t.attach(a, probe{tracepoint: "inet_sock_set_state", body: onAnyStateChange})
	}
	if err != nil {
		detach()
		return fmt.Errorf("follow a pod's sockets: %w", err)
	}
	context.AfterFunc(ctx, detach)
	go func() {
		for record := new(ringbuf.Record); ring.ReadInto(record) == nil; {
			var e event
			if _, err := binary.Decode(record.RawSample, binary.NativeEndian, &e); err == nil {
				local, remote := e.ends()
				report(SocketChange{At: clock.FromKernel(e.Time), Local: local, Remote: remote, Old: int(e.Result), New: int(e.State)})
			}
		}
	}()
	return nil
}

// onAnyStateChange takes (socket, old, new). The old state travels as the event's result.
func onAnyStateChange(a *assembler) {
	onSegment(0)(a)
	a.load(spare, subject, "sock.sk_protocol", asm.Half)
	a.add(asm.JNE.Imm(spare, unix.IPPROTO_TCP, done))
	a.argument(spare, 1, asm.Word)
	a.store(atResult, spare, asm.Word)
	a.argument(spare, 2, asm.Word)
	a.store(atState, spare, asm.Word)
}
