package client

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// defaultPatience bounds the client's own requests when the traffic has no timeout.
const defaultPatience = 5 * time.Second

// lanes has a lane for each of cell.Protocols.
var lanes = map[cell.Protocol]func(*target) lane{
	cell.HTTP1:     newHTTP1Lane,
	cell.H2C:       newH2Lane,
	cell.GRPC:      newGRPCLane,
	cell.TCP:       newTCPLane,
	cell.Memcached: newMemcachedLane,
	cell.WebSocket: streamsOf(openWebSocket),
	cell.SSE:       streamsOf(openSSE),
}

// target is a wire.Traffic that has been checked and made ready to send.
type target struct {
	reporter
	ports    *ports
	address  netip.AddrPort
	clients  cell.Clients
	builtIn  bool
	request  *request
	slowPath string
	menu     *menu          // nil unless the traffic is a mix
	grpc     *wire.GRPCCall // nil unless the traffic names a method
	tls      *tls.Config    // nil for none
	// direct is the way to the pods: the target itself, unless that is a proxy.
	direct *target
	// discovery is nil unless the client picks pods for itself.
	discovery *discovery
	// sent counts the calls that have taken a key.
	sent *atomic.Int64
}

var statusPattern = regexp.MustCompile(`^[1-5]([0-9]{2}|xx)$`)

func newTarget(spec wire.Traffic, local *ports, report reporter) (*target, error) {
	if lanes[spec.Clients.Protocol] == nil {
		return nil, fmt.Errorf("the protocol %q is unknown: use %s", spec.Clients.Protocol, cell.ProtocolChoices())
	}
	address, err := netip.ParseAddrPort(spec.Address)
	if err != nil {
		return nil, fmt.Errorf("the address %q is not ip:port", spec.Address)
	}
	for _, pattern := range spec.Clients.Accept {
		if !statusPattern.MatchString(pattern) {
			return nil, fmt.Errorf("%q is not an HTTP status: write one such as 204 or 2xx", pattern)
		}
	}
	if spec.Body != nil {
		spec.Clients.Body = string(spec.Body)
	}
	t := &target{reporter: report, ports: local, address: address, clients: spec.Clients, builtIn: spec.BuiltIn, grpc: spec.GRPC, sent: new(atomic.Int64)}
	t.sent.Store(int64(spec.Phase * float64(spec.Clients.KeyCount())))
	if t.request, err = newRequest(spec); err != nil {
		return nil, err
	}
	if t.grpc != nil {
		t.request.path, t.request.body = t.grpc.Path, t.grpc.Message
	}
	if slow := spec.Clients.SlowPath; slow != "" {
		if t.slowPath, err = requestURI(slow); err != nil {
			return nil, fmt.Errorf("the slow path %w", err)
		}
	}
	if check := spec.Clients.SessionCheck; check != nil && (check.Idle <= 0 || check.Timeout <= 0) {
		return nil, errors.New("the session check needs an idle time and a timeout above zero")
	}
	if spec.Clients.TLS {
		// The lab measures delivery, and a test cluster's certificates are seldom signed by anyone.
		t.tls = &tls.Config{InsecureSkipVerify: true, NextProtos: strings.Fields(spec.Clients.Protocol.Traits().ALPN), ServerName: (&url.URL{Host: t.request.host}).Hostname()}
	}
	if t.direct = t; spec.Behind != nil {
		if t.direct, err = newTarget(spec.Direct(), local, report); err != nil {
			return nil, err
		}
	}
	if spec.Mix != nil {
		t.menu, err = newMenu(spec, t)
		t.direct.menu = t.menu // so that a held request has the traffic's login
	}
	return t, err
}

func (t *target) requestOf(c *call) *request { return cmp.Or(c.request, t.request) }

func (t *target) newLane() lane {
	if t.discovery != nil && t.discovery.Rule != nil {
		return &routedLane{to: t, byAddress: map[string]*slot{}}
	}
	return lanes[t.clients.Protocol](t)
}

// at returns the target that is one pod, at ip:port.
func (t *target) at(address string) (*target, error) {
	pod := *t
	pod.discovery = nil
	var err error
	if pod.address, err = netip.ParseAddrPort(address); err != nil {
		return nil, fmt.Errorf("the address %q is not ip:port", address)
	}
	return &pod, nil
}

// patience is the timeout of a call that an order waits for.
func (t *target) patience() time.Duration {
	if t.clients.Timeout > 0 {
		return t.clients.Timeout.Std()
	}
	return defaultPatience
}

// answered notes the head of an answer. Only our own server is believed, or quoted, about its pod.
func (t *target) answered(c *call, status int, pod string) {
	if c.status = status; c.onHead != nil {
		c.onHead()
	}
	if t.builtIn {
		c.Backend = pod
	}
}

// judge gives a call the outcome of its whole answer.
func (t *target) judge(c *call) {
	accept := t.requestOf(c).accept
	if accept == nil {
		accept = t.clients.Accept
	}
	if c.Outcome = outcomeOf(c.status, accept); c.Outcome == lines.OK && c.seeker != nil && !c.seeker.found {
		c.fail(stageBody, failure{lines.WrongBody, "the answer lacks the text that it must contain"})
	}
}

func outcomeOf(status int, accept []string) lines.Outcome {
	if len(accept) == 0 && status >= 200 && status < 400 {
		return lines.OK
	}
	code := strconv.Itoa(status)
	for _, pattern := range accept {
		if pattern == code || pattern[1:] == "xx" && pattern[0] == code[0] {
			return lines.OK
		}
	}
	return statusOutcome(status)
}

func statusOutcome(status int) lines.Outcome {
	if status == http.StatusServiceUnavailable {
		return "503"
	}
	return lines.Outcome("status-" + strconv.Itoa(status))
}
