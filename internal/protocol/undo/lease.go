package undo

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
)

const (
	leaseName = "kubectl-lab"
	// holderNote is the annotation that says, for people, who holds the Lease.
	holderNote = "kubectl-lab/holder"
	// guardID holds the Lease only for as long as undoing takes, so a lab waits for it.
	guardID = "watcher"

	renewEvery = time.Second
	// A holder gives up before the others do, so that two never act at once.
	giveUpAfter = 8 * time.Second
	expireAfter = 10 * time.Second
	lookEvery   = 250 * time.Millisecond
)

var leases = schema.GroupVersionResource{Group: "coordination.k8s.io", Version: "v1", Resource: "leases"}

// ErrLost says that the Lease could not be renewed, or has passed to another holder.
var ErrLost = errors.New("the lab lost its claim on the cluster, and its changes are being undone")

// HeldError says that a live lab holds the cluster.
type HeldError struct {
	// Holder is the other lab's own description. It is untrusted text.
	Holder string
	Since  time.Time
}

func (e *HeldError) Error() string {
	return fmt.Sprintf("another lab holds this cluster, and two would spoil each other's timing: %q, since %s; wait for it, or stop it",
		e.Holder, e.Since.Local().Format(time.TimeOnly))
}

// lease is the Lease as it was last read or written.
type lease struct{ *unstructured.Unstructured }

func newLease() lease {
	return lease{newObject("coordination.k8s.io/v1", "Lease", Namespace, leaseName)}
}

func newObject(apiVersion, kind, namespace, name string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetAPIVersion(apiVersion)
	object.SetKind(kind)
	object.SetNamespace(namespace)
	object.SetName(name)
	return object
}

func (l lease) text(field string) string {
	text, _, _ := unstructured.NestedString(l.Object, "spec", field)
	return text
}

func (l lease) holder() string { return l.text("holderIdentity") }

func (l lease) heldError() error {
	since, _ := time.Parse(time.RFC3339, l.text("acquireTime")) // it only adorns the message
	return &HeldError{Holder: l.GetAnnotations()[holderNote], Since: since}
}

func (l lease) giveTo(id, note string) {
	l.SetAnnotations(map[string]string{holderNote: note})
	l.Object["spec"] = map[string]any{
		"holderIdentity": id, "leaseDurationSeconds": int64(expireAfter.Seconds()),
		"acquireTime": microNow(), "renewTime": microNow(),
	}
}

func microNow() string { return time.Now().UTC().Format(metav1.RFC3339Micro) }

// pulse tells a live holder from a dead one by whether the Lease changes. The
// times in it are of no use for that: they come from another machine's clock.
type pulse struct {
	renewed string
	since   time.Time
}

// feel reports whether the Lease has changed since the last call, and whether it is there for the taking.
func (p *pulse) feel(l lease) (changed, free bool) {
	if renewed := l.holder() + l.text("renewTime"); p.since.IsZero() || renewed != p.renewed {
		changed = !p.since.IsZero()
		p.renewed, p.since = renewed, time.Now()
	}
	return changed, l.holder() == "" || time.Since(p.since) >= expireAfter
}

func (s *Store) leases() dynamic.ResourceInterface {
	return s.client.Resource(leases).Namespace(Namespace)
}

func (s *Store) readLease(ctx context.Context) (lease, error) {
	object, err := s.leases().Get(ctx, leaseName, metav1.GetOptions{})
	return lease{object}, err
}

// Acquire claims the cluster, in which Namespace must exist, for the lab that note
// describes. If a live lab holds it, the error is a *HeldError. For a dead one it
// waits, and calls waiting once.
//
// The returned context ends with ErrLost if the claim is lost. The claim itself
// outlasts ctx, so that changes can be undone after an interrupt: Release it.
func (s *Store) Acquire(ctx context.Context, note string, waiting func(string)) (context.Context, *Claim, error) {
	var holder pulse
	for told := false; ; {
		current, err := s.readLease(ctx)
		if apierrors.IsNotFound(err) {
			current, err = s.createLease(ctx)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("claim the cluster: %w", err)
		}
		switch changed, free := holder.feel(current); {
		case free:
			held, claim, err := s.take(ctx, current, rand.Text(), note)
			if !apierrors.IsConflict(err) {
				return held, claim, err
			}
		case changed && current.holder() != guardID:
			return nil, nil, current.heldError()
		case !told && time.Since(holder.since) > 2*renewEvery:
			told = true
			waiting(fmt.Sprintf("Waiting up to %s for the claim of a lab that has gone silent to expire", expireAfter))
		}
		select {
		case <-ctx.Done():
			return nil, nil, context.Cause(ctx)
		case <-time.After(lookEvery):
		}
	}
}

// createLease creates a Lease with no holder.
func (s *Store) createLease(ctx context.Context) (lease, error) {
	_, err := s.leases().Create(ctx, newLease().Unstructured, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return lease{}, err
	}
	return s.readLease(ctx)
}

func (s *Store) take(ctx context.Context, current lease, id, note string) (context.Context, *Claim, error) {
	current.giveTo(id, note)
	if _, err := s.leases().Update(ctx, current.Unstructured, metav1.UpdateOptions{}); err != nil {
		return nil, nil, fmt.Errorf("claim the cluster: %w", err)
	}
	held, lose := context.WithCancelCause(ctx)
	renewing, stop := context.WithCancel(context.WithoutCancel(ctx))
	claim := &Claim{store: s, id: id, stopRenewing: stop, ended: make(chan struct{})}
	go func() {
		err := claim.keepRenewing(renewing)
		close(claim.ended)
		lose(err)
	}()
	return held, claim, nil
}

// keepRenewing returns nil when ctx ends, and ErrLost if the claim does first.
func (c *Claim) keepRenewing(ctx context.Context) error {
	ticker := time.NewTicker(renewEvery)
	defer ticker.Stop()
	for deadline := time.Now().Add(giveUpAfter); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		began := time.Now()
		attempt, cancel := context.WithDeadline(ctx, deadline)
		err := c.rewriteLease(attempt, func(l lease) {
			_ = unstructured.SetNestedField(l.Object, microNow(), "spec", "renewTime") // spec is a map, since it has a holder
		})
		cancel()
		switch {
		case err == nil:
			deadline = began.Add(giveUpAfter)
		case errors.Is(err, ErrLost):
			return err
		case ctx.Err() == nil && !time.Now().Before(deadline):
			return fmt.Errorf("%w: it could not renew the Lease for %s (%w)", ErrLost, giveUpAfter, err)
		}
	}
}

// rewriteLease changes the Lease if it is still the claim's.
func (c *Claim) rewriteLease(ctx context.Context, change func(lease)) error {
	return untilNoConflict(func() error {
		current, err := c.store.readLease(ctx)
		if apierrors.IsNotFound(err) || err == nil && current.holder() != c.id {
			return ErrLost
		}
		if err != nil {
			return err
		}
		change(current)
		_, err = c.store.leases().Update(ctx, current.Unstructured, metav1.UpdateOptions{})
		return err
	})
}
