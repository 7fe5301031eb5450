package explain

import (
	"fmt"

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
		return text
	},
	fix: func(*failure) []Remedy { return nil },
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
