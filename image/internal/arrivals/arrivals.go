// Package arrivals reports when a proxy sends a connect or a request to a pod.
//
// It reads packet headers on the pod's node and not in the pod, so it also sees
// what a proxy sends once the pod and its network have gone.
package arrivals

import (
	"context"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/mdlayher/socket"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// patience is how long the plugin may be silent before a tap ends.
const patience = time.Minute

// Register makes s carry out the order FollowArrivals.
func Register(ctx context.Context, s *wire.Server, emit func(lines.Line)) {
	t := newTap(emit)
	wire.Handle(s, wire.FollowArrivals, func(_ context.Context, order wire.ArrivalScope) (wire.None, error) {
		return wire.None{}, t.aim(ctx, order)
	})
	go func() {
		for tick := time.Tick(patience / 4); ctx.Err() == nil; <-tick {
			if s.Silence() > patience {
				_ = t.aim(ctx, wire.ArrivalScope{}) // with no pods it cannot fail
			}
		}
	}()
}

type tap struct {
	emit func(lines.Line)

	mu    sync.Mutex
	sieve *sieve
	conn  *socket.Conn // nil while there are no pods
}

func newTap(emit func(lines.Line)) *tap { return &tap{emit: emit, sieve: newSieve()} }

// aim keeps the socket from one order to the next, so that no packet is missed between them.
func (t *tap) aim(ctx context.Context, order wire.ArrivalScope) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(order.Pods) == 0 {
		if t.conn != nil {
			go t.conn.Close() // it waits for the reader, which may be waiting for the lock
		}
		t.conn, t.sieve = nil, newSieve()
		return nil
	}
	pods := map[netip.AddrPort]string{}
	for address, pod := range order.Pods {
		parsed, err := netip.ParseAddrPort(address)
		if err != nil || !parsed.Addr().Is4() {
			return fmt.Errorf("cannot tap pod %s: %q is not an IPv4 address and port", pod, address)
		}
		pods[parsed] = pod
	}
	ignored, err := ownAddresses()
	if err != nil {
		return err
	}
	for _, ip := range order.Ignore {
		if parsed, err := netip.ParseAddr(ip); err == nil {
			ignored[parsed] = true
		}
	}
	t.sieve.pods, t.sieve.ignored = pods, ignored
	if t.conn == nil {
		if t.conn, err = capture(ctx, t.take); err != nil {
			return err
		}
	}
	return admit(t.conn, maps.Keys(pods))
}

func (t *tap) take(stamp float64, packet []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if line := t.sieve.sift(stamp, packet); line != nil {
		t.emit(line)
	}
}

// ownAddresses are where the kubelet's probes come from, which go on until a pod has ended.
func ownAddresses() (map[netip.Addr]bool, error) {
	listed, err := net.InterfaceAddrs()
	if err != nil {
		return nil, fmt.Errorf("list the node's addresses: %w", err)
	}
	own := map[netip.Addr]bool{}
	for _, address := range listed {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			own[prefix.Addr()] = true
		}
	}
	return own, nil
}
