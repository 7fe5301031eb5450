// Package labparts installs and reaches the lab's own parts in a cluster: an agent
// on each node, and the watcher. They outlive the cells.
package labparts

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kube"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/undo"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/wait"
)

// Namespace holds the agents, the watcher, the Lease and the stored undos.
const Namespace = undo.Namespace

const startLimit = 2 * time.Minute

// EnsureNamespace creates Namespace, waiting out one that is still being deleted.
func EnsureNamespace(ctx context.Context, cluster *kube.Cluster) error {
	namespaces := cluster.Client.CoreV1().Namespaces()
	return kube.Await(ctx, startLimit, func(ctx context.Context) (string, error) {
		namespace, err := namespaces.Get(ctx, Namespace, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			namespace, err = namespaces.Create(ctx, NewNamespace(Namespace), metav1.CreateOptions{FieldManager: kube.FieldManager})
		}
		switch {
		case apierrors.IsAlreadyExists(err):
			return "", nil
		case err != nil:
			return "", fmt.Errorf("create namespace %s: %w", Namespace, err)
		case namespace.DeletionTimestamp != nil:
			return "namespace " + Namespace + " is still being deleted", nil
		}
		return "", nil
	})
}

// Apply creates or repairs the controllers of the agents and the watcher, and does not wait for their pods.
func Apply(ctx context.Context, cluster *kube.Cluster, image string) error {
	return cluster.Apply(ctx, manifests(image)...)
}

// Install makes the agents and the watcher run the image. The caller holds the Lease.
func Install(ctx context.Context, cluster *kube.Cluster, image string) error {
	if err := Apply(ctx, cluster, image); err != nil {
		return err
	}
	return kube.Await(ctx, startLimit, func(ctx context.Context) (string, error) {
		pods, err := cluster.Client.CoreV1().Pods(Namespace).List(ctx, metav1.ListOptions{LabelSelector: RoleLabel})
		if err != nil {
			return "", fmt.Errorf("list the lab's pods: %w", err)
		}
		return pendingPart(pods.Items, image, len(cluster.Nodes)), nil
	})
}

func pendingPart(pods []corev1.Pod, image string, nodes int) string {
	running := map[string]int{}
	for i := range pods {
		pod := &pods[i]
		role := pod.Labels[RoleLabel]
		switch {
		case role == RoleWatcher && pod.DeletionTimestamp != nil:
			continue
		case pod.Spec.Containers[0].Image != image:
			return fmt.Sprintf("pod %s/%s still runs another version of labd", Namespace, pod.Name)
		case !kube.PodReady(pod):
			return fmt.Sprintf(`pod %s/%s on node %s is not ready (%s): see "kubectl lab doctor"`, Namespace, pod.Name, pod.Spec.NodeName, kube.PodState(pod))
		}
		running[role]++
	}
	if running[RoleAgent] < nodes || running[RoleWatcher] == 0 {
		return fmt.Sprintf(`%d of %d agents and %d watchers run: see "kubectl get events -n %s"`, running[RoleAgent], nodes, running[RoleWatcher], Namespace)
	}
	return ""
}

// System holds a connection to each of the lab's parts.
type System struct {
	// Agents is keyed by node.
	Agents  map[string]*wire.Conn
	Watcher *wire.Conn
}

// Attach connects to installed parts. With a nil onLines it only gives orders, and
// the agents do not take it for the plugin that holds their faults.
func Attach(ctx context.Context, cluster *kube.Cluster, onLines func([]json.RawMessage)) (*System, error) {
	system := &System{Agents: map[string]*wire.Conn{}}
	var mu sync.Mutex
	var group errgroup.Group
	group.Go(func() (err error) {
		system.Watcher, err = Dial(ctx, cluster, Namespace, RoleWatcher, "", onLines)
		return err
	})
	for _, node := range cluster.Nodes {
		group.Go(func() error {
			conn, err := Dial(ctx, cluster, Namespace, RoleAgent, node.Name, onLines)
			if err == nil {
				mu.Lock()
				defer mu.Unlock()
				system.Agents[node.Name] = conn
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		system.Close()
		return nil, err
	}
	return system, nil
}

// Close ends every connection.
func (s *System) Close() {
	if s.Watcher != nil {
		s.Watcher.Close()
	}
	for _, agent := range s.Agents {
		agent.Close()
	}
}

// Select picks the pods of a role on a node, or on any node if that is empty.
func Select(role, node string) metav1.ListOptions {
	selector := metav1.ListOptions{LabelSelector: RoleLabel + "=" + role}
	if node != "" {
		selector.FieldSelector = "spec.nodeName=" + node
	}
	return selector
}

// Dial connects to the labd of a role on a node, or on any node if that is empty.
// Each new stream looks the pod up again, since it may have been replaced.
func Dial(ctx context.Context, cluster *kube.Cluster, namespace, role, node string, onLines func([]json.RawMessage)) (*wire.Conn, error) {
	name := strings.TrimSuffix("the "+role+" on "+node, " on ")
	defer wait.Begin(ctx, wire.DialLimit, name+" has not answered").End()
	conn, err := wire.Dial(ctx, func(ctx context.Context) (io.ReadWriteCloser, error) {
		pods, err := cluster.Client.CoreV1().Pods(namespace).List(ctx, Select(role, node))
		if err != nil {
			return nil, err
		}
		for i := range pods.Items {
			if pod := &pods.Items[i]; pod.DeletionTimestamp == nil && pod.Status.Phase == corev1.PodRunning {
				return cluster.Exec(ctx, namespace, pod.Name, role, wire.Binary, "attach")
			}
		}
		return nil, fmt.Errorf("its pod is not running in namespace %s", namespace)
	}, onLines)
	if err != nil {
		return nil, fmt.Errorf("reach %s: %w", name, err)
	}
	return conn, nil
}
