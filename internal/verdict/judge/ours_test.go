package judge_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/record/recordtest"
	"github.com/kubectl-lab/kubectl-lab/internal/record/reference"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// sample is a deletion in our format. Its run starts at 10000, with the fault at
// 11000, the deletion at 11005, the listener's close at 11014, one refusal at
// 11020.5 and the rule change at 11065.
func sample(t *testing.T) (*record.Header, *record.Run) {
	read := recordtest.Decode(t, must(os.ReadFile("../../record/testdata/record-1.jsonl")))
	return read.Header, read.Runs[0]
}

func without[L lines.Line](run *record.Run) {
	run.Lines = slices.DeleteFunc(run.Lines, func(line lines.Line) bool { _, is := line.(L); return is })
}

func anonymous(run *record.Run) {
	for i := range run.Requests {
		run.Requests[i].Backend = ""
	}
}

func at(t float64) lines.Head { return lines.Head{T: t} }

func TestEvidenceDecidesWhetherARunCounts(t *testing.T) {
	type (
		H = record.Header
		R = record.Run
	)
	elsewhere := func(r *R) { record.Of[*lines.Connection](r)[0].Backend = "10.244.1.3:8080" }
	pad := func(r *R) {
		for range 100 {
			r.Requests = append(r.Requests, r.Requests[3])
		}
	}
	for name, c := range map[string]struct {
		change        func(*H, *R)
		void, warning string
	}{
		"sound":            {change: func(*H, *R) {}},
		"voided by lab":    {change: func(_ *H, r *R) { r.Void = new("no rest") }, void: "no rest"},
		"gap":              {change: func(_ *H, r *R) { r.Gaps = []record.Gap{{Source: "agent", Want: 3, Got: 5}} }, void: "agent have a gap"},
		"no evidence line": {change: func(_ *H, r *R) { without[*lines.Evidence](r) }, void: `"deleted" was not seen`},
		"evidence unseen":  {change: func(_ *H, r *R) { record.Of[*lines.Evidence](r)[0].Seen = false }, void: "left no evidence"},
		"ended early": {change: func(_ *H, r *R) {
			r.Lines = append(r.Lines, &lines.Evidence{What: "retries on worker lasted as ordered", Detail: "the agent was killed"})
		}, void: "(retries on worker) ended early: the agent was killed"},
		"no traffic":      {change: func(_ *H, r *R) { r.Requests = nil }, void: "no traffic"},
		"a silent client": {change: func(_ *H, r *R) { r.Clients = append(r.Clients, record.Replica{Pod: "mute", Node: "worker"}) }, void: "no traffic from mute"},
		"target idle":     {change: func(_ *H, r *R) { r.Requests[0].Backend = "lab-b"; without[*lines.Connection](r) }, void: "no traffic reached the target"},
		"by conn alone":   {change: func(_ *H, r *R) { anonymous(r) }},
		"idle by conn":    {change: func(_ *H, r *R) { anonymous(r); elsewhere(r) }, void: "no traffic reached the target"},
		"cannot tell":     {change: func(_ *H, r *R) { anonymous(r); without[*lines.Connection](r) }, warning: "which pod answered"},
		"broken before":   {change: func(_ *H, r *R) { r.Requests = r.Requests[2:]; without[*lines.Connection](r) }, void: "no request succeeded"},
		"kept on target":  {change: func(h *H, r *R) { h.Cell.Spec.Clients.Connections = 2; anonymous(r) }},
		"kept elsewhere":  {change: func(h *H, _ *R) { h.Cell.Spec.Clients.Connections = 1 }, void: "no connection was on the target"},
		"kept, one unplaced": {change: func(h *H, r *R) {
			h.Cell.Spec.Clients.Connections = 2
			anonymous(r)
			record.Of[*lines.Connection](r)[0].From = "10.244.1.9:1"
			elsewhere(r)
		}, warning: "which pod answered"},
		"no rules":        {change: func(_ *H, r *R) { without[*lines.Rules](r) }, void: "no view of the rules of worker"},
		"rules lost":      {change: func(_ *H, r *R) { r.Lines = append(r.Lines, &lines.RulesFailure{Head: at(11500), Node: "worker"}) }, void: "no good reading followed"},
		"rules recovered": {change: func(_ *H, r *R) { r.Lines = append(r.Lines, &lines.RulesFailure{Head: at(10500), Node: "worker"}) }},
		"late in limits":  {change: func(_ *H, r *R) { r.Requests[3].Late = 100 }},
		"late once":       {change: func(_ *H, r *R) { pad(r); r.Requests[3].Late = 250 }, warning: "short of CPU"},
		"late early":      {change: func(_ *H, r *R) { pad(r); r.Requests[0].Late = 900 }, warning: "short of CPU"},
		"a hole":          {change: func(_ *H, r *R) { pad(r); r.Requests[3].Late = 251 }, void: "251 ms late"},
		"often late":      {change: func(_ *H, r *R) { r.Requests[0].Late = 101 }, void: "1 of 4 requests"},
	} {
		t.Run(name, func(t *testing.T) {
			header, run := sample(t)
			c.change(header, run)
			runs := assess(header, run)
			if got := runs[0]; got.Counted() != (c.void == "") || !strings.Contains(got.Void, c.void) {
				t.Errorf("void is %q, want %q", got.Void, c.void)
			}
			warnings := strings.Join(judge.Warnings(header, runs), "\n")
			if want := c.void + c.warning; (warnings == "") != (want == "") || !strings.Contains(warnings, want) {
				t.Errorf("warnings are %q, want %q", warnings, want)
			}
		})
	}
}

func TestAVerdictNeedsHalfThePlannedRuns(t *testing.T) {
	header, run := sample(t)
	for planned, want := range map[int]judge.Decision{3: judge.Fails, 4: judge.Fails, 5: judge.Void} {
		header.Cell.Spec.Runs = planned
		if got := judge.Decide(header, assess(header, run, run)); got.Decision != want {
			t.Errorf("2 of %d runs: %s: %s", planned, got.Decision, got.Why)
		}
	}
}

func TestMaxFailuresLimitsTheTotal(t *testing.T) {
	header, run := sample(t)
	for _, inner := range []bool{false, true} {
		for allowed, want := range map[int]judge.Decision{0: judge.Fails, 2: judge.Fails, 3: judge.Holds} {
			header.Cell.Spec.Expect = &cell.Prediction{Kind: cell.None, MaxFailures: allowed}
			if inner {
				header.Cell.Spec.Expect = &cell.Prediction{Kind: cell.Leaves, Band: &cell.Band{Hi: 1}, Failures: header.Cell.Spec.Expect}
			}
			if got := judge.Decide(header, assess(header, run, run, run)); got.Decision != want {
				t.Errorf("3 failures, %d allowed, inner %v: %s: %s", allowed, inner, got.Decision, got.Why)
			}
		}
	}
}

func TestALimitIsInsideOurBandsWhateverTheFloatResidue(t *testing.T) {
	for _, c := range []struct {
		left      float64
		reference bool
		ok        bool
	}{{299, false, false}, {300, false, true}, {800, false, true}, {801, false, false}, {300, true, false}, {800, true, false}} {
		header, run := sample(t)
		header.Cell.Spec.Expect = &cell.Prediction{Kind: cell.Leaves, Band: &cell.Band{Lo: 0.4, Hi: 0.7}}
		if c.reference {
			header.Policy = reference.Policy
		}
		record.Of[*lines.Slice](run)[1].T, record.Of[*lines.Rules](run)[1].T = 11000+c.left, 11500
		if got := judge.Assess(history.New(header, run)).Check; got.OK != c.ok {
			t.Errorf("%+v: %s", c, got.Why)
		}
	}
}

func stamp(t *float64) string {
	if t == nil {
		return "none"
	}
	return fmt.Sprint(*t)
}

func TestTheKernelSpeaksForAWorkloadThatDoesNot(t *testing.T) {
	header, run := sample(t)
	pod, sidecar := lines.Process{Pod: "lab-a", Container: "lab"}, lines.Process{Pod: "lab-a", Container: "proxy"}
	run.Lines = append(run.Lines,
		&lines.Listener{Head: at(11001), Process: pod, Port: 8080, Open: true},
		&lines.Listener{Head: at(11002), Process: pod, Port: 9000},
		&lines.Listener{Head: at(11013), Process: pod, Port: 8080},
		&lines.Signal{Head: at(11006), Process: sidecar, Signal: "SIGTERM"},
		&lines.Signal{Head: at(11007), Process: pod, Signal: "SIGSTOP"},
		&lines.Signal{Head: at(11008), Process: pod, Signal: "SIGQUIT"},
	)
	if got := stamp(judge.NewSearch(history.New(header, run)).Intake("lab-a")); got != "11014" {
		t.Errorf("the server's own word is 11014, got %s", got)
	}
	without[*lines.Transition](run)
	s := judge.NewSearch(history.New(header, run))
	if got := stamp(s.Intake("lab-a")) + " " + stamp(s.Signal("lab-a", 11000)) + " " + stamp(s.Intake("lab-b")); got != "11013 11008 none" {
		t.Errorf("intake, signal and another pod's intake are %s", got)
	}
}

func TestTheServiceAndThePortComeFromTheRecord(t *testing.T) {
	header, run := sample(t)
	header.Subject.Service, run.Target.IP, run.Target.Port = "shop", "fd00::2", 3000
	run.Lines = append(run.Lines,
		&lines.Slice{Head: at(11030), Service: "shop", Namespace: "another"},
		&lines.Slice{Head: at(11040), Service: "shop", Namespace: "cell"},
		&lines.Rules{Head: at(11100), Node: "worker", Backends: []string{"[fd00::2]:8080"}},
	)
	for _, rules := range record.Of[*lines.Rules](run)[:2] {
		rules.Backends = []string{"[fd00::2]:3000"}
	}
	facts := judge.Assess(history.New(header, run)).Check.Facts
	if *facts.SliceAfter != 0.035 || facts.Propagation["worker"].By != 0.095 {
		t.Errorf("slice after %v, rules after %v", facts.SliceAfter, facts.Propagation["worker"].By)
	}
}

func TestAnEffectSeenBeforeItsCauseCountsAtTheCause(t *testing.T) {
	header, run := sample(t)
	record.Of[*lines.Pod](run)[0].T = 11070 // the watcher was slow
	facts := judge.Assess(history.New(header, run)).Check.Facts
	if delay := facts.Propagation["worker"]; facts.SliceAfter == nil || *facts.SliceAfter != 0 || delay == nil || delay.By != 0 {
		t.Errorf("slice after %v, rules after %v", facts.SliceAfter, delay)
	}
}

func TestWindowsAreStampsWithTheirTolerance(t *testing.T) {
	header, run := sample(t)
	header.Cell.Spec.Expect = &cell.Prediction{Kind: cell.Stays, Failures: &cell.Prediction{
		Kind: cell.Window, Start: &cell.Edge{From: cell.FromIntake}, End: &cell.Edge{From: cell.FromDeletion, Band: cell.Band{Hi: 0.5}},
	}}
	if got := judge.NewSearch(history.New(header, run)).Windows(); len(got) != 1 || got[0].Low != 10914 || got[0].High != 11605 {
		t.Errorf("%+v", got)
	}
}

func TestValidateNamesWhatAPredictionLacks(t *testing.T) {
	for want, p := range map[string]*cell.Prediction{
		"no prediction":  nil,
		`"reconnects"`:   {Kind: "reconnects"},
		`a "start"`:      {Kind: cell.Stays, Failures: &cell.Prediction{Kind: cell.Window}},
		`an "end"`:       {Kind: cell.Window, Start: &cell.Edge{From: cell.FromFault}, End: &cell.Edge{From: "dawn"}},
		`a "band"`:       {Kind: cell.Removal},
		`"from"`:         {Kind: cell.Ends},
		"none or window": {Kind: cell.Stays, Failures: &cell.Prediction{Kind: cell.Stays}},
	} {
		if err := judge.Validate(p); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestDecimal(t *testing.T) {
	for x, want := range map[float64]string{0: "0", -0.00001: "0", 100: "100", -100: "-100", 1000: "1,000", -1234567.89126: "-1,234,567.8913", 0.25: "0.25"} {
		if got := words.Decimal(x); got != want {
			t.Errorf("Decimal(%v) = %s, want %s", x, got, want)
		}
	}
}
