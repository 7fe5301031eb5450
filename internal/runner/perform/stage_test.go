package perform

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kube"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/observed"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// stage is a scene of fakes, for use in a synctest bubble. It shows what the
// plugin orders and when. That an order has its effect is for the e2e tests to show.
type stage struct {
	Scene
	t     *testing.T
	began time.Time

	mu      sync.Mutex
	emitted []lines.Line
	orders  map[string][]wire.NodeFault // by node
	inForce map[string]wire.NodeFault   // by node
	paused  map[string]bool
	// redialled are the nodes whose clients replaced their connections while paused.
	redialled []string
	// refuses names a node whose agent takes no fault, and ineffective those whose kernel shows nothing.
	refuses     string
	ineffective []string
}

var nodeNames = []string{"plane", "w1", "w2"}

func newStage(t *testing.T, objects ...runtime.Object) *stage {
	s := &stage{t: t, began: time.Now(), orders: map[string][]wire.NodeFault{}, inForce: map[string]wire.NodeFault{}, paused: map[string]bool{}}
	s.Scene = Scene{
		View: observed.New(), Agents: map[string]*wire.Conn{}, Clients: map[string]Client{}, Patience: time.Minute,
		Workload: &workload.Workload{Container: "app", Controller: workload.Controller{
			Kind: workload.Deployment, Namespace: "prod", Name: "shop", Replicas: 2, Selector: map[string]string{"app": "shop"},
		}},
		Dependency: &wire.Scope{Namespace: "prod", Service: "db", Selector: map[string]string{"app": "db"}},
		Now:        func(context.Context) (float64, error) { return s.now(), nil },
		Emit:       func(line lines.Line) { s.emitted = append(s.emitted, line) },
	}
	s.Workload.Template.Labels = s.Workload.Selector
	for i, name := range nodeNames {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
		if i == 0 {
			node.Labels = map[string]string{kube.ControlPlaneLabel: ""}
		}
		objects = append(objects, node)
		s.View.Apply(&lines.Node{Name: name, Ready: true})
		s.Agents[name] = s.labd(name)
		s.Clients[name] = Client{Conn: s.Agents[name], Container: wire.Container{Pod: "client-" + name, IP: fmt.Sprintf("10.0.%d.9", i)}}
	}
	s.Client = fake.NewSimpleClientset(objects...)
	s.View.Apply(pod("shop", "shop-a", "w1", "10.0.1.1"), pod("shop", "shop-b", "w2", "10.0.2.1"), pod("db", "db-0", "w1", "10.0.1.2"))
	return s
}

func pod(app, name, node, ip string) *lines.Pod {
	return &lines.Pod{
		Namespace: "prod", Name: name, UID: name, Node: node, IP: ip, Ready: true, Labels: map[string]string{"app": app},
		Containers: []lines.Container{{Name: "proxy", State: "running", ID: name + "/proxy"}, {Name: "app", State: "running", ID: name + "/app"}},
	}
}

func (s *stage) now() float64 { return float64(time.Since(s.began).Milliseconds()) }

// labd plays both the agent and the client of a node.
func (s *stage) labd(node string) *wire.Conn {
	server := wire.NewServer(wire.NewLog(node), s.now)
	wire.Handle(server, wire.Abilities, func(context.Context, wire.None) (map[wire.NodeOp]string, error) {
		return map[wire.NodeOp]string{wire.OpDelay: "the kernel has neither netem nor NFQUEUE"}, nil
	})
	wire.Handle(server, wire.Inject, func(_ context.Context, fault wire.NodeFault) (wire.Span, error) {
		time.Sleep(time.Duration(fault.At-s.now()) * time.Millisecond)
		s.mu.Lock()
		defer s.mu.Unlock()
		if node == s.refuses {
			return wire.Span{}, errors.New("no such container")
		}
		s.orders[node], s.inForce[node] = append(s.orders[node], fault), fault
		return wire.Span{Start: s.now(), End: s.now()}, nil
	})
	wire.Handle(server, wire.Undo, func(_ context.Context, id string) (wire.Undone, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.inForce[node].ID != id {
			return wire.Undone{}, errors.New("no such fault")
		}
		delete(s.inForce, node)
		return wire.Undone{Span: wire.Span{Start: s.now(), End: s.now()}, Effective: !slices.Contains(s.ineffective, node)}, nil
	})
	wire.Handle(server, wire.Leftovers, func(context.Context, wire.None) ([]wire.NodeFault, error) { return nil, nil })
	for order, paused := range map[wire.Method[wire.None, wire.None]]bool{wire.Pause: true, wire.Resume: false} {
		wire.Handle(server, order, func(context.Context, wire.None) (wire.None, error) {
			s.mu.Lock()
			defer s.mu.Unlock()
			if s.paused[node] = true; !paused {
				delete(s.paused, node)
			}
			return wire.None{}, nil
		})
	}
	wire.Handle(server, wire.Reconnect, func(context.Context, wire.None) (wire.None, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.paused[node] {
			s.redialled = append(s.redialled, node)
		}
		return wire.None{}, nil
	})
	conn, err := wire.Dial(s.t.Context(), func(ctx context.Context) (io.ReadWriteCloser, error) {
		ours, theirs := net.Pipe()
		go server.Serve(ctx, theirs)
		return ours, nil
	}, nil)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(conn.Close)
	return conn
}

func (s *stage) fault(spec faults.Spec) (*Fault, error) {
	plan, err := faults.NewPlan(spec, faults.Subject{
		Kind: string(s.Workload.Kind), Replicas: s.Workload.Replicas, Dependency: true, Kept: true,
	})
	if err != nil {
		s.t.Fatal(err)
	}
	return New(s.t.Context(), s.Scene, plan)
}

func (s *stage) cast(spec faults.Spec) *Run {
	s.t.Helper()
	fault, err := s.fault(spec)
	if err != nil {
		s.t.Fatal(err)
	}
	run, err := fault.Cast(0)
	if err != nil {
		s.t.Fatal(err)
	}
	return run
}

func (s *stage) evidence() map[string]bool {
	seen := map[string]bool{}
	for _, line := range s.emitted {
		if evidence, is := line.(*lines.Evidence); is {
			seen[evidence.What] = evidence.Seen
		}
	}
	return seen
}
