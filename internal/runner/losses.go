package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kube"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/labparts"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/perform"
	"github.com/kubectl-lab/kubectl-lab/internal/wait"
)

const (
	// lostAfter is how long a part may be out of reach. A stream that is merely cut is back sooner, with no line lost.
	lostAfter = 3 * time.Second
	// replaceAfter is how long a part gets to come back by itself, before its pod is deleted.
	replaceAfter = 15 * time.Second
	checkEvery   = 250 * time.Millisecond
	mendLimit    = 2 * time.Minute
	// maxLosses bounds the losses within one step outside a run. The tally bounds those within runs.
	maxLosses = 3
)

// errLost marks the loss of a part of the lab, which spoils what was under way and says nothing of the workload.
var errLost = errors.New("the lab lost")

// labPart is a labd on which a stage depends. The watcher has no node.
type labPart struct {
	role, node string
	conn       *wire.Conn
}

func (p labPart) String() string {
	if p.node == "" {
		return "its " + p.role
	}
	return "its " + p.role + " on node " + p.node
}

// loss returns an error if the part's lines have a break, or if it has been out of reach for longer than grace.
func (p labPart) loss(grace time.Duration) error {
	switch health := p.conn.Health(); {
	case health.Restarted:
		return fmt.Errorf("%w %s, which restarted", errLost, p)
	case health.Skipped:
		return fmt.Errorf("%w some lines of %s", errLost, p)
	case !health.DownSince.IsZero() && time.Since(health.DownSince) >= grace:
		return fmt.Errorf("%w %s, which stopped answering", errLost, p)
	}
	return nil
}

func (s *stage) parts() []labPart {
	parts := []labPart{{labparts.RoleWatcher, "", s.session.system.Watcher}}
	for _, node := range s.session.nodeNames() {
		parts = append(parts, labPart{labparts.RoleAgent, node, s.session.system.Agents[node]})
	}
	for _, c := range s.clients {
		parts = append(parts, labPart{labparts.RoleClient, c.node(), c.conn})
	}
	return parts
}

// firstLoss excuses the silence of the parts on a node that the fault cuts off.
func firstLoss(parts []labPart, cutOff string, grace time.Duration) error {
	for _, p := range parts {
		if err := p.loss(grace); err != nil && (cutOff == "" || p.node != cutOff || p.conn.Health().DownSince.IsZero()) {
			return err
		}
	}
	return nil
}

type unguardedKey struct{}

// guarded does something, and ends it as soon as a part is lost. The loss then replaces
// its result, since whatever it concluded may rest on a view that had gone stale.
func (s *stage) guarded(ctx context.Context, cutOff string, do func(context.Context) error) error {
	parts := s.parts()
	watched, cancel := context.WithCancelCause(context.WithValue(ctx, unguardedKey{}, ctx))
	defer cancel(nil)
	go func() {
		for wait.For(watched, checkEvery) == nil {
			if err := firstLoss(parts, cutOff, lostAfter); err != nil {
				cancel(err)
			}
		}
	}()
	switch err := do(watched); {
	case ctx.Err() != nil:
		return err
	case errors.Is(err, wire.ErrCut):
		return cmp.Or(context.Cause(watched), firstLoss(parts, cutOff, 0), fmt.Errorf("%w a connection: %w", errLost, err))
	default:
		return cmp.Or(context.Cause(watched), firstLoss(parts, cutOff, lostAfter), err)
	}
}

// unguardedCommand lets a user's command end by itself when the lab loses a part. Half a deploy is worse than a void run.
type unguardedCommand struct{ perform.Command }

func (c unguardedCommand) Run(ctx context.Context, namespace string) error {
	deadline, bounded := ctx.Deadline()
	if outer, guarded := ctx.Value(unguardedKey{}).(context.Context); guarded && bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadlineCause(outer, deadline, errors.New("it did not end in time: raise --ready-timeout"))
		defer cancel()
	}
	return c.Command.Run(ctx, namespace)
}

// despiteLosses does something that is safe to repeat, with the lab whole, and does it again after a loss.
func (s *stage) despiteLosses(ctx context.Context, do func(context.Context) error) error {
	for losses := 1; ; losses++ {
		if err := s.mend(ctx); err != nil {
			return err
		}
		err := s.guarded(ctx, "", do)
		if !errors.Is(err, errLost) {
			return err
		}
		if s.blur(); s.ceiling > safeRate { // the traffic is the likely cause, and would be again
			s.pause(ctx)
			return s.saturated(err.Error())
		}
		if losses == maxLosses {
			return fmt.Errorf(`%w, after %d other losses: see "kubectl lab doctor"`, err, losses-1)
		}
	}
}

// mend brings back any part that is lost. The stage then needs the focus anew, since a new labd has no orders.
func (s *stage) mend(ctx context.Context) error {
	lost := slices.DeleteFunc(s.parts(), func(p labPart) bool { return p.loss(0) == nil })
	if len(lost) == 0 {
		return nil
	}
	s.blur()
	for _, p := range lost {
		s.report(fmt.Sprintf("recovering: %v", p.loss(0)))
	}
	cluster, isClient := s.session.cluster, func(p labPart) bool { return p.role == labparts.RoleClient }
	if slices.ContainsFunc(lost, isClient) {
		// New pods have no back-off, and no container that the runner still knows by an old ID.
		s.clients.close()
		if err := cluster.Client.CoreV1().Pods(s.namespace.name).DeleteCollection(ctx, deleteSoon, labparts.Select(labparts.RoleClient, "")); err != nil {
			return fmt.Errorf("replace the clients: %w", err)
		}
		if err := s.startClients(ctx); err != nil {
			return err
		}
	}
	for _, p := range slices.DeleteFunc(lost, isClient) {
		if err := s.session.regain(ctx, p); err != nil {
			return err
		}
	}
	s.report("the lab is whole again")
	return nil
}

// regain waits for an agent or the watcher, whose controller or kubelet brings it back.
func (s *Session) regain(ctx context.Context, p labPart) error {
	if err := labparts.Apply(ctx, s.cluster, s.image); err != nil { // the controller may be what was deleted
		return err
	}
	began, replaced := time.Now(), false
	return kube.Await(ctx, mendLimit, func(ctx context.Context) (_ string, err error) {
		if p.conn.Health().DownSince.IsZero() {
			p.conn.Forgive()
			return "", nil
		}
		if !replaced && time.Since(began) > replaceAfter {
			replaced, err = true, s.cluster.Client.CoreV1().Pods(labparts.Namespace).DeleteCollection(ctx, deleteSoon, labparts.Select(p.role, p.node))
		}
		return fmt.Sprintf(`the lab is still without %s (see "kubectl get pods -n %s")`, p, labparts.Namespace), err
	})
}
