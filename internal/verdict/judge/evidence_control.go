package judge

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/predict"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// lag is a time in which a node still routed to a pod that a working control plane would have taken from it.
type lag struct {
	node string
	pod  *history.Pod
	// It began to leave at left, and was overdue for the Span.
	left float64
	history.Span
}

// findLags returns those of a starved control plane. A busy host proves nothing, since its control plane
// mostly keeps up. Nor does a lag by itself, which on an idle host is a kube-proxy that is stuck.
func (s *Search) findLags() (lags []lag) {
	// Pools and sidecars follow by rules of their own.
	if s.header.Policy.Lenient || s.header.Cell.Spec.Clients.Direct() || len(s.service.Sidecars) > 0 {
		return nil
	}
	for _, node := range sortedKeys(s.service.Routers) {
		router := s.service.Routers[node]
		// A node that picks among nearby pods rightly stays with one that is stopping.
		if node == s.run.Paused || s.picksNearby(router) {
			continue
		}
		for _, pod := range s.run.Subject.Pods {
			for _, listed := range pod.Ready {
				l := lag{node: node, pod: pod, left: s.beganToLeave(pod, listed)}
				l.From, l.To = l.left+s.allowedLag(), min(pod.DroppedBy(router, l.left), s.run.End)
				// So does any node when no other pod is ready.
				if pod.Routed[router] != nil && s.run.Within(l.left) && l.From < l.To && s.service.Unready.During(l.left, l.To) == nil && s.hostWasFull(l.left, l.To) {
					lags = append(lags, l)
				}
			}
		}
	}
	slices.SortStableFunc(lags, func(a, b lag) int { return cmp.Compare(b.To-b.left, a.To-a.left) })
	return lags
}

// picksNearby reports whether a node was not seen to route to every replica at rest.
func (s *Search) picksNearby(router *history.Router) bool {
	atRest := router.During(s.run.Start, s.run.Start)
	return len(atRest) == 0 || len(atRest[0].Pods) < len(s.run.Replicas)
}

// allowedLag is the longest that the laws give a change to reach a node. A workload must outlast that much.
func (s *Search) allowedLag() float64 {
	_, busy := predict.Facts{Dataplane: s.header.Cluster.Dataplane, MinSyncPeriod: s.header.Cluster.MinSyncPeriod}.Propagation()
	return 1000 * busy.Std().Seconds()
}

// beganToLeave is when the control plane had cause to end one of a pod's times in the Service.
func (s *Search) beganToLeave(pod *history.Pod, listed history.Span) float64 {
	// A Service that publishes unready addresses keeps a pod that is being deleted.
	kept := slices.ContainsFunc(s.service.Slices, func(l *lines.Slice) bool {
		return slices.ContainsFunc(l.Endpoints, func(e lines.Endpoint) bool { return e.Ready && e.Terminating })
	})
	if kept || pod.Deleted > listed.To {
		return listed.To
	}
	// The watcher is starved with the rest, so the API server may have answered the lab first.
	for _, act := range history.ChangesOf[*lines.Act](s.run) {
		if act.Op == string(faults.OpDelete) && act.On == pod.Name && act.End >= pod.Born {
			return min(act.End, pod.Deleted)
		}
	}
	return pod.Deleted
}

// hostWasFull reports whether the host lacked CPU in most of the samples between two stamps.
func (s *Search) hostWasFull(from, to float64) bool {
	const leastIdle, mostWaiting = 0.1, 0.5
	balance := 0
	for _, sample := range history.ChangesOf[*lines.Pressure](s.run) {
		switch {
		case sample.T < from || sample.T > to:
		case sample.Idle < leastIdle || sample.Waiting != nil && *sample.Waiting > mostWaiting:
			balance++
		default:
			balance--
		}
	}
	return balance > 0
}

// inspectControlPlane voids a run that a starved control plane may have spoilt. One that
// agrees all the same still counts, and so does one that lost too many requests besides.
func inspectControlPlane(s *Search) finding {
	if len(s.lags()) == 0 {
		return finding{}
	}
	worst, p := s.lags()[0], s.header.Cell.Spec.Expect
	slow := "the rules of " + worst.node
	if unlisted := worst.pod.Unlisted(worst.left); unlisted > worst.From {
		slow = "the EndpointSlice and " + slow
	}
	text := fmt.Sprintf("the cluster's control plane was starved of CPU: %s kept %s for %s after it began to leave, where %s is the most that is normal",
		slow, worst.pod.Name, words.Duration(worst.To-worst.left), words.Duration(s.allowedLag()))
	blamed, t := s.blame(), try(s, p)
	switch {
	case len(t.problems) == 0 && t.tail == "" && t.excess == s.breaches(blamed[onWorkload]):
		return finding{doubt: text}
	case s.breaches(blamed[onWorkload]) > allowance(p):
		return finding{doubt: fmt.Sprintf("%s. It does not explain %d of the run's %s", text, len(blamed[onWorkload]), words.Plural(len(s.failures), "failure"))}
	}
	return finding{flaw: text + ". Free some CPU on the host"}
}

// blameLags says whose a failure is, as far as the lags go. Sent has the connections by their client's address.
func (s *Search) blameLags(r *lines.Request, sent map[socket][]*lines.Connection) party {
	for _, l := range s.lags() {
		began, ip := r.T, ""
		if connection := last(sent[socket{r.Client, r.LocalPort}], r.T+r.Duration); connection != nil && (r.Reused || connection.T >= r.T-Noise) {
			began = min(r.T, connection.T)
			ip, _ = history.SplitAddress(connection.Backend)
		}
		switch {
		case r.T+r.Duration < l.From || began > l.To+Noise:
		case s.run.Via() != "": // the record does not tie a failure to the proxy's own connection
			return onEither
		case r.Node != l.node || began < l.From:
		case ip == l.pod.IP, r.Backend == l.pod.Name && !r.Reused:
			return onLab
		case ip != "" || r.Backend != "" && r.Backend != l.pod.Name:
		case !r.Reused && (r.Outcome == lines.Refused || strings.HasPrefix(r.Error, "connect: ")) && l.pod.Unreachable() <= r.T+r.Duration:
			return onLab
		default:
			return onEither
		}
	}
	return onWorkload
}
