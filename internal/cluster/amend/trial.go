package amend

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/undo"
)

// Trial puts drafts on the cluster. Each undo is stored before its change, so that a killed lab leaves none.
type Trial struct {
	Claim  *undo.Claim
	Client kubernetes.Interface
	// changed has the fields that are not their object's own now. One with none was created.
	changed map[undo.Object][]undo.Field
}

// Put makes the cluster have these drafts and no others. It leaves alone what already has its draft.
func (t *Trial) Put(ctx context.Context, drafts ...*Draft) error {
	wanted, budgets := map[undo.Object][]undo.Field{}, map[undo.Object]*Draft{}
	for _, d := range drafts {
		w := d.Original
		before, after, err := unstructure(w.Object, d.Object)
		if err != nil {
			return err
		}
		if fields := differences(undo.Path{"spec"}, before["spec"], after["spec"]); len(fields) > 0 {
			wanted[undo.Object{Kind: undo.Kind(w.Kind), Namespace: w.Namespace, Name: w.Name}] = fields
		}
		for _, s := range d.Services {
			wanted[undo.Object{Kind: undo.Service, Namespace: s.Namespace, Name: s.Name}] = []undo.Field{{Path: undo.Path{"spec", "publishNotReadyAddresses"}, Value: false}}
		}
		if d.Budget != nil {
			object := undo.Object{Kind: undo.Budget, Namespace: w.Namespace, Name: d.Budget.Name}
			wanted[object], budgets[object] = nil, d
		}
	}
	if err := t.undoAllBut(ctx, wanted); err != nil {
		return err
	}
	for object, fields := range wanted {
		if has, made := t.changed[object]; made && reflect.DeepEqual(has, fields) {
			continue
		}
		if err := t.make(ctx, object, fields, budgets[object]); err != nil {
			return err
		}
	}
	return nil
}

// undoAllBut undoes the changes to each object, unless the wanted ones cover them.
func (t *Trial) undoAllBut(ctx context.Context, wanted map[undo.Object][]undo.Field) (err error) {
	for object, has := range t.changed {
		var paths []undo.Path
		fields, covered := wanted[object]
		for _, field := range has {
			paths = append(paths, field.Path)
			covered = covered && slices.ContainsFunc(fields, func(f undo.Field) bool { return slices.Equal(f.Path, field.Path) })
		}
		if !covered {
			_, undoErr := t.Claim.Undo(ctx, object, paths...)
			err = errors.Join(err, undoErr)
			delete(t.changed, object)
		}
	}
	return err
}

func (t *Trial) make(ctx context.Context, object undo.Object, fields []undo.Field, budgeted *Draft) error {
	if t.changed == nil {
		t.changed = map[undo.Object][]undo.Field{}
	}
	t.changed[object] = fields
	if budgeted == nil {
		return t.Claim.Set(ctx, object, fields...)
	}
	if err := t.Claim.Creating(ctx, object); err != nil {
		return err
	}
	if _, err := t.Client.PolicyV1().PodDisruptionBudgets(object.Namespace).Create(ctx, budgeted.Budget, metav1.CreateOptions{}); err != nil {
		return fmt.Errorf("create %s: %w", object, err)
	}
	return nil
}

// differences lists the fields to set. It goes down to the settings of the workload, of its pod and of each container.
func differences(path undo.Path, before, after any) (fields []undo.Field) {
	if reflect.DeepEqual(before, after) {
		return nil
	}
	was, now := membersOf(path, before), membersOf(path, after)
	_, isList := after.([]any)
	if was == nil || now == nil || isList && !slices.Equal(slices.Sorted(maps.Keys(was)), slices.Sorted(maps.Keys(now))) {
		return []undo.Field{{Path: path, Value: after}}
	}
	keys := slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(now))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		fields = append(fields, differences(append(slices.Clip(path), key), was[key], now[key])...)
	}
	return fields
}

// membersOf returns the parts of a value by their elements of a path, or nil if it is set as a whole.
func membersOf(path undo.Path, value any) map[string]any {
	isContainers := func(at int) bool { return at > 0 && (path[at] == "containers" || path[at] == "initContainers") }
	last := len(path) - 1
	switch value := value.(type) {
	case map[string]any:
		if path[last] == "spec" || path[last] == "template" || isContainers(last-1) {
			return value
		}
	case []any:
		if isContainers(last) {
			members := map[string]any{}
			for _, container := range value {
				fields, _ := container.(map[string]any)
				members[undo.Named(fmt.Sprint(fields["name"]))] = container
			}
			return members
		}
	}
	return nil
}
