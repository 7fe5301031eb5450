package undo

import (
	"errors"
	"strconv"
	"sync/atomic"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/applyconfigurations"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/kubernetes/scheme"
	k8stesting "k8s.io/client-go/testing"
	"sigs.k8s.io/yaml"
)

var typeConverter = applyconfigurations.NewTypeConverter(scheme.Scheme)

// fakeAPI has what the undos rely on in an API server: its real field manager, and resource versions.
type fakeAPI struct {
	t       *testing.T
	tracker k8stesting.ObjectTracker
	version atomic.Int64
}

func newFakeAPI(t *testing.T) *fakeAPI {
	return &fakeAPI{t: t, tracker: k8stesting.NewFieldManagedObjectTracker(scheme.Scheme, scheme.Codecs.UniversalDecoder(), typeConverter)}
}

// store returns one party's connection. Each of its requests that refuse returns an error for fails.
func (a *fakeAPI) store(refuse func(k8stesting.Action) error) *Store {
	client := dynamicfake.NewSimpleDynamicClient(runtime.NewScheme())
	client.PrependReactor("*", "*", func(action k8stesting.Action) (bool, runtime.Object, error) {
		if refuse != nil {
			if err := refuse(action); err != nil {
				return true, nil, err
			}
		}
		object, err := a.serve(action)
		if object == nil || err != nil {
			return true, nil, err
		}
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
		return true, &unstructured.Unstructured{Object: fields}, err
	})
	return &Store{client}
}

func (a *fakeAPI) serve(action k8stesting.Action) (runtime.Object, error) {
	resource, namespace := action.GetResource(), action.GetNamespace()
	switch action := action.(type) {
	case k8stesting.GetActionImpl:
		return a.tracker.Get(resource, namespace, action.Name)
	case k8stesting.DeleteActionImpl:
		return nil, a.tracker.Delete(resource, namespace, action.Name)
	case k8stesting.CreateActionImpl:
		return action.Object, a.tracker.Create(resource, a.typed(action.Object), namespace)
	case k8stesting.UpdateActionImpl:
		sent := action.Object.(*unstructured.Unstructured)
		stored, err := a.tracker.Get(resource, namespace, sent.GetName())
		if err != nil {
			return nil, err
		}
		if stored.(metav1.Object).GetResourceVersion() != sent.GetResourceVersion() {
			return nil, apierrors.NewConflict(resource.GroupResource(), sent.GetName(), errors.New("it has changed"))
		}
		return sent, a.tracker.Update(resource, a.typed(sent), namespace, action.UpdateOptions)
	}
	return nil, errors.New("the fake does not serve " + action.GetVerb())
}

func (a *fakeAPI) typed(sent runtime.Object) runtime.Object {
	object, err := scheme.Scheme.New(sent.GetObjectKind().GroupVersionKind())
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(sent.(*unstructured.Unstructured).Object, object)
	}
	if err != nil {
		panic(err)
	}
	object.(metav1.Object).SetResourceVersion(strconv.FormatInt(a.version.Add(1), 10))
	return object
}

// apply is a server-side apply.
func (a *fakeAPI) apply(manager string, force bool, manifest string) error {
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(manifest), object); err != nil {
		a.t.Fatal(err)
	}
	return a.tracker.Apply(resources[Kind(object.GetKind())], object, object.GetNamespace(), metav1.PatchOptions{FieldManager: manager, Force: &force})
}

// describe gives an object's spec and who owns which field, or "gone".
func (a *fakeAPI) describe(object Object) string {
	resource, _ := a.store(nil).resourceOf(object)
	current, err := resource.Get(a.t.Context(), object.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return "gone"
	}
	must(a.t, err)
	owners := map[string]fieldSet{}
	for _, manager := range current.GetManagedFields() {
		owners[manager.Manager] = setOf(manager)
	}
	text, err := yaml.Marshal([]any{current.Object["spec"], owners})
	must(a.t, err)
	return string(text)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
