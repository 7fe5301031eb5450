package undo

import (
	"context"
	"errors"
	"log/slog"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
)

const (
	guardLooksEvery = time.Second
	// guardRetriesAfter spaces the attempts at an undo that keeps failing.
	guardRetriesAfter = 30 * time.Second
	// guardPatience bounds one round, so that a silent API server cannot hang the guard.
	guardPatience = time.Minute
)

// Guard applies the stored undos whenever the Lease has no live holder, until ctx ends.
func Guard(ctx context.Context, config *rest.Config) error {
	store, err := NewStore(config)
	if err != nil {
		return err
	}
	store.guard(ctx)
	return nil
}

func (s *Store) guard(ctx context.Context) {
	var g guardian
	for {
		round, cancel := context.WithTimeout(ctx, guardPatience)
		if err := g.round(round, s); err != nil && ctx.Err() == nil {
			slog.Error("could not undo a lab's changes", "error", err)
		}
		cancel()
		select {
		case <-ctx.Done():
			return
		case <-time.After(guardLooksEvery):
		}
	}
}

type guardian struct {
	holder pulse
	// nextSweep is when to look for entries that a lab could not undo before it left.
	nextSweep time.Time
}

func (g *guardian) round(ctx context.Context, s *Store) error {
	current, err := s.readLease(ctx)
	if err != nil {
		g.holder = pulse{} // renewals may have gone unseen
		if apierrors.IsNotFound(err) {
			return nil
		}
		return err
	}
	if _, free := g.holder.feel(current); !free {
		return nil
	}
	if current.holder() == "" {
		if time.Now().Before(g.nextSweep) {
			return nil
		}
		g.nextSweep = time.Now().Add(guardRetriesAfter)
		if entries, err := s.Entries(ctx); len(entries) == 0 {
			return err
		}
	}
	// Holding the Lease keeps a new lab from making a change that a late undo would revert.
	held, claim, err := s.take(ctx, current, guardID, "the watcher, undoing what a lab left")
	if apierrors.IsConflict(err) {
		return nil
	}
	if err != nil {
		return err
	}
	undone, err := claim.UndoAll(held)
	for _, entry := range undone {
		slog.Info("undid a change that a lab left", "undo", entry.String())
	}
	return errors.Join(err, claim.Free(ctx))
}
