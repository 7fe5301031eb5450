package observe

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"time"

	"github.com/kubectl-lab/kubectl-lab/image/internal/calls"
	"github.com/kubectl-lab/kubectl-lab/image/internal/container"
	"github.com/kubectl-lab/kubectl-lab/image/internal/rules"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// hops is what follows a system. It lives as long as the observing does.
type hops struct {
	life       context.Context
	onNode     *calls.Tap
	inPods     map[string]podTap // by the pod's UID
	services   []netip.AddrPort
	stopRoutes context.CancelFunc
}

type podTap struct {
	*calls.Tap
	stop context.CancelFunc
}

func newHops(life context.Context) *hops {
	return &hops{life: life, inPods: map[string]podTap{}, stopRoutes: func() {}}
}

func (o *observer) followHops(_ context.Context, order wire.Hops) (_ wire.None, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.ordered = time.Now()
	h := o.hops
	if h == nil || h.life.Err() != nil {
		return wire.None{}, errors.New("cannot follow hops: nothing is being observed")
	}
	if h.onNode != nil {
		h.onNode.Aim(order.Callers)
	} else if h.onNode, err = calls.OnNode(h.life, o.node, order.Callers, o.emitDuring(h.life)); err != nil {
		return wire.None{}, fmt.Errorf("follow the calls on %s: %w", o.node, err)
	}
	return wire.None{}, errors.Join(o.followWithin(order.Within), o.followRoutes(order.Services))
}

func (o *observer) followWithin(wanted []wire.Container) error {
	for uid, tap := range o.hops.inPods {
		if !slices.ContainsFunc(wanted, func(c wire.Container) bool { return c.PodUID == uid }) {
			tap.stop()
			delete(o.hops.inPods, uid)
		}
	}
	var problems []error
	for _, c := range wanted {
		if _, followed := o.hops.inPods[c.PodUID]; followed {
			continue
		}
		ctx, stop := context.WithCancel(o.hops.life)
		var tap *calls.Tap
		ns, err := netnsOf(c)
		if err == nil {
			tap, err = calls.InPod(ctx, o.node, c.PodUID, ns, o.emitDuring(o.hops.life))
		}
		if err == nil {
			o.hops.inPods[c.PodUID] = podTap{tap, stop}
		} else if stop(); !errors.Is(err, container.ErrGone) { // a pod's status lags behind
			problems = append(problems, fmt.Errorf("follow the calls within pod %s: %w", c.Pod, err))
		}
	}
	return errors.Join(problems...)
}

func (o *observer) followRoutes(services []netip.AddrPort) error {
	h := o.hops
	if slices.Equal(services, h.services) {
		return nil
	}
	h.stopRoutes()
	if h.services = nil; len(services) == 0 {
		return nil
	}
	var ctx context.Context
	ctx, h.stopRoutes = context.WithCancel(h.life)
	emit := o.emitDuring(ctx)
	err := rules.FollowAll(ctx, o.node, services, func(service netip.AddrPort, line lines.Line) {
		if changed, is := line.(*lines.Rules); is {
			emit(&lines.Routes{Rules: *changed, Service: service.String()})
		} else { // that line would speak of the observed Service
			slog.Warn("cannot read the routes", "service", service, "line", line)
		}
	})
	if err == nil {
		h.services = services
	}
	return err
}

func (o *observer) flushCalls(context.Context, wire.None) (wire.None, error) {
	var taps []*calls.Tap
	o.mu.Lock()
	if h := o.hops; h != nil && h.onNode != nil {
		taps = append(taps, h.onNode)
		for _, tap := range h.inPods {
			taps = append(taps, tap.Tap)
		}
	}
	o.mu.Unlock()
	calls.Flush(taps...)
	return wire.None{}, nil
}
