package client

import (
	"slices"
	"sync"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/pools"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// errNoPod is the fate of a call whose key has no ready pod.
var errNoPod = failure{lines.Unreachable, "the pool has no ready pod"}

// routedLane sends each call straight to the pods of its key, over a lane of each pod's own.
// Like every lane it tries once: a read that fails does not go on to another copy.
type routedLane struct {
	to *target

	mu        sync.Mutex
	byAddress map[string]*slot
	// view is the one by which the lanes were last pruned.
	view *pools.View
}

func (l *routedLane) send(c *call) {
	c.command = l.to.nextCommand()
	view := l.to.discovery.view.Load()
	owners := view.Owners(l.to.discovery.Rule, c.command.key)
	switch {
	case len(owners) == 0:
		c.fail(stageConnect, errNoPod)
	case c.command.verb == verbGet || len(owners) == 1:
		l.sendTo(c, pools.Reads(owners, c.command.key, l.to.pod))
	default:
		l.sendToAll(c, owners)
	}
}

// sendToAll waits for every pod, and gives the call the worst of their outcomes.
func (l *routedLane) sendToAll(c *call, pods []pools.Pod) {
	copies := make([]*call, len(pods))
	var sending sync.WaitGroup
	for i, pod := range pods {
		copies[i] = &call{Request: c.Request, deadline: c.deadline, command: c.command}
		sending.Go(func() { l.sendTo(copies[i], pod) })
	}
	sending.Wait()
	worst := copies[max(0, slices.IndexFunc(copies, func(sent *call) bool { return sent.Outcome != lines.OK }))]
	// Field by field, since the end of a run may be reading the call's start.
	c.Outcome, c.Error, c.To, c.Cache, c.Reused, c.Connect = worst.Outcome, worst.Error, worst.To, worst.Cache, worst.Reused, worst.Connect
	c.port.Store(worst.port.Load())
}

func (l *routedLane) sendTo(c *call, pod pools.Pod) {
	c.To = pod.Address
	s, err := l.enter(pod.Address)
	if err != nil {
		c.fail(stageConnect, failure{lines.Error, "the endpoint has no valid address"})
		return
	}
	defer s.calls.Done()
	s.send(c)
}

// enter counts a call on the lane to an address. It first retires those to pods that have left their pool.
func (l *routedLane) enter(address string) (*slot, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if view := l.to.discovery.view.Load(); view != l.view {
		l.view = view
		listed := view.Pods()
		l.retire(func(address string) bool {
			return !slices.ContainsFunc(listed, func(pod pools.Pod) bool { return pod.Address == address })
		})
	}
	if l.byAddress[address] == nil {
		pod, err := l.to.at(address)
		if err != nil {
			return nil, err
		}
		l.byAddress[address] = &slot{lane: pod.newLane()}
	}
	l.byAddress[address].calls.Add(1)
	return l.byAddress[address], nil
}

func (l *routedLane) retire(chosen func(address string) bool) {
	for address, s := range l.byAddress {
		if chosen(address) {
			s.retire()
			delete(l.byAddress, address)
		}
	}
}

func (l *routedLane) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.retire(func(string) bool { return true })
}
