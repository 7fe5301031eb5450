package runner

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	restclient "k8s.io/client-go/rest"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kube"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/labparts"
	"github.com/kubectl-lab/kubectl-lab/internal/predict"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
	"github.com/kubectl-lab/kubectl-lab/internal/wait"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

// sim is a cluster in memory, for use in a synctest bubble, whose clock is fake. It has an
// API server (sim_api_test.go), the lab's parts (sim_labd_test.go) and one workload (sim_shop_test.go).
// It proves the runner's logic. That a fault or an observation works is for the e2e tests to show.
type sim struct {
	t      *testing.T
	began  time.Time
	record string

	// mu guards all of the simulation.
	mu      sync.Mutex
	random  *rand.Rand
	objects map[objectKey]storedObject
	parts   map[objectKey]*part
	shop    *shop
	said    []message
	// apiStalledUntil is when the API server answers again.
	apiStalledUntil time.Time
	// slowestController bounds the time in which a deleted agent or watcher is replaced.
	slowestController time.Duration
}

// message is something that the lab told its user.
type message struct {
	at   time.Duration
	text string
}

const simImage = "labd:sim"

var simNodes = []string{"plane", "worker"}

func newSim(t *testing.T, seed uint64, conduct conduct) *sim {
	s := &sim{t: t, record: filepath.Join(t.TempDir(), "record.jsonl"), slowestController: 8 * time.Second, began: time.Now(), random: rand.New(rand.NewPCG(seed, 1)), objects: map[objectKey]storedObject{}, parts: map[objectKey]*part{}}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.store("configmaps", &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "kube-proxy"}})
	for _, node := range s.nodes() {
		s.store("nodes", &node)
		s.addPart(partPod(labparts.RoleAgent, node.Name))
	}
	s.addPart(partPod(labparts.RoleWatcher, simNodes[0]))
	s.shop = newShop(s, conduct)
	return s
}

func (s *sim) nodes() (nodes []corev1.Node) {
	for _, name := range simNodes {
		nodes = append(nodes, corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: corev1.NodeStatus{Allocatable: corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse("8"), corev1.ResourceMemory: resource.MustParse("8Gi"), corev1.ResourcePods: resource.MustParse("110"),
		}}})
	}
	nodes[0].Labels = map[string]string{kube.ControlPlaneLabel: ""}
	return nodes
}

// now is the cluster's clock, which has run for a while.
func (s *sim) now() float64 { return 1e6 + millis(time.Since(s.began)) }

func (s *sim) between(least, most time.Duration) time.Duration {
	return least + time.Duration(s.random.Int64N(int64(most-least)))
}

// after does something to the simulation later.
func (s *sim) after(d time.Duration, do func()) {
	time.AfterFunc(d, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.t.Context().Err() == nil {
			do()
		}
	})
}

func (s *sim) say(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.said = append(s.said, message{time.Since(s.began), text})
}

// longestSilence is the longest time until now in which the lab said nothing.
func (s *sim) longestSilence() (longest time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var last time.Duration
	for _, m := range append(s.said, message{at: time.Since(s.began)}) {
		longest, last = max(longest, m.at-last), m.at
	}
	return longest
}

func (s *sim) transcript() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var all strings.Builder
	for _, m := range s.said {
		fmt.Fprintf(&all, "%6.1f s  %s\n", m.at.Seconds(), m.text)
	}
	return all.String()
}

// shopCell is what "kubectl lab fault KIND deploy/shop --max-failures 0" runs, at a low rate.
func shopCell(kind string, runs int) cell.Cell {
	c := cell.ForFault(faults.Spec{Kind: kind})
	c.Spec.Server, c.Spec.Workload = nil, &cell.Workload{Ref: "deploy/" + shopName, Namespace: shopName}
	c.Spec.Runs, c.Spec.Warmups, c.Spec.Clients.Rate, c.Spec.Seed = runs, 0, 10, 1
	c.Spec.Expect = new(predict.Around(c, predict.Lossless(kind, 0)))
	return c
}

func (s *sim) open(ctx context.Context) (*Session, context.Context, error) {
	config := &restclient.Config{Host: "http://sim.invalid", Transport: s, QPS: -1, ContentConfig: restclient.ContentConfig{ContentType: "application/json"}}
	cluster := &kube.Cluster{Client: kubernetes.NewForConfigOrDie(config), Config: config, Exec: s.exec, Context: "sim", Nodes: s.nodes()}
	return open(wait.Narrated(ctx, s.say), cluster, func(context.Context, []corev1.Node, func(string)) (string, error) { return simImage, nil }, "a test", s.say)
}

func (s *sim) options() Options { return Options{Record: s.record} }

// run does what a command does with one cell.
func (s *sim) run(ctx context.Context, c cell.Cell) (*analysis.Result, error) {
	session, ctx, err := s.open(ctx)
	if err != nil {
		return nil, err
	}
	result, err := session.Run(ctx, c, s.options())
	return result, errors.Join(err, session.Close())
}
