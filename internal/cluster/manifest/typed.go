package manifest

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
)

// Beside returns the object with this TYPE/NAME and those that may share its namespace, as Kubernetes'
// own types. It returns none if the set lacks that object.
func (s Set) Beside(ref string) (objects []runtime.Object, _ error) {
	kind, name, _ := workload.ParseRef(ref) // a bad one matches nothing, and is reported when it is resolved
	if !slices.ContainsFunc(s, func(o object) bool { return o.GetKind() == string(kind) && o.GetName() == name }) {
		return nil, nil
	}
	namespace := s.NamespaceOf(ref)
	for _, o := range s {
		typed, err := scheme.Scheme.New(o.GroupVersionKind())
		if err != nil || o.GetKind() == "Secret" || namespace != "" && o.GetNamespace() != "" && o.GetNamespace() != namespace {
			continue // a custom resource, or one whose errors could quote a secret
		}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, typed); err != nil {
			return nil, fmt.Errorf("%s: %s cannot be applied: %w", o.origin, o, err)
		}
		objects = append(objects, typed)
	}
	return objects, nil
}
