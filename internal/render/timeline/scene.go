package timeline

import (
	"cmp"
	"net"
	"slices"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// scene is what the lanes are built from.
type scene struct {
	header *record.Header
	run    *record.Run
	lines  []lines.Line      // by time
	podAt  map[string]string // the pod at each address
	// listed is the ready addresses after each change of the EndpointSlice. sliceLane fills it.
	listed []routing
}

func newScene(header *record.Header, run *record.Run) *scene {
	s := &scene{header: header, run: run, lines: slices.Clone(run.Lines), podAt: map[string]string{}}
	slices.SortStableFunc(s.lines, func(a, b lines.Line) int { return cmp.Compare(happened(a), happened(b)) })
	for _, line := range s.lines {
		if pod, ok := line.(*lines.Pod); ok && pod.IP != "" {
			s.podAt[pod.IP] = pod.Name
		}
	}
	for _, replica := range run.Replicas {
		s.podAt[replica.IP] = replica.Pod
	}
	return s
}

// happened is when the line's event took place.
func happened(line lines.Line) float64 {
	if transition, ok := line.(*lines.Transition); ok {
		return transition.At
	}
	return line.Header().T
}

// nameOf is the pod at an address, or else the address.
func (s *scene) nameOf(ip string) string { return cmp.Or(s.podAt[ip], ip) }

func hostOf(backend string) string {
	if host, _, err := net.SplitHostPort(backend); err == nil {
		return host
	}
	return backend
}
