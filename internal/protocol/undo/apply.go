package undo

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	apijson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/dynamic"
)

// apply undoes entries object by object, the newest first, and returns those that are done with.
func (s *Store) apply(ctx context.Context, entries []Entry) (undone []Entry, err error) {
	for len(entries) > 0 {
		object := entries[len(entries)-1].Object
		var own, others []Entry
		for _, entry := range entries {
			if entry.Object == object {
				own = append(own, entry)
			} else {
				others = append(others, entry)
			}
		}
		if failure := s.applyTo(ctx, object, own); failure == nil || apierrors.IsNotFound(failure) {
			undone = append(undone, own...)
		} else {
			err = errors.Join(err, fmt.Errorf("could not %s: %w", own[0], failure))
		}
		entries = others
	}
	return undone, err
}

func (s *Store) applyTo(ctx context.Context, object Object, entries []Entry) error {
	resource, err := s.resourceOf(object)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(entries, func(e Entry) bool { return len(e.Path) == 0 }) {
		err := resource.Delete(ctx, object.Name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
		if apierrors.IsConflict(err) {
			return nil // a namespace that is already being emptied
		}
		return err
	}
	// Two writes, because any write that changes a value takes that field over.
	if err := rewrite(ctx, resource, entries, restoreValue); err != nil {
		return err
	}
	return rewrite(ctx, resource, entries, func(current *unstructured.Unstructured, entry Entry) error {
		current.SetManagedFields(handBack(current.GetManagedFields(), entry))
		return nil
	})
}

// rewrite applies change for each entry that is still the lab's to undo, and writes the object if that changed it.
func rewrite(ctx context.Context, resource dynamic.ResourceInterface, entries []Entry, change func(*unstructured.Unstructured, Entry) error) error {
	return untilNoConflict(func() error {
		current, err := resource.Get(ctx, entries[0].Object.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		changed := false
		for _, entry := range slices.Backward(entries) {
			if entry.UID != current.GetUID() || takenOver(current, entry) {
				continue
			}
			if err := change(current, entry); err != nil {
				return err
			}
			changed = true
		}
		if changed {
			_, err = resource.Update(ctx, current, metav1.UpdateOptions{FieldManager: fieldManager})
		}
		return err
	})
}

// takenOver reports whether somebody else has set the field since. Their word then stands.
func takenOver(current *unstructured.Unstructured, entry Entry) bool {
	owners := ownersOf(current.GetManagedFields(), entry.Path)
	untouched := entry.Wrote == digestAt(current, entry.Path) &&
		slices.EqualFunc(owners, entry.Owners, func(a, b metav1.ManagedFieldsEntry) bool { return a.Manager == b.Manager })
	return len(owners) > 0 && !slices.ContainsFunc(owners, entry.isOurs) && !untouched
}

func digestAt(object *unstructured.Unstructured, path Path) string {
	parent, _ := path.parent(object.Object)      // with no parent, there is no value
	text, _ := json.Marshal(parent[path.last()]) // it came from JSON
	return fmt.Sprintf("%.8x", sha256.Sum256(text))
}

func restoreValue(current *unstructured.Unstructured, entry Entry) error {
	parent, err := entry.Path.parent(current.Object)
	if err != nil {
		return nil //nolint:nilerr // the field went with whatever held it
	}
	if len(entry.Was) == 0 {
		delete(parent, entry.Path.last())
		return nil
	}
	return put(parent, Field{entry.Path, entry.Was})
}

// put sets a field in the form that an unstructured object needs.
func put(parent map[string]any, field Field) error {
	text, err := json.Marshal(field.Value)
	if err != nil {
		return err
	}
	var value any
	if err := apijson.Unmarshal(text, &value); err != nil {
		return err
	}
	parent[field.Path.last()] = value
	return nil
}
