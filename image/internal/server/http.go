package server

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// firstRequestWait is how long a drain waits for the request of a connection that was just accepted.
const firstRequestWait = 250 * time.Millisecond

type httpFrontend struct {
	http.Server

	mu     sync.Mutex
	unread map[net.Conn]struct{} // accepted, with no request yet
}

func (a *app) httpFrontends() (traffic, probes frontend) {
	idle := a.config.Server.IdleTimeout.Std()
	if a.config.Protocol == cell.H2C {
		idle = 0 // net/http would apply it to sessions too
	}
	return newHTTPFrontend(a.answerRequest, idle), newHTTPFrontend(a.answerProbe, 0)
}

func newHTTPFrontend(handler http.HandlerFunc, idle time.Duration) *httpFrontend {
	f := &httpFrontend{unread: map[net.Conn]struct{}{}}
	f.Handler, f.IdleTimeout, f.ConnState = handler, idle, f.track
	f.Protocols = new(http.Protocols)
	f.Protocols.SetHTTP1(true)
	f.Protocols.SetUnencryptedHTTP2(true)
	return f
}

func (f *httpFrontend) track(conn net.Conn, state http.ConnState) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if state == http.StateNew {
		f.unread[conn] = struct{}{}
	} else {
		delete(f.unread, conn)
	}
}

func (f *httpFrontend) drain(ctx context.Context) {
	// Shutdown drops a request that it has not begun to read, though its connection was accepted.
	for start := time.Now(); time.Since(start) < firstRequestWait && ctx.Err() == nil; {
		time.Sleep(time.Millisecond)
		f.mu.Lock()
		unread := len(f.unread)
		f.mu.Unlock()
		if unread == 0 {
			break
		}
	}
	_ = f.Shutdown(ctx) // the caller reads ctx
}

func (f *httpFrontend) abort() { _ = f.Close() }

func (a *app) answerRequest(w http.ResponseWriter, r *http.Request) {
	_, err := io.Copy(io.Discard, r.Body)
	served := err == nil && a.serve(r.Context())
	w.Header().Set(wire.PodHeader, a.pod)
	w.Header().Set("Content-Type", "text/plain")
	if a.config.Server.LameDuck && !a.health.status().ready {
		w.Header().Set("Connection", "close") // on HTTP/2, net/http makes this a GOAWAY
	}
	if !served {
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	_, _ = io.WriteString(w, a.pod)
}

func (a *app) answerProbe(w http.ResponseWriter, r *http.Request) {
	w.WriteHeader(a.probe(strings.TrimPrefix(r.URL.Path, "/")))
}

// probe answers one of the kubelet's probes from the latches, as an HTTP status.
func (a *app) probe(kind string) int {
	now := a.health.status()
	passes, known := map[string]bool{"startup": now.started, "readiness": now.ready, "liveness": now.alive}[kind]
	if !known {
		return http.StatusNotFound
	}
	code := http.StatusServiceUnavailable
	if passes {
		code = http.StatusOK
	}
	a.emit(&lines.Probe{Head: stamp(), Pod: a.pod, Probe: kind, Status: code})
	return code
}
