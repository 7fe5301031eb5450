package judge

import (
	"net"
	"slices"
	"strconv"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// SliceDrop is when the Service first had no ready endpoint at ip, from a stamp on.
func (s *Search) SliceDrop(ip string, from float64) *float64 {
	lacks := func(l *lines.Slice) bool {
		return !slices.ContainsFunc(l.Endpoints, func(e lines.Endpoint) bool { return e.Ready && e.IP == ip })
	}
	if before := last(s.service.Slices, from); before != nil && s.overtook(before.T) && lacks(before) {
		return &from
	}
	return when(s.service.Slices, from, lacks)
}

// overtook reports whether a change from just before a stamp counts as being at
// it. Our sources stamp events as each sees them, so an effect can be seen
// before its cause is. With no snapshot, such a change is passed by.
func (s *Search) overtook(change float64) bool {
	return !s.header.Policy.ChangesOnly && change >= s.run.Start
}

func anyReady(l *lines.Slice) bool {
	return slices.ContainsFunc(l.Endpoints, func(e lines.Endpoint) bool { return e.Ready })
}

// SliceEmpty is when the Service first had no ready endpoint, from a stamp on.
func (s *Search) SliceEmpty(from float64) *float64 {
	return when(s.service.Slices, from, func(l *lines.Slice) bool { return !anyReady(l) })
}

// SliceReady is when a change first left the Service with a ready endpoint, from a stamp on.
func (s *Search) SliceReady(from float64) *float64 { return when(s.service.Slices, from, anyReady) }

// RulesEmpty is when a node first had no backend, from a stamp on.
func (s *Search) RulesEmpty(node string, from float64) *float64 {
	return when(s.service.Rules[node], from, func(l *lines.Rules) bool { return len(l.Backends) == 0 })
}

// serves returns a test for whether an address, as ip:port, is the replica's.
func serves(replica record.Replica) func(address string) bool {
	if replica.Port != 0 {
		own := net.JoinHostPort(replica.IP, strconv.Itoa(replica.Port))
		return func(address string) bool { return address == own }
	}
	return func(address string) bool {
		host, _, _ := net.SplitHostPort(address)
		return host == replica.IP
	}
}

// Delay bounds the time that a change took: more than After, if known, and at most By.
type Delay struct {
	After *Seconds `json:"after"`
	By    Seconds  `json:"by"`
}

func (s *Search) delay(from float64, prev *float64, t float64) *Delay {
	d := &Delay{By: s.seconds(t - from)}
	if prev != nil {
		d.After = new(s.seconds(max(0, *prev-from)))
	}
	return d
}

// Propagation says how long after a stamp each node stopped routing to the
// replica. A node that never did has a nil entry. With no replica or no stamp
// the map is empty.
func (s *Search) Propagation(replica *record.Replica, from *float64) map[string]*Delay {
	delays := map[string]*Delay{}
	if replica == nil || replica.IP == "" || from == nil {
		return delays
	}
	isReplica := serves(*replica)
	lacks := func(l *lines.Rules) bool { return !slices.ContainsFunc(l.Backends, isReplica) }
	for node, router := range s.service.Routers {
		readings := router.Readings
		delays[node] = nil
		if before := last(readings, *from); before != nil && s.overtook(before.T) && lacks(before) {
			delays[node] = s.delay(*from, before.Prev, *from)
		} else if drop := first(readings, *from, lacks); drop != nil {
			delays[node] = s.delay(*from, drop.Prev, drop.T)
		}
	}
	return delays
}

// Updates says how long after a stamp the sidecar of each of the subject's pods changed its listeners.
// A policy selects no others.
func (s *Search) Updates(from *float64) map[string]*Delay {
	delays := map[string]*Delay{}
	if from == nil {
		return delays
	}
	byPod := map[string][]*lines.ListenerUpdates{}
	for _, l := range all[*lines.ListenerUpdates](s) {
		if p := s.run.Named(l.Pod, l.T); p == nil || p.Workload == s.run.Subject {
			byPod[l.Pod] = append(byPod[l.Pod], l)
		}
	}
	for pod, readings := range byPod {
		base := last(readings, *from)
		delays[pod] = nil
		if update := first(readings, *from, func(l *lines.ListenerUpdates) bool {
			return l.T > *from && l.Prev != nil && (base == nil || l.Count > base.Count)
		}); update != nil {
			delays[pod] = s.delay(*from, update.Prev, update.T)
		}
	}
	return delays
}
