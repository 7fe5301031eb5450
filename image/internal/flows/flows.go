// Package flows follows a Service's connections in this node's conntrack table.
//
// A dump of that table holds up packets while it walks the buckets, which all
// nodes share. So entries are learnt from events, and then asked for one by one.
package flows

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"strings"
	"sync"

	"github.com/mdlayher/netlink"
	"github.com/ti-mo/conntrack"
	"golang.org/x/sys/unix"

	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// Follower emits the lines about one Service's connections.
type Follower struct {
	node    string
	service netip.AddrPort
	emit    func(lines.Line)

	mu       sync.Mutex
	begun    []*flow  // since the last sweep
	backends []string // nil until they are known
}

// New returns a follower that has not started.
func New(node string, service netip.AddrPort, emit func(lines.Line)) *Follower {
	return &Follower{node: node, service: service, emit: emit}
}

// Available says why this node gives no conntrack events, or gives nil.
func Available() error {
	const setting = "/proc/sys/net/netfilter/nf_conntrack_events"
	value, err := os.ReadFile(setting)
	if err != nil {
		return fmt.Errorf("the kernel has no conntrack events: %w", err)
	}
	if strings.TrimSpace(string(value)) == "0" {
		return errors.New("conntrack events are off: set the node's net.netfilter.nf_conntrack_events to 1")
	}
	table, err := conntrack.Dial(nil)
	if err != nil {
		return err
	}
	defer table.Close()
	if _, err := table.StatsGlobal(); err != nil {
		return fmt.Errorf("conntrack does not answer on netlink (load the module nf_conntrack_netlink): %w", err)
	}
	return nil
}

// SetBackends tells which backends the node's rules list, so that entries for others are stale.
func (f *Follower) SetBackends(backends []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.backends = backends
}

// Start follows the connections that begin from now on, until ctx ends.
func (f *Follower) Start(ctx context.Context) error {
	events, err := subscribe(f.service.Addr())
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = events.Close() })
	table, err := conntrack.Dial(nil)
	if err != nil {
		return err
	}
	go f.receive(ctx, events)
	go f.sweep(ctx, table)
	return nil
}

// receive reads the socket itself, since the library's listener ends at an overflow.
func (f *Follower) receive(ctx context.Context, events *netlink.Conn) {
	for {
		messages, err := events.Receive()
		if ctx.Err() != nil {
			return
		}
		if errors.Is(err, unix.ENOBUFS) {
			f.emit(&lines.Drops{Head: lines.Head{T: clock.Now()}, Node: f.node, Grown: map[string]uint64{"LabConntrackOverflows": 1}})
		} else if err != nil {
			slog.Error("stopped following connections", "error", err)
			return
		}
		for _, message := range messages {
			var event conntrack.Event
			if event.Unmarshal(message) == nil && event.Flow != nil && isFor(f.service, *event.Flow) {
				f.began(*event.Flow)
			}
		}
	}
}

func (f *Follower) began(entry conntrack.Flow) {
	backend := source(entry.TupleReply)
	if backend == f.service { // no rule chose one
		return
	}
	now := clock.Now()
	begun := &flow{original: entry.TupleOrig, id: entry.ID, backend: backend.String(), began: now}
	f.emit(&lines.Connection{Head: lines.Head{T: now}, Node: f.node, From: source(entry.TupleOrig).String(), Backend: begun.backend})
	f.mu.Lock()
	defer f.mu.Unlock()
	f.begun = append(f.begun, begun)
}

func source(t conntrack.Tuple) netip.AddrPort {
	return netip.AddrPortFrom(t.IP.SourceAddress, t.Proto.SourcePort)
}

func isFor(service netip.AddrPort, entry conntrack.Flow) bool {
	t := entry.TupleOrig
	return t.Proto.Protocol == unix.IPPROTO_TCP && netip.AddrPortFrom(t.IP.DestinationAddress, t.Proto.DestinationPort) == service
}
