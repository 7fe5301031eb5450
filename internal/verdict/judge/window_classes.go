package judge

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// class is how a failure stands to the windows. It takes the first that fits.
type class int

const (
	classInside   class = iota
	classHealTail       // a sidecar had not yet heard of the heal
	classReused         // its local port had been reset, and conntrack still knew the old flow
	classDropTail       // its node still routed to the pod
	classOutside
	classCount
)

type classes [classCount][]*lines.Request

func classify(t *trial, p *cell.Prediction, windows []Window, failures []*lines.Request) (sorted classes) {
	healed, reused, dropped := healTailEnd(t), reusedPorts(t.Search, p.AfterReset), dropTailEnds(windows)
	classOf := func(r *lines.Request) class {
		for i := range windows {
			if t.inside(&windows[i], r.T) {
				return classInside
			}
		}
		if r.T > windows[0].High && t.atMost(r.T, healed) {
			return classHealTail
		}
		if reused(r) {
			return classReused
		}
		for i := range windows {
			if end, known := dropped[i][r.Node]; known && r.T > windows[i].High && t.atMost(r.T, end) {
				return classDropTail
			}
		}
		return classOutside
	}
	for _, failure := range failures {
		c := classOf(failure)
		sorted[c] = append(sorted[c], failure)
	}
	return sorted
}

// healTailEnd is the last stamp at which a healed policy may still deny a request.
func healTailEnd(t *trial) float64 {
	end := math.Inf(-1)
	for _, update := range t.facts.HealUpdates {
		if update != nil {
			end = max(end, *t.run.Acts.Heal+milliseconds(float64(update.By))+slack+Noise)
		}
	}
	return end
}

// dropTailEnds gives, for each window, the last stamp at which each node may still route to its pod.
func dropTailEnds(windows []Window) []map[string]float64 {
	ends := make([]map[string]float64, len(windows))
	for i, w := range windows {
		ends[i] = map[string]float64{}
		for node, delay := range w.propagation {
			if delay != nil {
				ends[i][node] = *w.origin + milliseconds(float64(delay.By)) + Noise
			}
		}
	}
	return ends
}

// reusedPorts returns a test for whether a failure used a port that was reset shortly before.
func reusedPorts(s *Search, rule *cell.AfterReset) func(*lines.Request) bool {
	if rule == nil {
		return func(*lines.Request) bool { return false }
	}
	resets := map[socket][]float64{}
	for _, failure := range s.failures {
		if key := (socket{failure.Client, failure.LocalPort}); failure.Outcome == lines.Reset && key.port != 0 {
			resets[key] = append(resets[key], failure.T+failure.Duration)
		}
	}
	for _, ends := range resets {
		slices.Sort(ends)
	}
	life := milliseconds(float64(rule.Life)) + Noise
	return func(r *lines.Request) bool {
		ends := resets[socket{r.Client, r.LocalPort}]
		earlier := sort.Search(len(ends), func(i int) bool { return !s.atMost(ends[i], r.T) })
		return r.Outcome == rule.Outcome && earlier > 0 && s.atMost(r.T-ends[earlier-1], life)
	}
}

// tailOf says how propagation outlasted the prediction, or nothing if it did not.
func tailOf(t *trial, p *cell.Prediction, windows []Window, sorted classes) string {
	if n := len(sorted[classDropTail]); n > 0 {
		return fmt.Sprintf("%s failed after the predicted window, while the client's node still routed to the pod", words.Plural(n, "request"))
	}
	if n := len(sorted[classHealTail]); n > 0 {
		return fmt.Sprintf("%s failed after the predicted window, while a sidecar had yet to hear of the heal", words.Plural(n, "request"))
	}
	if p.Propagation == nil {
		return ""
	}
	bound := after(0, p.Propagation.Hi) + Noise
	slow := func(who, what string, origin *float64, delays map[string]*Delay) string {
		for _, name := range sortedKeys(delays) {
			switch delay := delays[name]; {
			case delay == nil && !t.atMost(t.run.End-*origin, bound):
				return fmt.Sprintf("%s %s was never seen to %s", who, name, what)
			case delay != nil && !t.atMost(milliseconds(float64(delay.By)), bound):
				return fmt.Sprintf("%s %s took %s to %s, against a predicted %s at most", who, name, delay.By, what, Seconds(p.Propagation.Hi))
			}
		}
		return ""
	}
	if t.run.Fault.Denies() {
		return cmp.Or(
			slow("the sidecar of", "apply the policy", t.run.Acts.Fault, t.facts.Updates),
			slow("the sidecar of", "lift the policy", t.run.Acts.Heal, t.facts.HealUpdates),
		)
	}
	for _, w := range windows {
		if tail := slow("node", "stop routing to the pod", w.origin, w.propagation); tail != "" {
			return tail
		}
	}
	return ""
}
