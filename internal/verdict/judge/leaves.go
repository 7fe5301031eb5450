package judge

import (
	"errors"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

func leavesKind() kind {
	return kind{check: checkLeaves, lacks: needsBand, measure: measures("time until the pod left the Service", Time),
		claim: func(p *cell.Prediction) string {
			return "the pod to leave the Service and every node's rules " + span(*p.Band) + " after the fault"
		}}
}

func checkLeaves(t *trial, p *cell.Prediction) error {
	fault, target := t.run.Acts.Fault, t.run.Target
	if fault == nil {
		return missing(cell.FromFault)
	}
	if target == nil {
		return errors.New("it names no target pod")
	}
	left := t.since(fault, t.SliceDrop(target.IP, *fault))
	if left == nil {
		return errors.New("the pod never left the Service's ready endpoints")
	}
	t.facts.Left, t.value = left, (*float64)(left)
	if !t.inBand(*left, *p.Band) {
		t.problem("the pod left the Service %s after the fault, outside %s", left, span(*p.Band))
	}
	t.facts.Propagation = t.Propagation(target, fault)
	for _, node := range sortedKeys(t.facts.Propagation) {
		switch delay := t.facts.Propagation[node]; {
		case t.run.Fault.LosesNode() && node == t.run.Paused: // a lost node hears of nothing
		case delay == nil:
			t.problem("node %s never stopped routing to the pod", node)
		case !t.inRulesBand(delay.By, *p.Band):
			t.problem("node %s stopped routing to the pod %s after the fault, outside %s", node, delay.By, span(*p.Band))
		}
	}
	return nil
}
