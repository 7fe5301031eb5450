package server

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

func quietApp(server cell.Server) *app {
	return newApp(wire.ServerConfig{Server: server}, "pod-a", func(lines.Line) {})
}

// timeUntil returns how long, on a test's fake clock, a status takes to come.
func timeUntil(a *app, reached func(status) bool) time.Duration {
	start := time.Now()
	for synctest.Wait(); !reached(a.health.status()) && time.Since(start) < time.Hour; synctest.Wait() {
		time.Sleep(10 * time.Millisecond)
	}
	return time.Since(start)
}

func within(t *testing.T, what string, got time.Duration, low, high float64) {
	t.Helper()
	if s := got.Seconds(); s < low || s > high+0.01 {
		t.Errorf("%s took %s, want %g to %g s", what, got, low, high)
	}
}

// The predictions rest on these bands.
func TestTheLatchesKeepToTheirBandsAtAnyPhase(t *testing.T) {
	for phase := range 30 {
		synctest.Test(t, func(t *testing.T) {
			a := quietApp(cell.DefaultServer())
			a.startChecks(t.Context())
			expect(t, "at the start", a.health.status(), status{true, true, true, true})
			time.Sleep(time.Duration(phase) * 210 * time.Millisecond)

			a.enterSeam(wire.SeamFalseAlarm)
			within(t, "the readiness latch", timeUntil(a, func(s status) bool { return !s.ready }), 8, 18)
			a.leaveSeam(wire.SeamFalseAlarm)
			within(t, "the recovery", timeUntil(a, func(s status) bool { return s.ready }), 0, 6)
			time.Sleep(time.Duration(phase) * 210 * time.Millisecond)
			a.enterSeam(wire.SeamLiveness)
			within(t, "the liveness latch", timeUntil(a, func(s status) bool { return !s.alive }), 45, 51)
		})
	}
}

func TestAHangingCheckDoesNotPutOffTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := cell.DefaultServer()
		server.Health.Interval, server.Health.Jitter = cell.Second, 0
		a := quietApp(server)
		var hang atomic.Bool
		go a.poll(t.Context(), checkReadiness, func(ctx context.Context) bool {
			if hang.Load() {
				<-ctx.Done()
			}
			return ctx.Err() == nil
		}, func() {})
		synctest.Wait()
		hang.Store(true)
		within(t, "three timeouts", timeUntil(a, func(s status) bool { return !s.ready }), 3+4, 3+4)
	})
}

func TestAPassRestartsTheLivenessWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := quietApp(cell.DefaultServer())
		a.health.observe(checkLiveness, false)
		time.Sleep(40 * time.Second)
		a.health.observe(checkLiveness, true)
		a.health.observe(checkLiveness, false)
		within(t, "the liveness latch", timeUntil(a, func(s status) bool { return !s.alive }), 45, 45)
	})
}

func TestTheWatchdogNoticesOnlyALongStall(t *testing.T) {
	for stall, dies := range map[time.Duration]bool{1500 * time.Millisecond: false, 3500 * time.Millisecond: true} {
		synctest.Test(t, func(t *testing.T) {
			server := cell.DefaultServer()
			server.Health.DeadAfter = 0
			a := quietApp(server)
			a.startChecks(t.Context())
			a.enterSeam(wire.SeamStall)
			time.Sleep(stall)
			a.leaveSeam(wire.SeamStall)
			expect(t, "dies after "+stall.String(), timeUntil(a, func(s status) bool { return !s.alive }) < 7*time.Second, dies)
		})
	}
}

func TestCouplings(t *testing.T) {
	for name, test := range map[string]struct {
		config  cell.Health
		failing check
		want    status
	}{
		"unready":                {cell.Health{}, checkReadiness, status{started: true, alive: true}},
		"unready implies dead":   {cell.Health{UnreadyImpliesDead: true}, checkDependency, status{started: true}},
		"dead":                   {cell.Health{}, checkLiveness, status{started: true, ready: true, admits: true}},
		"dead implies unready":   {cell.Health{DeadImpliesUnready: true}, checkLiveness, status{started: true}},
		"dependency":             {cell.Health{}, checkDependency, status{started: true, alive: true}},
		"shared gate":            {cell.Health{SharedGate: true}, checkDependency, status{started: true, ready: true, alive: true}},
		"shared gate, own check": {cell.Health{SharedGate: true}, checkReadiness, status{started: true, alive: true}},
	} {
		synctest.Test(t, func(t *testing.T) {
			h := newHealth(cell.Server{Health: test.config, Redis: &cell.Redis{Gates: true}}, func(_, _, _, _ string) {})
			h.observe(checkReadiness, true)
			expect(t, name+", alive before the dependency answers", h.status().alive, true)
			h.observe(checkDependency, true)
			h.observe(test.failing, false)
			time.Sleep(time.Millisecond)
			expect(t, name, h.status(), test.want)
		})
	}
}

func TestALatchFlipsOnExactlyAnUnbrokenRun(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		config := cell.Health{UnreadyAfter: rapid.IntRange(1, 4).Draw(t, "down"), ReadyAfter: rapid.IntRange(1, 4).Draw(t, "up")}
		needed := map[bool]int{false: config.UnreadyAfter, true: config.ReadyAfter}
		var latch countLatch
		latch.observe(true, config)
		want, last, run := true, true, 0
		for _, passed := range rapid.SliceOf(rapid.Bool()).Draw(t, "results") {
			if run++; passed != last {
				last, run = passed, 1
			}
			if run >= needed[passed] {
				want = passed
			}
			if latch.observe(passed, config); latch.clear != want {
				t.Fatalf("clear is %t after a run of %d", latch.clear, run)
			}
		}
	})
}
