package explain

import (
	"fmt"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

var outranAutoscaler = cause{
	name:           "load-outran-autoscaler",
	summary:        "the load rose beyond what the replicas could serve, before the autoscaler had added enough",
	symptoms:       silent | answered,
	podless:        true,
	needs:          func(s *scene) bool { return s.run.Loaded != nil && s.Workload == s.run.Subject },
	circumstantial: true,
	fits: func(f *failure) bool {
		load := f.run.Loaded.Latest(f.began)
		if load == nil || f.usual() {
			return false
		}
		// The load is all that the fault changed. A queue that it left takes a timeout to empty,
		// or longer in a server that works through the requests which its clients have given up.
		emptied := load.To + milliseconds(f.header.Cell.Spec.Clients.Timeout)
		return f.began <= emptied || f.pod != nil && !f.answeredBetween(f.pod, load.To, f.began)
	},
	evidence: func(f *failure) string {
		text := fmt.Sprintf("%s, %s, and none had failed so at the usual rate", f.fate(), relative(f.began, f.run.Loaded.Latest(f.began).From, "the rate rose"))
		if hpa := f.autoscalerAt(f.began); hpa != nil {
			text += fmt.Sprintf("; the autoscaler had %s and wanted %d", words.Plural(hpa.Current, "replica"), hpa.Desired)
			if len(hpa.Readings) > 0 {
				text += ", at " + strings.Join(hpa.Readings, " and ")
			}
		}
		return text
	},
	fix: func(f *failure) []Remedy {
		// The state at the load's end tells a slow autoscaler from one that could never have caught up.
		end := min(f.run.Loaded.Latest(f.began).To, f.run.End)
		if hpa := f.autoscalerAt(end); hpa != nil && hpa.Limited == "TooManyReplicas" {
			return []Remedy{f.remedy(Elsewhere, "a higher maxReplicas, which it reached and wanted to pass; and a higher minReplicas or a lower target, since it takes up to a minute to see a rise")}
		}
		return []Remedy{f.remedy(Elsewhere, "an autoscaler takes up to a minute to see a rise, so keep that much in hand: a higher minReplicas or a lower target. Shed what is beyond that")}
	},
}

func (s *scene) autoscalerAt(t float64) (last *lines.Autoscaler) {
	for _, line := range history.ChangesOf[*lines.Autoscaler](s.run) {
		if line.T <= t {
			last = line
		}
	}
	return last
}
