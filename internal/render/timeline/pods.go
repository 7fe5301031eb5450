package timeline

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
)

// life draws the pods of one name, which follow each other in a StatefulSet.
type life struct {
	lane  Lane
	start float64
	pod   *history.Pod

	exists, ready, deleting, closed, signalled bool
}

// podLanes has a lane for the target and for each other pod of the system or its Services to
// which something happened, in the order in which things began to happen.
func (s *scene) podLanes() []Lane {
	var lanes []Lane
	for _, p := range s.Pods {
		if p.Workload == nil && p.Ready == nil {
			continue
		}
		l := life{lane: Lane{Kind: PodLane, Name: p.Name}, start: s.Start, pod: p, exists: p.Replica, ready: p.Replica}
		if p.Replica {
			l.lane.Initial = Up
		}
		for _, event := range p.Life {
			if event.By != history.Aside {
				l.observe(event)
			}
		}
		if i := slices.IndexFunc(lanes, func(earlier Lane) bool { return earlier.Name == p.Name }); i >= 0 {
			lanes[i].Steps = append(lanes[i].Steps, l.lane.Steps...)
		} else if len(l.lane.Steps) > 0 || s.Target != nil && s.Target.Pod == p.Name {
			lanes = append(lanes, l.lane)
		}
	}
	first := func(l Lane) float64 {
		if len(l.Steps) == 0 {
			return s.Start
		}
		return l.Steps[0].T
	}
	slices.SortStableFunc(lanes, func(a, b Lane) int { return cmp.Compare(first(a), first(b)) })
	return lanes
}

// observe adds a step for an event, unless another witness has told of it.
func (l *life) observe(e history.Event) {
	switch e.What {
	case history.Created:
		l.exists = true
		l.step(e, Step{Label: "created", Detail: "created"})
	case history.Deleted:
		l.deleting = true
		l.step(e, Step{Label: "deleted", Detail: "deletion began", deletes: true})
	case history.Gone:
		l.exists = false
		l.step(e, Step{Label: "gone", Detail: "removed from the API", deletes: !l.deleting})
	case history.Restarted:
		if e.Process != "" {
			l.step(e, Step{Label: "restarted (OOMKilled)", Detail: e.Process + " restarted, having run out of memory"})
		} else {
			l.step(e, Step{Label: "restarted", Detail: "a container restarted"})
		}
	case history.Ready:
		if l.ready = true; !l.deleting {
			l.closed, l.signalled = false, false
			l.step(e, Step{Label: "ready", Detail: "ready"})
		}
	case history.Unready:
		if l.ready = false; !l.deleting {
			l.step(e, Step{Label: "not ready", Detail: "not ready"})
		}
	case history.Listening:
		if l.closed || !l.ready {
			l.closed, l.signalled = false, false
			l.step(e, Step{Label: "listening", Detail: fmt.Sprintf("listening on port %d", e.Port)})
		}
	case history.Closed:
		if !l.closed {
			l.closed = true
			l.step(e, Step{Label: "closed", Detail: "listener closed", closes: true})
		}
	case history.Stopped, history.Killed, history.Nudged:
		l.signal(e)
	case history.Exited:
		closes := l.pod.Serving(e) && !l.closed
		l.closed = l.closed || closes
		l.step(e, Step{Label: "exit", Detail: cmp.Or(e.Process, "the process") + " exited", closes: closes})
	case history.Stalled:
		l.step(e, Step{Label: "stall", Detail: "stalled"})
	case history.Resumed:
		l.step(e, Step{Label: "stall over", Detail: "the stall ended"})
	}
}

func (l *life) signal(e history.Event) {
	detail := e.Signal
	switch {
	case e.By != history.Kernel && l.signalled:
		return
	case e.By != history.Kernel:
		detail = "told to stop"
	case e.Process != "":
		detail += " to " + e.Process
	}
	if e.Ignored {
		detail += ", which has no handler for it"
	}
	l.signalled = l.signalled || e.What != history.Nudged && l.pod.Serving(e)
	l.step(e, Step{Label: e.Signal, Detail: detail})
}

func (l *life) step(e history.Event, step Step) {
	switch step.T = e.T; {
	case !l.exists:
		step.State = Absent
	case l.closed:
		step.State = Down
	case l.deleting || !l.ready:
		step.State = Unready
	default:
		step.State = Up
	}
	l.lane.add(l.start, step)
}
