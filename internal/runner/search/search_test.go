package search

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/checkup"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/explain"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
)

// flaw is a cause with the remedies that it advises, and those that truly end it.
type flaw struct {
	workload, name string
	advises, needs []explain.RemedyKind
	// behind names a flaw that hides this one.
	behind string
}

// model is a bench on which each workload's rollout shows its flaws.
type model struct {
	flaws  []flaw
	breaks explain.RemedyKind
	void   bool
	runs   int
}

func (*model) Refusal(checkup.Change) string { return "" }

func (m *model) present(f flaw, changes []checkup.Change) bool {
	return len(f.needs) == 0 || slices.ContainsFunc(f.needs, func(kind explain.RemedyKind) bool { return !has(changes, f.workload, kind) })
}

func has(changes []checkup.Change, workload string, kind explain.RemedyKind) bool {
	return slices.ContainsFunc(changes, func(c checkup.Change) bool {
		return c.Workload == workload && slices.ContainsFunc(c.Remedies, func(r explain.Remedy) bool { return r.Kind == kind })
	})
}

func (m *model) Run(_ context.Context, changes []checkup.Change, d record.Disruption) ([]*analysis.Result, error) {
	if m.runs++; has(changes, d.Workload, m.breaks) {
		return nil, Broken{d.Owned, errors.New("its probe fails")}
	}
	r := &analysis.Result{Header: &record.Header{Check: &record.Check{This: d}}, Requests: 100, Verdict: judge.Verdict{Decision: judge.Holds, Counted: 1}}
	if m.void && len(changes) > 0 {
		r.Verdict.Decision = judge.Void
		return []*analysis.Result{r}, nil
	}
	for _, f := range m.flaws {
		hidden := slices.ContainsFunc(m.flaws, func(other flaw) bool { return other.name == f.behind && m.present(other, changes) })
		if f.workload != d.Workload || hidden || !m.present(f, changes) {
			continue
		}
		cause := explain.Cause{Name: f.name, Failures: 10, Workload: f.workload, Hop: explain.Hop{To: f.workload}}
		for _, kind := range f.advises {
			cause.Remedies = append(cause.Remedies, explain.Remedy{Kind: kind, Workload: f.workload, Words: string(kind)})
		}
		r.Causes, r.Failures, r.Verdict.Decision = append(r.Causes, cause), r.Failures+10, judge.Fails
	}
	return []*analysis.Result{r}, nil
}

func (m *model) search(t rapid.TB) ([]checkup.Change, *checkup.Proof) {
	var asItIs []*analysis.Result
	for _, workload := range []string{"front", "api", "db"} {
		results, _ := m.Run(context.Background(), nil, record.Disruption{Event: record.Rollout, Owned: record.Owned{Workload: workload}})
		asItIs = append(asItIs, results...)
	}
	changes, proof, err := Fix(context.Background(), m, checkup.ChangesFor(asItIs))
	if err != nil {
		t.Fatal(err)
	}
	return changes, proof
}

var shorten = strings.NewReplacer(" 0 s before stopping, in a preStop hook", "", "End the preStop hook by sending the server , on which it finishes its requests", "Graceful-stop")

func kinds(list ...explain.RemedyKind) []explain.RemedyKind { return list }

func TestTheSearchKeepsWhatIsNeededAndProvesNoMore(t *testing.T) {
	sleep := flaw{workload: "api", name: "closed", advises: kinds(explain.Sleep), needs: kinds(explain.Sleep)}
	warm := flaw{workload: "api", name: "warm", advises: kinds(explain.ReadinessProbe), needs: kinds(explain.ReadinessProbe)}
	hidden := flaw{workload: "api", name: "cut", advises: kinds(explain.GracefulStop), needs: kinds(explain.GracefulStop), behind: "closed"}
	for name, c := range map[string]struct {
		model
		want string
		safe bool
	}{
		"one fix uncovers another": {model{flaws: []flaw{sleep, hidden}}, "api Sleep. Graceful-stop. proven", true},
		"a second remedy is needless": {
			model{flaws: []flaw{{workload: "api", name: "warm", advises: kinds(explain.ReadinessProbe, explain.MinReady), needs: warm.needs}}},
			"api Readiness-probe. proven", true,
		},
		"a second remedy is needed": {
			model{flaws: []flaw{{workload: "api", name: "warm", advises: kinds(explain.ReadinessProbe, explain.MinReady), needs: kinds(explain.ReadinessProbe, explain.MinReady)}}},
			"api Readiness-probe. proven; api Min-ready. proven", true,
		},
		"a budget stays": {
			model{flaws: []flaw{{workload: "api", name: "lone", advises: kinds(explain.Replicas, explain.Budget, explain.Spread), needs: kinds(explain.Replicas)}}},
			"api Run two replicas. proven; api Budget. proven", true,
		},
		"a remedy does not help": {
			model{flaws: []flaw{warm, {workload: "front", name: "closed", advises: kinds(explain.Sleep)}}},
			"api Readiness-probe. proven; front No change to the manifest that the lab tried ends this. yours", false,
		},
		"the app must change": {
			model{flaws: []flaw{sleep, {workload: "db", name: "away", advises: kinds(explain.InApp)}}}, "api Sleep. proven; db App. yours", false,
		},
		"something unexplained is left": {
			model{flaws: []flaw{sleep, {workload: "api", name: explain.Unknown, behind: "closed"}}},
			"api Sleep. unproven; api The lab knows no change for this. yours", false,
		},
		"something unexplained goes too": {
			model{flaws: []flaw{sleep, {workload: "api", name: explain.Unknown, needs: sleep.needs}}}, "api Sleep. proven", true,
		},
		"an error of the app's own stays": {
			model{flaws: []flaw{sleep, {workload: "api", name: explain.AppError, advises: kinds(explain.InApp)}}}, "api Sleep. proven; api App. yours", false,
		},
		"the trial is void":            {model{flaws: []flaw{sleep}, void: true}, "api Sleep. unproven", false},
		"a change breaks the workload": {model{flaws: []flaw{warm}, breaks: explain.ReadinessProbe}, "api Readiness-probe. yours", false},
	} {
		changes, proof := c.search(t)
		var got []string
		for _, change := range changes {
			state := map[bool]string{true: "proven", false: "unproven"}[change.Proven]
			if !change.InManifest {
				state = "yours"
			}
			got = append(got, change.Workload+" "+shorten.Replace(change.Summary)+" "+state)
		}
		if strings.Join(got, "; ") != c.want || proof.Safe != c.safe {
			t.Errorf("%s: got %q and safe %t, want %q", name, got, proof.Safe, c.want)
		}
	}
}

func TestWhatIsCalledProvenIsTrueOfTheModel(t *testing.T) {
	kind := rapid.SampledFrom(kinds(explain.Sleep, explain.GracefulStop, explain.ReadinessProbe, explain.MinReady, explain.Surge, explain.Spread, explain.InApp))
	rapid.Check(t, func(r *rapid.T) {
		m := &model{}
		for i := range rapid.IntRange(1, 5).Draw(r, "flaws") {
			m.flaws = append(m.flaws, flaw{
				workload: rapid.SampledFrom([]string{"front", "api"}).Draw(r, "workload"), name: fmt.Sprint(i),
				advises: rapid.SliceOfN(kind, 1, 3).Draw(r, "advises"), needs: rapid.SliceOfN(kind, 0, 2).Draw(r, "needs"),
			})
			if f := &m.flaws[i]; i > 0 && f.workload == m.flaws[i-1].workload && rapid.Bool().Draw(r, "hidden") {
				f.behind = fmt.Sprint(i - 1)
			}
		}
		changes, proof := m.search(r)
		tried := slices.DeleteFunc(slices.Clone(changes), func(c checkup.Change) bool { return !c.Tried })
		for _, f := range m.flaws {
			hidden := slices.ContainsFunc(m.flaws, func(other flaw) bool { return other.name == f.behind && m.present(other, tried) })
			if !m.present(f, tried) || hidden {
				continue
			}
			symptom := checkup.Change{Calls: []checkup.Call{{Symptom: f.name + "  " + f.workload}}}
			if proof.Safe || slices.ContainsFunc(changes, func(c checkup.Change) bool { return c.Proven && sharesSymptom(c, symptom) }) {
				r.Fatalf("flaw %s is left, but %+v says %+v", f.name, changes, proof)
			}
		}
		for _, c := range changes {
			if !slices.ContainsFunc(m.flaws, func(f flaw) bool { return f.workload == c.Workload }) {
				r.Fatalf("%s is sound, and was changed", c.Workload)
			}
		}
	})
}
