package client

import (
	"bufio"
	"io"
	"math"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// headLimit bounds the head of an answer, which net/http would read without end.
const headLimit = 1 << 20

func newHTTP1Lane(t *target) lane {
	if t.clients.Kept() == 0 {
		return &freshLane{to: t}
	}
	return &keptLane{to: t, turn: newTurnstile()}
}

// freshLane opens a connection for each call.
type freshLane struct{ to *target }

var answerReaders = sync.Pool{New: func() any { return newAnswerReader(nil) }}

func (l *freshLane) send(c *call) {
	conn := l.to.dial(c)
	if conn == nil {
		return
	}
	defer conn.Close()
	if _, err := conn.Write(l.to.requestOf(c).onLane(&l.to.clients)); err != nil {
		c.fail(stageWrite, err)
		return
	}
	answers := answerReaders.Get().(*answerReader)
	defer answerReaders.Put(answers)
	answers.reset(conn)
	answers.read(l.to, c)
}

func (l *freshLane) close() {}

// keptLane sends one call at a time over one connection. A call that fails takes
// the connection with it, and the next in the queue dials with the time it has left.
type keptLane struct {
	to   *target
	turn turnstile
	conn *keptConn // nil before the first call
}

type keptConn struct {
	*socket
	answers *answerReader
	asked   atomic.Bool
	stirred chan error // takes the result of each watch
}

// watch waits for the next byte. One that nobody asked for, like a close, ends
// the connection at once, so that no request is sent into it.
func (k *keptConn) watch() {
	k.asked.Store(false)
	go func() {
		_, err := k.answers.buffer.Peek(1)
		if !k.asked.Load() {
			k.end(err)
		}
		k.stirred <- err
	}()
}

func (l *keptLane) send(c *call) {
	if !l.turn.enter(c) {
		return
	}
	defer l.turn.leave()
	if l.conn != nil && !l.conn.ended.Load() {
		l.conn.reuse(c)
	} else {
		s := l.to.keep(c)
		if s == nil {
			return
		}
		l.conn = &keptConn{socket: s, answers: newAnswerReader(s), stirred: make(chan error, 1)}
		l.conn.stirred <- nil
	}
	switch {
	case l.exchange(c):
		l.conn.watch()
	case c.Error != "":
		l.conn.end(failure{c.Outcome, c.Error})
	default:
		l.conn.end(nil)
	}
}

// exchange reports whether the connection can take another call.
func (l *keptLane) exchange(c *call) bool {
	k := l.conn
	k.asked.Store(true)
	_ = k.SetDeadline(c.deadline)
	defer func() { _ = k.SetDeadline(time.Time{}) }()
	if _, err := k.Write(l.to.requestOf(c).onLane(&l.to.clients)); err != nil {
		c.fail(stageWrite, err)
		return false
	}
	if err := <-k.stirred; err != nil {
		c.fail(stageRead, err)
		return false
	}
	return k.answers.read(l.to, c).reusable
}

func (l *keptLane) close() {
	if l.conn != nil {
		l.conn.end(nil)
	}
}

// answerReader reads HTTP/1 answers from one connection.
type answerReader struct {
	buffer *bufio.Reader
	source io.Reader
	budget int64 // the bytes that may still be read
	broken error // the connection's own error, which explains any of the parser's
}

func newAnswerReader(source io.Reader) *answerReader {
	r := new(answerReader)
	r.buffer = bufio.NewReader(r)
	r.reset(source)
	return r
}

func (r *answerReader) reset(source io.Reader) {
	r.source, r.budget, r.broken = source, headLimit, nil
	r.buffer.Reset(r)
}

func (r *answerReader) Read(p []byte) (n int, err error) {
	if r.budget <= 0 {
		r.broken = failure{lines.Error, "the head of the answer is over 1 MiB"}
	} else {
		n, r.broken = r.source.Read(p)
		r.budget -= int64(n)
	}
	return n, r.broken
}

// peer is what a whole answer tells of the other end.
type peer struct {
	reusable bool   // it will take another request on this connection
	server   string // its Server header
}

// read takes one whole answer and gives the call its outcome.
func (r *answerReader) read(t *target, c *call) peer {
	fail := func(stage string, err error) peer {
		if r.broken != nil {
			err = r.broken
		}
		c.fail(stage, err)
		return peer{}
	}
	var asked *http.Request
	if t.requestOf(c).method == http.MethodHead {
		asked = &http.Request{Method: http.MethodHead}
	}
	response, err := http.ReadResponse(r.buffer, asked) //nolint:bodyclose // read to its end, or the connection is closed
	for err == nil && response.StatusCode/100 == 1 && response.StatusCode != http.StatusSwitchingProtocols {
		response, err = http.ReadResponse(r.buffer, asked) //nolint:bodyclose // as above
	}
	if err != nil {
		return fail(stageRead, err)
	}
	t.answered(c, response.StatusCode, response.Header.Get(wire.PodHeader))
	if c.header != nil {
		c.header = response.Header
	}
	r.budget = math.MaxInt64
	if _, err := io.Copy(c.body(), response.Body); err != nil {
		return fail(stageBody, err)
	}
	r.budget = headLimit
	t.judge(c)
	return peer{reusable: !response.Close, server: response.Header.Get("Server")}
}
