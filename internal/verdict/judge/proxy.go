package judge

import (
	"math"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// ProxyPropagation returns the longest, in milliseconds, that a proxy went on
// sending to a pod after its deletion. It is nil unless it had sent to one that was deleted.
func ProxyPropagation(header *record.Header, run *record.Run) (longest *float64) {
	s := NewSearch(header, run)
	latest := map[string]float64{}
	for _, arrival := range all[*lines.Arrival](s) {
		// A stream's data follows it to its pod for as long as it lasts.
		if arrival.Connect || !header.Subject.Streams {
			latest[arrival.Pod] = max(latest[arrival.Pod], arrival.T)
		}
	}
	for pod, arrived := range latest {
		if deleted := s.Deletion(pod); deleted != nil && (longest == nil || arrived-*deleted > *longest) {
			longest = new(max(0, math.Round((arrived-*deleted)*1000)/1000))
		}
	}
	return longest
}
