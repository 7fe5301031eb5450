package runner

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/observed"
	"github.com/kubectl-lab/kubectl-lab/internal/wait"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// releaseLimit allows for a slow path, whose requests in flight must end before the client can tell.
const releaseLimit = 70 * time.Second

// holds keeps a slow request open on each dying pod, to see whether a pod that stops finishes
// it. After a preStop sleep no new request comes, so nothing else would show that.
type holds struct {
	stage    *stage
	client   *wire.Conn
	replicas []record.Replica
	since    float64
	cancel   context.CancelFunc
	waiting  sync.WaitGroup
}

// hold opens the requests, and releases each at its pod's stop signal.
func (s *stage) hold(ctx context.Context, since float64, replicas []record.Replica, dying []*lines.Pod) (*holds, error) {
	h := &holds{stage: s, client: s.clients[0].conn, since: since}
	var watching context.Context
	watching, h.cancel = context.WithCancel(ctx)
	defer wait.Begin(ctx, orderLimit, "a client is opening a slow request on each pod that will stop").End()
	for _, replica := range replicas {
		if !slices.ContainsFunc(dying, func(pod *lines.Pod) bool { return pod.Name == replica.Pod }) {
			continue
		}
		if _, err := wire.Call(ctx, h.client, wire.Hold, wire.Holding{Pod: replica.Pod, Address: address(replica.IP, replica.Port)}); err != nil {
			return h, fmt.Errorf("hold a request on pod %s: %w", replica.Pod, err)
		}
		h.replicas = append(h.replicas, replica)
	}
	for _, replica := range h.replicas {
		h.waiting.Go(func() { h.releaseWhenDue(ctx, watching, replica) })
	}
	return h, nil
}

func (h *holds) releaseWhenDue(ctx, watching context.Context, replica record.Replica) {
	var signal *float64
	err := h.stage.feed.view.Await(watching, func(state *observed.State) (due bool) {
		signal, due = h.due(state, replica)
		return due
	})
	if err == nil {
		// Once begun, the release is worth its line even if the run is ending.
		release, cancel := context.WithTimeout(ctx, releaseLimit)
		defer cancel()
		_, _ = wire.Call(release, h.client, wire.Release, wire.Releasing{Pod: replica.Pod, Signal: signal}) // no line reads as not tested
	}
}

// due returns the stamp of the pod's stop signal, if it has had one, and whether to release its request.
func (h *holds) due(state *observed.State, replica record.Replica) (signalled *float64, due bool) {
	w := h.stage.workload
	pod := state.Pods[observed.Name{Namespace: w.Namespace, Name: replica.Pod}]
	gone := pod == nil || pod.IP != replica.IP && pod.IP != "" // a StatefulSet reuses names
	if signal := state.Signals[lines.Process{Pod: replica.Pod, Container: w.Container}]; signal != nil && signal.T >= h.since && (gone || pod.Deleting) {
		return &signal.T, true
	}
	return nil, gone
}

// finish waits for the releases under way. Call it before the run ends.
func (h *holds) finish(ctx context.Context) {
	if h != nil {
		defer wait.Begin(ctx, releaseLimit, "a slow request on a stopping pod has not ended").End()
		h.cancel()
		h.waiting.Wait()
	}
}

// dropRest lets go of the pods that never stopped. Call it after the run, which their lines are no part of.
func (h *holds) dropRest(ctx context.Context) {
	if h == nil {
		return
	}
	for _, replica := range h.replicas {
		_, _ = wire.Call(ctx, h.client, wire.Release, wire.Releasing{Pod: replica.Pod}) // most are gone already
	}
}
