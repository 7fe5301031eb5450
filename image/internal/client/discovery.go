package client

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc/resolver"

	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/pools"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// discovery is a client's own knowledge of the pods.
type discovery struct {
	wire.Discovery
	report reporter
	stop   context.CancelFunc

	// mu orders the changes. view is replaced as a whole, so calls read it with no lock.
	mu   sync.Mutex
	view atomic.Pointer[pools.View]
}

// discover makes the target find its pods, if the traffic says so. Call forget to end that.
func (t *target) discover(how *wire.Discovery, follow Follow) error {
	if how == nil {
		return nil
	}
	if len(how.Pools) == 0 {
		return errors.New("the client was told to pick pods for itself, from no Service")
	}
	life, stop := context.WithCancel(context.Background())
	t.discovery = &discovery{Discovery: *how, report: t.reporter, stop: stop}
	t.discovery.view.Store(&pools.View{})
	if how.Rule == nil {
		return nil
	}
	err := follow(life, how.Pools, t.discovery.hear)
	if err != nil {
		stop()
	}
	return err
}

func (t *target) forget() {
	if t.discovery != nil {
		t.discovery.stop()
	}
}

// hear takes a line of the client's own watch.
func (d *discovery) hear(line lines.Line) {
	slice, is := line.(*lines.Slice)
	if !is {
		d.report.emit(line)
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	scope, pods := wire.Scope{Namespace: slice.Namespace, Service: slice.Service}, pools.Ready(slice.Endpoints)
	next := maps.Clone(*d.view.Load())
	if before, known := next[scope.Pool()]; known && slices.Equal(before, pods) {
		return
	}
	next[scope.Pool()] = pods
	addresses := make([]string, len(pods))
	for i, pod := range pods {
		addresses[i] = pod.Address
	}
	before := clock.Now()
	d.view.Store(&next)
	d.announce(scope, before, addresses)
}

// announce tells of a pool that came into use between a stamp and now.
func (d *discovery) announce(scope wire.Scope, before float64, addresses []string) {
	slices.Sort(addresses)
	d.report.emit(&lines.Pool{
		Rules:     lines.Rules{Head: lines.Head{T: clock.Now()}, Node: d.report.node, Backends: addresses, Prev: &before},
		Namespace: scope.Namespace, Service: scope.Service,
	})
}

// watchedDNS is grpc-go's own resolver, with each of its answers recorded.
type watchedDNS struct {
	resolver.Builder
	*discovery
}

func (w watchedDNS) Build(target resolver.Target, channel resolver.ClientConn, options resolver.BuildOptions) (resolver.Resolver, error) {
	return w.Builder.Build(target, watchedChannel{channel, w.discovery}, options)
}

type watchedChannel struct {
	resolver.ClientConn
	*discovery
}

func (w watchedChannel) UpdateState(state resolver.State) error {
	addresses := []string{}
	for _, address := range state.Addresses {
		addresses = append(addresses, address.Addr)
	}
	before := clock.Now()
	err := w.ClientConn.UpdateState(state)
	w.announce(w.Pools[0], before, addresses)
	return err
}
