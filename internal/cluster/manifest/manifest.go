// Package manifest applies a user's manifests, such as the output of Helm or Kustomize.
package manifest

import (
	"bytes"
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

// Stdin is the source that stands for standard input.
const Stdin = "-"

// Set is the objects of some manifests, in the order in which to apply them.
type Set []object

type object struct {
	*unstructured.Unstructured
	// origin is the file and line.
	origin string
}

func (o object) String() string { return strings.ToLower(o.GetKind()) + "/" + o.GetName() }

// Read reads files, folders and Stdin. It finds every mistake before anything is applied.
func Read(sources []string, stdin io.Reader) (Set, error) {
	var set Set
	var mistakes []error
	for _, source := range sources {
		files, err := readSource(source, stdin)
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

func readSource(source string, stdin io.Reader) ([]yamlfile.File, error) {
	if source != Stdin {
		return yamlfile.Read(source)
	}
	if stdin == nil {
		return nil, errors.New("the manifests cannot come from standard input here: save them to a file and name that")
	}
	data, err := io.ReadAll(stdin)
	return []yamlfile.File{{Name: "standard input", Data: data}}, err
}

func parse(file yamlfile.File) (Set, error) {
	var set Set
	var mistakes []error
	decoder := yaml.NewDecoder(bytes.NewReader(file.Data))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return set, errors.Join(mistakes...)
		} else if err != nil {
			return nil, errors.Join(append(mistakes, yamlfile.SyntaxError(file.Name, err))...)
		}
		if len(document.Content) == 0 || document.Content[0].Tag == "!!null" {
			continue // Helm prints a comment for a template that is switched off
		}
		origin := fmt.Sprintf("%s:%d", file.Name, document.Content[0].Line)
		objects, err := objectsOf(document.Content[0])
		if err != nil {
			mistakes = append(mistakes, fmt.Errorf("%s: %w", origin, err))
		}
		for _, found := range objects {
			if !skipped(found) {
				set = append(set, object{found, origin})
			}
		}
	}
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
			return nil, errors.New(`this is a Kustomization: pass its output, as in "kubectl kustomize DIR | kubectl lab ... -f -"`)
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
	kind, name, _ := workload.ParseRef(ref) // a bad one matches nothing, and is reported when it is resolved
	for _, o := range s {
		if o.GetKind() == string(kind) && o.GetName() == name {
			return o.GetNamespace()
		}
	}
	return ""
}
