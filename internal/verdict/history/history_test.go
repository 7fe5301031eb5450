package history_test

import (
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/record/sampletest"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// sample is the deletion of shop-old, at 101,002 ms, with more lines.
func sample(more ...lines.Line) *history.History {
	run := sampletest.Run(0, 0)
	run.Lines = append(run.Lines, more...)
	return history.New(sampletest.Header("shop"), run)
}

func at(t float64) lines.Head { return lines.Head{T: 100_000 + t} }

var labels = map[string]string{"app": "shop"}

func TestAPodThatTakesANameIsAnotherPod(t *testing.T) {
	h := sample(
		&lines.Pod{Head: at(-10), Name: "shop-old", UID: "first", Labels: labels, Ready: true},
		&lines.Pod{Head: at(2600), Type: "ADDED", Name: "shop-old", UID: "second", Labels: labels},
		&lines.Signal{Head: at(3000), Process: lines.Process{Pod: "shop-old"}, Signal: "SIGKILL"},
	)
	first, second := h.Named("shop-old", h.Start), h.Named("shop-old", h.End)
	if first.UID != "first" || !first.Replica || first.App.Kills != nil || first.Signalled() != at(1009).T {
		t.Errorf("the first is %+v", first)
	}
	if second.UID != "second" || second.Replica || len(second.App.Kills) != 1 || history.Happened(second.Deleted) {
		t.Errorf("the second is %+v", second)
	}
}

func TestAnAddressIsItsOldPodsUntilTheNewOneHasIt(t *testing.T) {
	h := sample(
		&lines.Pod{Head: at(1100), Type: "ADDED", Name: "shop-heir", Labels: labels},
		&lines.Pod{Head: at(3500), Name: "shop-heir", Labels: labels, IP: "10.0.0.1"},
	)
	for t0, want := range map[float64]string{0: "shop-old", 1500: "shop-old", 3500: "shop-heir"} {
		if got := h.At("10.0.0.1", at(t0).T).Name; got != want {
			t.Errorf("at %g ms it is %s's, want %s's", t0, got, want)
		}
	}
}

func TestAnySignalThatAnImageMayNameIsAStopSignal(t *testing.T) {
	for name, stops := range map[string]bool{"SIGTERM": true, "SIGQUIT": true, "SIGUSR1": true, "SIGKILL": false, "SIGSTOP": false, "SIGCHLD": false, "SIGURG": false} {
		h := sample(&lines.Signal{Head: at(500), Process: lines.Process{Pod: "shop-kept"}, Signal: name})
		p := h.Named("shop-kept", h.Start)
		if (len(p.App.Stops) == 1) != stops || history.Happened(p.First(h.Start, history.Stopped)) != stops {
			t.Errorf("%s: the stops are %v", name, p.App.Stops)
		}
	}
}
