// Command labd is the lab's one program inside the cluster. Its argument is its
// role: agent, watcher, client or server. "labd attach" joins standard input and
// output to the labd that runs in the same container.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	autoscalingv2 "k8s.io/client-go/kubernetes/typed/autoscaling/v2"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	discoveryv1 "k8s.io/client-go/kubernetes/typed/discovery/v1"
	"k8s.io/client-go/rest"

	"github.com/kubectl-lab/kubectl-lab/image/internal/client"
	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
	"github.com/kubectl-lab/kubectl-lab/image/internal/inject"
	"github.com/kubectl-lab/kubectl-lab/image/internal/observe"
	"github.com/kubectl-lab/kubectl-lab/image/internal/relay"
	"github.com/kubectl-lab/kubectl-lab/image/internal/server"
	"github.com/kubectl-lab/kubectl-lab/image/internal/watcher"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/undo"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

var roles = map[string]func() error{
	"agent":        daemon("agent/"+os.Getenv(wire.NodeEnv), runAgent),
	"client":       daemon("client/"+os.Getenv(wire.NodeEnv), runClient),
	"watcher":      daemon("watcher", runWatcher),
	"server":       runServer,
	"attach":       attach,
	"sleep":        sleep,
	inject.HogRole: inject.Hog,
}

func main() {
	if len(os.Args) < 2 || roles[os.Args[1]] == nil {
		fmt.Fprintln(os.Stderr, "usage: labd agent|watcher|client|server|attach|sleep DURATION\nkubectl lab runs labd inside the cluster. It is not for use by hand.")
		os.Exit(2)
	}
	if err := roles[os.Args[1]](); err != nil {
		fmt.Fprintln(os.Stderr, "labd:", err)
		os.Exit(1)
	}
}

// daemon makes a role that takes orders until SIGTERM, and whose lines carry the name source.
func daemon(source string, run func(context.Context, *wire.Server, *wire.Log) error) func() error {
	return func() error {
		ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
		defer stop()
		log := wire.NewLog(source)
		return run(ctx, wire.NewServer(log, clock.Now), log)
	}
}

func runAgent(ctx context.Context, orders *wire.Server, log *wire.Log) error {
	debug.SetGCPercent(400) // its heap is small, and turns over with every line
	node := os.Getenv(wire.NodeEnv)
	undoAll, err := inject.Register(ctx, orders, log, node)
	if err != nil {
		return err
	}
	defer undoAll()
	observe.Register(ctx, orders, log, node)
	if err := relay.Start(ctx, wire.RelaySocket, log.Emit); err != nil {
		return err
	}
	return orders.ListenAndServe(ctx, wire.Socket)
}

func runClient(ctx context.Context, orders *wire.Server, log *wire.Log) error {
	// Only a client that routes by the endpoints has a token.
	follow := func(life context.Context, scopes []wire.Scope, emit func(lines.Line)) error {
		_, api, err := connect()
		if err != nil {
			return err
		}
		return api.FollowEndpoints(life, scopes, emit)
	}
	client.Register(orders, log, os.Getenv(wire.PodEnv), os.Getenv(wire.NodeEnv), follow)
	return orders.ListenAndServe(ctx, wire.Socket)
}

func connect() (*rest.Config, watcher.API, error) {
	config, err := rest.InClusterConfig()
	if err != nil {
		return nil, watcher.API{}, err
	}
	config.QPS, config.Burst = 100, 200
	core, coreErr := corev1.NewForConfig(config)
	discovery, discoveryErr := discoveryv1.NewForConfig(config)
	autoscaling, autoscalingErr := autoscalingv2.NewForConfig(config)
	if err := errors.Join(coreErr, discoveryErr, autoscalingErr); err != nil {
		return nil, watcher.API{}, err
	}
	return config, watcher.API{Core: core.RESTClient(), Discovery: discovery.RESTClient(), Autoscaling: autoscaling.RESTClient()}, nil
}

func runWatcher(ctx context.Context, orders *wire.Server, log *wire.Log) error {
	config, api, err := connect()
	if err != nil {
		return err
	}
	wire.Handle(orders, wire.Watch, watcher.New(api, log.Emit).Watch)

	ended := make(chan error, 2)
	go func() { ended <- undo.Guard(ctx, config) }()
	go func() { ended <- orders.ListenAndServe(ctx, wire.Socket) }()
	return <-ended
}

func runServer() error {
	var config wire.ServerConfig
	if err := json.Unmarshal([]byte(os.Getenv(wire.ServerEnv)), &config); err != nil {
		return fmt.Errorf("read %s: %w", wire.ServerEnv, err)
	}
	return server.Run(context.Background(), config, os.Getenv(wire.PodEnv))
}

func attach() error {
	socket, err := net.Dial("unix", wire.Socket)
	// The kubelet calls a container running before its program listens.
	for deadline := time.Now().Add(10 * time.Second); err != nil && time.Now().Before(deadline); {
		time.Sleep(20 * time.Millisecond)
		socket, err = net.Dial("unix", wire.Socket)
	}
	if err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(socket, os.Stdin)
		_ = socket.Close()
	}()
	if _, err := io.Copy(os.Stdout, socket); !errors.Is(err, net.ErrClosed) {
		return err
	}
	return nil
}

// sleep is the built-in server's preStop hook, for lengths that the native sleep refuses.
func sleep() error {
	length, err := time.ParseDuration(os.Args[len(os.Args)-1])
	time.Sleep(length)
	return err
}
