package client

import (
	"crypto/tls"
	"errors"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

const (
	// The local ports begin above those on which sidecars listen.
	firstPort = 16384
	portCount = 65536 - firstPort
	// portRest outlasts conntrack's memory of an unanswered SYN, which is 120 s.
	portRest = 125 * time.Second
	// bindTries bounds the search for a port that no other socket has.
	bindTries = 64
)

// ports hands out local ports in rotation.
//
// Conntrack remembers the backend of a failed connection, and sends a new one
// from the same port there too, even if the pod is gone. The kernel's own choice
// of ports repeats within seconds, which would show as stray timeouts.
type ports struct {
	born time.Time

	mu        sync.Mutex
	next      int
	restUntil [portCount]time.Duration // since born
}

func newPorts() *ports { return &ports{born: time.Now(), next: rand.IntN(portCount)} }

// take returns the next port that is not resting or, if all are, the next.
func (p *ports) take() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Since(p.born)
	for range portCount + 1 {
		p.next = (p.next + 1) % portCount
		if p.restUntil[p.next] <= now {
			break
		}
	}
	return firstPort + p.next
}

// rest keeps the port of a failed connection out of use, for rates at which the rotation is too short.
func (p *ports) rest(port int) {
	if port < firstPort {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.restUntil[port-firstPort] = time.Since(p.born) + portRest
}

// dial connects for a call, or fails the call and returns nil. The connection has the call's deadline.
func (t *target) dial(c *call) net.Conn {
	conn, err := t.connect(c)
	c.Reused, c.Connect = false, c.elapsed()
	if err != nil {
		c.fail(stageConnect, err)
		return nil
	}
	_ = conn.SetDeadline(c.deadline)
	if t.tls == nil {
		return conn
	}
	secured := tls.Client(conn, t.tls)
	err = secured.Handshake()
	if err == nil && slices.Contains(t.tls.NextProtos, "h2") && secured.ConnectionState().NegotiatedProtocol != "h2" {
		err = failure{lines.Error, "the server does not offer HTTP/2"}
	}
	if err != nil {
		_ = conn.Close()
		c.fail(stageTLS, err)
		return nil
	}
	return secured
}

// connect binds before it connects, so that a connect that fails has a port too.
func (t *target) connect(c *call) (conn net.Conn, err error) {
	dialer := net.Dialer{Deadline: c.deadline, KeepAlive: -1, Control: reuseAddress}
	for range bindTries {
		port := t.ports.take()
		c.port.Store(int32(port))
		dialer.LocalAddr = &net.TCPAddr{Port: port}
		conn, err = dialer.Dial("tcp", t.address.String())
		if !errors.Is(err, syscall.EADDRINUSE) && !errors.Is(err, syscall.EADDRNOTAVAIL) {
			break // those two come before any packet is sent
		}
	}
	return conn, err
}

// reuseAddress lets a port be bound while its last connection is in TIME_WAIT.
func reuseAddress(_, _ string, raw syscall.RawConn) error {
	var refused error
	err := raw.Control(func(fd uintptr) {
		refused = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1)
	})
	return errors.Join(err, refused)
}

// socket is a kept connection, whose start and end are recorded.
type socket struct {
	net.Conn
	report reporter
	port   int
	ended  atomic.Bool
}

// keep dials a connection that outlives the call.
func (t *target) keep(c *call) *socket {
	conn := t.dial(c)
	if conn == nil {
		return nil
	}
	_ = conn.SetDeadline(time.Time{})
	s := &socket{Conn: conn, report: t.reporter, port: int(c.port.Load())}
	line := s.line("connect")
	line.LocalAddress, _, _ = net.SplitHostPort(conn.LocalAddr().String())
	t.emit(line)
	return s
}

// reuse notes that a call travels over the socket, which an earlier one opened.
func (s *socket) reuse(c *call) {
	c.Reused = true
	c.port.Store(int32(s.port))
}

// end closes the socket. The first cause is the one recorded; nil is an orderly end.
func (s *socket) end(cause error) {
	if s.ended.Swap(true) {
		return
	}
	line := s.line("close")
	if cause != nil {
		_, line.Error = classify(cause)
	}
	s.report.emit(line)
	_ = s.Close()
}

func (s *socket) line(what string) *lines.Socket {
	return &lines.Socket{Head: lines.Head{T: clock.Now()}, What: what, Client: s.report.pod, Node: s.report.node, LocalPort: s.port}
}

// turnstile lets calls through one at a time, in the order of their arrival.
type turnstile chan struct{}

func newTurnstile() turnstile { return make(turnstile, 1) }

// enter waits for the call's turn. It needs no timer, since the calls ahead have earlier deadlines.
func (t turnstile) enter(c *call) bool {
	t <- struct{}{}
	if c.expired() {
		t.leave()
		c.fail(stageQueue, failure{lines.Timeout, "timed out behind earlier requests"})
		return false
	}
	return true
}

func (t turnstile) leave() { <-t }
