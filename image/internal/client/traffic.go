package client

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// placeTries makes a miss rarer than one in a million with up to 18 replicas.
const placeTries = 256

// lane is one way to the target: a kept connection, which it replaces when it
// ends, or a new connection for each call.
type lane interface {
	// send returns once the call has its outcome. Calls overlap.
	send(*call)
	// close follows the return of the last send.
	close()
}

// slot is a lane with the calls that use it.
type slot struct {
	lane
	calls sync.WaitGroup
}

// retire closes the lane once its calls have ended by themselves.
func (s *slot) retire() {
	go func() {
		s.calls.Wait()
		s.close()
	}()
}

// traffic sends a call at each tick, over its slots in rotation.
type traffic struct {
	to     *target
	ledger *ledger

	mu      sync.Mutex
	pacer   *pacer
	slots   []*slot
	turn    int
	paused  bool
	stopped bool
}

func startTraffic(to *target, ticks *pacer, book *ledger) *traffic {
	t := &traffic{to: to, pacer: ticks, ledger: book, slots: make([]*slot, max(1, to.clients.Kept()))}
	for i := range t.slots {
		t.slots[i] = &slot{lane: to.newLane()}
	}
	go t.pace(ticks)
	return t
}

// pace adds a sender whenever all are busy, so a slow server never lowers the
// rate. Senders stay, because growing a new stack costs as much as a request.
func (t *traffic) pace(by *pacer) {
	idle := make(chan float64)
	defer close(idle)
	for due := range by.ticks {
		select {
		case idle <- due:
		default:
			go func() {
				t.send(due)
				for due := range idle {
					t.send(due)
				}
			}()
		}
	}
}

func (t *traffic) send(due float64) {
	t.mu.Lock()
	if t.paused || t.stopped {
		t.mu.Unlock()
		return
	}
	s := t.slots[t.turn]
	t.turn = (t.turn + 1) % len(t.slots)
	s.calls.Add(1)
	m, dealt, name := t.to.menu, 0, ""
	if m != nil {
		dealt = m.deck.Next()
		name = m.requests[dealt].Name
	}
	c := t.ledger.begin(due, t.to.clients.Timeout.Std(), name)
	t.mu.Unlock()

	if m != nil {
		m.send(dealt, c, s)
	} else {
		s.send(c)
	}
	s.calls.Done()
	if c.Outcome != lines.OK && c.status == 0 {
		t.to.ports.rest(int(c.port.Load()))
	}
	t.ledger.end(c)
}

func (t *traffic) setPaused(paused bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.paused = paused
	if paused {
		t.to.conduct("pause", 0, "")
	} else {
		t.to.conduct("resume", 0, "")
	}
}

func (t *traffic) setRate(rate float64) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	next, err := newPacer(rate, t.pacer.phase)
	if err != nil {
		return err
	}
	t.pacer.stop()
	t.pacer = next
	go t.pace(next)
	return nil
}

func (t *traffic) stop() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.pacer.stop()
	t.to.forget()
	t.stopped = true
	for _, s := range t.slots {
		s.retire()
	}
}

func (t *traffic) reconnect() {
	t.to.conduct("reconnect", 0, "")
	for i := range t.to.clients.Kept() {
		t.replace(i, t.to.newLane())
	}
}

func (t *traffic) replace(i int, with lane) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.stopped {
		with.close()
		return
	}
	t.slots[i].retire()
	t.slots[i] = &slot{lane: with}
}

// place puts slot i on pods[i]. An empty name leaves its slot alone.
func (t *traffic) place(ctx context.Context, pods []string) error {
	if kept := t.to.clients.Kept(); len(pods) > kept {
		return fmt.Errorf("cannot place %d connections: the client keeps %d", len(pods), kept)
	}
	if !t.to.builtIn {
		return errors.New("cannot place connections: only the built-in server says which pod answered")
	}
	for i, pod := range pods {
		if pod == "" {
			continue
		}
		found, err := t.laneTo(ctx, pod)
		if err != nil {
			return err
		}
		t.replace(i, found)
	}
	return nil
}

// laneTo dials until the Service picks pod. Its calls are not recorded.
func (t *traffic) laneTo(ctx context.Context, pod string) (lane, error) {
	var last *call
	for range placeTries {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		candidate := t.to.newLane()
		last = newCall(t.to.patience())
		candidate.send(last)
		if last.Backend == pod {
			t.to.conduct("placed", int(last.port.Load()), "on "+pod)
			return candidate, nil
		}
		candidate.close()
	}
	return nil, fmt.Errorf("none of %d connections reached %s (the last: %s): check that the pod is ready", placeTries, pod, last.Outcome)
}
