package timeline

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// life follows one pod through the lines about it.
type life struct {
	lane  Lane
	start float64
	// port and container are where the pod serves. Zero values match any.
	port      int
	container string

	exists, ready, deleting, closed, signalled bool
	restarts                                   int
}

// podLanes has a lane for the target and for each other pod of the workload to
// which something happened, in the order in which things began to happen.
func (s *scene) podLanes() []Lane {
	lives := map[string]*life{}
	var order []*life
	born := func(name string, port int) *life {
		l := &life{lane: Lane{Kind: PodLane, Name: name}, start: s.run.Start, port: port, container: s.header.Subject.Container, restarts: -1}
		lives[name], order = l, append(order, l)
		return l
	}
	port := 0
	for _, replica := range s.run.Replicas {
		port = replica.Port
		l := born(replica.Pod, port)
		l.exists, l.ready, l.lane.Initial = true, true, Up
	}
	for _, line := range s.lines {
		if pod, ok := line.(*lines.Pod); ok && lives[pod.Name] == nil && len(s.header.Subject.Selector) > 0 && s.header.Subject.Selects(pod) {
			born(pod.Name, port)
		}
		if l := lives[record.PodOf(line)]; l != nil {
			l.observe(line)
		}
	}
	var lanes []Lane
	for _, l := range order {
		if len(l.lane.Steps) > 0 || s.run.Target != nil && s.run.Target.Pod == l.lane.Name {
			lanes = append(lanes, l.lane)
		}
	}
	first := func(l Lane) float64 {
		if len(l.Steps) == 0 {
			return s.run.Start
		}
		return l.Steps[0].T
	}
	slices.SortStableFunc(lanes, func(a, b Lane) int { return cmp.Compare(first(a), first(b)) })
	return lanes
}

func (l *life) observe(line lines.Line) {
	t := happened(line)
	switch line := line.(type) {
	case *lines.Pod:
		l.change(line)
	case *lines.Signal:
		l.signal(line)
	case *lines.Listener:
		switch {
		case l.port != 0 && line.Port != l.port:
		case !line.Open:
			l.close(t)
		case l.closed || !l.ready:
			l.closed, l.signalled = false, false
			l.step(Step{T: t, Label: "listening", Detail: fmt.Sprintf("listening on port %d", line.Port)})
		}
	case *lines.Exit:
		closes := l.serves(line.Container) && !l.closed
		l.closed = l.closed || closes
		l.step(Step{T: t, Label: "exit", Detail: cmp.Or(line.Container, "the process") + " exited", closes: closes})
	case *lines.Transition:
		switch {
		case line.Machine == "exit" && line.On == "exit.request":
			l.stop(t)
		case line.Machine == "drain" && line.To == "stop intake":
			l.close(t)
		}
	case *lines.Stopping:
		l.stop(t)
		l.close(t)
	case *lines.Stall:
		if line.Phase == "start" {
			l.step(Step{T: t, Label: "stall", Detail: "stalled"})
		} else {
			l.step(Step{T: t, Label: "stall over", Detail: "the stall ended"})
		}
	}
}

func (l *life) serves(container string) bool {
	return container == "" || l.container == "" || container == l.container
}

func (l *life) signal(line *lines.Signal) {
	detail := line.Signal
	if line.Container != "" {
		detail += " to " + line.Container
	}
	if line.Ignored {
		detail += ", which has no handler for it"
	}
	l.signalled = l.signalled || l.serves(line.Container)
	l.step(Step{T: line.T, Label: line.Signal, Detail: detail})
}

// stop notes the stop signal as the server saw it, unless the kernel has told of it.
func (l *life) stop(t float64) {
	if !l.signalled {
		l.signalled = true
		l.step(Step{T: t, Label: "SIGTERM", Detail: "told to stop"})
	}
}

func (l *life) close(t float64) {
	if !l.closed {
		l.closed = true
		l.step(Step{T: t, Label: "closed", Detail: "listener closed", closes: true})
	}
}

func (l *life) change(pod *lines.Pod) {
	if pod.Type == "DELETED" {
		l.exists = false
		l.step(Step{T: pod.T, Label: "gone", Detail: "removed from the API", deletes: !l.deleting})
		return
	}
	if !l.exists { // also a StatefulSet's pod that returns under its name
		l.exists, l.ready, l.deleting, l.closed, l.signalled = true, false, false, false, false
		l.step(Step{T: pod.T, Label: "created", Detail: "created"})
	}
	if pod.Deleting && !l.deleting {
		l.deleting = true
		l.step(Step{T: pod.T, Label: "deleted", Detail: "deletion began", deletes: true})
	}
	restarts, restart := 0, Step{T: pod.T, Label: "restarted", Detail: "a container restarted"}
	for _, container := range pod.Containers {
		if restarts += container.Restarts; container.Reason == "OOMKilled" {
			restart.Label, restart.Detail = "restarted (OOMKilled)", container.Name+" restarted, having run out of memory"
		}
	}
	if restarts > l.restarts && l.restarts >= 0 {
		l.step(restart)
	}
	l.restarts = restarts
	if pod.Ready == l.ready {
		return
	}
	l.ready = pod.Ready
	switch {
	case l.deleting:
	case pod.Ready:
		l.closed, l.signalled = false, false
		l.step(Step{T: pod.T, Label: "ready", Detail: "ready"})
	default:
		l.step(Step{T: pod.T, Label: "not ready", Detail: "not ready"})
	}
}

func (l *life) step(step Step) {
	switch {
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
