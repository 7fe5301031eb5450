package client

import (
	"errors"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// h2Lane sends all its calls over one session, and dials another when that one goes away.
type h2Lane struct {
	to      *target
	turn    turnstile // one call dials, and the others wait for it
	session *session
}

func newH2Lane(t *target) lane { return &h2Lane{to: t, turn: newTurnstile()} }

// send resends a call once if the server says that it never took it, as a
// GOAWAY asks of every client. The line shows it.
func (l *h2Lane) send(c *call) {
	r := l.to.requestOf(c)
	for {
		s := l.sessionFor(c)
		if s == nil {
			return
		}
		st, err := s.open(c, r)
		if err == nil {
			s.upload(st, r.body, true)
			err = s.await(st)
		}
		if errors.Is(err, errNotTaken) && c.Resent == 0 {
			c.Resent++
			continue
		}
		if errors.Is(err, errTimedOut) && l.to.clients.SessionCheck != nil {
			s.writeOff("a stream timed out")
		}
		l.to.conclude(c, err)
		return
	}
}

// conclude gives a call the outcome of its stream.
func (t *target) conclude(c *call, err error) {
	switch {
	case err == nil:
		t.judge(c)
	case c.status != 0:
		c.fail(stageBody, err)
	default:
		c.fail(stageRead, err)
	}
}

func (l *h2Lane) sessionFor(c *call) *session {
	if !l.turn.enter(c) {
		return nil
	}
	defer l.turn.leave()
	if l.session != nil && l.session.usable() {
		l.session.reuse(c)
		return l.session
	}
	on := l.to.keep(c)
	if on == nil {
		return nil
	}
	l.session = newSession(l.to, on, receiveWindow)
	if check := l.to.clients.SessionCheck; check != nil {
		go l.session.check(*check)
	}
	return l.session
}

func (l *h2Lane) close() {
	if l.session != nil {
		l.session.close(nil)
	}
}

// check PINGs the session when streams wait in silence, and writes it off if the silence lasts.
func (s *session) check(limits cell.SessionCheck) {
	var pinged time.Time
	for wait := limits.Idle.Std(); ; {
		select {
		case <-s.done:
			return
		case <-time.After(wait):
		}
		s.mu.Lock()
		waiting, silence := len(s.streams) > 0, time.Since(s.heard)
		unanswered := pinged.After(s.heard)
		switch {
		case !waiting:
			wait = limits.Idle.Std()
		case unanswered:
			s.mu.Unlock()
			s.writeOff("no answer to a PING")
			return
		case silence < limits.Idle.Std():
			wait = limits.Idle.Std() - silence
		default:
			_ = s.framer.WritePing(false, [8]byte{})
			pinged, wait = time.Now(), limits.Timeout.Std()
		}
		s.unlock()
	}
}

// writeOff closes a session that the check has found dead. Its streams count
// as timeouts, since it was the client that gave up on them.
func (s *session) writeOff(why string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.ended.Load() {
		s.report.conduct("session-check", s.port, why)
		s.closeLocked(failure{lines.Timeout, "the session check closed the session"})
	}
}
