package explain

import (
	"slices"

	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
)

// dueTo returns the workload whose absence made the callee fail, or nil. A drain stops several
// workloads at once, so the fault alone does not tell which of them a loss comes from.
func (d finding) dueTo() *history.Workload {
	if !d.run.Fault.Drains() {
		return nil
	}
	p, at := d.pod, d.began
	switch {
	case d.cause == &noReadyEndpoint && p == nil:
		at = d.withoutEndpoint().From
		p = d.lastToLeave(d.withoutEndpoint())
	case d.cause == &livenessRestart || d.cause == &crashed:
		at = min(p.Signalled(), p.App.Exits.Last(d.end+watchLag))
	case d.cause != &listenQueueFull:
		return nil
	}
	if p == nil || p.Deleted <= at+watchLag { // it was going anyway
		return nil
	}
	return d.awayFor(p, at)
}

// awayFor returns the workload that had no endpoint at a stamp, and had left a pod's calls unanswered since it went.
func (s *scene) awayFor(p *pod, t float64) *history.Workload {
	for _, e := range s.run.ExchangesOf(p) {
		// The pod's node hears late of the return, and the EndpointSlice late of the pod's failure.
		gap := e.Service.Unready.During(t-s.syncPeriod()-watchLag, t)
		if gap == nil || e.Aside || e.To == nil || e.To == p.Workload {
			continue
		}
		until, _ := history.Split(e.Calls, t)
		if _, since := history.Split(until, gap.From); slices.ContainsFunc(since, history.Call.Broke) {
			return e.To
		}
	}
	return nil
}
