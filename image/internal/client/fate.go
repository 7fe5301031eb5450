package client

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

const (
	// reactionTime, in milliseconds, is how long a request must outlive the signal
	// to prove anything. A server that cuts requests also needs a moment to do it.
	reactionTime = 250
	// slowPathLimit bounds the wait for a slow path's answer.
	slowPathLimit = time.Minute
)

func notTested(why string) *lines.Held {
	return &lines.Held{Head: lines.Head{T: clock.Now()}, Result: lines.HeldNotTested, Why: why}
}

// release waits for the requests that were in flight at the signal, and ends the others.
func (h *hold) release(ctx context.Context, signal *float64) *lines.Held {
	defer h.abort()
	h.stopStarting()
	if signal == nil {
		return notTested("no stop signal was seen")
	}
	<-h.stopped
	ctx, cancel := context.WithTimeout(ctx, slowPathLimit)
	defer cancel()
	var before []*attempt
	for _, a := range h.attempts {
		if a.confirmed == 0 || a.confirmed > *signal {
			continue
		}
		select {
		case <-a.done:
			before = append(before, a)
		case <-ctx.Done():
			return notTested(fmt.Sprintf("the request was still open %s after the signal", span(*signal, clock.Now())))
		}
	}
	return h.fate(before, *signal)
}

// fate judges the attempts that the server had before the signal, oldest first. Where the evidence allows two readings, it gives neither.
func (h *hold) fate(attempts []*attempt, signal float64) *lines.Held {
	failed := func(a *attempt) bool {
		return a.Outcome != lines.OK && (h.control == nil || a.Outcome != h.control.Outcome)
	}
	var earlier, across []*attempt
	for _, a := range attempts {
		if a.end() < signal {
			earlier = append(earlier, a)
		} else {
			across = append(across, a)
		}
	}
	if len(across) == 0 {
		why := "no request was in flight at the signal"
		if h.obstacle != nil {
			why += ": " + h.obstacle.Error()
		}
		return notTested(why)
	}

	if i := slices.IndexFunc(across, failed); i >= 0 {
		a := across[i]
		what := fmt.Sprintf("failed %s after the signal (%s)", span(signal, a.end()), a.ending())
		switch {
		case slices.ContainsFunc(earlier, failed):
			return a.line(lines.HeldNotTested, "the request "+what+", but so did one before the signal")
		case h.relays && (a.Error == "" || a.Outcome == lines.Timeout):
			return a.line(lines.HeldNotTested, "the request "+what+", which a workload behind the pod may have caused")
		case h.how == withoutHeadEnd && !drainsUnfinishedHeads(h.control.server):
			return a.line(lines.HeldNotTested, "a request with an unfinished head "+what+
				", which a graceful server may also do to one: give a slow path")
		default:
			return a.line(lines.HeldCut, what)
		}
	}

	last := across[len(across)-1]
	if last.end()-signal < reactionTime {
		return last.line(lines.HeldNotTested, fmt.Sprintf("the request ended only %s after the signal: give a slower path", span(signal, last.end())))
	}
	return last.line(lines.HeldFinished, fmt.Sprintf("answered %s after the signal", span(signal, last.end())))
}

func span(from, to float64) time.Duration {
	return time.Duration((to - from) * float64(time.Millisecond)).Round(time.Millisecond)
}
