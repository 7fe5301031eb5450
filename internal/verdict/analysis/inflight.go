package analysis

import (
	"cmp"
	"fmt"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// inFlight is what a run shows of the work on its stopping pods. Each text ends a sentence about the first such pod.
type inFlight struct {
	finished          bool
	dropped, untested string
}

// stop is what became of one replica.
type stop struct {
	deleted, killed bool
	ignored         string // the signal that it ignored
	held            *lines.Held
}

func inFlightOf(header *record.Header, run *record.Run) (found inFlight) {
	if kind, err := faults.Lookup(header.Cell.Spec.Fault.Kind); err != nil || !kind.Graceful || header.Cell.Spec.Workload == nil {
		return found
	}
	stops := stopsOf(header.Subject.Container, run)
	for _, replica := range run.Replicas {
		switch s, pod := stops[replica.Pod], replica.Pod; {
		case !s.deleted:
		// A server that runs on until SIGKILL answers the held request, and still cuts whatever it has at the end.
		case s.killed && s.ignored != "":
			found.dropped = cmp.Or(found.dropped, fmt.Sprintf(
				"pod %s ignored %s and was killed, which cuts any request in flight. Handle the signal: stop accepting, finish the requests, and exit.", pod, s.ignored))
		case s.killed:
			found.dropped = cmp.Or(found.dropped, fmt.Sprintf(
				"pod %s was killed at the end of its grace, which cuts any request in flight. Make it exit once it has drained, or lengthen the grace.", pod))
		case header.Subject.Streams: // the run's evidence shows that one ended
			found.finished = true
		case s.held == nil:
			found.untested = cmp.Or(found.untested, fmt.Sprintf("no request was held on pod %s.", pod))
		case s.held.Result == lines.HeldCut:
			found.dropped = cmp.Or(found.dropped, fmt.Sprintf(
				"a request in flight on pod %s was cut: it %s. Handle the stop signal: stop accepting, finish the requests, and exit.", pod, s.held.Why))
		case s.held.Result != lines.HeldFinished:
			found.untested = cmp.Or(found.untested, fmt.Sprintf("requests in flight on pod %s were not tested: %s.", pod, s.held.Why))
		default:
			found.finished = true
		}
	}
	for _, stream := range record.Of[*lines.Stream](run) {
		if stream.Ending == lines.StreamCut && stream.T >= run.Start {
			found.dropped = cmp.Or(found.dropped, fmt.Sprintf("a stream was cut (%s). Close every stream on the stop signal.", stream.How))
		}
	}
	return found
}

func stopsOf(container string, run *record.Run) map[string]*stop {
	stops := map[string]*stop{}
	for _, replica := range run.Replicas {
		stops[replica.Pod] = new(stop)
	}
	of := func(pod string) *stop { return cmp.Or(stops[pod], new(stop)) }
	for _, line := range run.Lines {
		if line.Header().T < run.Start {
			continue
		}
		switch l := line.(type) {
		case *lines.Held:
			of(l.Pod).held = l
		case *lines.Signal:
			if s := of(l.Pod); l.Container == container {
				s.killed = s.killed || l.Signal == "SIGKILL"
				if l.Ignored && l.Signal != "SIGPIPE" {
					s.ignored = l.Signal
				}
			}
		case *lines.Pod:
			s := of(l.Name)
			s.deleted = s.deleted || l.Deleting || l.Type == "DELETED"
			for _, c := range l.Containers {
				s.killed = s.killed || l.Deleting && c.Name == container && c.Killed()
			}
		}
	}
	return stops
}
