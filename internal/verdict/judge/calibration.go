package judge

import (
	"cmp"
	"slices"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/stats"
)

// Spreads is how long changes took to spread, over the counted runs of a cell that calibrates.
type Spreads struct {
	// Nodes and All are the times until the rules dropped the pod, or the sidecars took a policy.
	Nodes map[string]*Spread `json:"nodes"`
	All   *Spread            `json:"all"`
	// Slice and Intake are the times from the deletion until the EndpointSlice changed and the listener closed.
	Slice  *Spread `json:"slice"`
	Intake *Spread `json:"intake"`
	// Heal is the time until the sidecars lifted a policy.
	Heal *Spread `json:"heal,omitempty"`
}

// Spread sums up some times. It is nil for none.
type Spread struct {
	Count  int     `json:"count"`
	Min    Seconds `json:"min"`
	Median Seconds `json:"median"`
	P99    Seconds `json:"p99"`
	Max    Seconds `json:"max"`
}

// samples are one run's part in the spreads.
type samples struct {
	nodes               map[string][]float64
	slice, intake, heal []float64
}

func sample(s *Search) samples {
	found := samples{nodes: map[string][]float64{}}
	if s.run.Fault.Denies() {
		for pod, delay := range s.Updates(s.run.Acts.Fault) {
			if node := cmp.Or(s.replica(pod).Node, pod); delay != nil {
				found.nodes[node] = append(found.nodes[node], float64(delay.By))
			}
		}
		for _, delay := range s.Updates(s.run.Acts.Heal) {
			if delay != nil {
				found.heal = append(found.heal, float64(delay.By))
			}
		}
		return found
	}
	for node, delay := range s.Propagation(s.run.Target, s.Ref(cell.FromDeletion)) {
		if delay != nil {
			found.nodes[node] = []float64{float64(delay.By)}
		}
	}
	facts := commonFacts(s, s.header.Cell.Spec.Expect)
	if facts.SliceAfter != nil {
		found.slice = []float64{float64(*facts.SliceAfter)}
	}
	if facts.IntakeAfterDeletion != nil {
		found.intake = []float64{float64(*facts.IntakeAfterDeletion)}
	}
	return found
}

// Calibrate pools the counted runs, failed ones too. It returns nil unless the cell calibrates.
func Calibrate(header *record.Header, runs []Assessment) *Spreads {
	if !header.Cell.Spec.Calibrates {
		return nil
	}
	pooled, every := samples{nodes: map[string][]float64{}}, []float64{}
	for _, run := range runs {
		for node, times := range run.samples.nodes {
			pooled.nodes[node] = append(pooled.nodes[node], times...)
			every = append(every, times...)
		}
		pooled.slice = append(pooled.slice, run.samples.slice...)
		pooled.intake = append(pooled.intake, run.samples.intake...)
		pooled.heal = append(pooled.heal, run.samples.heal...)
	}
	spread := arithmeticOf(header).spread
	spreads := &Spreads{Nodes: map[string]*Spread{}, All: spread(every), Slice: spread(pooled.slice), Intake: spread(pooled.intake), Heal: spread(pooled.heal)}
	for node, times := range pooled.nodes {
		spreads.Nodes[node] = spread(times)
	}
	return spreads
}

func (m arithmetic) spread(times []float64) *Spread {
	if len(times) == 0 {
		return nil
	}
	return &Spread{
		Count:  len(times),
		Min:    Seconds(slices.Min(times)),
		Median: m.seconds(stats.Median(times, Confidence).Value * 1000),
		P99:    Seconds(stats.Quantile(times, 0.99)),
		Max:    Seconds(slices.Max(times)),
	}
}
