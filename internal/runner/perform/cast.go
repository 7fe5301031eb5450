package perform

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/observed"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// Cast chooses whom the run with this index hits. The workload must be at rest.
func (f *Fault) Cast(index int) (*Run, error) {
	r := &Run{Fault: f, ReplicasAfter: f.scene.Workload.Replicas, harming: map[stepKey][]nodeFault{}}
	f.scene.View.Read(func(state *observed.State) {
		r.system, r.replicas, r.dependencyPods = state.All(), f.replicasIn(state), f.dependencyIn(state)
	})
	if f.plan.Spec.Needs().Dependency && len(r.dependencyPods) == 0 {
		return nil, fmt.Errorf("svc/%s, the dependency, has no pods: start it first", f.scene.Dependency.Service)
	}
	for _, evidence := range f.plan.Evidence() {
		r.Needs = append(r.Needs, string(evidence))
	}
	if f.does(faults.OpCordon, faults.Node) {
		return r, r.castDrain(index)
	}
	if err := r.chooseTarget(index); err != nil {
		return nil, err
	}
	switch {
	case f.does(faults.OpIsolate, faults.Node):
		r.Paused = r.Target.Node
	case f.does(faults.OpStop, faults.KubeProxy):
		r.Paused = f.proxyNode()
	}
	r.chooseDying()
	return r, nil
}

func (r *Run) chooseTarget(index int) error {
	hitsOne := slices.ContainsFunc(r.plan.Steps(), func(step faults.Step) bool {
		return step.On == faults.Target || step.On == faults.Node || step.On == faults.Surplus
	})
	if !hitsOne {
		return nil
	}
	candidates := r.replicas
	if r.plan.Spec.Needs().Workers > 0 {
		candidates = only(candidates, func(pod *lines.Pod) bool { return slices.Contains(r.workers, pod.Node) })
		// Losing the dependency along with the node would be another experiment.
		if apart := only(candidates, func(pod *lines.Pod) bool { return len(on(pod.Node, r.dependencyPods)) == 0 }); len(apart) > 0 {
			candidates = apart
		}
	}
	if called := r.calledLately(candidates); len(called) > 0 {
		candidates = called
	}
	if len(candidates) == 0 {
		return fmt.Errorf("%s needs a replica on a worker node, and %s has none", r.plan.Spec.Kind, r.scene.Workload.Ref())
	}
	r.Target = candidates[max(index, 0)%len(candidates)]
	return nil
}

// calledLately returns the pods that the tier before them uses. One that keeps its connections may keep to a few.
func (r *Run) calledLately(pods []*lines.Pod) (called []*lines.Pod) {
	const lately = 2000
	if w := r.scene.Spec.Workload; w != nil && w.Via != "" {
		r.scene.View.Read(func(state *observed.State) {
			called = only(pods, func(pod *lines.Pod) bool { return state.Called[pod.IP] > state.Latest-lately })
		})
	}
	return called
}

func (r *Run) chooseDying() {
	if scale, scales := r.step(faults.OpScale, faults.Replicas); scales {
		r.ReplicasAfter = scale.Count
		r.Dying = r.inOrderOfRemoval()[:max(len(r.replicas)-scale.Count, 1)]
		r.Target = r.Dying[0]
		return
	}
	switch {
	case r.does(faults.OpDelete, faults.Target):
		r.Dying = []*lines.Pod{r.Target}
	case r.does(faults.OpExec, faults.Replicas):
		r.Dying = r.system
	case r.does(faults.OpRoll, faults.Replicas):
		r.Dying = r.replicas
	}
}

// inOrderOfRemoval sorts the replicas as a scale-in takes them. A StatefulSet
// begins with its highest ordinal, and a Deployment is told to begin with the target.
func (r *Run) inOrderOfRemoval() []*lines.Pod {
	if r.scene.Workload.Kind == workload.StatefulSet {
		return slices.SortedFunc(slices.Values(r.replicas), func(a, b *lines.Pod) int {
			return cmp.Or(len(b.Name)-len(a.Name), strings.Compare(b.Name, a.Name))
		})
	}
	return append([]*lines.Pod{r.Target}, only(r.replicas, func(pod *lines.Pod) bool { return pod != r.Target })...)
}

// proxyNode is the node whose kube-proxy is frozen: the first worker, if there is one.
func (f *Fault) proxyNode() string {
	if len(f.workers) > 0 {
		return f.workers[0]
	}
	return slices.Min(slices.Collect(maps.Keys(f.scene.Agents)))
}

func only(pods []*lines.Pod, wanted func(*lines.Pod) bool) []*lines.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod *lines.Pod) bool { return !wanted(pod) })
}

func on(node string, pods []*lines.Pod) []*lines.Pod {
	return only(pods, func(pod *lines.Pod) bool { return pod.Node == node })
}

func withUID(pods []*lines.Pod, uid string) *lines.Pod {
	if i := slices.IndexFunc(pods, func(pod *lines.Pod) bool { return pod.UID == uid }); i >= 0 {
		return pods[i]
	}
	return nil
}

// before returns a pod as it was at rest, or nil if it is new.
func (r *Run) before(pod *lines.Pod) *lines.Pod { return withUID(r.system, pod.UID) }

func namesOf(pods []*lines.Pod) string {
	names := make([]string, len(pods))
	for i, pod := range pods {
		names[i] = pod.Name
	}
	return strings.Join(names, ", ")
}
