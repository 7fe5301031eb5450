package client

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

var styles = []struct {
	name        string
	protocol    cell.Protocol
	connections int
}{{"fresh", cell.HTTP1, 0}, {"kept", cell.HTTP1, 2}, {"h2c", cell.H2C, 0}, {"grpc", cell.GRPC, 0}, {"tcp", cell.TCP, 0}, {"kept tcp", cell.TCP, 1}}

func TestARefusedConnectHasItsPortAndTime(t *testing.T) {
	for _, style := range styles {
		t.Run(style.name, func(t *testing.T) {
			c := newRig(t).lane(trafficTo(closedAddress(t), style.protocol, style.connections))(long)
			expect(t, c, lines.Refused)
			if c.LocalPort < firstPort || c.Connect <= 0 || c.Reused {
				t.Errorf("got %+v", c.Request)
			}
		})
	}
}

func TestTheLocalPortIsTheOneTheServerSees(t *testing.T) {
	for _, style := range styles {
		t.Run(style.name, func(t *testing.T) {
			ports := make(chan int, 8)
			address := serveRaw(t, func(_ int, conn net.Conn) { ports <- conn.RemoteAddr().(*net.TCPAddr).Port })
			c := newRig(t).lane(trafficTo(address, style.protocol, style.connections))(long)
			if seen := <-ports; c.LocalPort != seen {
				t.Errorf("the line says %d and the server %d", c.LocalPort, seen)
			}
		})
	}
}

func TestTheRequestArrivesAsGiven(t *testing.T) {
	body := strings.Repeat("0123456789", 300_000) // beyond any window that a server starts with
	token := strings.Repeat("t", 40_000)          // beyond one frame
	for _, protocol := range []cell.Protocol{cell.HTTP1, cell.H2C} {
		for _, secure := range []bool{false, true} {
			t.Run(fmt.Sprint(protocol, " tls=", secure), func(t *testing.T) {
				handler := func(w http.ResponseWriter, r *http.Request) {
					got, _ := io.ReadAll(r.Body)
					if r.Method != http.MethodPut || r.RequestURI != "/a%20b?q=1%202" || r.Host != "shop.test:8443" ||
						r.Header.Get("Authorization") != token || string(got) != body ||
						(r.ProtoMajor == 2) != (protocol == cell.H2C) || secure && r.TLS.ServerName != "shop.test" {
						t.Errorf("got %s %s %s for %s with %d bytes", r.Proto, r.Method, r.RequestURI, r.Host, len(got))
					}
					w.Header().Set(wire.PodHeader, "the app's own text")
					w.WriteHeader(http.StatusTeapot)
					_, _ = w.Write(got)
				}
				_, address := serveHTTP(t, handler)
				if secure {
					address = serveTLS(t, handler, true)
				}
				spec := trafficTo(address, protocol, 1)
				c := &spec.Clients
				c.Method, c.Path, c.Body, c.TLS, c.Accept = http.MethodPut, "/a b?q=1 2", body, secure, []string{"204", "4xx"}
				c.Headers = []string{"host: shop.test:8443", "Authorization:" + token, "Connection: keep-alive"}
				send := newRig(t).lane(spec)
				first, second := send(long), send(long)
				expect(t, first, lines.OK)
				expect(t, second, lines.OK)
				if first.Backend != "" || !second.Reused {
					t.Errorf("got %+v and %+v", first.Request, second.Request)
				}
			})
		}
	}
}

func serveTLS(t *testing.T, handler http.HandlerFunc, http2 bool) string {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	if http2 {
		server.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func TestAWrongProtocolIsNamed(t *testing.T) {
	http1 := serveRaw(t, func(_ int, conn net.Conn) {
		_, _ = io.WriteString(conn, "HTTP/1.1 400 Bad Request\r\n\r\n")
		staySilent(conn)
	})
	for _, test := range []struct {
		address  string
		protocol cell.Protocol
		tls      bool
		want     string
	}{
		{http1, cell.HTTP1, true, "does not speak TLS"},
		{http1, cell.H2C, false, "does not follow HTTP/2"},
		{serveTLS(t, sayOK, false), cell.H2C, true, "no application protocol"},
	} {
		spec := trafficTo(test.address, test.protocol, 0)
		spec.Clients.TLS = test.tls
		if c := newRig(t).lane(spec)(long); c.Outcome != lines.Error || !strings.Contains(c.Error, test.want) {
			t.Errorf("got %s (%s), want an error with %q", c.Outcome, c.Error, test.want)
		}
	}
}

func TestHEADExpectsNoBody(t *testing.T) {
	_, address := serveHTTP(t, sayOK)
	spec := trafficTo(address, cell.HTTP1, 1)
	spec.Clients.Method = http.MethodHead
	expect(t, newRig(t).lane(spec)(long), lines.OK)
}

func TestReconnectFailsNoRequest(t *testing.T) {
	_, web := serveHTTP(t, func(http.ResponseWriter, *http.Request) { time.Sleep(8 * time.Millisecond) })
	_, rpc := serveGRPC(t, func(context.Context) error { time.Sleep(8 * time.Millisecond); return nil })
	for protocol, address := range map[cell.Protocol]string{cell.HTTP1: web, cell.H2C: web, cell.GRPC: rpc} {
		t.Run(string(protocol), func(t *testing.T) {
			r := newRig(t)
			must(t, r.start(trafficTo(address, protocol, 2)))
			r.requests(10)
			must(t, r.reconnect())
			r.awaitCloses(2)
			r.requests(len(r.requests(0)) + 10)
			r.settle(long)
			ports := map[int]bool{}
			for _, request := range r.requests(0) {
				ports[request.LocalPort] = true
				if request.Outcome != lines.OK {
					t.Errorf("failed: %+v", request)
				}
			}
			if len(ports) != 4 {
				t.Errorf("used the ports %v, want two old and two new", ports)
			}
		})
	}
}

func TestKeptTCPReportsALostConnectionOnce(t *testing.T) {
	drop := make(chan struct{})
	r := newRig(t)
	send := r.lane(trafficTo(serveRaw(t, func(int, net.Conn) { <-drop }), cell.TCP, 1))
	expect(t, send(long), lines.OK)
	expect(t, send(long), lines.OK)
	close(drop)
	r.awaitCloses(1)
	expect(t, send(long), lines.Reset)
	expect(t, send(long), lines.OK)
}

func TestBadTrafficIsRefusedWithoutQuotingSecrets(t *testing.T) {
	for want, spoil := range map[string]func(*cell.Clients){
		"protocol":       func(c *cell.Clients) { c.Protocol = "udp" },
		"rate":           func(c *cell.Clients) { c.Rate = 0 },
		"HTTP method":    func(c *cell.Clients) { c.Method = "GE T" },
		"the path":       func(c *cell.Clients) { c.Path = "/?secret\r\n" },
		"the slow path":  func(c *cell.Clients) { c.SlowPath = "secret" },
		"header 2":       func(c *cell.Clients) { c.Headers = []string{"A: b", "B: secret\r\nC: d"} },
		"Host":           func(c *cell.Clients) { c.Headers = []string{"Host: a secret"} },
		"Content-Length": func(c *cell.Clients) { c.Headers = []string{"content-length: 1"} },
		"HTTP status":    func(c *cell.Clients) { c.Accept = []string{"2"} },
		"session check":  func(c *cell.Clients) { c.SessionCheck = &cell.SessionCheck{} },
	} {
		spec := trafficTo(closedAddress(t), cell.HTTP1, 0)
		spoil(&spec.Clients)
		if err := newRig(t).start(spec); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want an error about %s", err, want)
		}
	}
}

func TestAnyAcceptedInputIsExactlyOneRequest(t *testing.T) {
	text := rapid.OneOf(rapid.String(), rapid.StringMatching(`[a-c:/?%#\r\n ]{0,10}`))
	rapid.Check(t, func(t *rapid.T) {
		spec := trafficTo("127.0.0.1:1", cell.HTTP1, 0)
		spec.Clients.Path = "/" + text.Draw(t, "path")
		spec.Clients.Headers = []string{"A:" + text.Draw(t, "value")}
		spec.Clients.Body = text.Draw(t, "body")
		r, err := newRequest(spec)
		if err != nil {
			return
		}
		wire := newAnswerReader(strings.NewReader(string(r.http1(false)))).buffer
		parsed, err := http.ReadRequest(wire)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(parsed.Body)
		if string(body) != spec.Clients.Body || wire.Buffered() > 0 || len(parsed.Header["A"]) != 1 {
			t.Fatalf("sent %q", r.http1(false))
		}
	})
}
