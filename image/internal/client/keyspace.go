package client

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/pools"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// keyspace is the cache's keys, on the pods as the client knows them at one instant.
type keyspace struct {
	traffic *traffic
	// pods are all that could have a key, and owners gives those that should.
	pods   []pools.Pod
	owners func(key string) []pools.Pod
	lanes  map[string]lane // by address
}

// withKeys makes an order of work on the keys. It has connections of its own, which no line tells of.
func (c *client) withKeys(work func(*keyspace, context.Context) error) func(context.Context, wire.None) error {
	return func(ctx context.Context, _ wire.None) error {
		t, err := c.current()
		if err != nil {
			return err
		}
		// With no route, whatever is behind the Service has every key.
		k := &keyspace{traffic: t, pods: []pools.Pod{{Name: t.to.request.host, Address: t.to.address.String()}}, lanes: map[string]lane{}}
		k.owners = func(string) []pools.Pod { return k.pods }
		if d := t.to.discovery; d != nil {
			view := *d.view.Load()
			k.pods, k.owners = view.Pods(), func(key string) []pools.Pod { return view.Owners(d.Rule, key) }
		}
		for _, pod := range k.pods {
			to, err := t.to.at(pod.Address)
			if err != nil {
				return err
			}
			to.reporter = silent
			k.lanes[pod.Address] = newMemcachedLane(to)
			defer k.lanes[pod.Address].close()
		}
		return work(k, ctx)
	}
}

func (k *keyspace) do(ctx context.Context, pod pools.Pod, cmd command) (lines.CacheResult, error) {
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	c := newCall(k.traffic.to.patience())
	c.command = cmd
	if k.lanes[pod.Address].send(c); c.Outcome != lines.OK {
		return "", fmt.Errorf("%s at %s gave %s (%s): check that it is memcached, and --port", pod.Name, pod.Address, c.Outcome, c.Error)
	}
	return c.Cache, nil
}

// fill also deletes, since a copy that an earlier run left on another pod could stand in for a lost one.
func (k *keyspace) fill(ctx context.Context) error {
	for n := range k.traffic.to.clients.KeyCount() {
		key := pools.Key(n)
		owners := k.owners(key)
		if len(owners) == 0 {
			return errors.New("a pool of the route has no ready pod: start its pods, or take it out of the rule")
		}
		for _, pod := range k.pods {
			cmd := command{verbDelete, key}
			if slices.Contains(owners, pod) {
				cmd.verb = verbSet
			}
			if _, err := k.do(ctx, pod, cmd); err != nil {
				return err
			}
		}
	}
	return nil
}

func (k *keyspace) count(ctx context.Context) error {
	line := &lines.Keys{Total: k.traffic.to.clients.KeyCount(), Held: map[string]int{}}
	for _, pod := range k.pods {
		line.Held[pod.Name] = 0
	}
	for n := range line.Total {
		kept := false
		for _, pod := range k.owners(pools.Key(n)) {
			result, err := k.do(ctx, pod, command{verbGet, pools.Key(n)})
			if err != nil {
				return err
			}
			if result == lines.CacheHit {
				line.Held[pod.Name]++
				kept = true
			}
		}
		if !kept {
			line.Lost++
		}
	}
	line.T = clock.Now()
	k.traffic.to.emit(line)
	return nil
}

// clear goes on with the other pods when one does not answer.
func (k *keyspace) clear(ctx context.Context) (problems error) {
	for _, pod := range k.pods {
		for n := range k.traffic.to.clients.KeyCount() + scratchKeys {
			if _, err := k.do(ctx, pod, command{verbDelete, pools.Key(n)}); err != nil {
				problems = errors.Join(problems, err)
				break
			}
		}
	}
	return problems
}
