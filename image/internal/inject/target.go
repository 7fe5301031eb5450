package inject

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/kubectl-lab/kubectl-lab/image/internal/container"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
)

// harm is one op on one target. Its methods are called in this order, never two at a time.
type harm interface {
	// stage does what is slow and has no effect yet.
	stage() error
	// apply starts the effect, as quickly as it can.
	apply() error
	// sample notes evidence that could vanish with the container.
	sample()
	// lift ends the effect, as quickly as it can. The op's restore clears up after it.
	lift() error
	// finish frees what the harm holds, and says what the kernel showed. It is
	// called even if the others were not.
	finish() evidence
}

// plain gives a harm the steps that it has no use for.
type plain struct{}

func (plain) stage() error { return nil }
func (plain) sample()      {}
func (plain) lift() error  { return nil }

type evidence struct {
	effective bool
	words     string
}

// site is where an op acts: a container, a pod's network or the node's.
type site struct {
	undo
	fault wire.NodeFault
	token string
	node  container.Node
	// ns is nil for an op on containers.
	ns *container.Netns
}

func (s *site) String() string {
	if s.Container.ID == "" {
		return "the node"
	}
	return s.Container.Pod
}

// target is a site and the harm that is planned for it.
type target struct {
	*site
	harm
	// release closes the pod's namespace.
	release func() error
}

// plan finds a fault's targets and changes nothing. Even with an error, those it returns must be finished.
func (h host) plan(e entry) ([]*target, error) {
	op := ops[e.Fault.Op]
	wanted := e.Fault.Containers
	if op.scope == wholeNode {
		wanted = []wire.Container{{}}
	}
	var targets []*target
	for _, c := range wanted {
		t := &target{site: h.site(e, undo{})}
		var err error
		if op.scope != wholeNode {
			if t.Container, err = h.find(c); err != nil {
				return targets, err
			}
		}
		if t.release, err = h.enter(op.scope, t.site); err != nil {
			return targets, err
		}
		if slices.ContainsFunc(targets, t.sameSite) {
			_ = t.release()
			continue
		}
		if t.harm, err = op.plan(t.site); err != nil {
			return targets, errors.Join(fmt.Errorf("%s: %w", t, err), t.release())
		}
		targets = append(targets, t)
	}
	return targets, nil
}

// find refuses the agent's own container: a stopped agent could undo nothing.
func (h host) find(wanted wire.Container) (container.Container, error) {
	found, err := h.node.Find(wanted)
	if err != nil {
		return found, err
	}
	processes, err := found.Processes()
	if slices.ContainsFunc(processes, func(p container.Process) bool { return p.PID == h.pid }) {
		return found, fmt.Errorf("%s is the lab's agent, which could not undo a fault of its own: choose another workload", found)
	}
	return found, err
}

func (h host) site(e entry, u undo) *site {
	return &site{undo: u, fault: e.Fault, token: e.Token, node: h.node}
}

func (t *target) sameSite(other *target) bool {
	return t.Container.ID == other.Container.ID || t.ns != nil && t.Netns == other.Netns
}

// enter gives the site the network namespace that its scope calls for.
func (h host) enter(scope scope, s *site) (release func() error, err error) {
	if scope == wholeNode {
		s.ns = h.netns
	}
	if scope != eachPod {
		return func() error { return nil }, nil
	}
	if s.ns, err = s.Container.Netns(); err != nil {
		return nil, err
	}
	switch {
	case s.ns.Inode == h.netns.Inode:
		err = fmt.Errorf("%s uses hostNetwork, so this fault would hit the whole node: choose a pod with a network of its own", s)
	case s.Netns != 0 && s.Netns != s.ns.Inode:
		err = fmt.Errorf("the former network of %s: %w", s, container.ErrGone)
	default:
		s.Netns = s.ns.Inode
		return s.ns.Close, nil
	}
	return nil, errors.Join(err, s.ns.Close())
}

// restore undoes a fault at one site. Whatever has gone took the fault with it.
func (h host) restore(e entry, u undo) error {
	op, s := ops[e.Fault.Op], h.site(e, u)
	if op.restore == nil {
		return nil
	}
	release, err := h.enter(op.scope, s)
	if err == nil {
		err = errors.Join(op.restore(s), release())
	}
	if unlessGone(err) != nil {
		return fmt.Errorf("%s: %w", s, err)
	}
	return nil
}

func unlessGone(err error) error {
	if errors.Is(err, container.ErrGone) {
		return nil
	}
	return err
}

// together takes one step on all targets at once. One that fails holds up no other.
func together(targets []*target, step func(*target) error) error {
	errs := make([]error, len(targets))
	var steps sync.WaitGroup
	for i, t := range targets {
		steps.Go(func() {
			if err := step(t); err != nil {
				errs[i] = fmt.Errorf("%s: %w", t, err)
			}
		})
	}
	steps.Wait()
	return errors.Join(errs...)
}

// finish sums up the evidence. One target that shows an effect is enough, since
// kept connections may all go to one replica of several.
func finish(targets []*target) (effective bool, words string) {
	var parts []string
	for _, t := range targets {
		seen := t.finish()
		_ = t.release()
		effective = effective || seen.effective
		parts = append(parts, fmt.Sprintf("%s: %s", t, seen.words))
	}
	return effective, strings.Join(parts, "; ")
}
