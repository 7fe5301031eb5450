package explain

import (
	"fmt"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// Streams counts the streams that ended from the fault on.
type Streams struct {
	Clean int `json:"clean"`
	Cut   int `json:"cut"`
	// LongestGap is the most, in milliseconds, that one took to be back.
	LongestGap float64 `json:"longestGapMs"`
}

func (s Streams) plus(other Streams) Streams {
	return Streams{s.Clean + other.Clean, s.Cut + other.Cut, max(s.LongestGap, other.LongestGap)}
}

func (s Streams) note() string {
	return fmt.Sprintf("Streams: %d ended cleanly and %d were cut. The longest gap until one was back was %s.", s.Clean, s.Cut, length(s.LongestGap))
}

func (s *scene) streams() (found Streams) {
	if !s.header.Subject.Streams {
		return found
	}
	for _, stream := range history.ChangesOf[*lines.Stream](s.run) {
		if s.fault() <= stream.T {
			if found.LongestGap = max(found.LongestGap, stream.Gap); stream.Ending != "" && stream.T <= s.run.End {
				found.Clean++
			}
		}
	}
	found.Cut = len(s.requests(func(r *lines.Request) bool { return s.fault() <= r.T && strings.HasPrefix(r.Error, "stream: ") }))
	found.Clean = max(0, found.Clean-found.Cut)
	return found
}
