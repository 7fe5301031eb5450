// Package client is the open-loop client that runs on each node.
//
// It is an instrument, so it does what ordinary clients avoid: it sends on time
// however many requests are unanswered, never resends without saying so, and
// reports each request's connection. That is why it drives connections itself,
// not through http.Transport.
package client

import (
	"context"
	"errors"
	"sync"

	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

var errNoTraffic = errors.New("the client has not been started")

// Follow emits the endpoints of some Services until its context ends. It returns once they have been listed.
type Follow func(context.Context, []wire.Scope, func(lines.Line)) error

// Register makes s carry out a client's orders.
func Register(s *wire.Server, log *wire.Log, pod, node string, follow Follow) {
	c := newClient(log.Emit, pod, node)
	c.follow = follow
	handle(s, wire.Start, func(_ context.Context, spec wire.Traffic) error { return c.start(spec) })
	handle(s, wire.Pause, func(context.Context, wire.None) error { return c.setPaused(true) })
	handle(s, wire.Resume, func(context.Context, wire.None) error { return c.setPaused(false) })
	handle(s, wire.Reconnect, func(context.Context, wire.None) error { return c.reconnect() })
	handle(s, wire.Place, c.place)
	handle(s, wire.Settle, c.ledger.settle)
	handle(s, wire.Hold, c.hold)
	handle(s, wire.Release, c.release)
	handle(s, wire.Pace, func(_ context.Context, rate float64) error { return c.pace(rate) })
	handle(s, wire.Consume, c.spreader.consume)
	handle(s, wire.Fill, c.withKeys((*keyspace).fill))
	handle(s, wire.CountKeys, c.withKeys((*keyspace).count))
	handle(s, wire.Clear, c.withKeys((*keyspace).clear))
	wire.Handle(s, wire.Sample, c.sample)
	wire.Handle(s, wire.Try, c.try)
	wire.Handle(s, wire.LookUp, c.lookUp)
}

// handle registers an order that has no result.
func handle[A any](s *wire.Server, method wire.Method[A, wire.None], carryOut func(context.Context, A) error) {
	wire.Handle(s, method, func(ctx context.Context, args A) (wire.None, error) { return wire.None{}, carryOut(ctx, args) })
}

type client struct {
	reporter
	ports  *ports
	ledger *ledger
	holds  *holds

	follow   Follow
	spreader spreader
	mu       sync.Mutex
	traffic  *traffic // nil before the first start
}

func newClient(emit func(lines.Line), pod, node string) *client {
	report := reporter{emit: emit, pod: pod, node: node}
	return &client{
		reporter: report, ports: newPorts(), ledger: newLedger(report),
		holds: &holds{length: holdLength, byPod: map[string]releaser{}},
	}
}

func (c *client) start(spec wire.Traffic) error {
	to, err := newTarget(spec, c.ports, c.reporter)
	if err != nil {
		return err
	}
	if err := to.discover(spec.Discovery, c.follow); err != nil {
		return err
	}
	if to.menu != nil {
		to.menu.login.ensure() // if it fails, so do the requests, and they try it again
	}
	ticks, err := newPacer(spec.Clients.Rate, spec.Phase)
	if err != nil {
		to.forget()
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.traffic != nil {
		c.traffic.stop()
	}
	c.conduct("start", 0, "")
	c.traffic = startTraffic(to, ticks, c.ledger)
	return nil
}

func (c *client) current() (*traffic, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.traffic == nil {
		return nil, errNoTraffic
	}
	return c.traffic, nil
}

func (c *client) setPaused(paused bool) error {
	t, err := c.current()
	if err == nil {
		t.setPaused(paused)
	}
	return err
}

func (c *client) pace(rate float64) error {
	t, err := c.current()
	if err != nil {
		return err
	}
	return t.setRate(rate)
}

func (c *client) reconnect() error {
	t, err := c.current()
	if err == nil {
		t.reconnect()
	}
	return err
}

func (c *client) place(ctx context.Context, pods []string) error {
	t, err := c.current()
	if err != nil {
		return err
	}
	return t.place(ctx, pods)
}

func (c *client) sample(_ context.Context, spec wire.Traffic) (wire.Answer, error) {
	to, err := newTarget(spec, c.ports, silent)
	if err != nil {
		return wire.Answer{}, err
	}
	if to.menu == nil {
		return to.sendApart(newCall(to.patience()), to.request), nil
	}
	if failed := to.menu.login.ensure(); failed != nil {
		return *failed, nil
	}
	return to.sendApart(newCall(to.patience()), to.menu.request(to.menu.quick())), nil
}

// reporter writes a client's lines.
type reporter struct {
	emit      func(lines.Line)
	pod, node string
}

// silent is the reporter of connections that are no part of the traffic.
var silent = reporter{emit: func(lines.Line) {}}

func (r reporter) conduct(what string, port int, why string) {
	r.emit(&lines.Client{Head: lines.Head{T: clock.Now()}, What: what, Client: r.pod, Node: r.node, LocalPort: port, Why: why})
}
