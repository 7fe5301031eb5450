package observe

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kubectl-lab/kubectl-lab/image/internal/container"
	"github.com/kubectl-lab/kubectl-lab/image/internal/counters"
	"github.com/kubectl-lab/kubectl-lab/image/internal/kernel"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
)

// tracked is a container that the sources follow.
type tracked struct {
	stops   []func()
	dropped time.Time // zero while the plugin lists it
}

func (c *tracked) stop() {
	for _, stop := range c.stops {
		stop()
	}
}

func (o *observer) track(_ context.Context, containers []wire.Container) (wire.None, error) {
	node, err := container.OpenNode(container.NodeRoot)
	if err != nil {
		return wire.None{}, err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.ordered = time.Now()
	for _, c := range o.tracked {
		if c.dropped.IsZero() {
			c.dropped = o.ordered
		}
	}
	var problems []error
	for _, wanted := range containers {
		if known := o.tracked[wanted.ID]; known != nil {
			known.dropped = time.Time{}
			continue
		}
		c := &tracked{}
		// A pod's status lags behind, so it may well name a container that has ended.
		if err := o.follow(c, node, wanted); err != nil && !errors.Is(err, container.ErrGone) {
			problems = append(problems, fmt.Errorf("track %s/%s: %w", wanted.Pod, wanted.Name, err))
			c.stop()
		} else if len(c.stops) > 0 {
			o.tracked[wanted.ID] = c
		}
	}
	return wire.None{}, errors.Join(problems...)
}

func (o *observer) follow(c *tracked, node container.Node, wanted wire.Container) error {
	found, err := node.Find(wanted)
	if err != nil {
		return err
	}
	first, err := found.First()
	if err != nil {
		return err
	}
	name := kernel.Pod{Name: wanted.Pod, UID: wanted.PodUID}
	stop, err := o.tracer.FollowProcess(name, wanted.Name, first)
	if err != nil {
		return err
	}
	c.stops = append(c.stops, stop)

	if o.metered {
		ctx, stop := context.WithCancel(o.life)
		c.stops = append(c.stops, stop)
		go counters.Meter(ctx, node, found, o.emit)
	}
	pod, err := found.Netns()
	if err != nil {
		return err
	}
	defer pod.Close()
	own, err := container.OwnNetns()
	if err != nil {
		return err
	}
	defer own.Close()
	if pod.Inode == own.Inode { // with hostNetwork, the pod's sockets cannot be told from the node's
		return nil
	}
	if stop, err = o.tracer.FollowPod(name, pod); err != nil {
		return err
	}
	c.stops = append(c.stops, stop, o.sampler.FollowPod(wanted.Pod, first))
	return nil
}

func (o *observer) untrack(chosen func(*tracked) bool) {
	for id, c := range o.tracked {
		if chosen(c) {
			c.stop()
			delete(o.tracked, id)
		}
	}
}
