package client

import (
	"cmp"
	"io"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

func newTCPLane(t *target) lane {
	if t.clients.Kept() == 0 {
		return connectLane{t}
	}
	return &silentLane{to: t, turn: newTurnstile()}
}

// connectLane counts a connect as a call.
type connectLane struct{ to *target }

func (l connectLane) send(c *call) {
	if conn := l.to.dial(c); conn != nil {
		c.Outcome = lines.OK
		_ = conn.Close()
	}
}

func (connectLane) close() {}

// silentLane keeps a connection on which it sends nothing. A call asks whether
// that is still open: the first after its end fails, and the next dials.
type silentLane struct {
	to     *target
	turn   turnstile
	socket *socket
	lost   chan error
}

func (l *silentLane) send(c *call) {
	if !l.turn.enter(c) {
		return
	}
	defer l.turn.leave()
	if l.socket == nil {
		l.open(c)
		return
	}
	l.socket.reuse(c)
	select {
	case err := <-l.lost:
		c.fail(stageRead, err)
		l.socket = nil
	default:
		c.Outcome = lines.OK
	}
}

func (l *silentLane) open(c *call) {
	s := l.to.keep(c)
	if s == nil {
		return
	}
	lost := make(chan error, 1)
	l.socket, l.lost, c.Outcome = s, lost, lines.OK
	go func() {
		_, err := io.Copy(io.Discard, s)
		err = cmp.Or(err, io.EOF)
		lost <- err
		s.end(err)
	}()
}

func (l *silentLane) close() {
	if l.socket != nil {
		l.socket.end(nil)
	}
}
