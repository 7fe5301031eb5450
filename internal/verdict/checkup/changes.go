package checkup

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/explain"
)

// Change is one thing to do to one workload. Two changes never touch the same field.
type Change struct {
	Workload  string `json:"workload"`
	Namespace string `json:"namespace,omitempty"`
	// Summary says what to do, and Why what was seen.
	Summary string `json:"summary"`
	Why     string `json:"why,omitempty"`
	// Saves counts the failed requests that called for it.
	Saves int `json:"saves"`
	// Measured is false for a finding of lint.
	Measured bool `json:"measured"`
	// InManifest is false for what no manifest can mend.
	InManifest bool `json:"inManifest"`
	// Patch is a strategic merge patch of the workload, and Objects are to be applied beside it.
	Patch   json.RawMessage   `json:"patch"`
	Objects []json.RawMessage `json:"objects"`
	// Template is the chart's file that the workload came from.
	Template string `json:"template,omitempty"`
	// Tried says that it was among the changes of the last trial.
	Tried bool `json:"tried"`
	// Proven says that what called for it was gone when the disruptions were run again with all the proven changes.
	Proven bool `json:"proven"`

	Remedies []explain.Remedy `json:"-"`
	// Calls are the sightings that called for it.
	Calls []Call `json:"-"`
	// Aspect is the part of the workload that it changes.
	Aspect string `json:"-"`
}

// Call is one cause or risk in one disruption.
type Call struct {
	record.Disruption
	Symptom  string
	Failures int
	// Main says that this change is the first that it asks of a manifest.
	Main bool
}

// Owner is the workload to change.
func (c Change) Owner() record.Owned {
	return record.Owned{Namespace: c.Namespace, Workload: c.Workload}
}

// Is reports whether two changes are to the same part of one workload.
func (c Change) Is(other Change) bool {
	return c.Owner() == other.Owner() && (c.Aspect == other.Aspect || c.Summary == other.Summary)
}

// Stopping is the aspect of the hook and the grace period, which must fit each other.
const Stopping = "stopping"

func aspectOf(remedy explain.Remedy, symptom string) (aspect string, inManifest bool) {
	switch remedy.Kind {
	case explain.InApp, explain.Elsewhere:
		return symptom, false
	case explain.Sleep, explain.SleepFirst, explain.GracefulStop, explain.LongerGrace:
		return Stopping, true
	}
	return string(remedy.Kind), true
}

// summaryOf has the figures of the patch, where a cause's own words leave those to tune.
func summaryOf(r explain.Remedy) string {
	switch r.Kind {
	case explain.Sleep:
		return fmt.Sprintf("Sleep %d s before stopping, in a preStop hook.", r.Seconds)
	case explain.SleepFirst:
		return fmt.Sprintf("Begin the preStop hook with a sleep of %d s.", r.Seconds)
	case explain.GracefulStop:
		return fmt.Sprintf("End the preStop hook by sending the server %s, on which it finishes its requests.", r.Signal)
	case explain.Replicas:
		return "Run two replicas."
	case explain.LongerGrace:
		return fmt.Sprintf("Raise terminationGracePeriodSeconds to %d.", r.Seconds)
	}
	return words.Sentence(r.Words)
}

// aspectsOfRules says which measured change makes a finding of lint redundant.
var aspectsOfRules = map[string]string{
	"stops-while-routed": Stopping, "shutdown-outlasts-grace": Stopping, "drain-cut-short": Stopping,
	"sidecar-stops-first": string(explain.NativeSidecar), "no-readiness-probe": string(explain.ReadinessProbe),
	"single-replica": string(explain.Replicas), "routes-to-unready": string(explain.ReadyOnly),
	"rollout-empties-service": string(explain.Surge), "local-without-surge": string(explain.Surge),
	"budget-allows-outage": string(explain.Budget), "no-disruption-budget": string(explain.Budget),
}

// ChangesFor lists what some failed results call for, each change once.
func ChangesFor(results []*analysis.Result) (changes []Change) {
	for _, r := range results {
		if r.Status() != analysis.StatusFails {
			continue
		}
		check := cmp.Or(r.Header.Check, &record.Check{}) // tune's records are of none
		this := check.This
		for _, cause := range r.Causes {
			if r.Accepts(cause) {
				continue
			}
			remedies := cause.Remedies
			if len(remedies) == 0 {
				remedies = []explain.Remedy{{
					Kind: explain.Elsewhere, Namespace: cause.Namespace, Workload: cause.Workload,
					Words: cmp.Or(cause.Fix, "the lab knows no change for this"),
				}}
			}
			symptom := cause.Name + " " + cause.Hop.From + " " + cause.Hop.To
			changes, _ = Merge(changes, callsOf(Call{Disruption: this, Symptom: symptom}, remedies, cause.Summary, cause.Failures))
		}
		for _, risk := range r.Risks {
			if w := (record.Owned{Namespace: risk.Namespace, Workload: risk.Workload}); !check.Accepts(w) {
				seen, _, _ := strings.Cut(risk.Text, " Fix: ")
				changes, _ = Merge(changes, callsOf(Call{Disruption: this, Symptom: risk.Kind + " " + risk.Workload}, risk.Remedies, seen, 0))
			}
		}
	}
	return changes
}

func callsOf(call Call, remedies []explain.Remedy, why string, failures int) (changes []Change) {
	for _, remedy := range remedies {
		c := Change{Workload: remedy.Workload, Namespace: remedy.Namespace, Why: words.Sentence(why), Measured: true}
		c.Remedies, c.Summary = []explain.Remedy{remedy}, summaryOf(remedy)
		c.Aspect, c.InManifest = aspectOf(remedy, call.Symptom)
		changes, _ = Merge(changes, []Change{c})
	}
	main := slices.IndexFunc(changes, func(c Change) bool { return c.InManifest })
	for i := range changes {
		call.Failures, call.Main = failures, i == main
		changes[i].Saves, changes[i].Calls = failures, []Call{call}
	}
	return changes
}

// Merge adds changes to a list, and keeps it in order. It reports whether the list now asks more of the manifests.
func Merge(list, added []Change) (merged []Change, more bool) {
	merged = slices.Clone(list)
	for _, c := range added {
		i := slices.IndexFunc(merged, c.Is)
		if i < 0 {
			merged, more = append(merged, c), more || c.InManifest
			continue
		}
		if merged[i].absorb(c) && c.InManifest {
			more = true
		}
	}
	slices.SortStableFunc(merged, func(a, b Change) int { return cmp.Compare(b.Saves, a.Saves) })
	return merged, more
}

// absorb takes in another call for the same change. Of two remedies of one kind the greater stands.
func (c *Change) absorb(other Change) (grew bool) {
	if other.Saves > c.Saves {
		c.Why = other.Why
	}
	c.Saves, c.Calls, c.Remedies = c.Saves+other.Saves, slices.Concat(c.Calls, other.Calls), slices.Clone(c.Remedies)
	for _, remedy := range other.Remedies {
		i := slices.IndexFunc(c.Remedies, func(has explain.Remedy) bool {
			return has.Container == remedy.Container && (has.Kind == remedy.Kind || sleeps(has) && sleeps(remedy))
		})
		switch {
		case i < 0:
			c.Remedies, grew = append(c.Remedies, remedy), true
		case remedy.Seconds > c.Remedies[i].Seconds:
			remedy.Grace = max(remedy.Grace, c.Remedies[i].Grace)
			c.Remedies[i], grew = remedy, true
		}
	}
	var sentences []string
	for _, remedy := range c.Remedies {
		sentences = append(sentences, summaryOf(remedy))
	}
	c.Summary = strings.Join(slices.Compact(sentences), " ")
	return grew
}

func sleeps(r explain.Remedy) bool { return r.Kind == explain.Sleep || r.Kind == explain.SleepFirst }

// InManifest returns the measured changes that a manifest can make.
func InManifest(changes []Change) []Change {
	return slices.DeleteFunc(slices.Clone(changes), func(c Change) bool { return !c.InManifest || !c.Measured })
}

// WithFindings appends those of lint's findings that no measured change covers.
func WithFindings(changes []Change, members []record.Member) []Change {
	for _, m := range members {
		for _, f := range m.Findings {
			if f.Rule == "single-replica" && slices.Contains(m.Accepts, record.Restart) {
				continue // that is the loss which its user accepts
			}
			c := Change{
				Workload: m.Workload, Namespace: m.Namespace, Summary: words.Sentence(f.Fix), Why: words.Sentence(f.Problem),
				InManifest: true, Aspect: cmp.Or(aspectsOfRules[f.Rule], f.Rule),
			}
			if !slices.ContainsFunc(changes, func(has Change) bool { return has.Is(c) && (has.Measured || has.Summary == c.Summary) }) {
				changes = append(changes, c)
			}
		}
	}
	return changes
}
