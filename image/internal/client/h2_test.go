package client

import (
	"io"
	"net"
	"net/http"
	"sync"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// status200 is ":status: 200" in HPACK's static table.
var status200 = []byte{0x88}

// serveFrames answers each stream as a script says. The script ends the connection by returning false.
func serveFrames(t *testing.T, script func(n int, f *http2.Framer, stream uint32) bool) string {
	return serveRaw(t, func(n int, conn net.Conn) {
		_, _ = io.ReadFull(conn, make([]byte, len(http2.ClientPreface)))
		f := http2.NewFramer(conn, conn)
		_ = f.WriteSettings()
		for {
			frame, err := f.ReadFrame()
			if err != nil {
				return
			}
			if frame.Header().Type == http2.FrameHeaders && !script(n, f, frame.Header().StreamID) {
				_ = conn.(*net.TCPConn).CloseWrite()
				staySilent(conn)
			}
		}
	})
}

func writeHead(f *http2.Framer, stream uint32, last bool) {
	_ = f.WriteHeaders(http2.HeadersFrameParam{StreamID: stream, BlockFragment: status200, EndHeaders: true, EndStream: last})
}

func TestH2OutcomesStayApart(t *testing.T) {
	for _, test := range []struct {
		name   string
		script func(n int, f *http2.Framer, stream uint32) bool
		want   lines.Outcome
		resent int
	}{
		{"closed", func(int, *http2.Framer, uint32) bool { return false }, lines.Reset, 0},
		{"closed in the body", func(_ int, f *http2.Framer, id uint32) bool { writeHead(f, id, false); return false }, lines.Truncated, 0},
		{"stream reset", func(_ int, f *http2.Framer, id uint32) bool {
			return f.WriteRSTStream(id, http2.ErrCodeInternal) == nil
		}, lines.Reset, 0},
		{"no status", func(_ int, f *http2.Framer, id uint32) bool { return f.WriteData(id, true, nil) == nil }, lines.Error, 0},
		{"taken, then gone", func(_ int, f *http2.Framer, id uint32) bool {
			_ = f.WriteGoAway(id, http2.ErrCodeNo, nil)
			return false
		}, lines.Reset, 0},
		{"not taken once", func(n int, f *http2.Framer, id uint32) bool {
			if n == 0 {
				return f.WriteGoAway(0, http2.ErrCodeNo, nil) == nil
			}
			writeHead(f, id, true)
			return true
		}, lines.OK, 1},
		{"never taken", func(_ int, f *http2.Framer, id uint32) bool {
			return f.WriteRSTStream(id, http2.ErrCodeRefusedStream) == nil
		}, lines.Reset, 1},
	} {
		t.Run(test.name, func(t *testing.T) {
			c := newRig(t).lane(trafficTo(serveFrames(t, test.script), cell.H2C, 0))(long)
			expect(t, c, test.want)
			if c.Resent != test.resent {
				t.Errorf("resent %d times, want %d", c.Resent, test.resent)
			}
		})
	}
}

// silentFirst never answers on its first session.
func silentFirst(n int, f *http2.Framer, id uint32) bool {
	if n > 0 {
		writeHead(f, id, true)
	}
	return true
}

func TestH2StaysOnASilentSession(t *testing.T) {
	send := newRig(t).lane(trafficTo(serveFrames(t, silentFirst), cell.H2C, 0))
	first, second := send(3*short), send(short)
	expect(t, first, lines.Timeout)
	expect(t, second, lines.Timeout)
	if !second.Reused || second.LocalPort != first.LocalPort {
		t.Errorf("the session was replaced: %+v", second.Request)
	}
}

func TestTheSessionCheckReplacesASilentSession(t *testing.T) {
	for why, test := range map[string]struct{ check, timeout cell.Duration }{
		"no answer to a PING": {short, long},
		"a stream timed out":  {long, 3 * short},
	} {
		t.Run(why, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			spec := trafficTo(serveFrames(t, silentFirst), cell.H2C, 0)
			spec.Clients.SessionCheck = &cell.SessionCheck{Idle: test.check, Timeout: test.check}
			send := r.lane(spec)
			lost := send(test.timeout)
			expect(t, lost, lines.Timeout)
			checks := emitted[*lines.Client](r)
			if len(checks) != 1 || checks[0].Why != why || checks[0].LocalPort != lost.LocalPort || checks[0].T-lost.T < 300 {
				t.Fatalf("got the lines %+v", checks)
			}
			expect(t, send(long), lines.OK)
		})
	}
}

func TestTheSessionCheckSparesASlowServerThatAnswersPings(t *testing.T) {
	t.Parallel()
	_, address := serveHTTP(t, func(http.ResponseWriter, *http.Request) { time.Sleep(1500 * time.Millisecond) })
	spec := trafficTo(address, cell.H2C, 0)
	spec.Clients.SessionCheck = &cell.SessionCheck{Idle: 10 * cell.Millisecond, Timeout: cell.Second}
	expect(t, newRig(t).lane(spec)(long), lines.OK)
}

func TestH2KeepsToTheServersLimitOfStreams(t *testing.T) {
	_, address := serveHTTP(t, func(http.ResponseWriter, *http.Request) { time.Sleep(5 * time.Millisecond) },
		func(s *http.Server) { s.HTTP2 = &http.HTTP2Config{MaxConcurrentStreams: 2} })
	send := newRig(t).lane(trafficTo(address, cell.H2C, 0))
	expect(t, send(long), lines.OK) // now the settings are known
	var calls sync.WaitGroup
	for range 12 {
		calls.Go(func() {
			if c := send(long); c.Outcome != lines.OK || c.Resent > 0 || !c.Reused {
				t.Errorf("got %+v", c.Request)
			}
		})
	}
	calls.Wait()
}

func FuzzFrames(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x04\x00\x00\x00\x00\x00\x00\x00\x01\x01\x05\x00\x00\x00\x01\x88"))
	f.Add([]byte("\x00\x00\x08\x07\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"))
	f.Add([]byte("\x00\x00\x06\x04\x00\x00\x00\x00\x00\x00\x04\x00\x00\x00\x01\x00\x00\x04\x03\x00\x00\x00\x00\x01\x00\x00\x00\x07"))
	to, err := newTarget(trafficTo("127.0.0.1:1", cell.H2C, 0), nil, silent)
	must(f, err)
	f.Fuzz(func(t *testing.T, frames []byte) {
		near, far := net.Pipe()
		s, c := newSession(to, &socket{Conn: near, report: silent}, receiveWindow), newCall(long.Std())
		st, err := s.open(c, to.request)
		must(t, err)
		_, _ = far.Write(frames)
		_ = far.Close()
		if to.conclude(c, s.await(st)); c.Outcome == lines.Timeout || c.Outcome == lines.OK && c.status == 0 {
			t.Errorf("%q gave %+v", frames, c.Request)
		}
	})
}
