package observe

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kubectl-lab/kubectl-lab/image/internal/container"
	"github.com/kubectl-lab/kubectl-lab/image/internal/kernel"
	"github.com/kubectl-lab/kubectl-lab/image/internal/proxies"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// podLogs is where the kubelet keeps the containers' logs.
const podLogs = container.NodeRoot + "/var/log/pods"

func (o *observer) tap(_ context.Context, wanted []wire.Tapping) (wire.None, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.ordered = time.Now()
	if len(wanted) > 0 && !o.service.IsValid() {
		return wire.None{}, errors.New("cannot tap a pod: no Service is being observed")
	}
	o.untap(wanted)
	var problems []error
	for _, tapping := range wanted {
		if o.taps[tapping] != nil {
			continue
		}
		ctx, stop := context.WithCancel(o.life)
		if err := o.startTap(ctx, tapping); err == nil {
			o.taps[tapping] = stop
		} else if stop(); !errors.Is(err, container.ErrGone) { // a pod's status lags behind
			problems = append(problems, fmt.Errorf("tap the %s of pod %s: %w", tapping.Kind, tapping.Container.Pod, err))
		}
	}
	return wire.None{}, errors.Join(problems...)
}

func (o *observer) untap(except []wire.Tapping) {
	for tapping, stop := range o.taps {
		if !slices.Contains(except, tapping) {
			stop()
			delete(o.taps, tapping)
		}
	}
}

func (o *observer) startTap(ctx context.Context, tapping wire.Tapping) error {
	c, service := tapping.Container, o.service
	ns, err := netnsOf(c)
	if err != nil {
		return err
	}
	emit := o.emitDuring(ctx)
	proxy := proxies.New(ns, c.Pod, o.node, emit)
	// A poll may be about to enter the namespace, so it is closed only once that has ended.
	poll := func() { <-ctx.Done() }
	switch tapping.Kind {
	case wire.TapHosts:
		poll = func() { proxy.FollowHosts(ctx, tapping.Service, service.Port()) }
	case wire.TapListeners:
		poll = func() { proxy.FollowListeners(ctx) }
	case wire.TapClientLog, wire.TapServerLog:
		err = proxy.FollowLog(ctx, filepath.Join(o.podLogs, c.Namespace+"_"+c.Pod+"_"+c.PodUID, c.Name), tapping.Kind == wire.TapServerLog)
	case wire.TapTunnels:
		err = kernel.FollowSockets(ctx, ns, func(change kernel.SocketChange) { emitTunnel(change, emit) })
	case wire.TapConnects:
		err = kernel.FollowSockets(ctx, ns, func(change kernel.SocketChange) { o.emitConnect(change, service, emit) })
	default:
		err = errors.New("this agent does not know that tap: use the labd that came with the plugin")
	}
	go func() {
		poll()
		proxy.Close()
		_ = ns.Close()
	}()
	return err
}

func emitTunnel(change kernel.SocketChange, emit func(lines.Line)) {
	if change.Remote.Port() == wire.TunnelPort {
		emit(&lines.TunnelState{Head: lines.Head{T: change.At}, Source: change.Local.String(), Destination: change.Remote.String(), Old: change.Old, New: change.New})
	}
}

// emitConnect names a backend that Cilium chose within connect(2). Where it
// balances packets instead, the socket has the Service's address and nothing is known.
func (o *observer) emitConnect(change kernel.SocketChange, service netip.AddrPort, emit func(lines.Line)) {
	if change.New == unix.BPF_TCP_SYN_SENT && change.Remote != service && !change.Remote.Addr().IsLoopback() {
		emit(&lines.Connection{Head: lines.Head{T: change.At}, Node: o.node, From: change.Local.String(), Backend: change.Remote.String()})
	}
}

func (o *observer) askZtunnel(ctx context.Context, c wire.Container) (wire.Ztunnel, error) {
	ns, err := netnsOf(c)
	if err != nil {
		return wire.Ztunnel{}, err
	}
	defer ns.Close()
	proxy := proxies.New(ns, c.Pod, o.node, o.emit)
	defer proxy.Close()
	return proxy.Ztunnel(ctx)
}

func netnsOf(wanted wire.Container) (*container.Netns, error) {
	node, err := container.OpenNode(container.NodeRoot)
	if err != nil {
		return nil, err
	}
	found, err := node.Find(wanted)
	if err != nil {
		return nil, err
	}
	return found.Netns()
}
