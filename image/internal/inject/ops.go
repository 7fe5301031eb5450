package inject

import (
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
)

// Bounds on an order, so that a wrong unit cannot make a fault that lasts for ever.
const (
	longestFault = 24 * time.Hour
	longestWait  = time.Hour
)

// scope is what an op takes as one target.
type scope int

const (
	eachContainer scope = iota
	eachPod             // the pod's network namespace
	wholeNode           // the node's network namespace
)

// op is one kind of harm.
type op struct {
	scope scope
	// instant says that the fault is over once it is applied.
	instant bool
	// exclusive says that a second fault would take the first one's work for the former state.
	exclusive bool
	// check, if set, validates the fields of the order that only this op reads.
	check func(wire.NodeFault) error
	// plan changes nothing, and notes in the site's undo what restore needs.
	plan func(*site) (harm, error)
	// restore, if set, undoes any part of the harm, or none, and may be repeated.
	restore func(*site) error
}

var ops = map[wire.NodeOp]op{
	wire.OpKill:     {instant: true, plan: planKill},
	wire.OpExhaust:  {instant: true, plan: planExhaust},
	wire.OpStop:     {exclusive: true, plan: planStop, restore: resume},
	wire.OpSeam:     {check: checkSeam, plan: planSeam},
	wire.OpThrottle: {exclusive: true, check: checkThrottle, plan: planThrottle, restore: restoreQuota},
	wire.OpRetries:  {scope: eachPod, exclusive: true, check: checkRetries, plan: planRetries, restore: restoreRetries},
	wire.OpDrop:     {scope: eachPod, plan: planDrop, restore: deleteTables},
	wire.OpReset:    {scope: eachPod, plan: planReset, restore: deleteTables},
	wire.OpForget:   {scope: eachPod, check: checkForget, plan: planForget, restore: deleteTables},
	wire.OpDelay:    {scope: eachPod, exclusive: true, check: checkDelay, plan: planDelay, restore: removeDelay},
	wire.OpIsolate:  {scope: wholeNode, plan: planIsolate, restore: deleteTables},
}

func validate(fault wire.NodeFault) error {
	op, known := ops[fault.Op]
	switch {
	case !known:
		return fmt.Errorf("this agent does not know the fault %q: use the labd that came with the plugin", fault.Op)
	case fault.ID == "":
		return errors.New("a fault needs an ID, by which it is undone")
	case op.scope == wholeNode && len(fault.Containers)+len(fault.Peers) > 0:
		return fmt.Errorf("%s acts on the whole node, and takes no containers or peers", fault.Op)
	case op.scope != wholeNode && len(fault.Containers) == 0:
		return fmt.Errorf("%s needs a container to act on", fault.Op)
	case !op.instant && (fault.For.Std() < time.Millisecond || fault.For.Std() > longestFault):
		return fmt.Errorf("a fault lasts from 1ms to %s, not %s", longestFault, fault.For)
	case fault.At < 0 || fault.At > clock.Now()+clock.Millis(longestWait):
		return fmt.Errorf("the stamp %.0f is not within the next hour of the node's clock, which reads %.0f", fault.At, clock.Now())
	}
	for _, peer := range fault.Peers {
		if _, err := netip.ParseAddr(peer); err != nil {
			return fmt.Errorf("the peer %q is not an IP address", peer)
		}
	}
	if op.check == nil {
		return nil
	}
	return op.check(fault)
}

// clash says why a fault cannot begin while another is in force.
func clash(fault, other wire.NodeFault) error {
	if fault.ID == other.ID {
		return fmt.Errorf("the fault %q is already in force", fault.ID)
	}
	op := ops[fault.Op]
	if !op.exclusive || fault.Op != other.Op {
		return nil
	}
	for _, mine := range fault.Containers {
		for _, theirs := range other.Containers {
			if mine.ID == theirs.ID || op.scope == eachPod && mine.Namespace == theirs.Namespace && mine.Pod == theirs.Pod {
				return fmt.Errorf("%s is already in force on %s as the fault %q: let it end, or run kubectl lab heal", fault.Op, mine.Pod, other.ID)
			}
		}
	}
	return nil
}
