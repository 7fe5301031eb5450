package undo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Claim is a lab's hold on a cluster, and its way to change it.
type Claim struct {
	store        *Store
	id           string
	stopRenewing context.CancelFunc
	ended        chan struct{}
}

// Field is a value for a field. It must encode as JSON.
type Field struct {
	Path  Path
	Value any
}

// Set stores the undo of each field and then changes them all in one write.
// A field that is set twice goes back to what it was before the first time.
func (c *Claim) Set(ctx context.Context, object Object, fields ...Field) error {
	resource, err := c.store.resourceOf(object)
	if err != nil {
		return err
	}
	err = untilNoConflict(func() error {
		current, err := resource.Get(ctx, object.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		var entries []Entry
		for _, field := range fields {
			parent, err := field.Path.parent(current.Object)
			if err != nil {
				return err
			}
			entry := entryOf(object, current, field.Path)
			if err := put(parent, field); err != nil {
				return err
			}
			entry.Wrote = digestAt(current, field.Path)
			entries = append(entries, entry)
		}
		if err := c.remember(ctx, entries...); err != nil {
			return err
		}
		_, err = resource.Update(ctx, current, metav1.UpdateOptions{FieldManager: fieldManager})
		return err
	})
	if err != nil {
		return fmt.Errorf("change %s: %w", object, err)
	}
	return nil
}

// entryOf returns the undo that leaves a field as it is now.
func entryOf(object Object, current *unstructured.Unstructured, path Path) Entry {
	entry := Entry{Object: object, UID: current.GetUID(), Path: path, Owners: ownersOf(current.GetManagedFields(), path)}
	parent, _ := path.parent(current.Object) // with no parent, there is no value
	if was, has := parent[path.last()]; has {
		entry.Was, _ = json.Marshal(was) // it came from JSON
	}
	return entry
}

// Lend stores the undo of a field that the caller is about to put under an autoscaler.
func (c *Claim) Lend(ctx context.Context, object Object, path Path) error {
	resource, err := c.store.resourceOf(object)
	if err != nil {
		return err
	}
	current, err := resource.Get(ctx, object.Name, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("read %s: %w", object, err)
	}
	entry := entryOf(object, current, path)
	entry.Lent = true
	return c.remember(ctx, entry)
}

// Creating stores the deletion of an object that the caller is about to create.
// It refuses one that exists, since that is not the lab's to delete.
func (c *Claim) Creating(ctx context.Context, object Object) error {
	resource, err := c.store.resourceOf(object)
	if err != nil {
		return err
	}
	switch _, err := resource.Get(ctx, object.Name, metav1.GetOptions{}); {
	case err == nil:
		return fmt.Errorf("%s already exists: delete it if it is not needed", object)
	case !apierrors.IsNotFound(err):
		return fmt.Errorf("look for %s: %w", object, err)
	}
	return c.remember(ctx, Entry{Object: object})
}

func (c *Claim) remember(ctx context.Context, added ...Entry) error {
	if err := c.check(); err != nil {
		return err
	}
	err := c.store.editLedger(ctx, func(entries []Entry) []Entry {
		for _, entry := range added {
			if i := slices.IndexFunc(entries, entry.same); i >= 0 {
				entries[i].Wrote = entry.Wrote
			} else {
				entries = append(entries, entry)
			}
		}
		return entries
	})
	if err != nil {
		return fmt.Errorf("store the undo: %w", err)
	}
	return nil
}

// Undo puts back these fields of an object in one write or, given none, deletes
// the object if the lab created it. It reports whether there was anything to undo.
func (c *Claim) Undo(ctx context.Context, object Object, paths ...Path) (bool, error) {
	if len(paths) == 0 {
		paths = []Path{nil}
	}
	undone, err := c.undo(ctx, func(entry Entry) bool {
		return entry.Object == object && slices.ContainsFunc(paths, func(path Path) bool { return slices.Equal(path, entry.Path) })
	})
	return len(undone) > 0, err
}

// UndoAll applies every stored undo, whoever stored it, and returns those that
// it applied. One that fails stays stored, and does not hold up the others.
func (c *Claim) UndoAll(ctx context.Context) ([]Entry, error) {
	return c.undo(ctx, func(Entry) bool { return true })
}

func (c *Claim) undo(ctx context.Context, wanted func(Entry) bool) ([]Entry, error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	entries, err := c.store.Entries(ctx)
	if err != nil {
		return nil, err
	}
	undone, err := c.store.apply(ctx, slices.DeleteFunc(entries, func(e Entry) bool { return !wanted(e) }))
	if len(undone) == 0 {
		return nil, err
	}
	return undone, errors.Join(err, c.store.editLedger(ctx, func(entries []Entry) []Entry {
		return slices.DeleteFunc(entries, func(e Entry) bool { return slices.ContainsFunc(undone, e.same) })
	}))
}

// Release undoes all that is still stored, and frees the cluster. Give it a context that is still live.
func (c *Claim) Release(ctx context.Context) error {
	_, undoErr := c.UndoAll(ctx)
	if errors.Is(undoErr, ErrLost) {
		return nil // the next holder undoes it, and the context from Acquire has told of the loss
	}
	return errors.Join(undoErr, c.Free(ctx))
}

// Free gives up the cluster and leaves any stored undo to the next holder.
func (c *Claim) Free(ctx context.Context) error {
	c.stopRenewing()
	<-c.ended
	err := c.rewriteLease(ctx, func(l lease) {
		l.SetAnnotations(nil)
		delete(l.Object, "spec")
	})
	if err != nil && !errors.Is(err, ErrLost) {
		return fmt.Errorf("free the cluster: %w", err)
	}
	return nil
}

// check keeps a claim that has ended away from the next holder's entries.
func (c *Claim) check() error {
	select {
	case <-c.ended:
		return ErrLost
	default:
		return nil
	}
}
