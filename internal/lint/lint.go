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

	"github.com/kubectl-lab/kubectl-lab/internal/predict"
)

// Report is the result of a check.
type Report struct {
	// Workloads counts those that were checked.
	Workloads int       `json:"workloads"`
	Findings  []Finding `json:"findings"`
	// Notes are worth knowing, but are no findings: they lose nothing by themselves, or have no simple fix.
	Notes []Finding `json:"notes"`
	// Unchecked lists what the manifests could not tell.
	Unchecked []Note `json:"unchecked"`
	// Facts has an entry for each workload that was checked.
	Facts []Facts `json:"-"`
}

// Facts are what others who give advice need to know of a workload.
type Facts struct {
	Target
	// Stateful is a clause that says why more replicas or a surge would be no simple fix, or is empty.
	Stateful string
	// Shutdown is the longest that its annotations say that it takes after its stop signal, or zero.
	Shutdown time.Duration
}

// Place is where something is written. A live object has no file.
type Place struct {
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
	// Template is the chart's file that Helm names as the source, or the file that Kustomize took the object from.
	Template  string `json:"template,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Workload  string `json:"workload"`
}

// Finding is one setting that loses requests.
type Finding struct {
	Rule string `json:"rule"`
	Place
	// Service is the only Service whose requests are lost, if there is such a one.
	Service    string `json:"service,omitempty"`
	Problem    string `json:"problem"`
	Arithmetic string `json:"arithmetic"`
	Fix        string `json:"fix"`
	// Command would show the loss on a kind cluster that runs the workload. It is empty if none would.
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
	// Zero stands for that of a default cluster.
	Propagation time.Duration
	// Ignore names rules to leave out.
	Ignore []string
}

// rule is one kind of mistake.
type rule struct {
	name, summary string
	// check is nil for a rule that is applied as the objects are read.
	check func(*subject)
	// reads has keys on the way to each field that it needs. A placeholder below one leaves it undone.
	reads []string
}

// The rules that other code names.
const (
	duplicateKey = "duplicate-key"
	unknownField = "unknown-field"
	oldVersion   = "old-api-version"
)

var (
	sleeps   = []string{"preStop", holdAnnotation}
	shutdown = []string{"preStop", "terminationGracePeriodSeconds", holdAnnotation, shutdownAnnotation, cooperativeAnnotation}
	counts   = []string{"replicas", "minReplicas", "minReplicaCount"}
	probing  = []string{"preStop", "periodSeconds", "timeoutSeconds", "failureThreshold"}
)

var rules = []rule{
	{"stops-while-routed", "the pod may stop listening before the nodes stop routing to it", stopsWhileRouted, sleeps},
	{"restarts-while-routed", "liveness restarts a container before readiness has removed it", restartsWhileRouted, probing},
	{"shutdown-outlasts-grace", "the hook and the shutdown do not fit in the grace period", shutdownOutlastsGrace, shutdown},
	{"drain-cut-short", "handlers are cancelled before they can finish, or the drain has no time to spare", drainCutShort, shutdown},
	{"sidecar-stops-first", "a proxy beside the app gets its stop signal before the app does", sidecarStopsFirst, sleeps},
	{"no-readiness-probe", "traffic comes before the app listens, and stays when it stalls", noReadinessProbe, nil},
	{"single-replica", "nothing serves while the only pod is replaced", singleReplica, counts},
	{"rollout-empties-service", "the update strategy lets every pod go at once", rolloutEmptiesService, []string{"strategy"}},
	{"local-without-surge", "a node serves only from its own pod, and an update stops that one first", localWithoutSurge, []string{"strategy", "updateStrategy"}},
	{"budget-allows-outage", "the disruption budget lets a drain evict every pod", budgetAllowsOutage, counts},
	{"replicas-fight-autoscaler", "each apply undoes the autoscaler's work", replicasFightAutoscaler, []string{"maxReplicas", "maxReplicaCount"}},
	{"routes-to-unready", "the Service routes to pods that are not ready", routesToUnready, []string{"publishNotReadyAddresses", "clusterIP"}},
	{"selects-other-pods", "the Service also selects a Job or a workload that does not serve", selectsOtherPods, nil},
	{"unknown-target-port", "the Service names a port that no container has", unknownTargetPort, []string{"targetPort"}},
	{duplicateKey, "a key is written twice, and only the last counts", nil, nil},
	{unknownField, "a field is misspelt or misplaced", nil, nil},
	{"no-disruption-budget", "a note: a drain may evict every replica at once", noDisruptionBudget, nil},
	{"unknown-annotation", "a note: a kubectl-lab/ annotation is misspelt", unknownAnnotation, nil},
	{oldVersion, "a note: clusters no longer serve the apiVersion", nil, nil},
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
	heeded := func(all []Finding) []Finding {
		return slices.DeleteFunc(append([]Finding{}, all...), func(f Finding) bool { return slices.Contains(options.Ignore, f.Rule) })
	}
	report := Report{Findings: heeded(m.read.Findings), Notes: heeded(m.read.Notes), Unchecked: append([]Note{}, m.read.Unchecked...)}
	if err := checkRuleNames(options.Ignore); err != nil {
		return Report{}, err
	}
	_, busy := predict.Facts{}.Propagation() // a rollout keeps kube-proxy busy
	options.Propagation = cmp.Or(options.Propagation, busy.Std())
	m.link()
	whole := map[string]bool{}
	for _, w := range m.workloads {
		whole[w.ref()] = whole[w.ref()] || !w.partial()
	}
	for _, w := range m.workloads {
		if !w.replicated() || w.borrowed || m.chosen != nil && !slices.Contains(m.chosen, w) {
			continue
		}
		switch s, err := m.newSubject(w, options, &report); {
		case err != nil:
			m.problem(w.origin, w.line(), err)
		case w.partial() && whole[w.ref()]:
			s.unchecked(nil, "it lacks an image, so it looks like a patch of the workload with the same name")
		case w.partial() && w.Spec.WorkloadRef.Name != "":
			m.problem(w.origin, w.line(), fmt.Errorf("%s takes its pods from the %s %s: add that to the input", w.ref(), w.Spec.WorkloadRef.Kind, w.Spec.WorkloadRef.Name))
		case w.partial():
			m.problem(w.origin, w.line(), fmt.Errorf("%s lacks a container or an image: if it is a patch, name its kustomization with -k", w.ref()))
		default:
			report.Workloads++
			report.Facts = append(report.Facts, Facts{Target{w.Namespace, w.ref()}, s.state(), s.declaredShutdown()})
			s.check()
		}
	}
	for _, findings := range [][]Finding{report.Findings, report.Notes} {
		slices.SortStableFunc(findings, func(a, b Finding) int { return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line)) })
	}
	return report, m.err()
}

func (s *subject) check() {
	s.noteUnserved()
	for _, r := range rules {
		if s.rule = r.name; r.check == nil || slices.Contains(s.ignore, r.name) {
			continue
		}
		if !s.awaits(r.reads...) {
			r.check(s)
		}
	}
	for _, p := range s.open {
		if undone := s.undone[p]; len(undone) > 0 {
			s.unchecked(nil, "%s is %s, which leaves out %s", p.path[1:], p.text, strings.Join(undone, ", "))
		}
	}
}

// awaits reports whether a placeholder lies below one of the keys, and if so counts the current rule as undone.
func (s *subject) awaits(keys ...string) bool {
	for _, p := range s.open {
		if slices.ContainsFunc(keys, func(key string) bool { return strings.Contains(p.path+".", "."+key+".") }) {
			s.undone[p] = append(s.undone[p], s.rule)
			return true
		}
	}
	return false
}

// found reports a finding of the current rule. Its Command holds only the fault and its flags.
func (s *subject) found(where Place, f Finding) {
	s.report.Findings = append(s.report.Findings, s.complete(where, f))
}

// noted is found for a note.
func (s *subject) noted(where Place, f Finding) {
	s.report.Notes = append(s.report.Notes, s.complete(where, f))
}

func (s *subject) complete(where Place, f Finding) Finding {
	f.Rule, f.Place, f.Command = s.rule, where, s.show(f.Command)
	return f
}

func (s *subject) unchecked(path []any, why string, args ...any) {
	note := Note{s.at(path...), fmt.Sprintf(why, args...)}
	if !slices.Contains(s.report.Unchecked[s.firstUnchecked:], note) {
		s.report.Unchecked = append(s.report.Unchecked, note)
	}
}
