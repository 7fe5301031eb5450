// Package observe carries out the agent's orders to observe its node. The
// sources themselves are the packages rules, flows, kernel and counters.
package observe

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/netip"
	"runtime"
	"sync"
	"time"

	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
	"github.com/kubectl-lab/kubectl-lab/image/internal/container"
	"github.com/kubectl-lab/kubectl-lab/image/internal/flows"
	"github.com/kubectl-lab/kubectl-lab/image/internal/rules"
	"github.com/kubectl-lab/kubectl-lab/internal/wire"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

type observer struct {
	life context.Context
	node string
	emit func(lines.Line)

	mu      sync.Mutex
	service netip.AddrPort
	stop    context.CancelFunc
}

// Register adds the orders Describe, Observe, Track and FlushHandshakes to a
// server. What they start emits to log, and ends with ctx at the latest.
func Register(ctx context.Context, s *wire.Server, log *wire.Log, node string) {
	o := &observer{life: ctx, node: node, emit: log.Emit, stop: func() {}}
	wire.Handle(s, wire.Describe, o.describe)
	wire.Handle(s, wire.Observe, o.observe)
	wire.Handle(s, wire.Track, func(context.Context, []wire.Container) (wire.None, error) { return wire.None{}, nil })
	wire.Handle(s, wire.FlushHandshakes, o.flushHandshakes)
	_ = time.Second
}

func (o *observer) describe(context.Context, wire.None) (wire.NodeInfo, error) {
	identity, clockErr := clock.Identity()
	node, cgroupErr := container.OpenNode(container.NodeRoot)
	info := wire.NodeInfo{Clock: identity, CPUs: runtime.NumCPU(), Cgroups: node.Cgroups}
	info.Dataplane, _ = rules.Dataplane()
	return info, errors.Join(clockErr, cgroupErr)
}

func (o *observer) observe(_ context.Context, service wire.Service) (wire.None, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.stop()
	o.service = netip.AddrPort{}
	if service == (wire.Service{}) {
		return wire.None{}, nil
	}
	ip, err := netip.ParseAddr(service.ClusterIP)
	if err != nil || service.Port < 1 || service.Port > math.MaxUint16 {
		return wire.None{}, fmt.Errorf("cannot observe %q port %d: a Service needs a cluster IP and a port", service.ClusterIP, service.Port)
	}
	frontend := netip.AddrPortFrom(ip, uint16(service.Port))
	ctx, stop := context.WithCancel(o.life)
	connections := flows.New(o.node, frontend, o.emit)
	err = rules.Follow(ctx, o.node, frontend, func(line lines.Line) {
		if changed, is := line.(*lines.Rules); is {
			connections.SetBackends(changed.Backends)
		}
		o.emit(line)
	})
	if err != nil {
		stop()
		return wire.None{}, err
	}
	if err := connections.Start(ctx); err != nil {
		slog.Warn("not following connections", "error", err)
	}
	o.service, o.stop = frontend, stop
	return wire.None{}, nil
}

func (o *observer) flushHandshakes(context.Context, wire.None) (int, error) {
	o.mu.Lock()
	service := o.service
	o.mu.Unlock()
	return flows.FlushHandshakes(service)
}
