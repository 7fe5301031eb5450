package client

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// long is a timeout that a passing test never reaches, and short one that it means to.
const (
	long  = 20 * cell.Second
	short = 150 * cell.Millisecond
)

// rig is a client whose lines are kept.
type rig struct {
	*client
	t testing.TB

	seen  sync.Mutex
	lines []lines.Line
}

func newRig(t testing.TB) *rig {
	r := &rig{t: t}
	r.client = newClient(func(line lines.Line) {
		r.seen.Lock()
		defer r.seen.Unlock()
		r.lines = append(r.lines, line)
	}, "client-a", "node-a")
	t.Cleanup(r.stop)
	return r
}

func (r *rig) stop() {
	if r.traffic != nil {
		r.traffic.stop()
		r.traffic = nil
	}
}

func emitted[L lines.Line](r *rig) (found []L) {
	r.seen.Lock()
	defer r.seen.Unlock()
	for _, line := range r.lines {
		if wanted, is := line.(L); is {
			found = append(found, wanted)
		}
	}
	return found
}

// requests waits for at least n requests and returns all so far, in the order of their starts.
func (r *rig) requests(n int) []*lines.Request {
	r.t.Helper()
	eventually(r.t, "enough requests", func() bool { return len(emitted[*lines.Request](r)) >= n })
	return slices.SortedFunc(slices.Values(emitted[*lines.Request](r)), func(a, b *lines.Request) int { return int((a.T - b.T) * 1e4) })
}

// lane returns a function that sends one call over the same lane each time.
func (r *rig) lane(spec wire.Traffic) func(cell.Duration) *call {
	r.t.Helper()
	to, err := newTarget(spec, r.ports, r.reporter)
	must(r.t, err)
	way := to.newLane()
	r.t.Cleanup(way.close)
	return func(timeout cell.Duration) *call {
		c := newCall(timeout.Std())
		way.send(c)
		c.LocalPort = int(c.port.Load())
		return c
	}
}

func (r *rig) awaitCloses(n int) {
	r.t.Helper()
	eventually(r.t, "a socket's close", func() bool {
		return len(slices.DeleteFunc(emitted[*lines.Socket](r), func(s *lines.Socket) bool { return s.What != "close" })) >= n
	})
}

func trafficTo(address string, protocol cell.Protocol, connections int) wire.Traffic {
	return wire.Traffic{Address: address, Host: "shop", Clients: cell.Clients{
		Protocol: protocol, Connections: connections, Rate: 200, Timeout: long, Path: "/",
	}}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Since(start) > long.Std() {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func expect(t testing.TB, c *call, want lines.Outcome) {
	t.Helper()
	if c.Outcome != want {
		t.Fatalf("the outcome is %q (%s), want %q", c.Outcome, c.Error, want)
	}
}

func listen(t testing.TB) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// closedAddress returns an address that refuses connections. It has a loopback IP
// to itself, so that no parallel test can be given the same port.
func closedAddress(t testing.TB) string {
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.1.%d:0", 1+closedAddresses.Add(1)%250))
	must(t, err)
	must(t, listener.Close())
	return listener.Addr().String()
}

var closedAddresses atomic.Int32

// serveRaw gives each connection, with its number from 0, to serve, and then closes it.
func serveRaw(t testing.TB, serve func(n int, conn net.Conn)) string {
	listener := listen(t)
	go func() {
		for n := 0; ; n++ {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				serve(n, conn)
			}()
		}
	}()
	return listener.Addr().String()
}

const okAnswer = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"

// awaitRequest reads the head of one request.
func awaitRequest(conn net.Conn) bool {
	_, err := http.ReadRequest(bufio.NewReader(conn))
	return err == nil
}

func answerAll(conn net.Conn, answer string) {
	for awaitRequest(conn) {
		_, _ = io.WriteString(conn, answer)
	}
}

func staySilent(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }

// serveHTTP serves HTTP/1.1 and h2c. The server may be adjusted first.
func serveHTTP(t testing.TB, handler http.HandlerFunc, adjust ...func(*http.Server)) (*http.Server, string) {
	listener := listen(t)
	server := &http.Server{Handler: handler, Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	for _, change := range adjust {
		change(server)
	}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return server, listener.Addr().String()
}

func sayOK(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") }
