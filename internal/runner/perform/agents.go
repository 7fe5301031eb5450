package perform

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/wait"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// harms holds the order for each step that an agent carries out.
var harms = map[faults.Op]wire.NodeFault{
	faults.OpKill:          {Op: wire.OpKill},
	faults.OpExhaust:       {Op: wire.OpExhaust},
	faults.OpStop:          {Op: wire.OpStop},
	faults.OpStall:         {Op: wire.OpSeam, Seam: wire.SeamStall},
	faults.OpFailRequests:  {Op: wire.OpSeam, Seam: wire.SeamCannotServe},
	faults.OpFailReadiness: {Op: wire.OpSeam, Seam: wire.SeamFalseAlarm},
	faults.OpFailLiveness:  {Op: wire.OpSeam, Seam: wire.SeamLiveness},
	faults.OpThrottle:      {Op: wire.OpThrottle},
	faults.OpDrop:          {Op: wire.OpDrop},
	faults.OpReset:         {Op: wire.OpReset},
	faults.OpDelay:         {Op: wire.OpDelay},
	faults.OpForget:        {Op: wire.OpForget},
	faults.OpRetries:       {Op: wire.OpRetries},
	faults.OpIsolate:       {Op: wire.OpIsolate},
}

// togetherIn is how far ahead the instant is set at which several pods are
// harmed: time for each agent to get its order and make its rules ready.
const togetherIn = 300 * time.Millisecond

// nodeFault is an order to the agent of one node.
type nodeFault struct {
	wire.NodeFault
	node string
}

// on names the pods that it harms or, if none, the node.
func (n nodeFault) on() string {
	var pods []string
	for _, container := range n.Containers {
		pods = append(pods, container.Pod)
	}
	if len(pods) == 0 {
		return n.node
	}
	return strings.Join(slices.Compact(pods), ",")
}

func (r *Run) harm(ctx context.Context, step faults.Step) (outcome, error) {
	orders, err := r.ordersFor(ctx, step)
	if err != nil {
		return outcome{}, err
	}
	r.harming[keyOf(step)] = orders
	acts := make([]lines.Act, len(orders))
	err = eachAtOnce(orders, func(i int, order nodeFault) error {
		span, err := wire.Call(ctx, r.scene.Agents[order.node], wire.Inject, order.NodeFault)
		if err != nil {
			return fmt.Errorf("the agent on %s: %w", order.node, err)
		}
		acts[i] = actOf(span, order.on(), order.node)
		return nil
	})
	if err != nil {
		return outcome{}, err
	}
	if step.Op == faults.OpIsolate {
		r.cutOffUntil = time.Now().Add(r.duration.Std())
	}
	return outcome{acts: acts}, nil
}

func (r *Run) ordersFor(ctx context.Context, step faults.Step) ([]nodeFault, error) {
	byNode, err := r.containersOf(ctx, step)
	if err != nil {
		return nil, err
	}
	spec, order := r.plan.Spec, harms[step.Op]
	order.ID, order.For = string(step.Op)+"-"+strings.ToLower(rand.Text()[:8]), r.deadlineOf(step)
	order.Delay, order.Silence, order.Retries = spec.Delay, spec.Middlebox, spec.Retries
	order.CPUQuota, order.CPUPeriod, order.Port = spec.CPUQuota, spec.CPUPeriod, r.portFor(step)
	if order.Peers = r.addressesOf(step.Peers); step.Peers != "" && len(order.Peers) == 0 {
		// To an agent, no peers would mean every peer.
		return nil, fmt.Errorf("none of the %s has an address", step.Peers)
	}
	if len(byNode) > 1 {
		now, err := r.scene.Now(ctx)
		if err != nil {
			return nil, err
		}
		order.At = now + float64(togetherIn.Milliseconds())
	}
	var orders []nodeFault
	for _, node := range slices.Sorted(maps.Keys(byNode)) {
		if r.scene.Agents[node] == nil {
			return nil, fmt.Errorf("node %s has no agent", node)
		}
		order.Containers = byNode[node]
		orders = append(orders, nodeFault{order, node})
	}
	return orders, nil
}

// deadlineOf says when the agent is to end a harm by itself. One that a later
// step ends gets a deadline past any run.
func (r *Run) deadlineOf(step faults.Step) faults.Duration {
	if step.Timed {
		return r.duration
	}
	longest := faults.Duration(2 * r.scene.Patience)
	for _, cycle := range r.plan.Cycles() {
		longest += cycle.Rest + cycle.Duration
	}
	return longest
}

// lift ends a harm, or learns how it ended.
func (r *Run) lift(ctx context.Context, step faults.Step) (outcome, error) {
	orders := r.harming[keyOf(step)]
	ends := make([]wire.Undone, len(orders))
	err := eachAtOnce(orders, func(i int, order nodeFault) (err error) {
		if ends[i], err = endOf(ctx, r.scene.Agents[order.node], order.ID); err != nil {
			return fmt.Errorf("the agent on %s: %w", order.node, err)
		}
		return nil
	})
	if err != nil {
		return outcome{}, err
	}
	delete(r.harming, keyOf(step))
	result := weigh(step.Yields, orders, ends)
	for i, order := range orders {
		result.acts = append(result.acts, actOf(ends[i].Span, order.on(), order.node))
	}
	return result, nil
}

// endOf undoes a fault. One that the agent does not know, because it refused the
// order or has restarted since, is over all the same.
func endOf(ctx context.Context, agent *wire.Conn, id string) (wire.Undone, error) {
	end, err := insist(ctx, agent, wire.Undo, id)
	if err == nil {
		return end, nil
	}
	inForce, listErr := insist(ctx, agent, wire.Leftovers, wire.None{})
	if listErr != nil || slices.ContainsFunc(inForce, func(fault wire.NodeFault) bool { return fault.ID == id }) {
		return end, err
	}
	now, nowErr := insist(ctx, agent, wire.Now, wire.None{})
	return wire.Undone{Span: wire.Span{Start: now, End: now}, Early: err.Error()}, nowErr
}

// weigh decides whether what the agents report amounts to the evidence.
func weigh(wanted faults.Evidence, orders []nodeFault, ends []wire.Undone) outcome {
	var details []string
	effective := 0
	for i, end := range ends {
		if end.Early != "" {
			return outcome{missing: true, detail: fmt.Sprintf("on %s the fault ended early: %s", orders[i].node, end.Early)}
		}
		if end.Effective {
			effective++
		}
		details = append(details, orders[i].node+": "+end.Evidence)
	}
	needed := len(ends)
	switch wanted {
	case faults.HeldThroughout:
		needed = 0
	case faults.RuleCounters:
		needed = 1 // kept connections may all lead to the pods of one node
	}
	return outcome{missing: effective < needed, detail: strings.Join(details, "; ")}
}

// insist gives an order that is safe to repeat, and gives it again if the stream
// breaks under it, as one that outlived a node's isolation may.
func insist[A, R any](ctx context.Context, conn *wire.Conn, method wire.Method[A, R], args A) (R, error) {
	for {
		result, err := wire.Call(ctx, conn, method, args)
		if !errors.Is(err, wire.ErrCut) {
			return result, err
		}
		if err := wait.For(ctx, pollEvery); err != nil {
			return result, fmt.Errorf("%w: %w", wire.ErrCut, err)
		}
	}
}

// eachAtOnce calls do for every item concurrently, and waits for all of them.
func eachAtOnce[T any](items []T, do func(int, T) error) error {
	problems := make([]error, len(items))
	var group sync.WaitGroup
	for i, item := range items {
		group.Go(func() { problems[i] = do(i, item) })
	}
	group.Wait()
	return errors.Join(problems...)
}
