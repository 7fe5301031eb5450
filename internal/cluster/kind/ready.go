package kind

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	kind "sigs.k8s.io/kind/pkg/cluster"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kube"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/mesh"
)

const (
	readyLimit   = 4 * time.Minute
	requestLimit = 10 * time.Second
)

// awaitReady waits for what kind does not, and then describes the cluster.
func awaitReady(ctx context.Context, engine Engine, provider *kind.Provider, name string) (Spec, error) {
	client, err := connect(provider, name)
	if err != nil {
		return Spec{}, err
	}
	containers, err := provider.ListInternalNodes(name)
	if err != nil {
		return Spec{}, withOutput(err, 1)
	}
	var nodes *corev1.NodeList
	err = kube.Await(ctx, readyLimit, func(ctx context.Context) (string, error) {
		var err error
		if nodes, err = client.CoreV1().Nodes().List(ctx, metav1.ListOptions{}); err != nil {
			return "the API server does not answer: " + err.Error(), nil
		}
		pods, err := client.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{LabelSelector: "k8s-app in (kube-dns, kube-proxy, cilium)"})
		if err != nil {
			return "the API server does not answer: " + err.Error(), nil
		}
		return unready(len(containers), nodes.Items, pods.Items), nil
	})
	if err != nil {
		return Spec{}, fmt.Errorf("the cluster %q is not ready (%w): %s", name, err, startAnew(name))
	}

	spec := Spec{Name: name}
	for i := range nodes.Items {
		if !kube.IsControlPlane(&nodes.Items[i]) {
			spec.Workers++
		}
	}
	if spec.NodeImage, err = engine.nodeImage(ctx, containers[0].String()); err != nil {
		return Spec{}, err
	}
	istio, err := mesh.Find(ctx, client)
	if err != nil {
		return Spec{}, err
	}
	spec.Mesh = istio.Mode()
	spec.Proxy, err = ReadProxy(ctx, client)
	return spec, err
}

func connect(provider *kind.Provider, name string) (kubernetes.Interface, error) {
	kubeconfig, err := provider.KubeConfig(name, false)
	if err != nil {
		return nil, withOutput(err, 1)
	}
	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(kubeconfig))
	if err != nil {
		return nil, err
	}
	config.Timeout = requestLimit
	return kubernetes.NewForConfig(config)
}

// unready names the first thing that a new cluster still waits for.
func unready(containers int, nodes []corev1.Node, systemPods []corev1.Pod) string {
	if len(nodes) < containers {
		return fmt.Sprintf("%d of %d nodes have joined", len(nodes), containers)
	}
	// A crashing kube-proxy keeps a node from being ready, so it is the better thing to name.
	for i := range systemPods {
		if pod := &systemPods[i]; !kube.PodReady(pod) && pod.Spec.NodeName != "" {
			return fmt.Sprintf("pod %s is not ready; see \"kubectl -n kube-system describe pod %[1]s\"", pod.Name)
		}
	}
	for i := range nodes {
		if !NodeReady(&nodes[i]) {
			return fmt.Sprintf("node %s is not ready", nodes[i].Name)
		}
	}
	if !slices.ContainsFunc(systemPods, func(pod corev1.Pod) bool { return pod.Labels["k8s-app"] == "kube-dns" && kube.PodReady(&pod) }) {
		return "no DNS pod is ready"
	}
	return ""
}

// NodeReady tells whether a node is ready, and no longer tainted for not having been.
func NodeReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	}) && !slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		return t.Key == corev1.TaintNodeNotReady || t.Key == corev1.TaintNodeUnreachable
	})
}
