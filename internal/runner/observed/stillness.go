package observed

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// changes follows whether the cluster is still getting somewhere.
type changes struct {
	// latest is the stamp of the latest change to a pod, an endpoint, a node or a route.
	latest float64
	// served holds the pods that have been ready, by UID.
	served map[string]bool
}

func (c *changes) apply(line lines.Line) {
	switch line := line.(type) {
	case *lines.Pod:
		c.served[line.UID] = c.served[line.UID] || line.Ready
		if !c.served[line.UID] && !line.Deleting && slices.ContainsFunc(line.Containers, retrying) {
			return // one more try of a pod that has never worked is no progress
		}
	case *lines.Slice, *lines.Node, *lines.Rules, *lines.Routes, *lines.Pool, *lines.Hosts:
	default:
		return
	}
	c.latest = max(c.latest, line.Header().T)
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
	var began float64
	return func(s *State) string {
		began = cmp.Or(began, s.Latest)
		if limit := l.limitFor(s); limit > 0 && s.Latest-max(began, s.changes.latest) > float64(limit.Milliseconds()) {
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
