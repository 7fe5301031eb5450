package topology

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// cluster has workloads of two pods each. The pods of the Nth are 10.1.N.1 and 10.1.N.2, and its Service is 10.96.0.N:80.
type cluster struct {
	objects  []runtime.Object
	numbers  map[string]int
	services map[string]*corev1.Service
	traffic  Traffic
}

// newCluster takes workloads as NAMESPACE/NAME, and has 100 requests that last 20 ms, one each 100 ms.
func newCluster(workloads ...string) *cluster {
	c := &cluster{numbers: map[string]int{}, services: map[string]*corev1.Service{}}
	for i, full := range append(workloads, "kube-system/kube-dns") {
		namespace, name, _ := strings.Cut(full, "/")
		c.add(i+1, namespace, name)
	}
	c.services["kube-dns"].Spec.Ports[0].Port = 53
	for i := range 100 {
		c.traffic.Requests = append(c.traffic.Requests, &lines.Request{Head: lines.Head{T: float64(100 * i)}, Duration: 20})
	}
	return c
}

func (c *cluster) add(n int, namespace, name string) {
	meta, selector := metav1.ObjectMeta{Namespace: namespace, Name: name}, map[string]string{"app": name}
	spec := corev1.PodSpec{Containers: []corev1.Container{
		{Name: "helper", Ports: []corev1.ContainerPort{{ContainerPort: 9000}}}, {Name: "app", Ports: []corev1.ContainerPort{{Name: "web", ContainerPort: 8080}}},
	}}
	c.numbers[name], c.services[name] = n, &corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{
		ClusterIP: fmt.Sprint("10.96.0.", n), Selector: selector, Ports: []corev1.ServicePort{{Port: 80, TargetPort: intstr.FromString("web")}},
	}}
	c.objects = append(c.objects, c.services[name], &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
		Replicas: new(int32(2)), Selector: &metav1.LabelSelector{MatchLabels: selector}, Template: corev1.PodTemplateSpec{Spec: spec},
	}})
	for i := 1; i <= 2; i++ {
		pod := &corev1.Pod{ObjectMeta: meta, Spec: spec, Status: corev1.PodStatus{Phase: corev1.PodRunning, PodIPs: []corev1.PodIP{{IP: fmt.Sprint("10.1.", n, ".", i)}}}}
		pod.Name, pod.UID = fmt.Sprint(name, i), types.UID(fmt.Sprint(name, i))
		pod.Labels = map[string]string{"app": name, "pod-template-hash": "5d8", "index": fmt.Sprint(i)}
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: "ReplicaSet", Name: name + "-5d8", Controller: new(true)}}
		c.objects = append(c.objects, pod)
	}
}

func (c *cluster) eachPod(name string, change func(*corev1.Pod)) {
	for _, object := range c.objects {
		if pod, is := object.(*corev1.Pod); is && pod.Labels["app"] == name {
			change(pod)
		}
	}
}

// calls adds some through the callee's Service, the first at a stamp, and returns them.
func (c *cluster) calls(from, to string, count int, first float64) []*lines.Call {
	var added []*lines.Call
	for i := range count {
		added = append(added, &lines.Call{Head: lines.Head{T: first + float64(100*i)}, Duration: 10, Link: lines.Link{
			From: fmt.Sprint("10.1.", c.numbers[from], ".1:40000"), To: fmt.Sprint("10.96.0.", c.numbers[to], ":", c.services[to].Spec.Ports[0].Port),
			Backend: fmt.Sprint("10.1.", c.numbers[to], ".", 1+i%2, ":8080"),
		}})
	}
	c.traffic.Calls = append(c.traffic.Calls, added...)
	return added
}

func (c *cluster) discover(t *testing.T, named ...*workload.Workload) *System {
	t.Helper()
	entry := Frontend{c.services["front"], c.services["front"].Spec.Ports[0]}
	system, err := Discover(t.Context(), fake.NewClientset(c.objects...), entry, named, c.traffic)
	if err != nil {
		t.Fatal(err)
	}
	return system
}

func wantHops(t *testing.T, system *System, want ...string) {
	t.Helper()
	var got []string
	for _, hop := range system.Record.Hops {
		text := fmt.Sprint(hop.From.Workload, " > ", hop.To.Workload, hop.To.Address, hop.To.Container, ":", hop.Port, " ", hop.Service, " ", hop.Calls)
		for word, holds := range map[string]bool{" direct": hop.Direct, " within": hop.Within, " dns": hop.DNS} {
			if holds {
				text += word
			}
		}
		got = append(got, text)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func workloadsOf(system *System) (refs []string) {
	for _, w := range system.Record.Workloads {
		refs = append(refs, w.Workload)
	}
	return refs
}

func TestTheSystemIsWhatRequestsReach(t *testing.T) {
	c := newCluster("shop/front", "shop/api", "data/store", "shop/rare", "watch/scraper", "watch/collector", "other/app")
	c.calls("api", "store", 100, 4)
	c.calls("front", "api", 100, 2)
	c.calls("api", "rare", 2, 5)         // on a miss of its cache
	c.calls("api", "collector", 3, 50)   // on a timer
	c.calls("scraper", "api", 100, 3)    // from aside
	c.calls("collector", "app", 100, 51) // behind the timer
	c.calls("store", "api", 20, 6)       // back again
	system := c.discover(t)
	wantHops(t, system, " > deploy/front:8080 shop/front 100", "deploy/front > deploy/api:8080 shop/api 100",
		"deploy/api > deploy/store:8080 data/store 100", "deploy/api > deploy/rare:8080 shop/rare 2", "deploy/store > deploy/api:8080 shop/api 20")
	if diff := cmp.Diff([]string{"deploy/front", "deploy/api", "deploy/store", "deploy/rare", "deploy/kube-dns"}, workloadsOf(system)); diff != "" {
		t.Error(diff)
	}
	store := system.Record.Workloads[2]
	if store.Namespace != "data" || store.Service != "store" || store.Container != "app" || store.Replicas != 2 || len(system.Addresses) != 16 {
		t.Errorf("got %+v and %v", store, system.Addresses)
	}
}

func TestClientsThatPickPodsReachEveryPoolOfTheirRule(t *testing.T) {
	c := newCluster("shop/front", "other/far", "other/store", "other/unused")
	for i, request := range c.traffic.Requests {
		request.To = fmt.Sprint("10.1.", 1+i%2, ".1:8080")
	}
	c.calls("far", "store", 50, 2)
	wantHops(t, c.discover(t), " > deploy/front:8080 shop/front 100", " > deploy/far:8080 other/far 100", "deploy/far > deploy/store:8080 other/store 50")
}

func TestEveryWayOfReachingACallee(t *testing.T) {
	c := newCluster("shop/front", "shop/store", "shop/away")
	headless := c.services["store"].DeepCopy()
	headless.Name, headless.Spec.ClusterIP = "store-pods", corev1.ClusterIPNone
	c.objects = append(c.objects, headless)
	c.services["away"].Spec.InternalTrafficPolicy = new(corev1.ServiceInternalTrafficPolicyLocal)
	for i, change := range []func(*lines.Call){
		func(call *lines.Call) { call.To, call.Backend = call.Backend, "" },
		func(call *lines.Call) {
			call.From, call.To, call.Backend, call.Within = "127.0.0.1:1", "127.0.0.1:9000", "", "front2"
		},
		func(call *lines.Call) { call.To, call.Backend = "192.0.2.1:443", "" },
		func(call *lines.Call) { call.To, call.Backend = "10.96.0.3:80", "" },
		func(call *lines.Call) { call.To, call.Backend, call.Lookup = "10.96.0.4:53", "10.1.4.1:53", true },
	} {
		for _, call := range c.calls("front", "store", 50, float64(i)) {
			change(call)
		}
	}
	c.calls("kube-dns", "store", 50, 5)
	system := c.discover(t)
	wantHops(t, system, " > deploy/front:8080 shop/front 100", "deploy/front > deploy/store:8080 shop/store-pods 50 direct",
		"deploy/front > deploy/fronthelper:9000  50 within", "deploy/front > 192.0.2.1:443  50", "deploy/front > deploy/away:8080 shop/away 50",
		"deploy/front > deploy/kube-dns:53 kube-system/kube-dns 50 dns")
	if diff := cmp.Diff([]record.Service{
		{Namespace: "shop", Name: "front", ClusterIP: "10.96.0.1", Port: 80}, {Namespace: "shop", Name: "store-pods", Port: 80},
		{Namespace: "shop", Name: "away", ClusterIP: "10.96.0.3", Port: 80, Local: true},
		{Namespace: "kube-system", Name: "kube-dns", ClusterIP: "10.96.0.4", Port: 53, DNS: true},
	}, system.Record.Services); diff != "" {
		t.Error(diff)
	}
}

func TestAnOperatorsPodsAreWatchedByTheLabelsThatTheyShare(t *testing.T) {
	c := newCluster("shop/front", "shop/db")
	c.eachPod("db", func(pod *corev1.Pod) { pod.OwnerReferences[0].Kind, pod.OwnerReferences[0].Name = "Cluster", "db" })
	c.calls("front", "db", 100, 1)
	system := c.discover(t)
	db := system.Record.Workloads[1]
	if db.Workload != "cluster/db" || db.Replicas != 2 || !cmp.Equal(db.Selector, map[string]string{"app": "db"}) || len(system.Members) != 2 {
		t.Errorf("got %+v and %d members", db, len(system.Members))
	}
}

func TestANamedWorkloadIsAMemberThoughNoRequestReachesIt(t *testing.T) {
	c := newCluster("shop/front", "shop/db")
	db := &workload.Workload{Controller: workload.Controller{Kind: workload.Deployment, Namespace: "shop", Name: "db"}, Service: c.services["db"]}
	if system := c.discover(t, db); !slices.Contains(system.Members, db) || system.Reaches(db) {
		t.Errorf("got %v", workloadsOf(system))
	}
	c.calls("front", "db", 100, 1)
	if system := c.discover(t, db); system.Members[1] != db || !system.Reaches(db) {
		t.Errorf("got %v", workloadsOf(system))
	}
}

func TestAnEndedPodDoesNotClaimItsOldAddress(t *testing.T) {
	c := newCluster("shop/front", "shop/a-job", "shop/api")
	c.eachPod("a-job", func(pod *corev1.Pod) { pod.Status.Phase, pod.Status.PodIPs[0].IP = corev1.PodSucceeded, "10.1.3.1" })
	c.calls("front", "api", 100, 1)
	wantHops(t, c.discover(t), " > deploy/front:8080 shop/front 100", "deploy/front > deploy/api:8080 shop/api 100")
}

func TestAgainKeepsTheHopsAndReadsTheSettingsAnew(t *testing.T) {
	c := newCluster("shop/front", "shop/api")
	c.calls("front", "api", 100, 1)
	first := c.discover(t)
	c.eachPod("api", func(pod *corev1.Pod) { pod.Status.PodIPs[0].IP += "0" })
	c.services["api"].Spec.PublishNotReadyAddresses = true
	again, err := first.Again(t.Context(), fake.NewClientset(c.objects...), first.Frontends[0], nil)
	if err != nil {
		t.Fatal(err)
	}
	wantHops(t, again, " > deploy/front:8080 shop/front 100", "deploy/front > deploy/api:8080 shop/api 100")
	if !again.Record.Services[1].PublishesUnready || !strings.Contains(fmt.Sprint(again.Addresses), "10.1.2.10") || !slices.Equal(workloadsOf(again), workloadsOf(first)) {
		t.Errorf("got %+v and %v", again.Record, again.Addresses)
	}
}
