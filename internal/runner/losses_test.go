package runner

import (
	"context"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/labparts"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
)

// statusOf is the exit status of a command that ends so.
func statusOf(result *analysis.Result, err error) int {
	if err != nil {
		return analysis.StatusError
	}
	return analysis.ExitStatus([]*analysis.Result{result})
}

func (s *sim) wantSaid(texts ...string) {
	s.t.Helper()
	for _, text := range texts {
		if !strings.Contains(s.transcript(), text) {
			s.t.Errorf("the lab never said %q:\n%s", text, s.transcript())
		}
	}
}

// atTheFault does something just after the first pod is told to stop.
func (s *sim) atTheFault(do func()) {
	s.after(50*time.Millisecond, func() {
		if s.shop.stops > 0 {
			do()
		} else {
			s.atTheFault(do)
		}
	})
}

func TestALostPartIsNamedAndItsRunRepeated(t *testing.T) {
	for role, name := range map[string]string{labparts.RoleWatcher: "its watcher", labparts.RoleAgent: "its agent on node plane", labparts.RoleClient: "its client on node plane"} {
		synctest.Test(t, func(t *testing.T) {
			s := newSim(t, 1, sound)
			s.atTheFault(func() { s.partOn(role, "plane").deletePod() })
			if status := statusOf(s.run(t.Context(), shopCell("pod-deletion", 1))); status != analysis.StatusOK || time.Since(s.began) > 30*time.Second {
				t.Errorf("without the %s, the status is %d after %s", role, status, time.Since(s.began))
			}
			s.wantSaid("run 1 of 1: not counted: the lab lost "+name, "run 1 of 1: 0 of ")
		})
	}
}

func TestAWorkloadThatMendsItselfSlowlyIsWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSim(t, 1, slowToMend)
		e, finish := s.begin("pod-deletion", 1)
		if s.step(e); e.LastRun().Unrecovered != nil {
			t.Errorf("got %+v", e.LastRun().Unrecovered)
		}
		finish()
	})
}

func TestAnInterruptIsAnsweredAtOnceEvenWithNoWatcher(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSim(t, 1, sound)
		s.slowestController = time.Hour
		ctx, interrupt := context.WithCancel(t.Context())
		var at time.Duration
		s.atTheFault(func() {
			s.watcher().deletePod()
			at = time.Since(s.began)
			interrupt()
		})
		_, _ = s.run(ctx, shopCell("rolling-update", 1))
		s.wantSaid("to undo: remove spec.template.metadata.annotations")
		i := slices.IndexFunc(s.said, func(m message) bool { return strings.HasPrefix(m.text, "interrupted: undoing rolling-update") })
		if i < 0 || s.said[i].at != at || time.Since(s.began)-at > 15*time.Second || len(s.shop.deployment.Spec.Template.Annotations) > 0 {
			t.Errorf("interrupted after %s, and ended after %s:\n%s", at, time.Since(s.began), s.transcript())
		}
	})
}
