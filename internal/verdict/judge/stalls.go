package judge

import (
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

func stallsKind() kind {
	return kind{check: checkStalls, measure: measures("time from the heal until a new pod was ready", Time),
		claim: func(*cell.Prediction) string { return "the rollout to wait for the heal, and then to go on" }}
}

func checkStalls(t *trial, _ *cell.Prediction) error {
	fault, heal := t.run.Acts.Fault, t.run.Acts.Heal
	if fault == nil {
		return missing(cell.FromFault)
	}
	if heal == nil {
		return missing(cell.FromHeal)
	}
	old := func(l *lines.Pod) bool { return t.run.Named(l.Name, l.T).Replica }
	var during, later []*lines.Pod
	for _, pod := range t.run.Subject.Statuses {
		if pod.T > *heal {
			later = append(later, pod)
		} else {
			during = append(during, pod)
		}
	}
	newAndReady := func(l *lines.Pod) bool { return !old(l) && l.Ready }
	if pod := first(during, *fault, func(l *lines.Pod) bool { return old(l) && l.Deleting }); pod != nil {
		t.problem("the old pod %s was deleted before the heal", pod.Name)
	}
	if pod := first(during, *fault, newAndReady); pod != nil {
		t.problem("the new pod %s became ready before the heal", pod.Name)
	}
	ready := when(later, *heal, newAndReady)
	if ready == nil {
		t.problem("no new pod became ready after the heal")
	}
	if first(later, *heal, func(l *lines.Pod) bool { return old(l) && l.Type == "DELETED" }) == nil {
		t.problem("no old pod was removed after the heal")
	}
	if len(t.problems) == 0 {
		t.value = (*float64)(t.since(heal, ready))
	}
	return nil
}
