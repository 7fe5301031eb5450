package tune

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

// obstacleOf says why no sleep can end the losses of a cell's fault, and notes what a sleep will leave open.
func obstacleOf(w *workload.Workload, c cell.Cell) (obstacle string, notes []string, err error) {
	if !w.Kind.RollsOut() {
		return "", nil, fmt.Errorf("a new template replaces no pod of %s, so no sleep can be tried on it: make it a Deployment", w.Ref())
	}
	var strategy *appsv1.DeploymentStrategy
	if d, is := w.Object.(*appsv1.Deployment); is {
		strategy = &d.Spec.Strategy
	}
	obstacle, notes = weigh(w, strategy, c)
	return obstacle, notes, nil
}

// beyondASleep are lint's rules whose losses stay after tuning, although its runs may not meet them.
var beyondASleep = []string{"no-readiness-probe", "selects-other-pods", "local-without-surge", "budget-allows-outage"}

// weigh is obstacleOf's judgement. The strategy is nil unless the workload is a Deployment.
func weigh(w *workload.Workload, strategy *appsv1.DeploymentStrategy, c cell.Cell) (obstacle string, notes []string) {
	rolls := c.Spec.Traits().Rolls() && strategy != nil
	// remedy withholds advice that would run two pods of a store at once.
	remedy := func(advice string) string {
		if why := w.Linted.Stateful; why != "" {
			return fmt.Sprintf("Another pod is no simple fix: %s. Have its callers retry, or use its own replication.", why)
		}
		return advice
	}
	switch {
	case rolls && strategy.Type == appsv1.RecreateDeploymentStrategyType:
		return w.Ref() + " has the strategy Recreate, which stops every pod before it starts one. " + remedy("Use RollingUpdate."), nil
	case rolls && mayEmpty(strategy.RollingUpdate, w.Replicas):
		return fmt.Sprintf("the maxUnavailable of %s lets a rollout take all its pods at once. %s", w.Ref(), remedy("Set maxUnavailable to 0 and maxSurge to 1 or more.")), nil
	case w.Replicas == 1 && !rolls:
		return w.Ref() + " has a single replica, so no pod is ready until its successor is. " + remedy("Run two or more, with a PodDisruptionBudget."), nil
	case w.Replicas == 1:
		notes = append(notes, w.Ref()+" has a single replica. A sleep can make its rollouts safe, but not a drain or a deletion. "+
			remedy("For those, run two or more, with a PodDisruptionBudget."))
	}
	for _, f := range w.Linted.Findings {
		switch text := f.Problem + " " + f.Fix; {
		case f.Rule == "routes-to-unready", f.Rule == "local-without-surge" && c.Spec.Traits().Rolls():
			return text, nil
		case slices.Contains(beyondASleep, f.Rule):
			notes = append(notes, fmt.Sprintf("Lint finds %s, which no sleep mends. %s", f.Rule, text))
		}
	}
	if c.Spec.Clients.Kept() > 0 {
		notes = append(notes, "A kept connection stays with its pod through any sleep. No sleep saves its requests unless the server, "+
			`once it is told to stop, answers with "Connection: close" or GOAWAY and finishes what is in flight.`)
	}
	return "", notes
}

func mayEmpty(rolling *appsv1.RollingUpdateDeployment, replicas int) bool {
	if rolling == nil {
		return false
	}
	// The API server has checked both values.
	unavailable, _ := intstr.GetScaledValueFromIntOrPercent(rolling.MaxUnavailable, replicas, false)
	surge, _ := intstr.GetScaledValueFromIntOrPercent(rolling.MaxSurge, replicas, true)
	if unavailable == 0 && surge == 0 {
		unavailable = 1 // as the controller rounds it, to make any progress
	}
	return unavailable >= replicas
}
