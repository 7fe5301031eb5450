package server

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
)

const (
	watchdogTick = time.Second
	// startupInterval replaces the checks' interval until the server has started.
	startupInterval = 250 * time.Millisecond
)

// startChecks polls until ctx ends. The first results are in before it returns,
// unless Redis is slow, so that the kubelet's first probe already passes.
func (a *app) startChecks(ctx context.Context) {
	var lagged atomic.Bool
	if limit := a.config.Server.Health.Watchdog.Std(); limit > 0 {
		go a.watchdog(ctx, limit, &lagged)
	}
	checks := map[check]func(context.Context) bool{
		checkReadiness: func(context.Context) bool {
			return !a.seams.active(wire.SeamCannotServe) && !a.seams.active(wire.SeamFalseAlarm)
		},
		checkLiveness: func(context.Context) bool {
			return !lagged.Swap(false) && !a.seams.active(wire.SeamLiveness)
		},
	}
	if redis := a.config.Server.Redis; redis != nil && redis.Gates {
		checks[checkDependency] = func(ctx context.Context) bool { return a.dependency.get(ctx) == nil }
	}
	first := make(chan struct{}, len(checks))
	for name, run := range checks {
		go a.poll(ctx, name, run, sync.OnceFunc(func() { first <- struct{}{} }))
	}
	patience := time.After(startupInterval)
	for range checks {
		select {
		case <-first:
		case <-patience:
			return
		}
	}
}

// poll spaces the starts of a check, not its ends: one that hangs does not put off the next.
func (a *app) poll(ctx context.Context, name check, run func(context.Context) bool, observed func()) {
	config := a.config.Server.Health
	var mu sync.Mutex
	newest := 0
	for round := 1; ; round++ {
		a.gate.pass()
		go func() {
			ctx, cancel := context.WithTimeout(ctx, config.Timeout.Std())
			defer cancel()
			passed := run(ctx)
			a.gate.pass()
			mu.Lock()
			defer mu.Unlock()
			if round > newest { // a late timeout must not undo a newer pass
				newest = round
				a.health.observe(name, passed)
				observed()
			}
		}()
		wait := time.Duration(float64(config.Interval) * (1 + config.Jitter*(2*rand.Float64()-1)))
		if name == checkDependency && !a.health.status().started {
			wait = min(wait, startupInterval)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
	}
}

// watchdog notes a tick that came later than limit, which fails the next liveness check.
func (a *app) watchdog(ctx context.Context, limit time.Duration, lagged *atomic.Bool) {
	for {
		due := time.Now().Add(watchdogTick)
		select {
		case <-ctx.Done():
			return
		case <-time.After(watchdogTick):
		}
		a.gate.pass()
		if time.Since(due) > limit {
			lagged.Store(true)
		}
	}
}
