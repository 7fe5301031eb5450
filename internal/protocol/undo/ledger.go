package undo

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
)

const (
	ledgerName = "undo"
	ledgerKey  = "entries.json"
)

var configMaps = schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}

// Entry is the undo of one change: a field to put back or, with no Path, an object to delete.
type Entry struct {
	Object Object `json:"object"`
	// UID keeps a field from being put into a later object of the same name.
	UID  types.UID `json:"uid,omitempty"`
	Path Path      `json:"path,omitempty"`
	// Was is empty if the field was absent.
	Was json.RawMessage `json:"was,omitempty"`
	// Owners are the field's managers before the change, each with only its share of Path.
	Owners []metav1.ManagedFieldsEntry `json:"owners,omitempty"`
	// Wrote is a digest of the lab's value. A change that only takes something out leaves the lab no managed field.
	Wrote string `json:"wrote,omitempty"`
	// Lent says that an autoscaler of the lab changes the field, in the name of Kubernetes' own controller.
	Lent bool `json:"lent,omitempty"`
}

// String says what undoing it does.
func (e Entry) String() string {
	const longestShown = 12 // a longer value may be a hook's command
	switch {
	case len(e.Path) == 0:
		return "delete " + e.Object.String()
	case len(e.Was) == 0:
		return fmt.Sprintf("remove %s from %s", e.Path, e.Object)
	case len(e.Was) <= longestShown:
		return fmt.Sprintf("set %s of %s back to %s", e.Path, e.Object, e.Was)
	}
	return fmt.Sprintf("put back %s of %s", e.Path, e.Object)
}

// same tells a later object of the same name apart, since each needs an undo of its own.
func (e Entry) same(other Entry) bool {
	return e.Object == other.Object && e.UID == other.UID && slices.Equal(e.Path, other.Path)
}

// Entries returns the stored undos, oldest first.
func (s *Store) Entries(ctx context.Context) ([]Entry, error) {
	_, entries, err := s.readLedger(ctx)
	return entries, err
}

// readLedger gives a nil ConfigMap if there is none yet.
func (s *Store) readLedger(ctx context.Context) (*unstructured.Unstructured, []Entry, error) {
	ledger, err := s.client.Resource(configMaps).Namespace(Namespace).Get(ctx, ledgerName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil, nil
	}
	if err != nil {
		return nil, nil, fmt.Errorf("read the stored undos: %w", err)
	}
	var entries []Entry
	if text, _, _ := unstructured.NestedString(ledger.Object, "data", ledgerKey); text != "" {
		if err := json.Unmarshal([]byte(text), &entries); err != nil {
			return nil, nil, fmt.Errorf("the stored undos cannot be read (%w): undo by hand what configmap/%s in namespace %s lists, and delete it",
				err, ledgerName, Namespace)
		}
	}
	return ledger, entries, nil
}

func (s *Store) editLedger(ctx context.Context, edit func([]Entry) []Entry) error {
	return untilNoConflict(func() error {
		ledger, entries, err := s.readLedger(ctx)
		if err != nil {
			return err
		}
		text, err := json.Marshal(edit(entries))
		if err != nil {
			return err
		}
		data := map[string]any{ledgerKey: string(text)}
		client := s.client.Resource(configMaps).Namespace(Namespace)
		if ledger == nil {
			ledger = newObject("v1", "ConfigMap", Namespace, ledgerName)
			ledger.Object["data"] = data
			_, err = client.Create(ctx, ledger, metav1.CreateOptions{})
			return err
		}
		ledger.Object["data"] = data
		_, err = client.Update(ctx, ledger, metav1.UpdateOptions{})
		return err
	})
}

// untilNoConflict repeats a read and write that lost a race. During a rollout, a
// controller rewrites the status many times a second.
func untilNoConflict(attempt func() error) error {
	return retry.RetryOnConflict(wait.Backoff{Steps: 30, Duration: 10 * time.Millisecond, Factor: 1.1, Jitter: 1}, attempt)
}
