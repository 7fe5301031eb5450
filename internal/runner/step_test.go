package runner

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/labparts"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// begin starts an experiment, which the test must finish.
func (s *sim) begin(kind string, runs int) (e *Experiment, finish func() int) {
	s.t.Helper()
	session, ctx, err := s.open(s.t.Context())
	if err != nil {
		s.t.Fatal(err)
	}
	if e, err = session.Begin(ctx, shopCell(kind, runs), s.options()); err != nil {
		s.t.Fatal(errors.Join(err, session.Close()))
	}
	return e, func() int {
		result, err := e.Finish(ctx)
		if err := errors.Join(err, session.Close()); err != nil {
			s.t.Fatal(err, "\n", s.transcript())
		}
		return analysis.ExitStatus([]*analysis.Result{result})
	}
}

func (s *sim) step(e *Experiment) {
	s.t.Helper()
	if err := e.Step(s.t.Context()); err != nil {
		s.t.Error(err, "\n", s.transcript())
	}
}

func TestARunLastsUntilEachIdleConnectionHasBeenUsedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSim(t, 1, sound)
		session, ctx, err := s.open(t.Context())
		must(err)
		defer session.Close()
		c := shopCell("idle", 1)
		c.Spec.Clients.Connections = 8
		e, err := session.Begin(ctx, c, s.options())
		must(err)
		s.step(e)
		run := e.LastRun()
		after := slices.DeleteFunc(run.Requests, func(r lines.Request) bool { return r.T < *run.Acts.Heal || r.T > run.End })
		if _, err := e.Finish(ctx); err != nil || len(after) < 8*len(simNodes) {
			t.Errorf("%d requests of the run follow the pause (%v)", len(after), err)
		}
	})
}

func TestEachStepIsOneRunAndTheVerdictIsTheTruth(t *testing.T) {
	for _, kind := range []string{"pod-deletion", "rolling-update"} {
		for conduct, want := range map[conduct]int{sound: analysis.StatusOK, lossy: analysis.StatusFails} {
			synctest.Test(t, func(t *testing.T) {
				s := newSim(t, 1, conduct)
				e, finish := s.begin(kind, 3)
				for run := range 3 {
					if s.step(e); e.LastRun().Index != run || e.Done() != (run == 2) {
						t.Errorf("%s, %s: step %d gave run %d, and done is %v", kind, conduct, run, e.LastRun().Index, e.Done())
					}
				}
				if got := finish(); got != want {
					t.Errorf("%s, %s: the status is %d, want %d\n%s", kind, conduct, got, want, s.transcript())
				}
				if len(s.shop.deployment.Spec.Template.Annotations) > 0 || len(s.within(objectKey{resource: "namespaces"})) != 1 {
					t.Errorf("%s, %s: the lab left something behind", kind, conduct)
				}
			})
		}
	}
}

func TestARunWithAGapIsNotCountedAndIsRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSim(t, 1, sound)
		e, finish := s.begin("pod-deletion", 1)
		s.after(time.Second, func() {
			s.partOn(labparts.RoleClient, "worker").mangleBatch(func(batch []byte) []byte {
				return bytes.Replace(batch, []byte(`"t":`), []byte(`"t":"unreadable","was":`), 1)
			})
		})
		if s.step(e); e.Done() || !strings.Contains(s.transcript(), "not counted: the lines of client/worker have a gap") {
			t.Errorf("the run was counted:\n%s", s.transcript())
		}
		if s.step(e); !e.Done() {
			t.Errorf("the repeat was not counted:\n%s", s.transcript())
		}
		if got := finish(); got != analysis.StatusOK {
			t.Errorf("the status is %d", got)
		}
	})
}

func TestTheControlDoublesAHighRateAndStopsAtTheFirstOverload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, asked := newSim(t, 1, sound), shopCell("pod-deletion", 1)
		asked.Spec.Clients.Rate = 5000
		_, err := s.run(t.Context(), asked)
		if err == nil || !strings.Contains(err.Error(), "saturated with no fault: at 500 requests a second") || s.shop.busiest != 500 || s.shop.stops > 0 {
			t.Errorf("got %v, with a rate of up to %g", err, s.shop.busiest)
		}
	})
	synctest.Test(t, func(t *testing.T) {
		s, asked := newSim(t, 1, sound), shopCell("pod-deletion", 1)
		asked.Spec.Clients.Rate = shopCapacity
		if status := statusOf(s.run(t.Context(), asked)); status != analysis.StatusOK || s.shop.busiest != shopCapacity {
			t.Errorf("the status is %d, with a rate of up to %g", status, s.shop.busiest)
		}
	})
}

func TestTheControlOutlastsAColdStartAndNothingElse(t *testing.T) {
	for _, c := range []struct {
		cold        lines.Outcome
		lasts, most time.Duration
		want        int
	}{
		{"status-503", 9 * time.Second, 30 * time.Second, analysis.StatusOK},
		{"status-503", time.Hour, coldFor + 5*time.Second, analysis.StatusError},
		{"status-401", time.Hour, 5 * time.Second, analysis.StatusError},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := newSim(t, 1, sound)
			s.shop.cold, s.shop.warm = c.cold, time.Now().Add(c.lasts)
			if status := statusOf(s.run(t.Context(), shopCell("pod-deletion", 1))); status != c.want || time.Since(s.began) > c.most {
				t.Errorf("%+v: the status is %d after %s\n%s", c, status, time.Since(s.began), s.transcript())
			}
		})
	}
}
