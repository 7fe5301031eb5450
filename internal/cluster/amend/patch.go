package amend

import (
	"bytes"
	"encoding/json"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
)

// Patch returns the strategic merge patch that leads to the draft, or nil if the workload itself is unchanged.
func (d *Draft) Patch() (json.RawMessage, error) {
	before, after, err := unstructure(d.Original.Object, d.Object)
	if err != nil {
		return nil, err
	}
	patch, err := strategicpatch.CreateTwoWayMergeMapPatch(before, after, d.Object)
	if err != nil || len(patch) == 0 {
		return nil, err
	}
	dropDirectives(map[string]any(patch))
	return PlainJSON(patch), nil
}

func unstructure(original, changed runtime.Object) (before, after map[string]any, err error) {
	if before, err = runtime.DefaultUnstructuredConverter.ToUnstructured(original); err == nil {
		after, err = runtime.DefaultUnstructuredConverter.ToUnstructured(changed)
	}
	return before, after, err
}

// dropDirectives takes out those that Kustomize would copy into its output. The patch means the same without them.
func dropDirectives(node any) {
	switch node := node.(type) {
	case map[string]any:
		for key, child := range node {
			if dropDirectives(child); key == "$retainKeys" || strings.HasPrefix(key, "$setElementOrder/") {
				delete(node, key)
			}
		}
	case []any:
		for _, child := range node {
			dropDirectives(child)
		}
	}
}

// PlainJSON encodes a patch or a manifest, and leaves a shell's && and > as they are.
func PlainJSON(data any) json.RawMessage {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(data) // plain data
	return bytes.TrimSpace(text.Bytes())
}

// manifest is an object as a person would write it, with no status.
type manifest[Spec any] struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        name `json:"metadata"`
	Spec            Spec `json:"spec"`
}

type name struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace,omitempty"`
}

// readyOnly is a Service's spec with the field written out, which Kubernetes' own type omits when it is false.
type readyOnly struct {
	Selector map[string]string    `json:"selector"`
	Ports    []corev1.ServicePort `json:"ports"`
	Publish  bool                 `json:"publishNotReadyAddresses"`
}

// Objects returns the manifests that go with the patch. They name the given namespace, which may be empty.
func (d *Draft) Objects(namespace string) (objects []json.RawMessage) {
	if b := d.Budget; b != nil {
		objects = append(objects, PlainJSON(manifest[policyv1.PodDisruptionBudgetSpec]{b.TypeMeta, name{b.Name, namespace}, b.Spec}))
	}
	for _, s := range d.Services {
		kind := metav1.TypeMeta{APIVersion: "v1", Kind: "Service"}
		objects = append(objects, PlainJSON(manifest[readyOnly]{kind, name{s.Name, namespace}, readyOnly{Selector: s.Spec.Selector, Ports: s.Spec.Ports}}))
	}
	return objects
}
