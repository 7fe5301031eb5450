package client

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
	"github.com/kubectl-lab/kubectl-lab/internal/wait"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// reopenEvery is the least time between two tries to open a lane's stream.
const reopenEvery = 100 * time.Millisecond

// ending is how a stream ended, in the client's own words. Only a cut has an outcome.
type ending struct {
	kind    lines.StreamEnding
	how     string
	outcome lines.Outcome
}

func cutBy(err error) ending {
	outcome, why := classify(err)
	return ending{lines.StreamCut, why, outcome}
}

// opener opens a stream by the call's deadline, or fails the call and returns nil.
// What it returns reads the stream to its end, which the end of ctx brings about.
type opener func(ctx context.Context, t *target, c *call) func() ending

// streamLane keeps one stream open, and opens another as soon as it ends. A call
// sends nothing: it waits for the stream to be open, so it fails if a gap outlasts
// its timeout. A stream that is cut gives a failed request of its own.
type streamLane struct {
	to    *target
	open  opener
	life  context.Context
	stop  context.CancelFunc
	start sync.Once

	mu sync.Mutex
	// opened is closed while the stream is open.
	opened chan struct{}
	// latest is the last try to open it that has ended, in this gap or at its end.
	latest *call
}

func streamsOf(open opener) func(*target) lane {
	return func(t *target) lane {
		l := &streamLane{to: t, open: open, opened: make(chan struct{})}
		l.life, l.stop = context.WithCancel(context.Background())
		return l
	}
}

func (l *streamLane) send(c *call) {
	l.start.Do(func() { go l.keep() })
	opened, _ := l.state()
	select {
	case <-opened:
		c.Outcome, c.Reused = lines.OK, true
	case <-c.expiry():
		c.fail(stageConnect, errTimedOut)
	}
	_, latest := l.state()
	if latest == nil {
		return
	}
	c.port.Store(latest.port.Load())
	if c.Outcome != lines.OK && latest.Outcome != lines.OK {
		c.Outcome, c.Error, c.status = latest.Outcome, latest.Error, latest.status
		_, _ = io.WriteString(c.body(), latest.excerpt.String())
	}
}

func (l *streamLane) state() (opened chan struct{}, latest *call) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.opened, l.latest
}

func (l *streamLane) setState(opened chan struct{}, latest *call) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.opened, l.latest = opened, latest
}

func (l *streamLane) keep() {
	var ended float64
	for opened, _ := l.state(); l.life.Err() == nil; {
		try := newCall(l.to.patience())
		try.excerpt = newExcerpt()
		read := l.open(l.life, l.to, try)
		if read == nil {
			l.to.ports.rest(int(try.port.Load()))
			l.setState(opened, try)
		} else {
			try.Outcome = lines.OK
			l.setState(opened, try)
			close(opened)
			l.tellOpen(try, ended)
			end := read()
			ended, opened = clock.Now(), make(chan struct{})
			l.setState(opened, nil)
			l.tellEnd(try, ended, end)
		}
		_ = wait.For(l.life, clock.Until(try.T)+reopenEvery)
	}
}

func (l *streamLane) line(try *call, at float64) *lines.Stream {
	return &lines.Stream{Head: lines.Head{T: at}, Client: l.to.pod, Node: l.to.node, LocalPort: int(try.port.Load())}
}

func (l *streamLane) tellOpen(try *call, lastEnded float64) {
	line := l.line(try, clock.Now())
	if lastEnded > 0 {
		line.Gap = between(lastEnded, line.T)
	}
	l.to.emit(line)
}

func (l *streamLane) tellEnd(try *call, at float64, end ending) {
	if l.life.Err() != nil {
		return // the client ended it
	}
	line := l.line(try, at)
	line.Ending, line.How = end.kind, end.how
	l.to.emit(line)
	if end.kind == lines.StreamCut {
		l.to.emit(line.Failure(end.outcome, end.how))
	}
}

func (l *streamLane) close() { l.stop() }

// hook dials a stream's connection. It has the call's deadline, and ends with ctx or at release.
func (t *target) hook(ctx context.Context, c *call) (s *socket, release func()) {
	if s = t.keep(c); s == nil {
		return nil, nil
	}
	_ = s.SetDeadline(c.deadline)
	stop := context.AfterFunc(ctx, func() { s.end(nil) })
	return s, func() {
		stop()
		s.end(nil)
	}
}
