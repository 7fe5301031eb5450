package explain

import (
	"fmt"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// unknown is what is left. Its evidence says what the record does show.
var unknown = cause{
	name:    Unknown,
	summary: "unknown: nothing in the record explains it",
	evidence: func(f *failure) string {
		text := f.fate()
		if f.Error != "" && !f.header.Policy.BareRequests {
			text += " (" + f.Error + ")"
		}
		if happened(f.fault()) {
			text += ". It began " + relative(f.T, f.fault(), "the fault")
		}
		if text += f.whereabouts(); f.is(silent) {
			text += f.hostWords(f.began, f.end)
		}
		return text + f.lintWords()
	},
	fix: func(*failure) []Remedy { return nil },
}

// lintWords is a sentence with lint's findings in the workload, as leads. It is empty if there are none.
func (s *scene) lintWords() string {
	var rules []string
	for _, f := range s.Settings.Findings {
		rules = append(rules, f.Rule)
	}
	if rules == nil || s.header.Cell.Spec.Workload == nil {
		return ""
	}
	return fmt.Sprintf(`. In %s, "kubectl lab lint" finds %s, which the record does not tie to this`, s.place().To, strings.Join(rules, ", "))
}

// hostWords is a sentence about a host that was so short of CPU, at some time between two stamps, that anything may have been slow. It is empty if it was not.
func (s *scene) hostWords(from, to float64) string {
	const starved = 0.9
	for _, line := range history.ChangesOf[*lines.Pressure](s.run) {
		if from <= line.T && line.T <= to && line.Waiting != nil && *line.Waiting >= starved {
			return fmt.Sprintf(". The host was short of CPU: tasks waited for one %.0f%% of the time", 100**line.Waiting)
		}
	}
	return ""
}
