package perform

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/undo"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
)

// Leftovers says what Heal would do, a sentence for each undo.
func Leftovers(ctx context.Context, store *undo.Store, agents map[string]*wire.Conn) ([]string, error) {
	var found []string
	inForce, nodeErr := nodeLeftovers(ctx, agents)
	for _, fault := range inForce {
		found = append(found, fault.undoing())
	}
	entries, err := store.Entries(ctx)
	for _, entry := range entries {
		found = append(found, entry.String())
	}
	return found, errors.Join(nodeErr, err)
}

// Heal undoes all that earlier labs left, on the nodes and in the API, and says
// what it did. One failed undo never skips the others.
func Heal(ctx context.Context, claim *undo.Claim, agents map[string]*wire.Conn) ([]string, error) {
	var healed []string
	inForce, problems := nodeLeftovers(ctx, agents)
	for _, fault := range inForce {
		if _, err := wire.Call(ctx, agents[fault.node], wire.Undo, fault.ID); err != nil {
			problems = errors.Join(problems, fmt.Errorf("could not %s: %w", fault.undoing(), err))
		} else {
			healed = append(healed, fault.undoing())
		}
	}
	entries, err := claim.UndoAll(ctx)
	for _, entry := range entries {
		healed = append(healed, entry.String())
	}
	return healed, errors.Join(problems, err)
}

func nodeLeftovers(ctx context.Context, agents map[string]*wire.Conn) (all []nodeFault, problems error) {
	for _, node := range slices.Sorted(maps.Keys(agents)) {
		inForce, err := wire.Call(ctx, agents[node], wire.Leftovers, wire.None{})
		if err != nil {
			problems = errors.Join(problems, fmt.Errorf("ask the agent on %s for its faults: %w", node, err))
		}
		for _, fault := range inForce {
			all = append(all, nodeFault{fault, node})
		}
	}
	return all, problems
}

func (n nodeFault) undoing() string {
	if len(n.Containers) == 0 {
		return fmt.Sprintf("end the %s fault of node %s", n.Op, n.node)
	}
	return fmt.Sprintf("end the %s fault of pod %s on node %s", n.Op, n.on(), n.node)
}
