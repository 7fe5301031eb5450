package observed

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// changes follows whether the cluster is still getting somewhere. Endpoints and routes only follow the pods.
type changes struct {
	// latest is the stamp of the latest change to a pod or a node, other than one of readiness alone.
	latest float64
	pods   map[string]podChanges // by UID
}

type podChanges struct {
	// shape is all that counts as a change, but for readiness.
	shape         string
	ready, served bool
	// flips counts the changes of readiness, and flipped is the stamp of the latest.
	flips   int
	flipped float64
}

func (c *changes) apply(line lines.Line) {
	switch line := line.(type) {
	case *lines.Node:
		c.latest = max(c.latest, line.T)
	case *lines.Pod:
		pod, shape := c.pods[line.UID], fmt.Sprint(line.Type == "DELETED", line.Deleting, line.Phase, line.Node)
		for _, container := range line.Containers {
			shape += " " + container.ID + container.State
		}
		if pod.ready != line.Ready {
			pod.flips, pod.flipped = pod.flips+1, line.T
		}
		// One more try of a pod that has never worked is no progress.
		if inVain := !pod.served && !line.Deleting && slices.ContainsFunc(line.Containers, retrying); shape != pod.shape && !inVain {
			c.latest = max(c.latest, line.T)
		}
		pod.shape, pod.ready, pod.served = shape, line.Ready, pod.served || line.Ready
		if c.pods[line.UID] = pod; line.Type == "DELETED" {
			delete(c.pods, line.UID)
		}
	}
}

func retrying(c lines.Container) bool {
	return c.Restarts > 0 || c.Reason == "ErrImagePull" || c.Reason == "ImagePullBackOff"
}

// Stillness says for how long nothing must change before a workload that is unwell counts as stuck. With zeros it never does.
type Stillness struct {
	// Failing applies while requests fail and every pod is ready, and Unready while some pod is not.
	Failing, Unready time.Duration
}

// Watch returns a check for one wait. It says why waiting longer is of no use, or nothing.
func (l Stillness) Watch() func(*State) string {
	// A pod may turn unready and ready again once. After that it is flapping, which is no progress.
	const progressFlips = 2
	var progressed float64
	flipsBefore := map[string]int{}
	return func(s *State) string {
		progressed = max(cmp.Or(progressed, s.Latest), s.changes.latest)
		for uid, pod := range s.changes.pods {
			if _, known := flipsBefore[uid]; !known {
				flipsBefore[uid] = pod.flips
			}
			if pod.flips-flipsBefore[uid] <= progressFlips {
				progressed = max(progressed, pod.flipped)
			}
		}
		if limit := l.limitFor(s); limit > 0 && s.Latest-progressed > float64(limit.Milliseconds()) {
			return fmt.Sprintf("nothing has changed for %s (--ready-timeout waits longer)", limit.Round(time.Second))
		}
		return ""
	}
}

// limitFor is zero if nothing is unwell, or if more will change by itself.
func (l Stillness) limitFor(s *State) (limit time.Duration) {
	for _, traffic := range s.Clients {
		if traffic.Failing() {
			limit = l.Failing
		}
	}
	for _, pod := range s.Pods {
		switch {
		case pod.Deleting, pod.Phase == "Pending" && slices.ContainsFunc(pod.Containers, beingPrepared):
			return 0
		case !pod.Ready && pod.Phase != "Failed" && pod.Phase != "Succeeded":
			limit = l.Unready
		}
	}
	return limit
}

// beingPrepared covers a pull of the image, which may take any time.
func beingPrepared(c lines.Container) bool { return c.Reason == "ContainerCreating" }
