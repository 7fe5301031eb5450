// Package kube connects to the current context, and refuses any cluster that is not kind.
package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// FieldManager names the lab in the managed fields of what it creates.
const FieldManager = "kubectl-lab"

// firstContactLimit keeps a silent API server from hanging the command.
const firstContactLimit = 10 * time.Second

var errNoContext = errors.New(`no Kubernetes context is set: create a cluster with "kubectl lab up", or pick one with "kubectl config use-context"`)

// Cluster is a kind cluster that has answered.
type Cluster struct {
	Client kubernetes.Interface
	Config *rest.Config
	Exec   Exec
	// Getter gives discovery and mappings for the same context.
	Getter  genericclioptions.RESTClientGetter
	Context string
	// Namespace is the one that kubectl would use.
	Namespace string
	// Nodes are in order of their names, as they were at the connect.
	Nodes []corev1.Node
}

// Workers names the nodes that are no control plane.
func (c *Cluster) Workers() (names []string) {
	for _, node := range c.Nodes {
		if _, controls := node.Labels[ControlPlaneLabel]; !controls {
			names = append(names, node.Name)
		}
	}
	return names
}

// Connect reaches the cluster that kubectl's flags select. It only reads.
func Connect(ctx context.Context, flags *genericclioptions.ConfigFlags) (*Cluster, error) {
	cluster, err := load(flags)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, firstContactLimit)
	defer cancel()
	nodes, err := cluster.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, cluster.explainFirstContact(err)
	}
	cluster.Nodes = nodes.Items
	slices.SortFunc(cluster.Nodes, func(a, b corev1.Node) int { return strings.Compare(a.Name, b.Name) })
	if err := cluster.requireKind(); err != nil {
		return nil, err
	}
	return cluster, nil
}

func load(flags *genericclioptions.ConfigFlags) (*Cluster, error) {
	loader := flags.ToRawKubeConfigLoader()
	raw, err := loader.RawConfig()
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	name := raw.CurrentContext
	if flags.Context != nil && *flags.Context != "" {
		name = *flags.Context
	}
	// With no context, client-go would try localhost:8080.
	if name == "" && (flags.APIServer == nil || *flags.APIServer == "") {
		return nil, errNoContext
	}
	if _, exists := raw.Contexts[name]; name != "" && !exists {
		return nil, fmt.Errorf(`the kubeconfig has no context %q: list them with "kubectl config get-contexts"`, name)
	}
	config, err := flags.ToRESTConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errNoContext
	}
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	// The default limit of 5 a second would delay a fault.
	config.QPS, config.Burst = 200, 400
	config.WarningHandler = rest.NoWarnings{}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return narratedTransport{next} })
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("use context %q: %w", name, err)
	}
	namespace, _, err := loader.Namespace()
	if err != nil {
		return nil, fmt.Errorf("use context %q: %w", name, err)
	}
	cluster := &Cluster{Client: client, Config: config, Getter: flags, Context: name, Namespace: namespace}
	cluster.Exec = cluster.exec
	return cluster, nil
}

func (c *Cluster) explainFirstContact(err error) error {
	if apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
		return fmt.Errorf("context %q may not list nodes, and the lab needs an administrator's rights on a kind cluster: %w", c.Context, err)
	}
	if inner, ok := errors.AsType[*url.Error](err); ok {
		err = inner.Err
	}
	return fmt.Errorf(`cannot reach the API server of context %q at %s (%w): start the cluster, or create one with "kubectl lab up"`,
		c.Context, c.Config.Host, err)
}

func (c *Cluster) requireKind() error {
	const remedy = `the lab injects faults only into kind; create a cluster with "kubectl lab up", or pick one with --context`
	if len(c.Nodes) == 0 {
		return fmt.Errorf("context %q has no nodes: %s", c.Context, remedy)
	}
	for _, node := range c.Nodes {
		if !strings.HasPrefix(node.Spec.ProviderID, "kind://") {
			return fmt.Errorf("context %q is not a kind cluster (node %q has no kind:// provider ID): %s", c.Context, node.Name, remedy)
		}
	}
	return nil
}

// IsControlPlane tells a control-plane node from a worker.
func IsControlPlane(node *corev1.Node) bool {
	_, labelled := node.Labels[ControlPlaneLabel]
	return labelled
}

// ControlPlaneLabel is the label that kubeadm gives a control-plane node.
const ControlPlaneLabel = "node-role.kubernetes.io/control-plane"
