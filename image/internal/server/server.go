// Package server is the built-in workload: a service that behaves as a careful
// production server does, says what it is doing, and can be made to misbehave.
package server

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// cooperativeWindow is the end of the drain in which cancelled handlers get to answer.
const cooperativeWindow = 5 * time.Second

// Run serves until SIGTERM or the end of ctx, and then shuts down in stages.
func Run(ctx context.Context, config wire.ServerConfig, pod string) error {
	// Never unregistered before the end, so that a second signal changes nothing.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT)
	defer signal.Stop(signals)

	relay := newRelay(wire.RelaySocket)
	defer relay.close()
	_ = os.Remove(wire.SeamSocket) // /tmp outlives a container that was killed

	var on listeners
	for _, socket := range []struct {
		listener         *net.Listener
		network, address string
	}{
		{&on.seams, "unix", wire.SeamSocket},
		{&on.probes, "tcp", fmt.Sprintf(":%d", cell.ProbePort)},
		{&on.traffic, "tcp", fmt.Sprintf(":%d", cell.ServerPort)},
	} {
		// Plain TCP without keepalives, so that the wire carries only what the cell asks for.
		listen := net.ListenConfig{KeepAlive: -1}
		listen.SetMultipathTCP(false)
		listener, err := listen.Listen(ctx, socket.network, socket.address)
		if err != nil {
			return err
		}
		defer listener.Close()
		*socket.listener = listener
	}
	if config.Consumes {
		listener, err := net.Listen("tcp", fmt.Sprintf(":%d", cell.LoadPort))
		if err != nil {
			return err
		}
		defer listener.Close()
		life, end := context.WithCancel(ctx)
		defer end()
		go consume(life, listener)
	}
	return newApp(config, pod, relay.emit).run(ctx, on, signals)
}

type listeners struct{ seams, probes, traffic net.Listener }

// frontend serves one port in one protocol.
type frontend interface {
	Serve(net.Listener) error
	// drain follows the listener's close. It returns once the requests in flight have ended, or ctx has.
	drain(ctx context.Context)
	// abort closes every connection.
	abort()
}

type app struct {
	config wire.ServerConfig
	pod    string
	emit   func(lines.Line)

	gate       gate
	seams      seams
	health     *health
	dependency *dependency // nil without Redis

	// work ends when the handlers are cancelled, late in the drain.
	work       context.Context
	cancelWork context.CancelFunc
}

func newApp(config wire.ServerConfig, pod string, emit func(lines.Line)) *app {
	a := &app{config: config, pod: pod, emit: emit}
	a.work, a.cancelWork = context.WithCancel(context.Background())
	if redis := config.Server.Redis; redis != nil {
		a.dependency = newDependency(config.RedisAddress, redis.Timeout.Std())
	}
	a.health = newHealth(config.Server, a.transition)
	return a
}

func (a *app) run(ctx context.Context, on listeners, signals <-chan os.Signal) error {
	a.step("start")
	defer a.step("exit")
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	defer a.cancelWork()
	if a.dependency != nil {
		defer a.dependency.close()
	}
	go a.serveSeams(on.seams)
	a.startChecks(life)

	traffic, probes := a.httpFrontends()
	if a.config.Protocol == cell.GRPC {
		traffic, probes = a.grpcFrontends()
	}
	defer probes.abort()
	defer traffic.abort()
	failed := make(chan error, 2)
	go func() { failed <- probes.Serve(a.gate.guard(on.probes)) }()
	go func() { failed <- traffic.Serve(a.gate.guard(on.traffic)) }()
	a.step("listening")

	select {
	case err := <-failed:
		return fmt.Errorf("serve: %w", err)
	case <-signals:
	case <-ctx.Done():
	}
	a.shutDown(life, on.traffic, traffic)
	return nil
}

// shutDown fails readiness for the hold, stops intake, and drains.
func (a *app) shutDown(ctx context.Context, listener net.Listener, traffic frontend) {
	a.transition("exit", "running", "stopping", "exit.request")
	a.gate.pass()
	a.health.stop()
	a.transition("drain", "serving", "fail readiness", "signal")
	time.Sleep(a.config.Server.Shutdown.Hold.Std())
	a.gate.pass()

	// Stamped before the close, so that no refusal can precede its cause.
	at := clock.Now()
	_ = listener.Close()
	a.emit(&lines.Transition{Head: stamp(), At: at, Pod: a.pod, Machine: "drain", From: "fail readiness", To: "stop intake", On: "hold over"})
	a.step("intake-stopped")

	limit := a.config.Server.Shutdown.Drain.Std()
	defer time.AfterFunc(max(limit-cooperativeWindow, limit/2), a.cancelWork).Stop()
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	traffic.drain(ctx)
	how := "drained"
	if ctx.Err() != nil {
		how = "drain limit"
	}
	a.transition("drain", "stop intake", "closed", how)
}

// serve does the work of one request, and reports whether it succeeded.
func (a *app) serve(ctx context.Context) bool {
	if !a.health.status().admits || a.seams.active(wire.SeamCannotServe) {
		return false
	}
	if a.dependency == nil {
		return true
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(a.work, cancel)()
	return a.dependency.get(ctx) == nil
}

func (a *app) step(what string) { a.emit(&lines.App{Head: stamp(), Pod: a.pod, What: what}) }

func (a *app) transition(machine, from, to, on string) {
	head := stamp()
	a.emit(&lines.Transition{Head: head, At: head.T, Pod: a.pod, Machine: machine, From: from, To: to, On: on})
}

func stamp() lines.Head { return lines.Head{T: clock.Now()} }
