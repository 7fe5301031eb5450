package runner

import (
	"github.com/kubectl-lab/kubectl-lab/internal/wait"

	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/observed"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/perform"
)

// maxSpreads bounds the tries to get a kept connection onto the target by chance.
const maxSpreads = 12

// timeForTraffic is how long the clients take to send each replica about twenty
// requests, and to use each kept connection twice.
func (e *Experiment) timeForTraffic() time.Duration {
	clients := e.cell.Spec.Clients
	perClient := max(20*float64(e.workload.Replicas)/float64(len(e.clients)), 2*float64(clients.Kept()))
	return max(time.Duration(perClient/clients.Rate*float64(time.Second)), 300*time.Millisecond)
}

// aimTraffic prepares the fault with traffic on its target. A fault on a pod that
// no client uses shows nothing.
func (e *Experiment) aimTraffic(ctx context.Context, opening record.Opening, cast *perform.Run) error {
	clients := e.cell.Spec.Clients
	pinned := clients.Kept() > 0 && !clients.Direct() // a client that picks pods for itself uses them all
	if pinned && opening.Target != nil && !e.balancesRequests() {
		place := e.spread
		if clients.OnTarget > 0 {
			place = e.place
		}
		if err := place(ctx, opening); err != nil {
			return err
		}
	} else if pinned && len(cast.Dying) > 0 {
		// A record shows the pod of a connection only in the run that opened it.
		if _, err := callAll(ctx, e.clientConns(), wire.Reconnect, wire.None{}); err != nil {
			return err
		}
	}
	if err := wait.For(ctx, e.timeForTraffic()); err != nil {
		return err
	}
	return cast.Prepare(ctx)
}

// spread makes the kept connections pick anew until one is on the target. If none ever is, the judge voids the run.
func (e *Experiment) spread(ctx context.Context, opening record.Opening) error {
	target := opening.Target
	for range maxSpreads {
		if _, err := callAll(ctx, e.clientConns(), wire.Reconnect, wire.None{}); err != nil {
			return err
		}
		since, err := e.session.now(ctx)
		if err != nil {
			return err
		}
		err = e.await(ctx, e.timeForTraffic(), func(state *observed.State) string {
			if max(state.Reached[target.Pod], state.Reached[address(target.IP, target.Port)]) > since {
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

func (e *Experiment) place(ctx context.Context, opening record.Opening) error {
	clients := e.cell.Spec.Clients
	wanted := placement(len(e.clients), clients.Kept(), clients.OnTarget, opening.Target.Pod, opening.Replicas)
	byNode := map[string][]string{}
	for i, c := range e.clients {
		byNode[c.node()] = wanted[i]
	}
	if _, err := callEach(ctx, orderLimit, e.clientConns(), wire.Place, func(node string) []string { return byNode[node] }); err != nil {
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
