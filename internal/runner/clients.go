package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kube"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/labparts"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/mesh"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/perform"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/wait"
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

// fleet is the clients, one on each node.
type fleet []client

// conns returns the clients' connections by node.
func (f fleet) conns() map[string]*wire.Conn {
	conns := map[string]*wire.Conn{}
	for _, c := range f {
		conns[c.node()] = c.conn
	}
	return conns
}

func (f fleet) index(node string) int {
	return slices.IndexFunc(f, func(c client) bool { return c.node() == node })
}

func (f fleet) close() {
	for _, c := range f {
		if c.conn != nil {
			c.conn.Close()
		}
	}
}

func (s *stage) clientSpec(node string) corev1.PodSpec {
	spec := labparts.PodSpec(s.session.image, labparts.RoleClient)
	spec.NodeName, spec.Tolerations = node, labparts.TolerateEverything
	spec.AutomountServiceAccountToken = new(s.cell.Spec.Clients.Route != nil)
	return spec
}

// startClients connects to a client on every node that can reach the entry. They are bare pods, so that only the lab replaces them, and nothing moves them.
func (s *stage) startClients(ctx context.Context) error {
	cluster := s.session.cluster
	places, err := s.clientPlaces(ctx)
	if err != nil {
		return err
	}
	if s.mesh.Mode != "" && len(s.clients) == 0 {
		s.report("the clients join the Istio mesh in " + s.mesh.Mode + " mode")
	}
	clients := make(fleet, len(places))
	err = kube.Await(ctx, clientStartLimit, func(ctx context.Context) (pending string, err error) {
		for i := range clients {
			if clients[i].pod, err = s.clientPod(ctx, places[i]); err != nil {
				return "", err
			}
			switch pod := clients[i].pod; {
			case pod.Status.Phase == corev1.PodFailed && pod.DeletionTimestamp == nil:
				return "", fmt.Errorf(`node %s refused the lab's client (%s): see "kubectl lab doctor"`, pod.Spec.NodeName, kube.PodState(pod))
			case !kube.PodReady(pod):
				pending = fmt.Sprintf("the client on node %s is not running (%s)", pod.Spec.NodeName, cmp.Or(kube.PodState(pod), "new"))
			default:
				pending = cmp.Or(pending, s.mesh.outside(pod))
			}
		}
		return pending, nil
	})
	if err != nil {
		return err
	}
	var group errgroup.Group
	for i, c := range clients {
		group.Go(func() (err error) {
			clients[i].conn, err = labparts.Dial(ctx, cluster, s.namespace.name, labparts.RoleClient, c.node(), s.feed.receive)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		clients.close()
		return err
	}
	s.clients = clients
	for _, c := range clients {
		s.performers[c.node()] = perform.Client{Conn: c.conn, Container: c.container()}
	}
	return nil
}

// clientPlaces returns the numbers of the nodes that get a client: all, unless the entry keeps its traffic on the caller's node.
func (s *stage) clientPlaces(ctx context.Context) (places []int, err error) {
	reaches := func(string) bool { return true }
	if entry := s.course.entry.Service; len(s.clients) > 0 {
		reaches = func(node string) bool { return s.clients.index(node) >= 0 }
	} else if keepsLocal(entry) && len(entry.Spec.Selector) > 0 && !s.cell.Spec.Clients.Direct() {
		if err := s.awaitWorkloads(ctx); err != nil {
			return nil, err
		}
		pods, err := s.session.cluster.Client.CoreV1().Pods(entry.Namespace).List(ctx, metav1.ListOptions{LabelSelector: labels.Set(entry.Spec.Selector).String()})
		if err != nil {
			return nil, fmt.Errorf("list the pods of svc/%s: %w", entry.Name, err)
		}
		reaches = func(node string) bool {
			return slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return pod.Spec.NodeName == node && kube.PodReady(&pod) })
		}
	}
	for i, node := range s.session.cluster.Nodes {
		if reaches(node.Name) {
			places = append(places, i)
		} else if len(s.clients) == 0 {
			s.report(fmt.Sprintf("node %s gets no client: svc/%s has internalTrafficPolicy Local, and no ready pod there", node.Name, s.course.entry.Service.Name))
		}
	}
	if places == nil {
		return nil, fmt.Errorf("no node has a ready pod of svc/%s, whose internalTrafficPolicy is Local: see \"kubectl get pods -n %s\"", s.course.entry.Service.Name, s.course.entry.Service.Namespace)
	}
	return places, nil
}

// clientPod reads the pod of the client on node i, and creates it if there is none.
func (s *stage) clientPod(ctx context.Context, i int) (*corev1.Pod, error) {
	cluster, name := s.session.cluster, fmt.Sprintf("client-%d", i)
	pod, err := cluster.Client.CoreV1().Pods(s.namespace.name).Get(ctx, name, metav1.GetOptions{})
	if !apierrors.IsNotFound(err) {
		return pod, err
	}
	pod = &corev1.Pod{ObjectMeta: labparts.Meta(s.namespace.name, name), Spec: s.clientSpec(cluster.Nodes[i].Name)}
	pod.Labels[labparts.RoleLabel], pod.Labels[labparts.KeptLabel] = labparts.RoleClient, "true"
	if s.course.sidecars { // which would send a held request to any pod of the Service
		mesh.Bypass(pod, s.podNetworks())
	}
	return pod, cluster.Apply(ctx, pod)
}

// traffic is what client i sends. The clients' requests are spread evenly over a period.
func (s *stage) traffic(i int) wire.Traffic {
	service := s.workload.Service
	return s.laden(s.way.aim(wire.Traffic{
		Address: address(service.Spec.ClusterIP, int(s.workload.Port.Port)), Host: cmp.Or(s.fileHost(), s.options.Host, HostOf(service)),
		Clients: s.cell.Spec.Clients, BuiltIn: s.builtIn(), GRPC: s.grpc, Phase: float64(i) / float64(len(s.clients)),
	}))
}

// HostOf returns the name under which the clients ask for a Service.
func HostOf(service *corev1.Service) string {
	return service.Name + "." + service.Namespace + ".svc.cluster.local"
}

// timeForTraffic is how long the clients take to send each replica about twenty
// requests, and to use each kept connection twice.
func (s *stage) timeForTraffic() time.Duration {
	clients := s.cell.Spec.Clients
	perClient := max(20*float64(s.workload.Replicas)/float64(len(s.clients)), 2*float64(clients.Kept()))
	return max(time.Duration(perClient/clients.Rate*float64(time.Second)), 300*time.Millisecond)
}

// settleAfter lets the traffic flow for a while, and returns a stamp once every request begun before it has ended.
func (s *stage) settleAfter(ctx context.Context, d time.Duration, why string) (float64, error) {
	if err := wait.Out(ctx, d, why); err != nil {
		return 0, err
	}
	now, err := s.session.now(ctx)
	if err != nil {
		return 0, err
	}
	patience := cmp.Or(s.cell.Spec.Clients.Timeout, 2*cell.Second) + cell.Second
	_, err = callEach(ctx, orderLimit+patience.Std(), s.clients.conns(), wire.Settle, func(string) wire.Cutoff {
		return wire.Cutoff{Before: now, Patience: patience}
	})
	return now, err
}

// callEach gives an order to several labds at once, and returns their answers by node.
func callEach[A, R any](ctx context.Context, limit time.Duration, conns map[string]*wire.Conn, method wire.Method[A, R], args func(node string) A) (map[string]R, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("no answer in %s", limit))
	defer cancel()
	defer wait.Begin(ctx, limit, fmt.Sprintf("a part of the lab has not answered the order %q", method)).End()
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
