package lab

import (
	"context"
	"fmt"
	"sync"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/view"
	"github.com/kubectl-lab/kubectl-lab/internal/wire"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// How long a held request stays open, in milliseconds.
const (
	// holdPastClose outlasts a server that closes its listener and exits without waiting.
	holdPastClose = 300
	// holdPastSignal ends the wait for a server that drains before it closes its listener.
	holdPastSignal = 5000
)

// holds keeps a slow request open on each dying pod, to see whether a pod that stops finishes
// it. After a preStop sleep no new request comes, so nothing else would show that.
type holds struct {
	experiment *Experiment
	client     *wire.Conn
	replicas   []record.Replica
	since      float64
	cancel     context.CancelFunc
	waiting    sync.WaitGroup
}

// hold opens the requests, and releases each when its pod has had the time to cut it.
func (e *Experiment) hold(ctx context.Context, since float64, dying []record.Replica) (*holds, error) {
	h := &holds{experiment: e, client: e.clients[0].conn, since: since}
	ctx, h.cancel = context.WithCancel(ctx)
	for _, replica := range dying {
		if _, err := wire.Call(ctx, h.client, wire.Hold, wire.Holding{Pod: replica.Pod, Address: address(replica.IP, replica.Port)}); err != nil {
			return h, fmt.Errorf("hold a request on pod %s: %w", replica.Pod, err)
		}
		h.replicas = append(h.replicas, replica)
	}
	for _, replica := range h.replicas {
		h.waiting.Go(func() { h.releaseWhenDue(ctx, replica) })
	}
	return h, nil
}

func (h *holds) releaseWhenDue(ctx context.Context, replica record.Replica) {
	var signal *float64
	err := h.experiment.feed.view.Await(ctx, func(state *view.State) (due bool) {
		signal, due = h.due(state, replica, signal)
		return due
	})
	if err == nil {
		// Once begun, the release is worth its line even if the run is ending.
		release, cancel := context.WithTimeout(context.WithoutCancel(ctx), orderLimit)
		defer cancel()
		_, _ = wire.Call(release, h.client, wire.Release, wire.Releasing{Pod: replica.Pod, Signal: signal}) // no line reads as not tested
	}
}

// due returns the stamp of the pod's stop signal, if it has had one, and whether to release its request.
func (h *holds) due(state *view.State, replica record.Replica, signalled *float64) (*float64, bool) {
	w := h.experiment.workload
	process := lines.Process{Pod: replica.Pod, Container: w.Container}
	pod := state.Pods[view.Name{Namespace: w.Namespace, Name: replica.Pod}]
	if pod == nil || pod.IP != replica.IP && pod.IP != "" {
		return signalled, true
	}
	signal := state.Signals[process]
	if !pod.Deleting || signal == nil || signal.T < h.since {
		return signalled, false
	}
	if signalled == nil {
		signalled = &signal.T
	}
	if exit := state.Exits[process]; exit != nil && exit.T >= h.since {
		return signalled, true
	}
	listener := state.Listeners[view.Port{Pod: replica.Pod, Number: replica.Port}]
	if listener != nil && !listener.Open && listener.T >= h.since {
		return signalled, state.Latest >= max(listener.T, *signalled)+holdPastClose
	}
	// A process that ignores its signal serves on until it is killed, and that cuts what is in flight.
	return signalled, !signal.Ignored && state.Latest >= *signalled+holdPastSignal
}

// finish waits for the releases under way. Call it before the run ends.
func (h *holds) finish() {
	if h != nil {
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
