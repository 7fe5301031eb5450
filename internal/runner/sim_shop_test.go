package runner

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

const (
	shopName     = "shop"
	shopReplicas = 2
	shopPort     = 8080
	// shopCapacity is the highest rate of each client that the pods keep up with.
	shopCapacity = 300
	// rulesLag is how long the nodes take to follow the endpoints.
	rulesLag = 800 * time.Millisecond
	startsIn = 1500 * time.Millisecond
)

// conduct is how the simulated workload behaves, and so the truth that a verdict must match.
type conduct string

const (
	sound conduct = "sound"
	// lossy pods close their port before the nodes stop sending to them.
	lossy conduct = "lossy"
	// lossyOnce is lossy at the first stop, and sound after that.
	lossyOnce conduct = "lossy once"
	// neverReady is sound, except that no new pod becomes ready.
	neverReady conduct = "never ready"
	// slowToMend fails every request for 45 s from each stop on, with all its pods ready.
	slowToMend conduct = "slow to mend"
	// staysBroken fails every request from the first stop on, with all its pods ready.
	staysBroken conduct = "stays broken"
)

// shop is a Deployment and its Service, with the controllers, kubelets and kube-proxies that act on them.
type shop struct {
	*sim
	conduct    conduct
	deployment *appsv1.Deployment
	pods       []*replica
	created    int
	// backends are those of every node's rules.
	backends []*replica
	// published numbers the changes, and synced is the latest that the rules have.
	published, synced int
	// stops counts the pods that were told to stop, and stopped is when the last was.
	stops   int
	stopped time.Time
	// busiest is the highest rate that a client has sent.
	busiest float64
	// cold is the outcome of every request until warm.
	cold lines.Outcome
	warm time.Time
}

type replica struct {
	lines.Pod
	listening bool
}

func newShop(s *sim, conduct conduct) *shop {
	w := &shop{sim: s, conduct: conduct}
	w.deployment = deployment(shopName, shopName, shopReplicas, corev1.PodSpec{TerminationGracePeriodSeconds: new(int64(2)), Containers: []corev1.Container{{Name: "app", Image: "shop"}}})
	w.deployment.TypeMeta = metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"}
	frontend := service(shopName, shopName, 80, shopPort)
	frontend.Spec.ClusterIP = "10.96.0.9"
	s.store("services", frontend)
	for range shopReplicas {
		w.becomeReady(w.create())
	}
	w.backends, w.synced = slices.Clone(w.pods), w.published
	return w
}

func (w *shop) version() string { return fmt.Sprint("v", len(w.deployment.Spec.Template.Annotations)) }

func (w *shop) named(name string) *replica {
	return w.pods[slices.IndexFunc(w.pods, func(pod *replica) bool { return pod.Name == name })]
}

func (w *shop) only(wanted func(*replica) bool) []*replica {
	return slices.DeleteFunc(slices.Clone(w.pods), func(pod *replica) bool { return !wanted(pod) })
}

func (w *shop) create() *replica {
	w.created++
	name := fmt.Sprint("shop-", w.created)
	pod := &replica{Pod: lines.Pod{
		Type: "ADDED", Namespace: shopName, Name: name, UID: name, Node: simNodes[w.created%len(simNodes)], IP: fmt.Sprint("10.0.0.", w.created), Phase: "Running",
		Labels:     map[string]string{"app": shopName, appsv1.DefaultDeploymentUniqueLabelKey: w.version()},
		Containers: []lines.Container{{Name: "app", ID: "containerd://" + name, State: "running"}},
	}}
	w.pods = append(w.pods, pod)
	w.publish(pod)
	return pod
}

func (w *shop) becomeReady(pod *replica) {
	pod.Type, pod.Ready, pod.listening = "MODIFIED", true, true
	w.publish(pod)
}

func (w *shop) stop(pod *replica) {
	if pod.Deleting {
		return
	}
	w.stops, w.stopped = w.stops+1, time.Now()
	pod.Type, pod.Deleting, pod.listening = "MODIFIED", true, pod.listening && w.conduct != lossy && (w.conduct != lossyOnce || w.stops > 1)
	w.publish(pod)
	w.after(2*rulesLag, func() {
		pod.Type, pod.Ready, pod.listening = "DELETED", false, false
		w.pods = w.only(func(other *replica) bool { return other != pod })
		w.publish(pod)
	})
	w.after(time.Millisecond, w.reconcile)
}

// changed takes a write to the Deployment.
func (w *shop) changed(raw []byte) {
	w.deployment = &appsv1.Deployment{}
	must(json.Unmarshal(raw, w.deployment))
	w.reconcile()
}

func (w *shop) count() (live, old, ready []*replica) {
	return w.only(func(pod *replica) bool { return !pod.Deleting }),
		w.only(func(pod *replica) bool { return !pod.Deleting && versionOf(&pod.Pod) != w.version() }),
		w.only(func(pod *replica) bool { return !pod.Deleting && pod.Ready })
}

// reconcile keeps up the replicas, and rolls with a surge of one.
func (w *shop) reconcile() {
	switch live, old, ready := w.count(); {
	case len(live) < shopReplicas || len(live) == shopReplicas && len(old) > 0:
		pod := w.create()
		w.after(startsIn, func() {
			if w.conduct != neverReady && !pod.Deleting {
				w.becomeReady(pod)
				w.reconcile()
			}
		})
	case len(old) > 0 && (len(ready) > shopReplicas || !old[len(old)-1].Ready):
		w.stop(old[len(old)-1])
	}
}

// publish shows a change of a pod in the API, to the watcher, and later in the nodes' rules.
func (w *shop) publish(pod *replica) {
	object := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: shopName, Name: pod.Name, Labels: pod.Labels}, Spec: w.deployment.Spec.Template.Spec}
	setReady(object, pod.Ready)
	if pod.Deleting {
		object.DeletionTimestamp = new(metav1.Now())
	}
	if w.store("pods", object); pod.Type == "DELETED" {
		delete(w.objects, objectKey{"pods", shopName, pod.Name})
	}
	live, old, ready := w.count()
	w.deployment.Status = appsv1.DeploymentStatus{Replicas: int32(len(live)), UpdatedReplicas: int32(len(live) - len(old)), ReadyReplicas: int32(len(ready))}
	w.store("deployments", w.deployment)

	w.watcher().observe(new(pod.Pod), w.slice())
	w.published++
	change := w.published
	w.after(rulesLag, func() {
		if change < w.synced {
			return
		}
		if w.synced = change; !slices.Equal(w.backends, ready) {
			w.backends = ready
			for _, node := range simNodes {
				w.agent(node).observe(w.rules(node, new(w.now())))
			}
		}
	})
}

func (w *shop) slice() *lines.Slice {
	slice := &lines.Slice{Namespace: shopName, Service: shopName}
	for _, pod := range w.pods {
		slice.Endpoints = append(slice.Endpoints, lines.Endpoint{
			IP: pod.IP, Port: shopPort, Ready: pod.Ready && !pod.Deleting, Serving: pod.Ready, Terminating: pod.Deleting, Pod: pod.Name, Node: pod.Node,
		})
	}
	return slice
}

func (w *shop) rules(node string, prev *float64) *lines.Rules {
	rules := &lines.Rules{Node: node, Prev: prev}
	for _, pod := range w.backends {
		rules.Backends = append(rules.Backends, address(pod.IP, shopPort))
	}
	slices.Sort(rules.Backends)
	return rules
}

// answer serves the nth request of a client.
func (w *shop) answer(n int) (backend string, outcome lines.Outcome) {
	switch pod := w.backends[n%len(w.backends)]; {
	case time.Now().Before(w.warm):
		outcome = w.cold
	case !pod.listening:
		outcome = lines.Refused
	case w.stops > 0 && (w.conduct == staysBroken || w.conduct == slowToMend && time.Since(w.stopped) < 45*time.Second):
		backend, outcome = pod.Name, "503"
	default:
		return pod.Name, lines.OK
	}
	return backend, outcome
}
