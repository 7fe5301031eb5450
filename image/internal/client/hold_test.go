package client

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// holdCase holds a request on a server, and after preStop gives it its stop signal.
type holdCase struct {
	protocol cell.Protocol
	slowPath string
	preStop  time.Duration
	serve    func(t *testing.T) (address string, stop func())
	want     lines.HeldResult
	why      string
	sidecar  bool
}

func (test holdCase) run(t *testing.T) {
	address, stop := test.serve(t)
	r := newRig(t)
	spec := trafficTo(address, test.protocol, 0)
	spec.Clients.Rate, spec.Clients.SlowPath = minRate, test.slowPath
	must(t, r.start(spec))
	must(t, r.hold(t.Context(), wire.Holding{Pod: "pod-a", Address: address, Intercepted: test.sidecar}))
	time.Sleep(test.preStop)
	signal := clock.Now()
	go stop()
	must(t, r.release(t.Context(), wire.Releasing{Pod: "pod-a", Signal: &signal}))

	held := emitted[*lines.Held](r)[0]
	t.Logf("%s: %s", held.Result, held.Why)
	if held.Result != test.want || held.Pod != "pod-a" || !strings.Contains(held.Why, test.why) {
		t.Errorf("got %+v, want %s with %q", held, test.want, test.why)
	}
	if test.want != lines.HeldNotTested && (held.T > signal || held.T+held.Duration < signal) {
		t.Errorf("%+v does not span the signal at %f", held, signal)
	}
	if len(emitted[*lines.Socket](r)) > 0 {
		t.Error("the hold's connections were recorded as traffic")
	}
}

// runTogether runs all cases at once. They mostly sleep, so the limit on parallel tests would only make them slow.
func runTogether(t *testing.T, cases map[string]holdCase) {
	t.Parallel()
	var all sync.WaitGroup
	for name, test := range cases {
		all.Go(func() { t.Run(name, test.run) })
	}
	all.Wait()
}

func goServer(graceful bool, handler http.HandlerFunc, adjust ...func(*http.Server)) func(*testing.T) (string, func()) {
	return func(t *testing.T) (string, func()) {
		server, address := serveHTTP(t, handler, adjust...)
		if graceful {
			return address, func() { _ = server.Shutdown(context.Background()) }
		}
		return address, func() { _ = server.Close() }
	}
}

func grpcServer(graceful bool) func(*testing.T) (string, func()) {
	return func(t *testing.T) (string, func()) {
		server, address := serveGRPC(t, func(context.Context) error { return nil })
		if graceful {
			return address, server.GracefulStop
		}
		return address, server.Stop
	}
}

func serialServer(t *testing.T) (string, func()) {
	listener := listen(t)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			if awaitRequest(conn) {
				_, _ = io.WriteString(conn, okAnswer)
			}
			_ = conn.Close()
		}
	}()
	return listener.Addr().String(), func() {}
}

func TestHoldOnGoServers(t *testing.T) {
	timeouts := func(s *http.Server) { s.ReadTimeout, s.WriteTimeout = 3*time.Second, 3*time.Second }
	answerEarly := func(w http.ResponseWriter, _ *http.Request) {
		_ = http.NewResponseController(w).EnableFullDuplex()
		w.Header().Set("Connection", "close")
	}
	slow := func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/slow" {
			_ = http.NewResponseController(w).Flush()
			time.Sleep(1500 * time.Millisecond)
		}
	}
	download := func(w http.ResponseWriter, _ *http.Request) {
		_ = http.NewResponseController(w).Flush()
		time.Sleep(1500 * time.Millisecond)
	}
	hangsUp := func(t *testing.T) (string, func()) {
		return serveRaw(t, func(_ int, conn net.Conn) { _ = conn.Close() }), func() {}
	}
	ponder := func(http.ResponseWriter, *http.Request) { time.Sleep(700 * time.Millisecond) }
	const finished, cut, untested = lines.HeldFinished, lines.HeldCut, lines.HeldNotTested
	runTogether(t, map[string]holdCase{
		"only downloads":           {protocol: cell.HTTP1, slowPath: "/", serve: goServer(true, download), want: finished},
		"only downloads, cut":      {protocol: cell.HTTP1, slowPath: "/", serve: goServer(false, download), want: cut, why: "truncated"},
		"only slow handlers":       {protocol: cell.HTTP1, slowPath: "/", serve: goServer(true, ponder), want: untested, why: "quick path"},
		"Shutdown":                 {protocol: cell.HTTP1, serve: goServer(true, sayOK), want: finished},
		"no Shutdown":              {protocol: cell.HTTP1, serve: goServer(false, sayOK), want: cut},
		"preStop outlasts timeout": {protocol: cell.HTTP1, serve: goServer(true, sayOK, timeouts), preStop: 3500 * time.Millisecond, want: finished},
		"cut after a preStop":      {protocol: cell.HTTP1, serve: goServer(false, sayOK, timeouts), preStop: 3500 * time.Millisecond, want: cut},
		"Shutdown drops a head":    {protocol: cell.HTTP1, serve: goServer(true, answerEarly), want: untested, why: "unfinished head"},
		"sidecar, Shutdown":        {protocol: cell.HTTP1, sidecar: true, serve: goServer(true, sayOK), want: finished},
		"sidecar, no Shutdown":     {protocol: cell.HTTP1, sidecar: true, serve: goServer(false, sayOK), want: cut},
		"a sidecar keeps a head":   {protocol: cell.HTTP1, sidecar: true, serve: goServer(true, answerEarly), want: untested, why: "does not wait"},
		"a sidecar wants TLS":      {protocol: cell.HTTP1, sidecar: true, serve: hangsUp, want: untested, why: "PERMISSIVE"},
		"h2c Shutdown":             {protocol: cell.H2C, serve: goServer(true, sayOK), want: finished},
		"h2c no Shutdown":          {protocol: cell.H2C, serve: goServer(false, sayOK), want: cut},
		"h2c empty answer":         {protocol: cell.H2C, serve: goServer(true, func(http.ResponseWriter, *http.Request) {}), want: untested, why: "give a slow path"},
		"GracefulStop":             {protocol: cell.GRPC, serve: grpcServer(true), want: finished},
		"no GracefulStop":          {protocol: cell.GRPC, serve: grpcServer(false), want: cut},
		"slow path":                {protocol: cell.HTTP1, slowPath: "/slow", preStop: 3200 * time.Millisecond, serve: goServer(true, slow), want: finished},
		"slow path cut":            {protocol: cell.HTTP1, slowPath: "/slow", preStop: 3200 * time.Millisecond, serve: goServer(false, slow), want: cut, why: "truncated"},
		"tcp":                      {protocol: cell.TCP, serve: goServer(true, sayOK), want: untested, why: "no request"},
		"pod out of reach": {protocol: cell.HTTP1, want: untested, why: "refused", serve: func(t *testing.T) (string, func()) {
			return closedAddress(t), func() {}
		}},
		"one request at a time": {protocol: cell.HTTP1, serve: serialServer, want: untested, why: "from answering others"},
	})
}

const nginxConfig = `daemon off; pid %[1]s/pid; error_log stderr; events {}
http {
  access_log off;
  client_body_temp_path %[1]s; proxy_temp_path %[1]s; fastcgi_temp_path %[1]s; uwsgi_temp_path %[1]s; scgi_temp_path %[1]s;
  server {
    listen %[2]s %[3]s;
    location / { return 200 ok; }
    location /download { limit_rate 1k; return 200 %[4]s; }
  }
}`

func nginx(signal syscall.Signal, options string) func(*testing.T) (string, func()) {
	return func(t *testing.T) (string, func()) {
		address, dir := closedAddress(t), t.TempDir()
		config := filepath.Join(dir, "nginx.conf")
		must(t, os.WriteFile(config, fmt.Appendf(nil, nginxConfig, dir, address, options, strings.Repeat("x", 4000)), 0o600))
		return address, runServer(t, address, signal, exec.Command("nginx", "-e", "stderr", "-c", config))
	}
}

// runServer starts a program, waits until it listens, and returns the way to signal it.
func runServer(t *testing.T, address string, signal syscall.Signal, server *exec.Cmd) (stop func()) {
	server.Stderr = t.Output()
	must(t, server.Start())
	t.Cleanup(func() {
		_ = server.Process.Signal(syscall.SIGTERM)
		_ = server.Wait()
	})
	eventually(t, server.Path+" to listen", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return func() { _ = server.Process.Signal(signal) }
}

// pythonServer drains on SIGUSR1, and has no handler for SIGTERM.
const pythonServer = `
import http.server as h, signal, sys
class Handler(h.SimpleHTTPRequestHandler):
    def log_message(*_): pass
h.socket.getfqdn = str  # no DNS
signal.signal(signal.SIGUSR1, lambda *_: sys.exit())
with h.ThreadingHTTPServer((sys.argv[1], int(sys.argv[2])), Handler) as server:
    server.daemon_threads = False
    server.serve_forever()
`

func python(signal syscall.Signal) func(*testing.T) (string, func()) {
	return func(t *testing.T) (string, func()) {
		address := closedAddress(t)
		host, port, _ := net.SplitHostPort(address)
		return address, runServer(t, address, signal, exec.Command("python3", "-c", pythonServer, host, port))
	}
}

func TestHoldOnPython(t *testing.T) {
	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip("needs python3 on the PATH")
	}
	runTogether(t, map[string]holdCase{
		"drains":     {protocol: cell.HTTP1, serve: python(syscall.SIGUSR1), want: lines.HeldFinished},
		"no handler": {protocol: cell.HTTP1, serve: python(syscall.SIGTERM), want: lines.HeldCut},
	})
}

func TestHoldOnNginx(t *testing.T) {
	if _, err := exec.LookPath("nginx"); err != nil {
		t.Skip("needs nginx on the PATH")
	}
	runTogether(t, map[string]holdCase{
		"SIGQUIT":          {protocol: cell.HTTP1, preStop: 2500 * time.Millisecond, serve: nginx(syscall.SIGQUIT, ""), want: lines.HeldFinished},
		"SIGTERM":          {protocol: cell.HTTP1, preStop: 2500 * time.Millisecond, serve: nginx(syscall.SIGTERM, ""), want: lines.HeldCut},
		"h2c SIGQUIT":      {protocol: cell.H2C, serve: nginx(syscall.SIGQUIT, "http2"), want: lines.HeldFinished},
		"h2c SIGTERM":      {protocol: cell.H2C, serve: nginx(syscall.SIGTERM, "http2"), want: lines.HeldCut},
		"download SIGQUIT": {protocol: cell.HTTP1, slowPath: "/download", serve: nginx(syscall.SIGQUIT, ""), want: lines.HeldFinished},
		"download SIGTERM": {protocol: cell.HTTP1, slowPath: "/download", serve: nginx(syscall.SIGTERM, ""), want: lines.HeldCut, why: "truncated"},
	})
}

func TestFateClaimsOnlyWhatTheEvidenceShows(t *testing.T) {
	const signal = 5000
	ended := func(at float64, outcome lines.Outcome) *attempt {
		return &attempt{call: &call{Request: lines.Request{Duration: at, Outcome: outcome}}}
	}
	for name, test := range map[string]struct {
		attempts []*attempt
		want     lines.HeldResult
	}{
		"none across":                  {[]*attempt{ended(4000, lines.OK)}, lines.HeldNotTested},
		"too soon to tell":             {[]*attempt{ended(5010, lines.OK)}, lines.HeldNotTested},
		"the first slips through":      {[]*attempt{ended(5010, lines.OK), ended(5400, lines.Reset)}, lines.HeldCut},
		"fails with no signal too":     {[]*attempt{ended(3000, lines.Reset), ended(5400, lines.Reset)}, lines.HeldNotTested},
		"answered as the control was":  {[]*attempt{ended(6000, "status-400")}, lines.HeldFinished},
		"answered with an error after": {[]*attempt{ended(6000, "status-502")}, lines.HeldCut},
	} {
		h := &hold{how: withoutBody, control: ended(2000, "status-400")}
		if got := h.fate(test.attempts, signal); got.Result != test.want {
			t.Errorf("%s: got %+v, want %s", name, got, test.want)
		}
	}
	relaying, reset := &hold{how: withoutBody, relays: true}, ended(6000, lines.Reset)
	reset.Error = "read: connection reset"
	if passed, cut := relaying.fate([]*attempt{ended(6000, "status-500")}, signal), relaying.fate([]*attempt{reset}, signal); passed.Result != lines.HeldNotTested || cut.Result != lines.HeldCut {
		t.Errorf("while its callee stops, an error gave %s and a reset %s", passed.Result, cut.Result)
	}
}

func TestReleaseWithNoSignalTestsNothing(t *testing.T) {
	_, address := serveHTTP(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/slow" {
			<-r.Context().Done()
		}
	})
	r := newRig(t)
	spec := trafficTo(address, cell.HTTP1, 0)
	spec.Clients.SlowPath = "/slow"
	must(t, r.start(spec))
	must(t, r.hold(t.Context(), wire.Holding{Pod: "pod-a", Address: address}))
	must(t, r.release(t.Context(), wire.Releasing{Pod: "pod-a"}))
	if held := emitted[*lines.Held](r)[0]; held.Result != lines.HeldNotTested || !strings.Contains(held.Why, "no stop signal") {
		t.Errorf("got %+v", held)
	}
	if r.release(t.Context(), wire.Releasing{Pod: "pod-a"}) == nil {
		t.Error("a second release succeeded")
	}
}
