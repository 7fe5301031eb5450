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
		return text + f.whereabouts() + f.hostWords()
	},
	fix: func(*failure) []Remedy { return nil },
}

// hostWords is a sentence about a host that was so short of CPU that any pod may have been slow, or is empty.
func (f *failure) hostWords() string {
	const starved = 0.9
	for _, line := range history.ChangesOf[*lines.Pressure](f.run) {
		if f.is(silent) && f.began <= line.T && line.T <= f.end && line.Waiting != nil && *line.Waiting >= starved {
			return fmt.Sprintf(". The host was short of CPU: tasks waited for one %.0f%% of the time", 100**line.Waiting)
		}
	}
	return ""
}
