// Package lint finds settings in manifests that lose requests.
//
// It asserts only what the manifests show. What depends on an application's
// code can be declared in annotations, and is otherwise left as an open question.
package lint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
)

// Report is the result of a check.
type Report struct {
	// Workloads counts those that were checked.
	Workloads int       `json:"workloads"`
	Findings  []Finding `json:"findings"`
	// Unchecked lists what the manifests could not tell.
	Unchecked []Note `json:"unchecked"`
}

// Place is where something is written. A live object has no file.
type Place struct {
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
	// Template is the chart's file that Helm names as the source.
	Template  string `json:"template,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Workload  string `json:"workload"`
}

// Finding is one setting that loses requests.
type Finding struct {
	Rule string `json:"rule"`
	Place
	Problem    string `json:"problem"`
	Arithmetic string `json:"arithmetic"`
	Fix        string `json:"fix"`
	// Command would show the loss on a kind cluster that runs the workload.
	Command string `json:"command"`
}

// Note says what could not be checked, and why.
type Note struct {
	Place
	Why string `json:"why"`
}

// Options are what a check needs to know beyond the manifests.
type Options struct {
	// Propagation is the longest that an endpoint change takes to reach all who route by it.
	Propagation time.Duration
	// Ignore names rules to leave out.
	Ignore []string
}

// rule is one kind of mistake.
type rule struct {
	name, summary string
	check         func(*subject)
}

var rules = []rule{
	{"stops-while-routed", "the pod may stop listening before the nodes stop routing to it", stopsWhileRouted},
	{"restarts-while-routed", "liveness restarts a container before readiness has removed it", restartsWhileRouted},
	{"shutdown-outlasts-grace", "the hook and the shutdown do not fit in the grace period", shutdownOutlastsGrace},
	{"drain-cut-short", "handlers are cancelled before they can finish, or the drain has no time to spare", drainCutShort},
	{"sidecar-stops-first", "a proxy beside the app gets its stop signal before the app does", sidecarStopsFirst},
	{"no-readiness-probe", "traffic comes before the app listens, and stays when it stalls", noReadinessProbe},
	{"single-replica", "nothing serves while the only pod is replaced", singleReplica},
	{"rollout-empties-service", "the update strategy lets every pod go at once", rolloutEmptiesService},
	{"budget-allows-outage", "the disruption budget lets a drain evict every pod", budgetAllowsOutage},
	{"replicas-fight-autoscaler", "each apply undoes the autoscaler's work", replicasFightAutoscaler},
	{"routes-to-unready", "the Service routes to pods that are not ready", routesToUnready},
	{"unknown-target-port", "the Service names a port that no container has", unknownTargetPort},
}

// Rules returns a table of the rules, one a line.
func Rules() string {
	var table strings.Builder
	for _, r := range rules {
		fmt.Fprintf(&table, "  %-26s %s\n", r.name, r.summary)
	}
	return table.String()
}

func checkRuleNames(names []string) error {
	for _, name := range names {
		if !slices.ContainsFunc(rules, func(r rule) bool { return r.name == name }) {
			return fmt.Errorf("there is no rule called %q: `kubectl lab lint --help` lists them", name)
		}
	}
	return nil
}

// Check applies the rules to each workload. Beside an error, the report covers the workloads that could be read.
func (m *Manifests) Check(options Options) (Report, error) {
	report := Report{Findings: []Finding{}, Unchecked: append([]Note{}, m.others...)}
	if err := checkRuleNames(options.Ignore); err != nil {
		return report, err
	}
	for _, w := range m.workloads {
		s, err := m.newSubject(w, options, &report)
		if err != nil {
			m.problem(w.origin, w.line(), err)
			continue
		}
		if why := s.outOfScope(); why != "" {
			s.unchecked(nil, "%s", why)
			continue
		}
		report.Workloads++
		for _, r := range rules {
			if s.rule = r.name; !slices.Contains(s.ignore, r.name) {
				r.check(s)
			}
		}
	}
	slices.SortStableFunc(report.Findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	return report, m.err()
}

// found reports a finding of the current rule. Its Command holds only the fault and its flags.
func (s *subject) found(where Place, f Finding) {
	kind, flags, _ := strings.Cut(f.Command, " ")
	words := append([]string{"kubectl", "lab", "fault", kind, where.Workload}, strings.Fields(flags)...)
	if where.Namespace != "" {
		words = append(words, "-n", where.Namespace)
	}
	f.Rule, f.Place, f.Command = s.rule, where, shellescape.QuoteCommand(words)
	s.report.Findings = append(s.report.Findings, f)
}

func (s *subject) unchecked(path []any, why string, args ...any) {
	note := Note{s.at(path...), fmt.Sprintf(why, args...)}
	if !slices.Contains(s.report.Unchecked, note) {
		s.report.Unchecked = append(s.report.Unchecked, note)
	}
}
