// Package proxies reads Istio's proxies from their node: a sidecar's hosts,
// listener updates and access log, and what a ztunnel holds.
package proxies

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
	"github.com/kubectl-lab/kubectl-lab/image/internal/container"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

const (
	// adminAddress is that of both Envoy and ztunnel, inside their pods.
	adminAddress = "127.0.0.1:15000"
	adminLimit   = 2 * time.Second
	// replyLimit holds some ten thousand hosts.
	replyLimit = 64 << 20
	// pollEvery is the uncertainty of a stamp. Envoy answers on the thread that also
	// applies its configuration, so asking more often would delay what is measured.
	pollEvery = 50 * time.Millisecond
)

// Proxy is the proxy of one pod.
type Proxy struct {
	pod, node string
	emit      func(lines.Line)
	admin     *http.Client
}

// New returns the proxy in a pod's network namespace, which must stay open until Close.
func New(ns *container.Netns, pod, node string, emit func(lines.Line)) *Proxy {
	dial := func(ctx context.Context, network, address string) (conn net.Conn, err error) {
		err = ns.Do(func() (err error) {
			conn, err = new(net.Dialer).DialContext(ctx, network, address)
			return err
		})
		return conn, err
	}
	return &Proxy{pod: pod, node: node, emit: emit, admin: &http.Client{
		Timeout: adminLimit, Transport: &http.Transport{DialContext: dial},
		// The port may be that of any program in a user's pod.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Close drops the connection to the proxy.
func (p *Proxy) Close() { p.admin.CloseIdleConnections() }

// get returns a whole reply. A part of one would read as hosts that have gone.
func (p *Proxy) get(ctx context.Context, path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+adminAddress+path, nil)
	if err != nil {
		return nil, err
	}
	response, err := p.admin.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET %s: the proxy answers %d", request.URL.Path, response.StatusCode)
	}
	reply, err := io.ReadAll(io.LimitReader(response.Body, replyLimit))
	if err == nil && len(reply) == replyLimit {
		err = fmt.Errorf("GET %s: the reply exceeds %d MiB", request.URL.Path, replyLimit>>20)
	}
	return reply, err
}

// poll reports the first reading, each that differs, and the first after a failure, until
// ctx ends. A change came after prev, which is nil at first, and by the stamp.
func poll[T any](ctx context.Context, p *Proxy, what string, read func() (T, error), same func(T, T) bool, report func(now T, at float64, prev *float64)) {
	var (
		last    T
		valid   *float64
		failure string
	)
	for tick := time.Tick(pollEvery); ; <-tick {
		began := clock.Now()
		now, err := read()
		switch {
		case ctx.Err() != nil:
			return
		case err == nil:
			if valid == nil || failure != "" || !same(now, last) {
				report(now, clock.Now(), valid)
			}
			last, valid, failure = now, &began, ""
		case err.Error() != failure:
			failure = err.Error()
			p.emit(&lines.ProxyFailure{Head: lines.Head{T: clock.Now()}, Pod: p.pod, Node: p.node, What: what, Why: failure})
		}
	}
}

// stampOf converts a time of the wall clock, which a node shares with its pods.
func stampOf(t time.Time) float64 { return clock.Now() + clock.Millis(time.Until(t)) }
