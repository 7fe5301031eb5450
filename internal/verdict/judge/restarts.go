package judge

import (
	"cmp"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/stats"
)

func restartsKind() kind {
	return kind{
		check: checkRestarts,
		claim: func(p *cell.Prediction) string {
			if p.Band == nil {
				return "no replica to be restarted"
			}
			return "every replica to be told to stop " + span(*p.Band) + " after the fault"
		},
		measure: func(p *cell.Prediction) Measure {
			if p.Band == nil {
				return Measure{"restarted replicas", Replicas}
			}
			return Measure{"time until the stop signal", Time}
		},
	}
}

func checkRestarts(t *trial, p *cell.Prediction) error {
	fault := t.run.Acts.Fault
	if fault == nil {
		return missing(cell.FromFault)
	}
	if p.Band == nil {
		checkNoRestart(t, *fault)
		return nil
	}
	t.facts.Signals = []*Seconds{}
	for _, replica := range t.run.Replicas {
		signal := t.since(fault, t.Signal(replica.Pod, *fault))
		if signal == nil {
			t.problem("pod %s was never told to stop", replica.Pod)
		} else if !t.inBand(*signal, *p.Band) {
			t.problem("pod %s was told to stop %s after the fault, outside %s", replica.Pod, signal, span(*p.Band))
		}
		t.facts.Signals = append(t.facts.Signals, signal)
	}
	t.value = medianOf(t.facts.Signals)
	return nil
}

func checkNoRestart(t *trial, fault float64) {
	until, restarted := *cmp.Or(t.run.Acts.Heal, &t.run.End), map[string]bool{}
	for _, replica := range t.run.Replicas {
		if signal := upTo(t.Signal(replica.Pod, fault), until); signal != nil && !restarted[replica.Pod] {
			restarted[replica.Pod] = true
			t.problem("pod %s was told to stop %s after the fault", replica.Pod, t.since(&fault, signal))
		}
	}
	t.count(len(restarted))
}

// medianOf returns the median of the times that are known, if any is.
func medianOf(times []*Seconds) *float64 {
	var known []float64
	for _, time := range times {
		if time != nil {
			known = append(known, float64(*time))
		}
	}
	if known == nil {
		return nil
	}
	return new(stats.Median(known, Confidence).Value)
}
