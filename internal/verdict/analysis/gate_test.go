package analysis

import (
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/record/sampletest"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// gated is a cell of two runs that the gate passes.
type gated struct {
	header *record.Header
	runs   []*record.Run
}

func newGated() *gated {
	g := &gated{header: sampletest.Header("shop")}
	g.header.Cell.Spec.Server, g.header.Cell.Spec.Workload, g.header.Subject.Container = nil, &cell.Workload{Ref: "deploy/shop"}, "app"
	g.add(0)
	g.add(0)
	return g
}

func (g *gated) add(failures int) {
	g.runs = append(g.runs, sampletest.Run(len(g.runs), failures))
	g.see(&lines.Held{Pod: "shop-old", Result: lines.HeldFinished})
}

func (g *gated) last() *record.Run { return g.runs[len(g.runs)-1] }

// see adds a line to the last run.
func (g *gated) see(line lines.Line) {
	line.Header().T = g.last().Start + 2000
	g.last().Lines = append(g.last().Lines, line)
}

func (g *gated) signal(container, name string, ignored bool) {
	g.see(&lines.Signal{Process: lines.Process{Pod: "shop-old", Container: container}, Signal: name, Ignored: ignored})
}

func (g *gated) exit(reason string) {
	g.see(&lines.Pod{Name: "shop-old", Deleting: true, Containers: []lines.Container{{Name: "app", State: "terminated", Reason: reason, ExitCode: new(137)}}})
}

// stopAnother deletes a pod of another workload of the system, in another namespace.
func (g *gated) stopAnother(unheld bool) {
	other := record.Subject{Namespace: "data", Workload: "sts/db", Selector: map[string]string{"app": "db"}, Container: "db", Unheld: unheld}
	g.header.System = &record.System{Workloads: []record.Subject{g.header.Subject, other}}
	pod := lines.Pod{Head: lines.Head{T: g.last().Start - 1}, Namespace: "data", Name: "db-0", UID: "1", Owner: "sts/db", Labels: other.Selector, Ready: true}
	g.last().Lines = append(g.last().Lines, new(pod))
	pod.Deleting = true
	g.see(&pod)
}

func (g *gated) result(t *testing.T) *Result {
	a, err := New(g.header, Options{})
	sampletest.Must(t, err)
	for _, run := range g.runs {
		a.Add(run)
	}
	return a.Result()
}

func TestTheGateClosesWhatAPlainPassLeavesOpen(t *testing.T) {
	cut := func() *lines.Held { return &lines.Held{Pod: "shop-old", Result: lines.HeldCut} }
	for name, c := range map[string]struct {
		change func(*gated)
		status int
		why    string
	}{
		"all is well":             {func(*gated) {}, StatusOK, "was finished"},
		"a sidecar is killed":     {func(g *gated) { g.signal("logs", "SIGKILL", false) }, StatusOK, ""},
		"the kubelet lost it":     {func(g *gated) { g.exit("ContainerStatusUnknown") }, StatusOK, ""},
		"a harmless void run":     {func(g *gated) { g.add(0); g.last().Void = new("starved") }, StatusOK, ""},
		"a cut":                   {func(g *gated) { g.see(cut()) }, StatusFails, "in run 2 a request in flight on pod shop-old was cut"},
		"its threads end with it": {func(g *gated) { g.signal("app", "SIGTERM", false); g.signal("app", "SIGKILL", true) }, StatusOK, ""},
		"no handler":              {func(g *gated) { g.signal("app", "SIGTERM", true); g.signal("app", "SIGKILL", false) }, StatusFails, "ignored SIGTERM"},
		"no exit":                 {func(g *gated) { g.signal("app", "SIGKILL", false) }, StatusFails, "end of its grace"},
		"only the code shows":     {func(g *gated) { g.exit("Error") }, StatusFails, "end of its grace"},
		"not tested":              {func(g *gated) { g.see(&lines.Held{Pod: "shop-old", Result: lines.HeldNotTested}) }, StatusInconclusive, "not tested"},
		"a pod with no hold":      {func(g *gated) { g.see(&lines.Pod{Name: "shop-kept", Deleting: true}) }, StatusInconclusive, "no request was held on pod shop-kept"},
		"the built-in server":     {func(g *gated) { g.header.Cell.Spec.Workload = nil }, StatusInconclusive, "your own workload"},
		"no expectation":          {func(g *gated) { g.header.Cell.Spec.Expect.Kind = cell.Measured }, StatusInconclusive, "no expectation"},
		"a run is missing":        {func(g *gated) { g.runs = g.runs[:1] }, StatusInconclusive, "only 1 of 2"},
		"a warm-up's failures":    {func(g *gated) { g.add(3); g.last().Warmup = true }, StatusInconclusive, "3 requests failed"},
		"a void run's cut":        {func(g *gated) { g.add(0); g.see(cut()); g.last().Void = new("starved") }, StatusInconclusive, "was cut"},
		"streams need no hold":    {func(g *gated) { g.header.Subject.Streams = true; g.see(&lines.Pod{Name: "shop-kept", Deleting: true}) }, StatusOK, "was finished"},
		"a cut stream":            {func(g *gated) { g.see(&lines.Stream{Ending: lines.StreamCut}) }, StatusFails, "a stream was cut"},
		"another tier, unseen":    {func(g *gated) { g.stopAnother(false) }, StatusInconclusive, "no request was held on pod db-0"},
		"another tier cuts":       {func(g *gated) { g.stopAnother(false); g.see(&lines.Held{Pod: "db-0", Result: lines.HeldCut}) }, StatusFails, "on pod db-0 was cut"},
		"a store exits":           {func(g *gated) { g.stopAnother(true) }, StatusOK, "No request can be held open on db-0"},
		"a store is killed": {func(g *gated) {
			g.stopAnother(true)
			g.see(&lines.Signal{Process: lines.Process{Pod: "db-0", Container: "db"}, Signal: "SIGKILL"})
		}, StatusFails, "pod db-0 was killed"},
		"no pod stops": {func(g *gated) { g.header.Cell.Spec.Fault.Kind = "latency" }, StatusInconclusive, "Add a graceful fault"},
	} {
		t.Run(name, func(t *testing.T) {
			g := newGated()
			c.change(g)
			r := g.result(t)
			if r.Status() != StatusOK {
				t.Fatalf("it does not pass without the gate: %s", r.Verdict.Why)
			}
			Gate([]*Result{r})
			if r.Status() != c.status || !strings.Contains(r.Verdict.Why, c.why) {
				t.Errorf("got status %d: %s", r.Status(), r.Verdict.Why)
			}
		})
	}
}

func TestAChecksDrainLeavesWhatItCannotTestToTheRestart(t *testing.T) {
	for _, c := range []struct {
		held    lines.HeldResult
		skipped string
		status  int
	}{
		{lines.HeldNotTested, "", StatusOK},
		{lines.HeldNotTested, "--only leaves it out", StatusInconclusive},
		{lines.HeldCut, "", StatusFails},
	} {
		g, db := newGated(), record.Owned{Namespace: "data", Workload: "sts/db"}
		g.stopAnother(false)
		g.see(&lines.Held{Pod: "db-0", Result: c.held})
		drain := record.Disruption{Event: record.Drained, Node: "worker", Evicts: []record.Owned{db}}
		g.header.Check = &record.Check{This: drain, Plan: []record.Disruption{drain, {Event: record.Restart, Owned: db, Skipped: c.skipped}}}
		if r := g.result(t); r.Status() != c.status {
			t.Errorf("%+v: got status %d: %s", c, r.Status(), r.Verdict.Why)
		}
	}
}

func TestOneCellTestsTheWorkInFlightForAll(t *testing.T) {
	other := newGated()
	other.header.Cell.Spec.Fault.Kind = "latency"
	results := []*Result{other.result(t), newGated().result(t)}
	if Gate(results); ExitStatus(results) != StatusOK {
		t.Errorf("got %q and %q", results[0].Verdict.Why, results[1].Verdict.Why)
	}
}
