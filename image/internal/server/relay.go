package server

import (
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

const (
	relayBacklog = 4096
	relayRetry   = 100 * time.Millisecond
	// relayFlush is the most that an absent agent may delay the server's exit.
	relayFlush = 250 * time.Millisecond
)

// relay sends lines to the node's agent, one a datagram. A slow or restarting
// agent delays the lines and never the server.
type relay struct {
	path  string
	queue chan []byte
	done  chan struct{}

	mu     sync.Mutex
	closed bool
}

func newRelay(path string) *relay {
	r := &relay{path: path, queue: make(chan []byte, relayBacklog), done: make(chan struct{})}
	go r.forward()
	return r
}

func (r *relay) emit(line lines.Line) {
	encoded, err := lines.Marshal(line)
	if err != nil {
		slog.Error("dropped a line", "error", err)
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return
	}
	select {
	case r.queue <- encoded:
	default:
		slog.Error("dropped a line, since the node's agent takes none", "kind", line.Kind())
	}
}

func (r *relay) forward() {
	defer close(r.done)
	for datagram := range r.queue {
		for r.send(datagram) != nil {
			time.Sleep(relayRetry)
		}
	}
}

// send dials for each line: they are few, and a restarted agent has a new socket.
func (r *relay) send(datagram []byte) error {
	conn, err := net.Dial("unixgram", r.path)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = conn.Write(datagram)
	return err
}

func (r *relay) close() {
	r.mu.Lock()
	r.closed = true
	close(r.queue)
	r.mu.Unlock()
	select {
	case <-r.done:
	case <-time.After(relayFlush):
	}
}
