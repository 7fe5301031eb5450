package predict

import (
	"fmt"
	"math"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

// The timers between a pod's use and its autoscaler's act, as Kubernetes 1.34 and metrics-server have them.
const (
	// sampleGap is the longest between two of the kubelet's samples of a container: 10 s, and as much again in jitter.
	sampleGap seconds = 20
	// scrapePeriod is that of metrics-server's own manifests. The lab's has 10 s.
	scrapePeriod   seconds = 15
	autoscalerSync seconds = 15
	// reading is the longest until the autoscaler has acted on a rate that lies wholly after a change.
	reading = 2*sampleGap + scrapePeriod + autoscalerSync

	// These two are assumed: how long a user's pod takes to be ready, and what an autoscaler's own policies may add.
	anyPodStart seconds = 60
	anyPacing   seconds = 600

	// loadTolerance is that of the load, and also the autoscaler's own around its target.
	loadTolerance = 0.1
)

// scaling predicts the replica count in the steps of the load. It returns nil if it cannot.
func scaling(c cell.Cell, facts Facts) ([]cell.Count, string) {
	var hpa cell.Autoscaler
	var rest int
	switch subject := facts.Subject; {
	case subject != nil && subject.Autoscaler != nil:
		hpa, rest = *subject.Autoscaler, subject.Replicas
	case c.Spec.Server != nil:
		hpa, rest = cell.NewAutoscaler(c.Spec.Fault, c.Spec.Server.Replicas), c.Spec.Server.Replicas
	default:
		return nil, "The replica counts are predicted from the workload's autoscaler, once it is in a cluster."
	}
	if rest >= hpa.Max {
		return nil, fmt.Sprintf("The autoscaler is at its maximum of %d with no load, so no count is predicted: lower the rate.", hpa.Max)
	}
	if c.Spec.Server != nil {
		return scalingOfServer(c.Spec.Loads(), hpa, rest)
	}
	return scalingOfWorkload(c.Spec.Loads(), hpa, rest)
}

// scalingOfServer knows the load. It claims only the counts that stale and missing metrics cannot undo.
func scalingOfServer(loads []faults.Load, hpa cell.Autoscaler, rest int) (counts []cell.Count, why string) {
	window := secondsOf(hpa.Stabilization)
	// A first reading may lie partly before the step, and the second waits for the pods that it added.
	out, in := upTo(2*(reading+podStart)+doublings(rest, hpa.Max)*autoscalerSync), upTo(reading+window+autoscalerSync)
	atRest, atMax := true, false
	for i, load := range append(loads, faults.Load{}) {
		amount := float64(load.CPU)
		if hpa.Resource == "memory" {
			amount = float64(load.Memory)
		}
		needed := amount * (1 - loadTolerance) / hpa.Target()
		least := min(hpa.Max, int(math.Ceil(needed/(1+loadTolerance))))
		claim, wasAtRest, wasAtMax := cell.Count{Step: i + 1}, atRest, atMax
		atRest, atMax = amount == 0 && load.Rate == 0, least == hpa.Max && needed >= float64(hpa.Max)
		switch {
		case atMax:
			claim.Reaches, claim.Band = hpa.Max, out.rounded()
			claim.Stays, claim.For = &cell.Range{Min: hpa.Max, Max: hpa.Max}, cell.SecondsOf(load.Duration)
		case atRest && wasAtMax:
			claim.Reaches, claim.Band = rest, band{max(0, window-autoscalerSync), in.hi}.rounded()
		case atRest:
			claim.Reaches, claim.Band = rest, in.plus(upTo(reading)).rounded() // the count may still be rising
		case wasAtRest && least > rest:
			claim.Reaches, claim.Band = least, out.rounded()
		default:
			continue
		}
		counts = append(counts, claim)
	}
	return counts, fmt.Sprintf("The autoscaler wants a replica for each %.0f%% of a pod's request of %s, from %d to %d. It acts on a change within %s "+
		"(two samples %s apart, a scrape %s and a sync %s). A scale-out can take two such readings, and a scale-in one and the window of %s.",
		float64(hpa.Utilization), hpa.Resource, hpa.Min, hpa.Max, reading, sampleGap, scrapePeriod, autoscalerSync, window)
}

// doublings counts the syncs beyond the first that Kubernetes' default policy needs: each adds four pods, or as many as there are.
func doublings(from, to int) (syncs seconds) {
	for from = max(from+4, 2*from); from < to; from *= 2 {
		syncs++
	}
	return syncs
}

// scalingOfWorkload does not know what a request costs, so it claims only that the count leaves its rest and returns.
func scalingOfWorkload(loads []faults.Load, hpa cell.Autoscaler, rest int) (counts []cell.Count, why string) {
	window := secondsOf(hpa.Stabilization)
	out, in := upTo(reading+anyPodStart), upTo(2*reading+window+autoscalerSync)
	why = fmt.Sprintf("The load should add a replica to the %d at rest, and its end take it away. The autoscaler acts on a change within %s, "+
		"a new pod gets %s to be ready, and a scale-in waits out the window of %s.", rest, reading, anyPodStart, window)
	if hpa.Paced {
		out.hi, in.hi = out.hi+anyPacing, in.hi+anyPacing
		why += fmt.Sprintf(" Its own policies get %s more.", anyPacing)
	}
	if len(loads) == 1 { // of several, any may be the first to need one
		counts = append(counts, cell.Count{Step: 1, Reaches: rest + 1, Band: out.rounded()})
	}
	return append(counts, cell.Count{Step: len(loads) + 1, Reaches: rest, Band: in.rounded()}), why
}

// scalingRequests is the race of a scale-in, where the built-in server is sure to win it.
func scalingRequests(s scene) cell.Prediction {
	s.replicas = cell.NewAutoscaler(s.fault, s.replicas).Max
	if p := stopping(s); p.Kind == cell.None && !s.clients.Direct() {
		return p
	}
	return measured("A pod that the autoscaler removes may stop listening before every client has let go of it.")
}
