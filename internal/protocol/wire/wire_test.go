package wire

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// link joins a Conn to a Server through pipes that a test can cut.
type link struct {
	t      *testing.T
	log    *Log
	server *Server

	mu      sync.Mutex
	current net.Conn
	down    bool
	seen    []uint64
}

func newLink(t *testing.T) *link {
	l := &link{t: t}
	l.restart()
	return l
}

func (l *link) restart() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.log = NewLog("source")
	l.server = NewServer(l.log, func() float64 { return 42 })
}

func (l *link) dial(context.Context) (io.ReadWriteCloser, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.down {
		return nil, errors.New("no route")
	}
	near, far := net.Pipe()
	l.current = far
	go l.server.Serve(l.t.Context(), far)
	return near, nil
}

func (l *link) setDown(down bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.down = down; down {
		_ = l.current.Close()
	}
}

func (l *link) connect() *Conn {
	conn, err := Dial(l.t.Context(), l.dial, func(batch []json.RawMessage) {
		for _, raw := range batch {
			line, err := lines.Unmarshal(raw)
			if err != nil {
				l.t.Error(err)
			}
			l.seen = append(l.seen, line.Header().Seq)
		}
	})
	if err != nil {
		l.t.Fatal(err)
	}
	l.t.Cleanup(conn.Close)
	return conn
}

func (l *link) emit(n int) {
	for range n {
		l.log.Emit(&lines.App{What: "start"})
	}
}

// flush relies on a reply coming after the lines before it.
func (l *link) flush(conn *Conn) []uint64 {
	synctest.Wait()
	if now, err := Call(l.t.Context(), conn, Now, None{}); err != nil || now != 42 {
		l.t.Fatalf("now = %v, %v", now, err)
	}
	return l.seen
}

func TestLinesResumeAfterACut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLink(t)
		l.emit(2) // before the plugin came: not its business
		conn := l.connect()
		l.emit(2)
		time.Sleep(time.Second)
		l.setDown(true)
		l.emit(3)
		time.Sleep(time.Minute)
		l.setDown(false)
		if got, want := l.flush(conn), []uint64{3, 4, 5, 6, 7}; !slices.Equal(got, want) {
			t.Errorf("got lines %v, want %v", got, want)
		}
		time.Sleep(2 * pingEvery)
		if kept, _ := l.log.since(0); len(kept) != 0 {
			t.Errorf("%d acknowledged lines are still kept", len(kept))
		}
	})
}

func TestARestartedSourceShowsInTheNumbers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLink(t)
		conn := l.connect()
		l.emit(3)
		l.flush(conn)
		l.setDown(true)
		l.restart()
		l.setDown(false)
		l.flush(conn)
		l.emit(1)
		if got, want := l.flush(conn), []uint64{1, 2, 3, 1}; !slices.Equal(got, want) {
			t.Errorf("got lines %v, want %v", got, want)
		}
	})
}

func TestAFullLogDropsItsOldestLines(t *testing.T) {
	log := NewLog("source")
	for range logLimit + 5 {
		log.Emit(&lines.App{})
	}
	kept, last := log.since(0)
	first, _ := lines.Unmarshal(kept[0])
	if len(kept) != logLimit || last != logLimit+5 || first.Header().Seq != 6 {
		t.Errorf("kept %d lines, from %d to %d", len(kept), first.Header().Seq, last)
	}
}

func TestOnlyAFollowerCountsAsThePlugin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLink(t)
		follower := l.connect()
		bystander, err := Dial(t.Context(), l.dial, nil)
		if err != nil {
			t.Fatal(err)
		}
		defer bystander.Close()
		time.Sleep(time.Minute)
		if silence := l.server.Silence(); silence > pingEvery {
			t.Errorf("a live plugin has been silent for %s", silence)
		}
		follower.Close()
		time.Sleep(time.Minute)
		if silence := l.server.Silence(); silence < time.Minute {
			t.Errorf("a plugin that left a minute ago was heard %s ago", silence)
		}
	})
}

func TestOrdersFailWithTheirCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLink(t)
		Handle(l.server, Pause, func(context.Context, None) (None, error) { return None{}, errors.New("no traffic to pause") })
		Handle(l.server, Resume, func(ctx context.Context, _ None) (None, error) {
			l.setDown(true)
			<-ctx.Done()
			return None{}, nil
		})
		conn := l.connect()
		if _, err := Call(t.Context(), conn, Pause, None{}); err == nil || err.Error() != "no traffic to pause" {
			t.Errorf("a failed order gave %v", err)
		}
		if _, err := Call(t.Context(), conn, Reconnect, None{}); err == nil || !strings.Contains(err.Error(), `"reconnect"`) {
			t.Errorf("an unknown order gave %v", err)
		}
		if _, err := Call(t.Context(), conn, Resume, None{}); !errors.Is(err, ErrCut) {
			t.Errorf("an order cut short gave %v", err)
		}
	})
}

func TestAnotherProtocolVersionIsRefusedByName(t *testing.T) {
	near, far := net.Pipe()
	go NewServer(NewLog("source"), nil).Serve(t.Context(), far)
	go func() { _, _ = io.WriteString(near, `{"id":1,"op":"hello","body":{"protocol":99}}`+"\n") }()
	var reply message
	if err := json.NewDecoder(near).Decode(&reply); err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(reply.Error, "protocol 1 and the plugin 99") {
		t.Errorf("got the reply %+v", reply)
	}
}

func TestASilentLabdIsNotTakenForAClosedPipe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, _ := net.Pipe()
		_, err := Dial(t.Context(), func(context.Context) (io.ReadWriteCloser, error) { return near, nil }, nil)
		if err == nil || !strings.Contains(err.Error(), "did not answer within "+DialLimit.String()) {
			t.Errorf("got %v", err)
		}
	})
}
