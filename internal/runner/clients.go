package runner

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kube"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/labparts"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
)

const (
	clientStartLimit = 2 * time.Minute
	// orderLimit bounds an order that needs no waiting. It allows for a labd that restarts.
	orderLimit = 45 * time.Second
)

// client is the client pod of one node.
type client struct {
	pod  *corev1.Pod
	conn *wire.Conn
}

func (c client) node() string { return c.pod.Spec.NodeName }

func (c client) container() wire.Container {
	status := c.pod.Status.ContainerStatuses[0]
	return wire.Container{
		Namespace: c.pod.Namespace, Pod: c.pod.Name, PodUID: string(c.pod.UID), IP: c.pod.Status.PodIP,
		Name: status.Name, ID: status.ContainerID,
	}
}

// createClients puts a client on every node. They are bare pods, so that nothing replaces or moves them.
func (e *Experiment) createClients(ctx context.Context) error {
	for i, node := range e.session.cluster.Nodes {
		pod := &corev1.Pod{ObjectMeta: labparts.Meta(e.namespace, fmt.Sprintf("client-%d", i)), Spec: e.clientSpec(node.Name)}
		pod.Labels[labparts.RoleLabel] = labparts.RoleClient
		if err := e.session.cluster.Apply(ctx, pod); err != nil {
			return err
		}
	}
	return nil
}

func (e *Experiment) clientSpec(node string) corev1.PodSpec {
	spec := labparts.PodSpec(e.session.image, labparts.RoleClient)
	spec.NodeName, spec.Tolerations = node, labparts.TolerateEverything
	spec.AutomountServiceAccountToken = new(e.cell.Spec.Clients.Route != nil)
	return spec
}

// attachClients waits for the clients' pods and connects to them.
func (e *Experiment) attachClients(ctx context.Context) error {
	cluster := e.session.cluster
	var pods []corev1.Pod
	err := kube.Await(ctx, clientStartLimit, func(ctx context.Context) (string, error) {
		list, err := cluster.Client.CoreV1().Pods(e.namespace).List(ctx, metav1.ListOptions{LabelSelector: labparts.RoleLabel + "=" + labparts.RoleClient})
		if err != nil {
			return "", fmt.Errorf("list the clients: %w", err)
		}
		pods = list.Items
		for i := range pods {
			switch pod := &pods[i]; {
			case pod.Status.Phase == corev1.PodFailed:
				return "", fmt.Errorf(`node %s refused the lab's client (%s): see "kubectl lab doctor"`, pod.Spec.NodeName, kube.PodState(pod))
			case !kube.PodReady(pod):
				return fmt.Sprintf("the client on node %s is not running (%s)", pod.Spec.NodeName, kube.PodState(pod)), nil
			case e.outsideMesh(pod) != "":
				return e.outsideMesh(pod), nil
			}
		}
		return "", nil
	})
	if err != nil {
		return err
	}
	e.clients = make([]client, len(pods))
	var group errgroup.Group
	for i := range pods {
		e.clients[i].pod = &pods[i]
		group.Go(func() (err error) {
			e.clients[i].conn, err = labparts.Dial(ctx, cluster, e.namespace, labparts.RoleClient, pods[i].Spec.NodeName, e.feed.receive)
			return err
		})
	}
	return group.Wait()
}

// traffic is what client i sends. The clients' requests are spread evenly over a period.
func (e *Experiment) traffic(i int) wire.Traffic {
	service := e.workload.Service
	to := address(service.Spec.ClusterIP, int(e.workload.Port.Port))
	if e.discovery != nil {
		to = e.anyPod()
	}
	return e.reroute(wire.Traffic{
		Address:   to,
		Discovery: e.discovery,
		Host:      cmp.Or(e.options.Host, HostOf(service)),
		Clients:   e.cell.Spec.Clients,
		BuiltIn:   e.builtIn(),
		GRPC:      e.grpc,
		Phase:     float64(i) / float64(len(e.clients)),
	})
}

// HostOf returns the name under which the clients ask for a Service.
func HostOf(service *corev1.Service) string {
	return service.Name + "." + service.Namespace + ".svc.cluster.local"
}

// clientConns returns the clients' connections by node.
func (e *Experiment) clientConns() map[string]*wire.Conn {
	conns := map[string]*wire.Conn{}
	for _, c := range e.clients {
		conns[c.node()] = c.conn
	}
	return conns
}

// callEach gives an order to several labds at once, and returns their answers by node.
func callEach[A, R any](ctx context.Context, limit time.Duration, conns map[string]*wire.Conn, method wire.Method[A, R], args func(node string) A) (map[string]R, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("no answer in %s", limit))
	defer cancel()
	results := map[string]R{}
	var mu sync.Mutex
	var group errgroup.Group
	for node, conn := range conns {
		group.Go(func() error {
			result, err := wire.Call(ctx, conn, method, args(node))
			if err != nil {
				return fmt.Errorf("node %s: %w", node, err)
			}
			mu.Lock()
			defer mu.Unlock()
			results[node] = result
			return nil
		})
	}
	err := group.Wait()
	return results, err
}

// callAll gives every labd the same order.
func callAll[A, R any](ctx context.Context, conns map[string]*wire.Conn, method wire.Method[A, R], args A) (map[string]R, error) {
	return callEach(ctx, orderLimit, conns, method, func(string) A { return args })
}
