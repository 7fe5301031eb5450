package inject

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/kubectl-lab/kubectl-lab/image/internal/container"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// remembered is how many ended faults can still be asked for their evidence.
const remembered = 256

// Register undoes the faults of an earlier agent, and then adds the orders of
// injection to s. Every fault is undone when ctx ends or stop is called, and
// stop waits for that.
func Register(ctx context.Context, s *wire.Server, log *wire.Log, node string) (stop func(), err error) {
	h := host{name: node, pid: os.Getpid(), journal: journal{filepath.Join(wire.NodeDir, "faults")}, silence: s.Silence, patience: silenceLimit, emit: log.Emit}
	if h.node, err = container.OpenNode(container.NodeRoot); err != nil {
		return nil, err
	}
	if h.netns, err = container.OwnNetns(); err != nil {
		return nil, err
	}
	in, err := start(ctx, h)
	if err != nil {
		return nil, errors.Join(err, h.netns.Close())
	}
	in.handle(s)
	return in.stop, nil
}

// host is the node, and what the rest of the agent gives to its faults.
type host struct {
	name string
	// pid is the agent's.
	pid     int
	node    container.Node
	netns   *container.Netns
	journal journal
	silence func() time.Duration
	// patience is the silence after which the plugin counts as gone.
	patience time.Duration
	emit     func(lines.Line)
}

// injector holds a node's leases.
type injector struct {
	host
	life    context.Context
	endLife context.CancelCauseFunc
	running sync.WaitGroup

	mu     sync.Mutex
	leases []*lease // oldest first
}

func start(ctx context.Context, h host) (*injector, error) {
	inherited, err := h.journal.load()
	if err != nil {
		return nil, err
	}
	in := &injector{host: h}
	in.life, in.endLife = context.WithCancelCause(context.WithoutCancel(ctx))
	context.AfterFunc(ctx, func() { in.endLife(errAgentStopped) })
	for _, left := range inherited {
		l := inherit(h, left)
		in.leases = append(in.leases, l)
		in.running.Go(func() { l.restoreUntil(in.life) })
	}
	return in, nil
}

func (in *injector) handle(s *wire.Server) {
	wire.Handle(s, wire.Inject, in.inject)
	wire.Handle(s, wire.Undo, in.undo)
	wire.Handle(s, wire.Leftovers, func(context.Context, wire.None) ([]wire.NodeFault, error) {
		return in.leftovers(), nil
	})
	missing := sync.OnceValue(func() map[wire.NodeOp]string { return inabilities(in.node) })
	wire.Handle(s, wire.Abilities, func(context.Context, wire.None) (map[wire.NodeOp]string, error) {
		return missing(), nil
	})
}

func (in *injector) stop() {
	in.mu.Lock()
	in.endLife(errAgentStopped)
	in.mu.Unlock()
	in.running.Wait()
	for _, fault := range in.leftovers() {
		slog.Error("left a fault for the next agent to undo", "id", fault.ID, "op", fault.Op)
	}
}

func (in *injector) inject(ctx context.Context, fault wire.NodeFault) (wire.Span, error) {
	if err := validate(fault); err != nil {
		return wire.Span{}, err
	}
	l, err := in.admit(fault)
	if err != nil {
		return wire.Span{}, err
	}
	select {
	case began := <-l.began:
		return began.span, began.err
	case <-ctx.Done():
		l.cancel(errOrderDropped)
		return wire.Span{}, context.Cause(ctx)
	}
}

// admit starts a lease, unless it clashes with one that is not yet undone.
func (in *injector) admit(fault wire.NodeFault) (*lease, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.life.Err() != nil {
		return nil, fmt.Errorf("the agent on %s is stopping, and takes no fault", in.name)
	}
	for _, other := range in.leases {
		if err := clash(fault, other.Fault); err != nil && !other.restored.Load() {
			return nil, err
		}
	}
	excess := len(in.leases) - remembered
	in.leases = slices.DeleteFunc(in.leases, func(old *lease) bool {
		excess--
		return old.restored.Load() && (excess >= 0 || old.Fault.ID == fault.ID)
	})
	l, ctx := newLease(in.life, in.host, fault)
	in.leases = append(in.leases, l)
	in.running.Go(func() {
		l.run(ctx)
		l.restoreUntil(in.life)
	})
	return l, nil
}

func (in *injector) undo(ctx context.Context, id string) (wire.Undone, error) {
	l := in.find(id)
	if l == nil {
		return wire.Undone{}, fmt.Errorf("the agent on %s knows no fault %q: it never got it, or has been restarted since it ended", in.name, id)
	}
	l.cancel(errOrdered)
	select {
	case <-l.ended:
		return l.result, l.restore()
	case <-ctx.Done():
		return wire.Undone{}, context.Cause(ctx)
	}
}

func (in *injector) find(id string) *lease {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, l := range slices.Backward(in.leases) {
		if l.Fault.ID == id {
			return l
		}
	}
	return nil
}

func (in *injector) leftovers() []wire.NodeFault {
	in.mu.Lock()
	defer in.mu.Unlock()
	faults := []wire.NodeFault{}
	for _, l := range in.leases {
		if !l.restored.Load() {
			faults = append(faults, l.Fault)
		}
	}
	return faults
}
