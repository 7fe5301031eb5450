package mesh

import (
	"context"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// ObjectName is the name of each Istio object that the lab creates.
const ObjectName = "kubectl-lab"

// object is one of Istio's custom resources. Their Go types would cost more to compile than the rest of the lab.
type object[Spec any] struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     Spec              `json:"spec"`
}

func create[Spec any](ctx context.Context, client kubernetes.Interface, kind metav1.TypeMeta, resource, namespace string, spec Spec) error {
	body, err := json.Marshal(object[Spec]{kind, metav1.ObjectMeta{Namespace: namespace, Name: ObjectName}, spec})
	if err == nil {
		err = client.Discovery().RESTClient().Post().AbsPath("/apis", kind.APIVersion).Namespace(namespace).Resource(resource).
			SetHeader("Content-Type", "application/json").Param("fieldValidation", metav1.FieldValidationStrict).Body(body).Do(ctx).Error()
	}
	if err != nil {
		return fmt.Errorf("create the %s %s/%s, which needs Istio 1.22 or later: %w", kind.Kind, namespace, ObjectName, err)
	}
	return nil
}

// LogAccess turns on the access logs of a namespace's sidecars, in the format that the mesh has.
func LogAccess(ctx context.Context, client kubernetes.Interface, namespace string) error {
	spec := json.RawMessage(`{"accessLogging": [{"providers": [{"name": "envoy"}]}]}`)
	return create(ctx, client, metav1.TypeMeta{APIVersion: "telemetry.istio.io/v1", Kind: "Telemetry"}, "telemetries", namespace, spec)
}

// Denial refuses one service account the pods of a workload.
type Denial struct {
	Namespace string
	Selector  map[string]string
	// FromNamespace and FromAccount name the callers.
	FromNamespace, FromAccount string
}

// Create makes the denial's AuthorizationPolicy.
func (d Denial) Create(ctx context.Context, client kubernetes.Interface) error {
	type source struct {
		Principals []string `json:"principals"`
	}
	type caller struct {
		Source source `json:"source"`
	}
	type rule struct {
		From []caller `json:"from"`
	}
	// The star stands for the trust domain.
	principal := fmt.Sprintf("*/ns/%s/sa/%s", d.FromNamespace, d.FromAccount)
	spec := struct {
		Selector metav1.LabelSelector `json:"selector"`
		Action   string               `json:"action"`
		Rules    []rule               `json:"rules"`
	}{metav1.LabelSelector{MatchLabels: d.Selector}, "DENY", []rule{{[]caller{{source{[]string{principal}}}}}}}
	return create(ctx, client, metav1.TypeMeta{APIVersion: "security.istio.io/v1", Kind: "AuthorizationPolicy"}, "authorizationpolicies", d.Namespace, spec)
}
