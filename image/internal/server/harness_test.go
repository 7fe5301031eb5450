package server

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// long is a wait that a passing test never sees the end of.
const long = 20 * time.Second

// pod is the server, running on loopback.
type pod struct {
	*app
	t       *testing.T
	on      listeners
	signals chan os.Signal
	exited  chan struct{}

	mu    sync.Mutex
	lines []lines.Line
}

func startPod(t *testing.T, protocol cell.Protocol, adjust func(*wire.ServerConfig)) *pod {
	config := wire.ServerConfig{Server: cell.DefaultServer(), Protocol: protocol}
	config.Server.Health.Interval = 10 * cell.Millisecond
	config.Server.Shutdown.Hold = 0
	if adjust != nil {
		adjust(&config)
	}
	p := &pod{t: t, on: listeners{listen(t), listen(t), listen(t)}, signals: make(chan os.Signal, 1), exited: make(chan struct{})}
	p.app = newApp(config, "pod-a", func(line lines.Line) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.lines = append(p.lines, line)
	})
	go func() {
		defer close(p.exited)
		_ = p.run(t.Context(), p.on, p.signals)
	}()
	eventually(t, "the server to be ready", func() bool { return p.health.status().ready })
	return p
}

func (p *pod) terminate() { p.signals <- syscall.SIGTERM }

func emitted[L lines.Line](p *pod) (found []L) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, line := range p.lines {
		if wanted, is := line.(L); is {
			found = append(found, wanted)
		}
	}
	return found
}

// reached waits for a machine to enter a state.
func (p *pod) reached(machine, to string) (found *lines.Transition) {
	p.t.Helper()
	eventually(p.t, machine+" to reach "+to, func() bool {
		all := emitted[*lines.Transition](p)
		if i := slices.IndexFunc(all, func(l *lines.Transition) bool { return l.Machine == machine && l.To == to }); i >= 0 {
			found = all[i]
		}
		return found != nil
	})
	return found
}

func (p *pod) dial(listener net.Listener) net.Conn {
	p.t.Helper()
	conn, err := net.Dial("tcp", listener.Addr().String())
	must(p.t, err)
	p.t.Cleanup(func() { _ = conn.Close() })
	must(p.t, conn.SetDeadline(time.Now().Add(long)))
	return conn
}

// seam orders a seam as the agent does, and returns the answer and the way to end it.
func (p *pod) seam(seam wire.Seam) (answer string, heal func()) {
	conn := p.dial(p.on.seams)
	fmt.Fprintln(conn, seam)
	answer, err := bufio.NewReader(conn).ReadString('\n')
	must(p.t, err)
	return answer, func() { _ = conn.Close() }
}

type answer struct {
	status      int
	body, named string
	closes      bool
}

func (p *pod) get(listener net.Listener, path string) answer {
	p.t.Helper()
	conn := p.dial(listener)
	defer conn.Close()
	fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: lab\r\n\r\n", path)
	return readAnswer(p.t, conn)
}

func readAnswer(t *testing.T, conn net.Conn) answer {
	t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	return answer{response.StatusCode, string(body), response.Header.Get(wire.PodHeader), response.Close}
}

var (
	served  = answer{http.StatusOK, "pod-a", "pod-a", false}
	leaving = answer{http.StatusOK, "pod-a", "pod-a", true}
)

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func listen(t *testing.T) net.Listener {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Since(start) > long {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
