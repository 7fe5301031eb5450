package analysis

import (
	"cmp"
	"fmt"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// inFlight is what a run shows of the work on its stopping pods. Each text ends a sentence about the first such pod.
type inFlight struct {
	// leftOver says that another disruption of the same check will show what this one could not.
	finished, leftOver bool
	dropped, untested  string
	// unheld names the pods of which only the exit could be checked.
	unheld []string
	// droppers are the workloads of the pods that dropped their work.
	droppers []record.Owned
}

func (f *inFlight) drop(p *history.Pod, format string, args ...any) {
	if f.dropped = cmp.Or(f.dropped, fmt.Sprintf(format, args...)); p.Workload != nil {
		f.droppers = append(f.droppers, ownerOf(p))
	}
}

func ownerOf(p *history.Pod) record.Owned {
	return record.Owned{Namespace: p.Workload.Settings.Namespace, Workload: p.Workload.Settings.Workload}
}

func inFlightOf(run *history.History) (found inFlight) {
	if !run.Fault.Graceful || run.Header.Cell.Spec.Workload == nil {
		return found
	}
	for _, p := range run.Pods {
		switch pod, killed := p.Name, p.App.SaidKilled || history.Happened(p.App.Kills.Next(run.Start)); {
		case !stoppedIn(run, p):
		// A server that runs on until SIGKILL answers the held request, and still cuts whatever it has at the end.
		case killed && p.App.Ignored:
			found.drop(p, "pod %s ignored %s and was killed, which cuts any request in flight. Handle the signal: stop accepting, finish the requests, and exit.", pod, p.App.Signal)
		case killed:
			found.drop(p, "pod %s was killed at the end of its grace, which cuts any request in flight. Make it exit once it has drained, or lengthen the grace.", pod)
		case p.Held == nil && p.Workload != nil && p.Workload.Settings.Unheld && (p.Workload != run.Subject || run.Via() != ""):
			found.unheld = append(found.unheld, pod)
		case run.Header.Subject.Streams: // the run's evidence shows that one ended
			found.finished = true
		// In a drain, a held request may need a callee that is away.
		case (p.Held == nil || p.Held.Result == lines.HeldNotTested) && testedAlone(run, p):
			found.leftOver = true
		case p.Held == nil:
			found.untested = cmp.Or(found.untested, fmt.Sprintf("no request was held on pod %s.", pod))
		case p.Held.Result == lines.HeldCut:
			found.drop(p, "a request in flight on pod %s was cut: it %s. Handle the stop signal: stop accepting, finish the requests, and exit.", pod, p.Held.Why)
		case p.Held.Result != lines.HeldFinished:
			found.untested = cmp.Or(found.untested, fmt.Sprintf("requests in flight on pod %s were not tested: %s.", pod, p.Held.Why))
		default:
			found.finished = true
		}
	}
	for _, stream := range history.ChangesOf[*lines.Stream](run) {
		if stream.Ending == lines.StreamCut && stream.T >= run.Start {
			found.dropped = cmp.Or(found.dropped, fmt.Sprintf("a stream was cut (%s). Close every stream on the stop signal.", stream.How))
		}
	}
	return found
}

func testedAlone(run *history.History, p *history.Pod) bool {
	check := run.Header.Check
	return check != nil && p.Workload != nil && check.TestsAlone(ownerOf(p))
}

// stoppedIn reports whether a pod that served when the run began, in any workload of the system, was deleted during it.
func stoppedIn(run *history.History, p *history.Pod) bool {
	stopped := min(p.Deleted, p.Gone)
	other := p.Workload != nil && p.Workload != run.Subject && !p.IsNew() && stopped >= run.Start
	return (p.Replica || other || p.Held != nil) && history.Happened(stopped)
}
