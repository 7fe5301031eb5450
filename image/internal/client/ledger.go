package client

import (
	"context"
	"sync"
	"time"

	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/wait"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// settlePoll is how often a run's end looks at the requests that are still open.
const settlePoll = 2 * time.Millisecond

// ledger sees that every request that began gets exactly one line.
type ledger struct {
	reporter

	mu   sync.Mutex
	open map[*call]struct{}
}

func newLedger(report reporter) *ledger { return &ledger{reporter: report, open: map[*call]struct{}{}} }

// begin stamps a call under the lock, so that settle cannot miss one that began before its cutoff.
func (l *ledger) begin(due float64, timeout time.Duration, name string) *call {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := newCall(timeout)
	c.Name, c.Late = name, max(0, between(due, c.T))
	l.open[c] = struct{}{}
	return c
}

func (l *ledger) end(c *call) {
	c.Duration = c.elapsed()
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, open := l.open[c]; open {
		l.write(c, &c.Request)
	}
}

func (l *ledger) write(c *call, line *lines.Request) {
	line.Client, line.Node, line.LocalPort = l.pod, l.node, int(c.port.Load())
	l.emit(line)
	delete(l.open, c)
}

func (l *ledger) settle(ctx context.Context, cutoff wire.Cutoff) error {
	if err := wait.For(ctx, clock.Until(cutoff.Before)); err != nil {
		return err
	}
	giveUp := time.Now().Add(cutoff.Patience.Std())
	for !l.settled(cutoff.Before, !time.Now().Before(giveUp)) {
		if err := wait.For(ctx, settlePoll); err != nil {
			return err
		}
	}
	return nil
}

// settled reports whether no call up to a stamp is open. With force it writes those that are.
func (l *ledger) settled(before float64, force bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for c := range l.open {
		if c.T > before {
			continue
		}
		if !force {
			return false
		}
		l.write(c, &lines.Request{Head: lines.Head{T: c.T}, Duration: c.elapsed(), Outcome: lines.StillOpen, Late: c.Late, Name: c.Name})
	}
	return true
}
