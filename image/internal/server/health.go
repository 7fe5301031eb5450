package server

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

// check names one of the server's own checks. Each has its own latch.
type check string

const (
	checkReadiness  check = "readiness"
	checkDependency check = "dependency"
	checkLiveness   check = "liveness"
)

// status is what the latches mean for probes and requests.
type status struct {
	started bool // the startup probe passes
	ready   bool // the readiness probe passes
	alive   bool // the liveness probe passes
	admits  bool // requests are served rather than refused with 503
}

// countLatch trips and clears on runs of results. It starts tripped, and its
// first pass clears it at once, so that a new pod does not keep a run waiting.
type countLatch struct {
	clear, everClear bool
	against          int // results in a row that disagree with the state
}

func (l *countLatch) observe(passed bool, config cell.Health) {
	if passed == l.clear {
		l.against = 0
		return
	}
	needed := config.UnreadyAfter
	if passed {
		needed = config.ReadyAfter
	}
	if l.against++; l.against >= needed || !l.everClear {
		*l = countLatch{clear: passed, everClear: true}
	}
}

// health turns the results of checks into a status.
type health struct {
	config  cell.Health
	changed func(machine, from, to, on string)
	current atomic.Pointer[status]

	mu              sync.Mutex
	own, dependency countLatch
	dying           *time.Timer // runs from the first of unbroken liveness failures
	dead            bool
	stopping        bool
}

func newHealth(server cell.Server, changed func(machine, from, to, on string)) *health {
	h := &health{config: server.Health, changed: changed}
	if server.Redis == nil || !server.Redis.Gates {
		h.dependency = countLatch{clear: true, everClear: true}
	}
	h.current.Store(&status{alive: true})
	return h
}

func (h *health) status() status { return *h.current.Load() }

func (h *health) observe(c check, passed bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch c {
	case checkReadiness:
		h.own.observe(passed, h.config)
	case checkDependency:
		h.dependency.observe(passed, h.config)
	case checkLiveness:
		h.observeLiveness(passed)
	}
	h.publish(string(c) + " check")
}

func (h *health) observeLiveness(passed bool) {
	switch {
	case passed && h.dying != nil:
		h.dying.Stop()
		h.dying, h.dead = nil, false
	case !passed && h.dying == nil:
		var timer *time.Timer
		timer = time.AfterFunc(h.config.DeadAfter.Std(), func() {
			h.mu.Lock()
			defer h.mu.Unlock()
			if h.dying == timer {
				h.dead = true
				h.publish("liveness check")
			}
		})
		h.dying = timer
	}
}

// stop fails the readiness probe for good. Requests are still served.
func (h *health) stop() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stopping = true
	h.publish("shutdown")
}

func (h *health) publish(cause string) {
	fit := h.own.clear && (!h.dead || !h.config.DeadImpliesUnready)
	probed := h.own.clear && (h.dependency.clear || h.config.SharedGate)
	started := h.own.everClear && (h.dependency.everClear || h.config.SharedGate)
	now := status{
		started: started,
		ready:   fit && probed && !h.stopping,
		// A pod that still waits for its dependency has not turned unready.
		alive:  !h.dead && (probed || !started || !h.config.UnreadyImpliesDead),
		admits: fit && h.dependency.clear,
	}
	was := h.current.Swap(&now)
	h.announce("readiness", was.ready, now.ready, "ready", "not ready", cause)
	h.announce("liveness", was.alive, now.alive, "alive", "dead", cause)
	h.announce("admission", was.admits, now.admits, "open", "refusing", cause)
}

func (h *health) announce(machine string, was, is bool, good, bad, cause string) {
	switch {
	case is && !was:
		h.changed(machine, bad, good, cause)
	case was && !is:
		h.changed(machine, good, bad, cause)
	}
}
