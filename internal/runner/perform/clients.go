package perform

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

func (r *Run) pause(ctx context.Context, step faults.Step) (outcome, error) {
	if !step.Undo {
		return r.tellClients(ctx, step, wire.Pause)
	}
	return r.tellClients(ctx, step, wire.Resume)
}

func (r *Run) reconnect(ctx context.Context, step faults.Step) (outcome, error) {
	return r.tellClients(ctx, step, wire.Reconnect)
}

func (r *Run) tellClients(ctx context.Context, step faults.Step, order wire.Method[wire.None, wire.None]) (outcome, error) {
	nodes, only := slices.Sorted(maps.Keys(r.scene.Clients)), ""
	if step.On == faults.Node {
		only = r.Target.Node
		nodes = slices.DeleteFunc(nodes, func(node string) bool { return node != only })
	}
	result, err := r.stamped(ctx, string(faults.Clients), only, func() error {
		return eachAtOnce(nodes, func(_ int, node string) error {
			if _, err := insist(ctx, r.scene.Clients[node].Conn, order, wire.None{}); err != nil {
				return fmt.Errorf("the client on %s: %w", node, err)
			}
			return nil
		})
	})
	result.detail = fmt.Sprintf("%d clients confirmed it", len(nodes))
	return result, err
}
