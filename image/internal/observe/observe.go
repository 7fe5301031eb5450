package observe

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"runtime"
	"sync"
	"time"

	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
	"github.com/kubectl-lab/kubectl-lab/image/internal/container"
	"github.com/kubectl-lab/kubectl-lab/image/internal/counters"
	"github.com/kubectl-lab/kubectl-lab/image/internal/flows"
	"github.com/kubectl-lab/kubectl-lab/image/internal/kernel"
	"github.com/kubectl-lab/kubectl-lab/image/internal/rules"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

const (
	// patience is how long the plugin may be silent before observing ends.
	patience = 5 * time.Minute
	// linger is how long a container stays tracked after the plugin has dropped it.
	// A pod can leave the API well before its processes get their last signal.
	linger    = time.Minute
	tidyEvery = 10 * time.Second
)

type observer struct {
	life    context.Context
	node    string
	emit    func(lines.Line)
	tracer  *kernel.Tracer
	sampler *counters.Sampler
	podLogs string

	mu sync.Mutex
	// service is not valid if the clients bypass it.
	service netip.AddrPort
	metered bool
	stop    context.CancelFunc
	tracked map[string]*tracked // by container ID
	taps    map[wire.Tapping]context.CancelFunc
	hops    *hops     // nil until something is observed
	ordered time.Time // when the last order came
}

// Register adds the orders Describe, Observe, Track, Tap, AskZtunnel, FollowHops, FlushCalls and
// FlushHandshakes to a server. What they start emits to log, and ends with ctx at the latest.
func Register(ctx context.Context, s *wire.Server, log *wire.Log, node string) {
	register(ctx, s, log.Emit, node)
}

func register(ctx context.Context, s *wire.Server, emit func(lines.Line), node string) *observer {
	o := &observer{life: ctx, node: node, emit: emit, stop: func() {}, tracked: map[string]*tracked{}}
	o.podLogs, o.taps = podLogs, map[wire.Tapping]context.CancelFunc{}
	o.tracer = kernel.Start(ctx, emit)
	o.sampler = counters.New(node, o.tracer.Lost, emit)
	wire.Handle(s, wire.Describe, o.describe)
	wire.Handle(s, wire.Observe, o.observe)
	wire.Handle(s, wire.Track, o.track)
	wire.Handle(s, wire.Tap, o.tap)
	wire.Handle(s, wire.AskZtunnel, o.askZtunnel)
	wire.Handle(s, wire.FollowHops, o.followHops)
	wire.Handle(s, wire.FlushCalls, o.flushCalls)
	wire.Handle(s, wire.FlushHandshakes, o.flushHandshakes)
	go func() {
		for tick := time.Tick(tidyEvery); ctx.Err() == nil; <-tick {
			o.tidy(time.Now(), s.Silence())
		}
	}()
	return o
}

func (o *observer) tidy(now time.Time, silence time.Duration) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if min(silence, now.Sub(o.ordered)) > patience {
		o.end()
	}
	o.untrack(func(c *tracked) bool { return !c.dropped.IsZero() && now.Sub(c.dropped) > linger })
}

func (o *observer) end() {
	o.stop()
	o.service, o.metered = netip.AddrPort{}, false
	o.untap(nil)
	o.untrack(func(*tracked) bool { return true })
}

func (o *observer) describe(context.Context, wire.None) (wire.NodeInfo, error) {
	identity, clockErr := clock.Identity()
	node, cgroupErr := container.OpenNode(container.NodeRoot)
	info := wire.NodeInfo{Clock: identity, CPUs: runtime.NumCPU(), Cgroups: node.Cgroups, Missing: map[string]string{}}

	problems := maps.Clone(o.tracer.Missing)
	info.Dataplane, problems["rules"] = rules.Dataplane()
	problems["commit-stamps"] = rules.CommitStamps()
	problems["connections"] = flows.Available()
	if info.Dataplane == rules.Cilium {
		problems["connections"] = errors.New("conntrack does not see Cilium's choice, so a connection's backend is known only where Cilium balances at the socket")
	}
	problems["cpu-waiting"] = counters.Waiting()
	for source, problem := range problems {
		if problem != nil {
			info.Missing[source] = problem.Error()
		}
	}
	return info, errors.Join(clockErr, cgroupErr)
}

func (o *observer) observe(_ context.Context, service wire.Service) (wire.None, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.ordered = time.Now()
	if service == (wire.Service{}) {
		o.end()
		return wire.None{}, nil
	}
	ip, err := netip.ParseAddr(service.ClusterIP)
	if !service.Bypassed && (err != nil || service.Port < 1 || service.Port > math.MaxUint16) {
		return wire.None{}, fmt.Errorf("cannot observe %q port %d: a Service needs a cluster IP and a port", service.ClusterIP, service.Port)
	}
	o.stop()
	o.service, o.metered = netip.AddrPortFrom(ip, uint16(service.Port)), service.Metered
	var ctx context.Context
	ctx, o.stop = context.WithCancel(o.life)
	o.hops = newHops(ctx)
	if service.Bypassed {
		o.sampler.Start(ctx)
		return wire.None{}, nil
	}
	if err := o.start(ctx); err != nil {
		o.stop()
		return wire.None{}, fmt.Errorf("observe %s on %s: %w", o.service, o.node, err)
	}
	return wire.None{}, nil
}

// emitDuring drops the lines that come after ctx has ended: one about the Service before must not follow the first about the next.
func (o *observer) emitDuring(ctx context.Context) func(lines.Line) {
	return func(line lines.Line) {
		if ctx.Err() == nil {
			o.emit(line)
		}
	}
}

func (o *observer) start(ctx context.Context) error {
	emit := o.emitDuring(ctx)
	connections := flows.New(o.node, o.service, emit)
	err := rules.Follow(ctx, o.node, o.service, func(line lines.Line) {
		if changed, is := line.(*lines.Rules); is {
			connections.SetBackends(changed.Backends)
		}
		emit(line)
	})
	if err != nil {
		return err
	}
	o.sampler.Start(ctx)
	if flows.Available() != nil { // Describe tells why
		return nil
	}
	return connections.Start(ctx)
}

func (o *observer) flushHandshakes(context.Context, wire.None) (int, error) {
	o.mu.Lock()
	service := o.service
	o.mu.Unlock()
	if !service.IsValid() {
		return 0, errors.New("cannot flush handshakes: no Service is being observed")
	}
	return flows.FlushHandshakes(service)
}
