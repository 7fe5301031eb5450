package inject

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

const (
	// silenceLimit is eight missed pings, and leaves a second of the five that are promised.
	silenceLimit = 4 * time.Second
	// lookEvery is how often a lease listens for the plugin and samples its evidence.
	lookEvery = 100 * time.Millisecond
	// replyLead lets a reply leave the node before the node is cut off.
	replyLead = 300 * time.Millisecond
	// retryEvery is the wait after an undo that failed.
	retryEvery = time.Second
)

// Why a lease ends before its deadline.
var (
	errOrdered      = errors.New("it was called off")
	errOrderDropped = errors.New("the plugin went away while it gave the order")
	errSilence      = errors.New("the plugin went silent")
	errAgentStopped = errors.New("the agent was stopped")
	errAgentKilled  = errors.New("the agent was killed, and the next one undid the fault")
)

// lease is one fault, from its order until the node is whole again.
type lease struct {
	entry
	host   host
	cancel context.CancelCauseFunc
	// began carries the answer to the order.
	began chan beginning
	// ended is closed once result is final and the first undo has been tried.
	ended  chan struct{}
	result wire.Undone

	restoring sync.Mutex
	restored  atomic.Bool
}

type beginning struct {
	span wire.Span
	err  error
}

func newLease(ctx context.Context, h host, fault wire.NodeFault) (*lease, context.Context) {
	l := &lease{
		entry: entry{Token: strings.ToLower(rand.Text()[:10]), Fault: fault},
		host:  h, began: make(chan beginning, 1), ended: make(chan struct{}),
	}
	ctx, l.cancel = context.WithCancelCause(ctx)
	return l, ctx
}

// inherit undoes a fault that an earlier agent left in the journal.
func inherit(h host, left entry) *lease {
	l := &lease{entry: left, host: h, cancel: func(error) {}, ended: make(chan struct{})}
	l.result.Span, _ = timed(l.restore) // restoreUntil reports a failure
	l.result.Evidence = "the evidence was lost with the agent"
	l.endedEarly(errAgentKilled)
	close(l.ended)
	return l
}

// run takes the fault through its life, up to the first try at its undo.
func (l *lease) run(ctx context.Context) {
	defer l.cancel(nil)
	targets, err := l.stage()
	if err == nil {
		err = l.applyAndHold(ctx, targets)
	}

	applied := l.result.Applied != wire.Span{}
	var liftErr error
	l.result.Span, liftErr = timed(func() error {
		if !applied {
			return nil
		}
		return together(targets, func(t *target) error { t.sample(); return t.lift() })
	})
	l.result.Effective, l.result.Evidence = finish(targets)
	if !applied {
		l.result.Effective, l.result.Evidence = false, "the fault was never applied"
	}
	_ = l.restore() // restoreUntil and the order to undo report a failure
	if liftErr != nil {
		l.result.Span.End = clock.Now()
	}
	if err != nil && !errors.Is(err, errOrdered) {
		l.endedEarly(err)
	}
	close(l.ended)
	// An order that failed is answered only now, when nothing is left of it.
	if err != nil {
		l.answer(beginning{err: fmt.Errorf("%s on %s: %w", l.Fault.Op, l.host.name, err)})
	}
}

// stage finds the targets, stores their undo, and does what is slow and harmless.
func (l *lease) stage() ([]*target, error) {
	targets, err := l.host.plan(l.entry)
	if err != nil {
		return targets, err
	}
	planned := l.entry
	for _, t := range targets {
		planned.Undos = append(planned.Undos, t.undo)
	}
	if err := l.host.journal.store(planned); err != nil {
		return targets, err
	}
	l.Undos = planned.Undos
	return targets, together(targets, (*target).stage)
}

func (l *lease) applyAndHold(ctx context.Context, targets []*target) error {
	op, at, ordered := ops[l.Fault.Op], l.Fault.At, time.Now()
	if op.scope == wholeNode {
		at = max(at, clock.Now()+clock.Millis(replyLead))
		l.answer(beginning{span: wire.Span{Start: at, End: at}})
	}
	listen := func() error {
		// The order itself shows that the plugin was there.
		if op.scope != wholeNode && min(l.host.silence(), time.Since(ordered)) >= l.host.patience {
			return errSilence
		}
		return nil
	}
	if err := waitUntil(ctx, at, listen); err != nil {
		return err
	}
	var err error
	if l.result.Applied, err = timed(func() error { return together(targets, (*target).apply) }); err != nil {
		return err
	}
	l.answer(beginning{span: l.result.Applied})
	if op.instant {
		return nil
	}
	return waitUntil(ctx, l.result.Applied.Start+clock.Millis(l.Fault.For.Std()), func() error {
		for _, t := range targets {
			t.sample()
		}
		return listen()
	})
}

// answer replies to the order. Only the first answer is read.
func (l *lease) answer(b beginning) {
	select {
	case l.began <- b:
	default:
	}
}

// endedEarly also leaves a line, which reaches a plugin that comes back and voids its run.
func (l *lease) endedEarly(why error) {
	l.result.Early = why.Error()
	slog.Warn("a fault ended early", "id", l.Fault.ID, "op", l.Fault.Op, "why", why)
	l.host.emit(&lines.Evidence{
		Head:   lines.Head{T: l.result.Span.End},
		What:   fmt.Sprintf("%s on %s lasted as ordered", l.Fault.Op, l.host.name),
		Detail: why.Error(),
	})
}

// restore undoes what is left of the fault, from its journal entry alone.
func (l *lease) restore() error {
	l.restoring.Lock()
	defer l.restoring.Unlock()
	if l.restored.Load() {
		return nil
	}
	var failed []undo
	var errs []error
	for _, u := range l.Undos {
		if err := l.host.restore(l.entry, u); err != nil {
			failed, errs = append(failed, u), append(errs, err)
		}
	}
	l.Undos = failed
	if len(errs) == 0 {
		errs = append(errs, l.host.journal.remove(l.Token))
	}
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("undo %s on %s (the agent keeps trying): %w", l.Fault.Op, l.host.name, err)
	}
	l.restored.Store(true)
	return nil
}

// restoreUntil repeats the undo until it works or ctx ends.
func (l *lease) restoreUntil(ctx context.Context) {
	err := l.restore()
	if err != nil {
		slog.Error("could not undo a fault", "id", l.Fault.ID, "error", err)
	}
	for err != nil && ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-time.After(retryEvery):
		}
		err = l.restore()
	}
}

// waitUntil waits for a stamp, unless ctx ends or look, which it calls now and then, fails.
func waitUntil(ctx context.Context, stamp float64, look func() error) error {
	due := time.NewTimer(clock.Until(stamp))
	defer due.Stop()
	looks := time.NewTicker(lookEvery)
	defer looks.Stop()
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-due.C:
			return nil
		case <-looks.C:
			if err := look(); err != nil {
				return err
			}
		}
	}
	return context.Cause(ctx)
}

func timed(act func() error) (wire.Span, error) {
	start := clock.Now()
	err := act()
	return wire.Span{Start: start, End: clock.Now()}, err
}
