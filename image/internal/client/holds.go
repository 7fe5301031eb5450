package client

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// releaser ends a hold and gives its line.
type releaser func(ctx context.Context, signal *float64) *lines.Held

// holds are a client's held requests, by pod.
type holds struct {
	length time.Duration

	mu    sync.Mutex
	byPod map[string]releaser

	// findings has a *finding for each workload.
	findings sync.Map
}

// finding is the last hold on a workload to have run a control. Its manner serves
// for all its pods under the same traffic, which saves each later run that wait.
type finding struct {
	sync.Mutex
	*hold
}

// hold fails only for a bad order. A pod on which nothing can be held gets its reason at release.
func (c *client) hold(ctx context.Context, on wire.Holding) error {
	t, err := c.current()
	if err != nil {
		return err
	}
	to := t.to.direct
	if on.As != nil {
		to, err = newTarget(*on.As, c.ports, silent)
	}
	if err == nil {
		to, err = to.at(on.Address)
	}
	if err != nil {
		return err
	}
	to.reporter = silent
	holdOn := func(to *target) *hold {
		return &hold{to: to, service: t.to.direct.address, workload: on.Workload, relays: on.Relays, intercepted: on.Intercepted}
	}
	h := holdOn(to)
	if err = c.holds.begin(ctx, h); err != nil && on.Workload != "" && to.slowPath != "" { // only some tiers have that path
		plain := *to
		plain.slowPath = ""
		h = holdOn(&plain)
		err = c.holds.begin(ctx, h)
	}
	release := h.release
	if err != nil {
		release = func(context.Context, *float64) *lines.Held { return notTested(err.Error()) }
	}
	if forgotten := c.holds.swap(on.Pod, release); forgotten != nil {
		forgotten(ctx, nil)
	}
	return nil
}

func (c *client) release(ctx context.Context, order wire.Releasing) error {
	release := c.holds.swap(order.Pod, nil)
	if release == nil {
		return fmt.Errorf("no request is held on %s", order.Pod)
	}
	line := release(ctx, order.Signal)
	line.Pod = order.Pod
	c.emit(line)
	return nil
}

func (all *holds) swap(pod string, with releaser) releaser {
	all.mu.Lock()
	defer all.mu.Unlock()
	was := all.byPod[pod]
	delete(all.byPod, pod)
	if with != nil {
		all.byPod[pod] = with
	}
	return was
}

func (all *holds) begin(ctx context.Context, h *hold) error {
	if len(manners[h.to.clients.Protocol]) == 0 {
		return errNoRequests
	}
	slow := h.chooseRequests()
	if err := h.measureUsual(ctx); err != nil {
		return err
	}
	if slow {
		m := h.to.menu
		if err := h.begin(); m == nil || !errors.Is(err, errNotSlow) {
			return err
		}
		// A file is for a whole system, and its slow request may be another tier's.
		h.slow = func() *request { return m.request(m.toKeepBack()) }
	}
	if err := all.chooseManner(ctx, h); err != nil {
		return err
	}
	return h.begin()
}

func (all *holds) chooseManner(ctx context.Context, h *hold) error {
	h.length = all.length
	stored, _ := all.findings.LoadOrStore(h.workload, &finding{})
	found := stored.(*finding)
	found.Lock()
	defer found.Unlock()
	if f := found.hold; f != nil && f.service == h.service && f.intercepted == h.intercepted && f.to.request.host == h.to.request.host && reflect.DeepEqual(f.to.clients, h.to.clients) {
		h.how, h.control = f.how, f.control
		return nil
	}
	if err := h.findManner(ctx); err != nil {
		return err
	}
	found.hold = h
	return nil
}
