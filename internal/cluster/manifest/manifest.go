// Package manifest reads a user's manifests, renders their kustomizations, and applies them.
package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/yamlfile"
)

// Set is the objects of some manifests, in the order in which to apply them.
type Set []object

type object struct {
	*unstructured.Unstructured
	// origin is the file and line.
	origin string
	// template is the file that Helm or Kustomize took it from, if either did.
	template string
}

func (o object) String() string { return strings.ToLower(o.GetKind()) + "/" + o.GetName() }

// Read reads files, folders and Stdin. It finds every mistake before anything is applied.
func Read(sources []string, stdin io.Reader) (Set, error) {
	var set Set
	var mistakes []error
	for _, source := range sources {
		files, err := filesToApply(source, stdin)
		mistakes = append(mistakes, err)
		for _, file := range files {
			objects, err := parse(file)
			set, mistakes = append(set, objects...), append(mistakes, err)
		}
	}
	if err := errors.Join(mistakes...); err != nil {
		return nil, err
	}
	if len(sources) > 0 && len(set) == 0 {
		return nil, fmt.Errorf("%s holds no Kubernetes object: check the command or the path that gave it", strings.Join(sources, ", "))
	}
	slices.SortStableFunc(set, func(a, b object) int { return cmp.Compare(rank(a), rank(b)) })
	return set, nil
}

func parse(file File) (Set, error) {
	var set Set
	var mistakes []error
	roots, unread := yamlfile.Documents(file.Name, file.Data)
	templates := yamlfile.TemplatesIn(file.Data)
	for _, root := range roots {
		origin := file.Name
		if !file.Rendered {
			origin += fmt.Sprintf(":%d", root.Line)
		}
		objects, err := objectsOf(root)
		if err != nil {
			mistakes = append(mistakes, fmt.Errorf("%s: %w", origin, err))
		}
		for _, found := range objects {
			if !skipped(found) {
				set = append(set, object{found, origin, templates.Of(root)})
			}
		}
	}
	return set, errors.Join(append(mistakes, unread)...)
}

// objectsOf reads an object or a List. Its errors quote nothing, since the object may be a Secret.
func objectsOf(node *yaml.Node) ([]*unstructured.Unstructured, error) {
	errNoObject := errors.New("this is not a Kubernetes object: it needs apiVersion, kind and metadata.name")
	data, err := yamlfile.JSON(node)
	if err != nil {
		return nil, err
	}
	decoded, err := runtime.Decode(unstructured.UnstructuredJSONScheme, data)
	if err != nil {
		return nil, errNoObject
	}
	var objects []*unstructured.Unstructured
	switch decoded := decoded.(type) {
	case *unstructured.Unstructured:
		objects = append(objects, decoded)
	case *unstructured.UnstructuredList:
		for i := range decoded.Items {
			objects = append(objects, &decoded.Items[i])
		}
	}
	for _, o := range objects {
		if o.GetKind() == "Kustomization" && o.GetName() == "" {
			return nil, errors.New(`this is a Kustomization: name its folder with -k`)
		}
		if o.GetAPIVersion() == "" || o.GetKind() == "" || o.GetName() == "" {
			return nil, errNoObject
		}
	}
	return objects, nil
}

// skipped reports whether an object is a Helm hook that an install would not run, such as a test.
func skipped(o *unstructured.Unstructured) bool {
	hooks, isHook := o.GetAnnotations()["helm.sh/hook"]
	return isHook && !strings.Contains(hooks, "install")
}

// rank puts first what other objects cannot be created without, and last what starts pods.
func rank(o object) int {
	switch o.GetKind() {
	case "Namespace", "CustomResourceDefinition":
		return 0
	case "Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "Job", "Pod":
		return 2
	}
	return 1
}

// Controllers returns the set's Deployments and other controllers, with only
// their kinds and names. An empty namespace is the default one.
func (s Set) Controllers() []*workload.Controller {
	var controllers []*workload.Controller
	for _, o := range s {
		kind := workload.Kind(o.GetKind())
		if kind.IsController() && o.GetAPIVersion() == kind.APIVersion() {
			controllers = append(controllers, &workload.Controller{Kind: kind, Namespace: o.GetNamespace(), Name: o.GetName()})
		}
	}
	return controllers
}

// Refs names the objects of a kind, such as httproute/shop.
func (s Set) Refs(kind string) (refs []string) {
	for _, o := range s {
		if o.GetKind() == kind {
			refs = append(refs, o.String())
		}
	}
	return refs
}

// OnlyRef returns the TYPE/NAME of the one workload in the set, or asks for one.
func (s Set) OnlyRef() (string, error) {
	var refs []string
	for _, controller := range s.Controllers() {
		refs = append(refs, controller.Ref())
	}
	switch len(refs) {
	case 0:
		return "", errors.New("the manifests have no Deployment, StatefulSet or DaemonSet: name the workload to test, as TYPE/NAME")
	case 1:
		return refs[0], nil
	}
	return "", fmt.Errorf("the manifests have several workloads: name the one to test, from %s", strings.Join(refs, ", "))
}

// NamespaceOf returns the namespace that the set gives the object with this TYPE/NAME, if any.
func (s Set) NamespaceOf(ref string) string {
	if o, found := s.named(ref); found {
		return o.GetNamespace()
	}
	return ""
}

// TemplateOf returns the file that Helm or Kustomize took the object with this TYPE/NAME from, if either did.
func (s Set) TemplateOf(ref string) string {
	o, _ := s.named(ref)
	return o.template
}

func (s Set) named(ref string) (_ object, found bool) {
	kind, name, _ := workload.ParseRef(ref) // a bad one matches nothing, and is reported when it is resolved
	for _, o := range s {
		if o.GetKind() == string(kind) && o.GetName() == name {
			return o, true
		}
	}
	return object{}, false
}
