package runner

import (
	"errors"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kube"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/mesh"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/observed"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

func TestACellThatDoesNotFitTheMeshSaysWhy(t *testing.T) {
	spec := func(kind, mode string) cell.Spec {
		return cell.Spec{Fault: faults.Spec{Kind: kind}, Cluster: cell.Cluster{Mesh: mode}}
	}
	sidecars, ambient := &mesh.Installation{}, &mesh.Installation{Ztunnel: &appsv1.DaemonSet{}}
	frozen := cell.Spec{Fault: faults.Spec{Kind: "freeze-process", Of: "kube-proxy"}}
	for i, test := range []struct {
		got  error
		want string
	}{
		{fitsDataplaneAndMesh(frozen, "iptables", nil), ""},
		{fitsDataplaneAndMesh(frozen, "cilium", nil), "Cilium routes this cluster's Services"},
		{fitsDataplaneAndMesh(spec("authorization-policy", ""), "iptables", nil), "--mesh sidecar"},
		{fitsDataplaneAndMesh(spec("ztunnel-restart", "sidecar"), "iptables", sidecars), "--mesh ambient"},
		{fitsDataplaneAndMesh(spec("crash", "sidecar"), "cilium", ambient), ""},
		{fitsMode(spec("crash", ""), "ambient"), ""},
		{fitsMode(spec("crash", "ambient"), ""), "these are outside it"},
		{fitsMode(spec("certificate-expiry", ""), "sidecar"), "these are in sidecar mode"},
		{fitsMode(spec("authorization-policy", ""), ""), "label their namespace"},
	} {
		if test.want == "" && test.got != nil || test.want != "" && (!errors.Is(test.got, ErrUnsupported) || !strings.Contains(test.got.Error(), test.want)) {
			t.Errorf("case %d: got %v, want %q", i, test.got, test.want)
		}
	}
}

func TestRestWaitsForEachClientsSidecar(t *testing.T) {
	pod := &corev1.Pod{Spec: corev1.PodSpec{NodeName: "w1"}}
	pod.Name = "client-0"
	r, v := rest{sidecars: []client{{pod: pod}}}, observed.New()
	hosts := func(backends ...string) lines.Line {
		return &lines.Hosts{Pod: "client-0", Rules: lines.Rules{Node: "w1", Backends: backends}}
	}
	for _, step := range []struct {
		line lines.Line
		want string
	}{
		{&lines.Node{}, "has not been read"},
		{hosts("a:80", "b:80", "c:80"), "routes to [a:80 b:80 c:80]"},
		{hosts("a:80", "b:80"), ""},
		{&lines.ProxyFailure{Pod: "shop-a", Node: "w1", Why: "refused"}, ""},
		{&lines.ProxyFailure{Pod: "client-0", Node: "w1", Why: "no cluster"}, "has not been read (no cluster)"},
	} {
		v.Apply(step.line)
		v.Read(func(state *observed.State) {
			if got := r.missingHosts(state, []string{"b:80", "a:80"}); !strings.Contains(got, step.want) || step.want == "" && got != "" {
				t.Errorf("after %+v: got %q, want %q", step.line, got, step.want)
			}
		})
	}
}

func TestARequestIsHeldPastASidecarOnlyOnThePodsNetworks(t *testing.T) {
	s := &stage{session: &Session{cluster: &kube.Cluster{Nodes: []corev1.Node{{Spec: corev1.NodeSpec{PodCIDRs: []string{"10.244.1.0/24"}}}}}}}
	inside, outside := &lines.Pod{IP: "10.244.1.7"}, &lines.Pod{IP: "192.168.0.7"}
	if !s.dialsDirectly(outside) {
		t.Error("a client with no sidecar reaches any pod")
	}
	if s.course.sidecars = true; !s.dialsDirectly(inside) || s.dialsDirectly(outside) {
		t.Error("a sidecar would pick the pod for a request that does not bypass it")
	}
}
