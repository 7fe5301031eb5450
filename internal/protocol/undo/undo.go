// Package undo makes sure that no change through the API outlives the lab that made it.
//
// A lab holds a Lease, its Claim, and stores the undo of each change in a
// ConfigMap beside it before it makes the change. Whoever holds the Lease next
// applies what is left there: the watcher's Guard, once the holder has stopped
// renewing, or else the next lab.
package undo

import (
	"fmt"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// Namespace holds the Lease and the stored undos.
const Namespace = "kubectl-lab-system"

// fieldManager is used for nothing but changes that will be undone, so that its
// traces can be told from those of what the lab applies for the user.
const fieldManager = "kubectl-lab-fault"

// Kind is a type of object that the lab changes or creates.
type Kind string

// The kinds that Guard has rights on.
const (
	Deployment            Kind = "Deployment"
	StatefulSet           Kind = "StatefulSet"
	DaemonSet             Kind = "DaemonSet"
	ReplicaSet            Kind = "ReplicaSet"
	ReplicationController Kind = "ReplicationController"
	Autoscaler            Kind = "HorizontalPodAutoscaler"
	Budget                Kind = "PodDisruptionBudget"
	Pod                   Kind = "Pod"
	Node                  Kind = "Node"
	Service               Kind = "Service"
	NamespaceKind         Kind = "Namespace"

	AuthorizationPolicy Kind = "AuthorizationPolicy" // Istio's
)

var resources = map[Kind]schema.GroupVersionResource{
	Deployment:            {Group: "apps", Version: "v1", Resource: "deployments"},
	StatefulSet:           {Group: "apps", Version: "v1", Resource: "statefulsets"},
	DaemonSet:             {Group: "apps", Version: "v1", Resource: "daemonsets"},
	ReplicaSet:            {Group: "apps", Version: "v1", Resource: "replicasets"},
	ReplicationController: {Version: "v1", Resource: "replicationcontrollers"},
	Autoscaler:            {Group: "autoscaling", Version: "v2", Resource: "horizontalpodautoscalers"},
	Budget:                {Group: "policy", Version: "v1", Resource: "poddisruptionbudgets"},
	Pod:                   {Version: "v1", Resource: "pods"},
	Node:                  {Version: "v1", Resource: "nodes"},
	Service:               {Version: "v1", Resource: "services"},
	NamespaceKind:         {Version: "v1", Resource: "namespaces"},

	AuthorizationPolicy: {Group: "security.istio.io", Version: "v1", Resource: "authorizationpolicies"},
}

// The least that Guard needs: across the cluster, and in Namespace.
var (
	ClusterRules = []rbacv1.PolicyRule{
		{APIGroups: []string{"apps"}, Resources: []string{"deployments", "statefulsets", "daemonsets"}, Verbs: []string{"get", "update", "delete"}},
		{APIGroups: []string{"apps"}, Resources: []string{"replicasets"}, Verbs: []string{"get", "update"}},
		{APIGroups: []string{"autoscaling"}, Resources: []string{"horizontalpodautoscalers"}, Verbs: []string{"get", "update", "delete"}},
		{APIGroups: []string{""}, Resources: []string{"pods", "nodes", "replicationcontrollers", "services"}, Verbs: []string{"get", "update"}},
		{APIGroups: []string{""}, Resources: []string{"services", "namespaces"}, Verbs: []string{"delete"}},
		{APIGroups: []string{"policy"}, Resources: []string{"poddisruptionbudgets"}, Verbs: []string{"delete"}},
		{APIGroups: []string{"security.istio.io"}, Resources: []string{"authorizationpolicies"}, Verbs: []string{"delete"}},
	}
	NamespaceRules = []rbacv1.PolicyRule{
		{APIGroups: []string{leases.Group}, Resources: []string{leases.Resource}, ResourceNames: []string{leaseName}, Verbs: []string{"get", "update"}},
		{APIGroups: []string{""}, Resources: []string{configMaps.Resource}, ResourceNames: []string{ledgerName}, Verbs: []string{"get", "update"}},
	}
)

// Object names an object. A Node or a Namespace has no Namespace.
type Object struct {
	Kind      Kind   `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func (o Object) String() string {
	name := strings.ToLower(string(o.Kind)) + "/" + o.Name
	if o.Namespace != "" {
		name += " in namespace " + o.Namespace
	}
	return name
}

// Store is a cluster's Lease and stored undos.
type Store struct {
	client dynamic.Interface
}

// NewStore returns the store of the cluster that config reaches.
func NewStore(config *rest.Config) (*Store, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1 // a client-side limit would delay a fault, or a renewal
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &Store{client}, nil
}

func (s *Store) resourceOf(object Object) (dynamic.ResourceInterface, error) {
	resource, known := resources[object.Kind]
	if !known {
		return nil, fmt.Errorf("this version of the lab cannot undo a change to a %s", object.Kind)
	}
	return s.client.Resource(resource).Namespace(object.Namespace), nil
}
