package client

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// attempt is one slow request to a pod.
type attempt struct {
	*call
	length time.Duration // how long its end is kept back; zero if nothing is
	cancel context.CancelFunc
	sent   chan struct{}
	headed chan struct{}
	done   chan struct{}
	due    *time.Timer
	// confirmed is when the server was known to have it, or zero if it never was.
	confirmed float64
	// server is the answer's Server header. It never reaches a line.
	server string
}

// attempt starts a request, and returns once all but its end is sent or it has failed.
func (t *target) attempt(ctx context.Context, r request, how manner, length, timeout time.Duration) *attempt {
	a := &attempt{call: newCall(timeout), length: length, sent: make(chan struct{}), done: make(chan struct{})}
	a.ask(&r)
	a.headed = make(chan struct{})
	a.onHead = sync.OnceFunc(func() { close(a.headed) })
	ctx, a.cancel = context.WithCancel(ctx)
	go func() {
		defer close(a.done)
		defer a.cancel()
		t.sendHeld(ctx, a, r, how)
		a.Duration = a.elapsed()
		if a.due != nil {
			a.due.Stop()
		}
	}()
	select {
	case <-a.sent:
	case <-a.done:
	case <-ctx.Done():
	}
	return a
}

// whenDue notes that the first part is sent, and arranges for the rest.
func (a *attempt) whenDue(complete func()) {
	if a.length > 0 {
		a.due = time.AfterFunc(a.length, complete)
	}
	close(a.sent)
}

func (a *attempt) over() bool {
	select {
	case <-a.done:
		return true
	default:
		return false
	}
}

// The methods below are for an attempt that is over.

func (a *attempt) end() float64 { return a.T + a.Duration }

// waited reports whether the server answered, and only after the request's end was sent.
func (a *attempt) waited() bool {
	return a.Error == "" && a.status < http.StatusInternalServerError && a.Duration >= clock.Millis(a.length)
}

// ending says how the attempt ended, in the client's own words.
func (a *attempt) ending() string {
	if a.Error != "" {
		return string(a.Outcome) + ", " + a.Error
	}
	return string(a.Outcome)
}

func (a *attempt) line(result lines.HeldResult, why string) *lines.Held {
	return &lines.Held{Head: lines.Head{T: a.T}, Duration: a.Duration, Result: result, Why: why}
}
