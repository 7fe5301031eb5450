package explain

import (
	"fmt"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
)

// dependencyHarmed is a call that met the fault on its way to the dependency.
var dependencyHarmed = cause{
	name:     dependencyFailed.name,
	summary:  dependencyFailed.summary,
	symptoms: unanswered,
	podless:  true,
	needs:    func(s *scene) bool { return s.inner() && s.Workload == s.run.Dependency },
	fits:     func(f *failure) bool { return f.dependencyDown() != nil },
	evidence: func(f *failure) string { return f.dependencyWords(f.dependencyDown()) },
	fix:      func(f *failure) []Remedy { return []Remedy{f.forCaller(f.withoutDependency())} },
}

// dependencyDown returns the harm to the dependency that a call met, or nil. The nodes take a moment to follow its return.
func (f *failure) dependencyDown() *span {
	if f.unsent {
		return f.harmed(history.DependencyHarm)
	}
	return f.run.Harmed(history.DependencyHarm).During(f.began-f.syncPeriod()-watchLag, f.end)
}

// dependencyFailed is the same where the record shows no call: it has none, or the app made none.
var dependencyFailed = cause{
	name:           "dependency-failed",
	summary:        "the app gave its own error, or no answer, while its dependency was failing",
	symptoms:       answered | silent | broken,
	podless:        true,
	circumstantial: true,
	needs:          func(s *scene) bool { return s.Workload == s.run.Subject },
	fits: func(f *failure) bool {
		if f.lingering(history.DependencyHarm) == nil || f.usual() {
			return false
		}
		if f.unconnected { // an app whose workers all wait accepts nothing
			return f.pod != nil && f.pod.Overflows.Next(f.began) <= f.end+watchLag
		}
		return !f.is(broken) || f.is(answered) || f.hungUp()
	},
	evidence: func(f *failure) string {
		down := f.lingering(history.DependencyHarm)
		if down.To < f.began {
			return f.dependencyWords(down) + ", and its pod had answered none well since the heal"
		}
		return f.dependencyWords(down)
	},
	fix: func(f *failure) []Remedy { return []Remedy{f.remedy(InApp, f.withoutDependency())} },
}

func (f *failure) dependencyWords(down *span) string {
	return fmt.Sprintf("the fault (%s) hit the dependency %s; %s, %s", f.header.Cell.Spec.Fault.Kind, lasted(down), f.fate(), relative(f.end, down.From, "it began"))
}

func (f *failure) withoutDependency() string {
	if f.symptomOf(f.origin)&answered != 0 {
		return "serve what you can without the dependency (a cache, a default), and reconnect as soon as it is back"
	}
	return "give each call to the dependency a timeout below the clients' own, and serve what you can without it"
}

// dependencyName is the dependency's workload or, if the record does not describe that, its Service.
func (s *study) dependencyName() string {
	if s.run.Dependency != nil {
		return s.run.Dependency.Settings.Workload
	}
	if w := s.header.Cell.Spec.Workload; w != nil && w.Dependency != "" {
		return "svc/" + w.Dependency[strings.LastIndexByte(w.Dependency, '/')+1:]
	}
	return "the dependency"
}
