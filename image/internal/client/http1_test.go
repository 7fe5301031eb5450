package client

import (
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

func TestHTTP1OutcomesStayApart(t *testing.T) {
	say := func(answer string) func(net.Conn) {
		return func(conn net.Conn) { _, _ = io.WriteString(conn, answer) }
	}
	reset := func(conn net.Conn) { _ = conn.(*net.TCPConn).SetLinger(0) }
	const half = "HTTP/1.1 200 OK\r\nContent-Length: 12\r\n\r\nsecret"
	for _, test := range []struct {
		name  string
		serve func(net.Conn)
		want  lines.Outcome
	}{
		{"whole", say(okAnswer), lines.OK},
		{"after early hints", say("HTTP/1.1 103 Early Hints\r\n\r\n" + okAnswer), lines.OK},
		{"ended by the close", say("HTTP/1.0 200 OK\r\nX-Pod: secret\r\n\r\nsecret"), lines.OK},
		{"redirect", say("HTTP/1.1 302 Found\r\nContent-Length: 0\r\n\r\n"), lines.OK},
		{"503", say("HTTP/1.1 503 secret\r\nContent-Length: 0\r\n\r\n"), "503"},
		{"404", say("HTTP/1.1 404 secret\r\nContent-Length: 0\r\n\r\n"), "status-404"},
		{"closed", say(""), lines.Reset},
		{"closed in the head", say("HTTP/1.1 2"), lines.Reset},
		{"reset", reset, lines.Reset},
		{"short body", say(half), lines.Truncated},
		{"no last chunk", say("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n"), lines.Truncated},
		{"silent", staySilent, lines.Timeout},
		{"silent in the body", func(conn net.Conn) { say(half)(conn); staySilent(conn) }, lines.Timeout},
		{"not HTTP", say("secret\r\n"), lines.Error},
		{"endless head", say("HTTP/1.1 200 OK\r\nA: " + strings.Repeat("secret", headLimit/4)), lines.Error},
	} {
		for kept, style := range []string{"fresh", "kept"} {
			t.Run(style+"/"+test.name, func(t *testing.T) {
				t.Parallel()
				address := serveRaw(t, func(_ int, conn net.Conn) {
					awaitRequest(conn)
					test.serve(conn)
				})
				timeout := long
				if test.want == lines.Timeout {
					timeout = short
				}
				c := newRig(t).lane(trafficTo(address, cell.HTTP1, kept))(timeout)
				expect(t, c, test.want)
				if strings.Contains(c.Error+c.Backend, "secret") {
					t.Errorf("the server's text reached the line: %+v", c.Request)
				}
			})
		}
	}
}

func TestKeptConnectionIsReusedAndNothingIsResent(t *testing.T) {
	var received atomic.Int32
	send := newRig(t).lane(trafficTo(serveRaw(t, func(_ int, conn net.Conn) {
		for awaitRequest(conn) && received.Add(1) != 2 {
			_, _ = io.WriteString(conn, okAnswer)
		}
	}), cell.HTTP1, 1))

	first, dropped, next := send(long), send(long), send(long)
	expect(t, first, lines.OK)
	expect(t, dropped, lines.Reset) // http.Transport would send this GET again and report success
	expect(t, next, lines.OK)
	if first.Reused || !dropped.Reused || dropped.LocalPort != first.LocalPort || next.Reused || next.LocalPort == first.LocalPort {
		t.Errorf("wrong connections:\n%+v\n%+v\n%+v", first.Request, dropped.Request, next.Request)
	}
	if received.Load() != 3 {
		t.Errorf("the server got %d requests for 3 calls", received.Load())
	}
}

func TestKeptConnectionClosedBetweenCallsCostsNothing(t *testing.T) {
	for name, serve := range map[string]func(int, net.Conn){
		"while idle": func(_ int, conn net.Conn) { awaitRequest(conn); _, _ = io.WriteString(conn, okAnswer) },
		"by header": func(_ int, conn net.Conn) {
			answerAll(conn, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n\r\n")
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			send := r.lane(trafficTo(serveRaw(t, serve), cell.HTTP1, 1))
			expect(t, send(long), lines.OK)
			r.awaitCloses(1)
			next := send(long)
			expect(t, next, lines.OK)
			if next.Reused {
				t.Error("a closed connection was reused")
			}
		})
	}
}

func TestTimeoutClosesAKeptConnectionAndTheQueueDialsAgain(t *testing.T) {
	stuck := make(chan struct{})
	send := newRig(t).lane(trafficTo(serveRaw(t, func(n int, conn net.Conn) {
		if n > 0 {
			answerAll(conn, okAnswer)
		} else if awaitRequest(conn) {
			close(stuck)
			staySilent(conn)
		}
	}), cell.HTTP1, 1))

	head := make(chan *call)
	go func() { head <- send(cell.Second) }()
	<-stuck
	queued, lost := send(long), <-head
	expect(t, lost, lines.Timeout)
	expect(t, queued, lines.OK)
	if queued.Reused || queued.T+queued.Connect < lost.T+1000 {
		t.Errorf("the queued call did not wait for its turn and dial: %+v", queued.Request)
	}
}

func FuzzAnswer(f *testing.F) {
	f.Add(okAnswer)
	f.Add("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\n")
	to, err := newTarget(trafficTo("127.0.0.1:1", cell.HTTP1, 0), nil, silent)
	must(f, err)
	f.Fuzz(func(t *testing.T, answer string) {
		c := newCall(0)
		newAnswerReader(strings.NewReader(answer)).read(to, c)
		_, why, _ := strings.Cut(c.Error, ": ")
		known := why == "" || why == "closed by the server" || why == "the answer does not follow the protocol"
		if c.Outcome == "" || !known || c.Backend != "" {
			t.Errorf("%q gave %+v", answer, c.Request)
		}
	})
}
