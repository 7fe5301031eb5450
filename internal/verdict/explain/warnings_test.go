package explain_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/verdict/explain"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

func summarize(stages ...*stage) *explain.Summary {
	var summary explain.Summary
	for _, s := range stages {
		summary.Add(explain.Run(history.New(s.header, s.run)))
	}
	return &summary
}

func (s *stage) held(result lines.HeldResult, why string) *stage {
	return s.add(&lines.Held{Pod: "a", Result: result, Why: why})
}

// drains is a deletion in which the held request finishes.
func drains() *stage { return deletion().held(lines.HeldFinished, "") }

func TestWarnings(t *testing.T) {
	traffic := func(slow int) *stage {
		s := newStage("latency")
		for i := range 20 {
			s.fresh(float64(-100*i-100), "a", answers)
		}
		for i := range slow {
			s.fresh(float64(100*i), "a", ending{lines.OK, "", 400})
		}
		return s
	}
	ignores := &lines.Signal{Head: at(7), Process: lines.Process{Pod: "a", Container: "app"}, Signal: "SIGTERM", Ignored: true}
	for name, c := range map[string]struct {
		stage *stage
		want  string
	}{
		"a wide margin":         {drains().stops(5000), ""},
		"a thin margin":         {drains().stops(1000), "a stopped listening only 342 ms after the last node dropped it"},
		"luck":                  {drains().stops(7), "a stopped listening 651 ms before"},
		"a race that was lost":  {drains().stops(7).fresh(100, "a", isRefused), ""},
		"a hook that failed":    {drains().stops(5000).add(&lines.Event{Head: at(5000), Object: "a", Reason: "FailedPreStopHook"}), "The preStop hook of a failed"},
		"an ignored signal":     {drains().add(ignores).signals(30_000, "app", "SIGKILL"), "a has no handler for SIGTERM, and was killed 30 s after"},
		"a server that lingers": {drains().signals(7, "app", "SIGTERM").signals(30_000, "app", "SIGKILL"), "The grace period ran out"},
		"a held request, cut":   {deletion().stops(5000).held(lines.HeldCut, "failed 2ms after the signal"), "was cut: it failed 2ms after the signal"},
		"one not tested":        {deletion().stops(5000).held(lines.HeldNotTested, "give a slow path"), "was not tested: give a slow path"},
		"one with no result":    {deletion().stops(5000), "was not tested"},
		"a pod routed early":    {newStage("rolling-update").pod(10, "c", "ADDED", false).routes(1000, "a b c").listens(2000, "c", 8080, true), "400 ms before it listened"},
		"a rise in latency":     {traffic(5), "Latency rose: 5 requests that succeeded took over 101 ms, and up to 400 ms"},
		"two slow requests":     {traffic(2), ""},
	} {
		got := summarize(c.stage).Warnings()
		if c.want == "" && len(got) > 0 || c.want != "" && (len(got) != 1 || !strings.Contains(got[0], c.want)) {
			t.Errorf("%s: want %q, got %q", name, c.want, got)
		}
	}
}

func TestASummaryTellsTheWorstRunAndCountsHeldRequestsApart(t *testing.T) {
	summary := summarize(drains().stops(1500), drains().stops(1000), deletion().stops(5000).held(lines.HeldCut, "failed"))
	if got := summary.Warnings()[0]; !strings.Contains(got, "only 342 ms") || !strings.Contains(got, "(2 of 3 runs)") {
		t.Error(got)
	}
	want := []string{
		"Every node had dropped each pod at least 342 ms before it stopped listening.",
		"Slow requests held across the stop signal, counted apart: 2 finished, 1 cut.",
	}
	if got := summary.Shutdown().Notes(); !slices.Equal(got, want) || len(summary.Causes()) != 0 {
		t.Errorf("got %q and %v", got, summary.Causes())
	}
}
