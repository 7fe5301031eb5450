package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/observed"
)

// maxSpreads bounds the tries to get a kept connection onto the target by chance.
const maxSpreads = 12

// aimTraffic puts kept connections on the target. A fault on a pod that no client uses shows nothing.
func (t *trial) aimTraffic(ctx context.Context) error {
	clients := t.cell.Spec.Clients
	pinned := clients.Kept() > 0 && !clients.Direct() // a client that picks pods for itself uses them all
	if pinned && t.opening.Target != nil && !t.course.balanced {
		place := t.spread
		if clients.OnTarget > 0 {
			place = t.place
		}
		if err := place(ctx); err != nil {
			return err
		}
	} else if pinned && len(t.cast.Dying) > 0 {
		// A record shows the pod of a connection only in the run that opened it.
		if _, err := callAll(ctx, t.clients.conns(), wire.Reconnect, wire.None{}); err != nil {
			return err
		}
	}
	return nil
}

// spread makes the kept connections pick anew until one is on the target. If none ever is, the judge voids the run.
func (t *trial) spread(ctx context.Context) error {
	target := t.opening.Target
	for range maxSpreads {
		if _, err := callAll(ctx, t.clients.conns(), wire.Reconnect, wire.None{}); err != nil {
			return err
		}
		since, err := t.session.now(ctx)
		if err != nil {
			return err
		}
		err = t.await(ctx, t.timeForTraffic(), func(state *observed.State) string {
			proxied := t.course.entry.Service != t.workload.Service && state.Called[target.IP] > since
			if proxied || max(state.Reached[target.Pod], state.Reached[address(target.IP, target.Port)]) > since {
				return ""
			}
			return "no connection is on the target"
		})
		if !errors.Is(err, errNoRest) {
			return err
		}
	}
	return nil
}

func (t *trial) place(ctx context.Context) error {
	clients := t.cell.Spec.Clients
	wanted := placement(len(t.clients), clients.Kept(), clients.OnTarget, t.opening.Target.Pod, t.opening.Replicas)
	if _, err := callEach(ctx, orderLimit, t.clients.conns(), wire.Place, func(node string) []string { return wanted[t.clients.index(node)] }); err != nil {
		return fmt.Errorf("place the connections: %w", err)
	}
	return nil
}

// placement names the pod for each connection of each client. The first connection
// of every client goes to the target, then the second, until onTarget are there.
// The others take the remaining replicas in turn.
func placement(clients, connections, onTarget int, target string, replicas []record.Replica) [][]string {
	others := slices.DeleteFunc(slices.Clone(replicas), func(r record.Replica) bool { return r.Pod == target })
	wanted := make([][]string, clients)
	for i := range clients * connections {
		pod := target
		if i >= onTarget && len(others) > 0 {
			pod = others[(i-onTarget)%len(others)].Pod
		}
		wanted[i%clients] = append(wanted[i%clients], pod)
	}
	return wanted
}
