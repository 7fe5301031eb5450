package runner

import (
	"context"
	"maps"
	"slices"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/observed"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// track keeps one node's agent told of the workload's containers there, until ctx ends.
// Each node has its own, so that a node which is cut off delays no other.
func (e *Experiment) track(ctx context.Context, node string) {
	var told []wire.Container
	for {
		var current []wire.Container
		err := e.feed.view.Await(ctx, func(state *observed.State) bool {
			current = e.containersByNode(state)[node]
			return !slices.Equal(current, told)
		})
		if err != nil {
			return
		}
		// A lost order costs kernel lines of this run at most: each run starts with retrack.
		_, _ = wire.Call(ctx, e.session.system.Agents[node], wire.Track, current)
		told = current
	}
}

// retrack tells every agent of its containers, in case it has restarted.
func (e *Experiment) retrack(ctx context.Context) error {
	var byNode map[string][]wire.Container
	e.feed.view.Read(func(state *observed.State) { byNode = e.containersByNode(state) })
	_, err := callEach(ctx, orderLimit, e.session.system.Agents, wire.Track, func(node string) []wire.Container { return byNode[node] })
	return err
}

func (e *Experiment) containersByNode(state *observed.State) map[string][]wire.Container {
	byNode := map[string][]wire.Container{}
	for _, pod := range livePods(state, e.workload) {
		for _, status := range pod.Containers {
			if status.ID != "" {
				byNode[pod.Node] = append(byNode[pod.Node], containerOf(pod, status))
			}
		}
	}
	return byNode
}

func containerOf(pod *lines.Pod, status lines.Container) wire.Container {
	return wire.Container{Namespace: pod.Namespace, Pod: pod.Name, PodUID: pod.UID, IP: pod.IP, Name: status.Name, ID: status.ID}
}

func (s *Session) nodeNames() []string { return slices.Sorted(maps.Keys(s.system.Agents)) }
