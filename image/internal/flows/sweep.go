package flows

import (
	"context"
	"slices"
	"time"

	"github.com/ti-mo/conntrack"

	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

const (
	sweepEvery = 250 * time.Millisecond
	// stalledAfter, in milliseconds, is far above a handshake between nodes and
	// below the first retransmission of a SYN, which may hide the stall.
	stalledAfter = 500
	// recheckAfter, in milliseconds, bounds how long an ended connection is remembered.
	recheckAfter = 30_000
)

// tcpStates is the kernel's enum tcp_conntrack.
var tcpStates = []string{"NONE", "SYN_SENT", "SYN_RECV", "ESTABLISHED", "FIN_WAIT", "CLOSE_WAIT", "LAST_ACK", "TIME_WAIT", "CLOSE", "SYN_SENT2"}

func state(entry conntrack.Flow) string {
	if tcp := entry.ProtoInfo.TCP; tcp != nil && int(tcp.State) < len(tcpStates) {
		return tcpStates[tcp.State]
	}
	return tcpStates[0]
}

// flow is a connection whose entry may still exist.
type flow struct {
	original conntrack.Tuple
	id       uint32
	backend  string
	began    float64
	checked  float64 // zero before the first check
}

func (f *Follower) sweep(ctx context.Context, table *conntrack.Conn) {
	defer table.Close()
	var open []*flow
	for tick := time.Tick(sweepEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		f.mu.Lock()
		open, f.begun = append(open, f.begun...), nil
		backends := f.backends
		f.mu.Unlock()
		now := clock.Now()
		open = slices.DeleteFunc(open, func(c *flow) bool {
			stale := backends != nil && !slices.Contains(backends, c.backend)
			due := now-c.began >= stalledAfter && (stale || c.checked == 0 || now-c.checked >= recheckAfter)
			return due && f.check(table, c, stale)
		})
	}
}

// check emits what is notable about a connection's entry, and reports whether no more can come.
func (f *Follower) check(table *conntrack.Conn, c *flow, stale bool) (done bool) {
	entry, err := table.Get(conntrack.Flow{TupleOrig: c.original})
	// A SYN that meets a TIME_WAIT entry replaces it, so that one pins nothing.
	if err != nil || entry.ID != c.id || state(entry) == "TIME_WAIT" {
		return true
	}
	head := lines.Head{T: clock.Now()}
	seen := lines.Flow{
		Node: f.node, Client: source(c.original).String(), Backend: c.backend,
		State: state(entry), Unreplied: !entry.Status.SeenReply(),
	}
	if c.checked == 0 && (seen.State == "SYN_SENT" || seen.State == "SYN_RECV") {
		f.emit(&lines.Stalled{Head: head, Flow: seen})
	}
	if stale {
		f.emit(&lines.Stale{Head: head, Flow: seen})
	}
	c.checked = head.T
	return stale
}
