package doctor

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kube"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/labparts"
)

func cpu(amount string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(amount)}
}

func node(name, cpus, pods string) (node corev1.Node) {
	node.Name, node.Status.Allocatable = name, cpu(cpus)
	node.Status.Allocatable[corev1.ResourcePods] = resource.MustParse(pods)
	return node
}

func pod(node, cpus string, changes ...func(*corev1.Pod)) (pod corev1.Pod) {
	pod.Spec = corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "client", Resources: corev1.ResourceRequirements{Requests: cpu(cpus)}}}}
	for _, change := range changes {
		change(&pod)
	}
	return pod
}

func TestShortage(t *testing.T) {
	overhead := func(pod *corev1.Pod) { pod.Spec.Overhead = cpu("250m") }
	finished := func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodSucceeded }
	tainted := node("a", "2", "10")
	tainted.Spec.Taints = []corev1.Taint{{Key: kube.ControlPlaneLabel, Effect: corev1.TaintEffectNoSchedule}}
	type pods = []corev1.Pod
	one, two := []corev1.Node{node("a", "2", "3")}, []corev1.Node{node("a", "2", "3"), node("b", "2", "3")}

	for _, test := range []struct {
		name            string
		nodes           []corev1.Node
		present, wanted pods
		want            string
	}{
		{"an exact fit", one, pods{pod("a", "1500m")}, pods{pod("a", "500m")}, ""},
		{"too little CPU", one, pods{pod("a", "1501m")}, pods{pod("a", "500m")}, "a has 499m of cpu free, and the pod needs 500m"},
		{"the wanted pod's overhead", one, pods{pod("a", "1900m")}, pods{pod("a", "0", overhead)}, "needs 250m (250m of it overhead)"},
		{"the present pod's overhead", one, pods{pod("a", "1", overhead)}, pods{pod("a", "1")}, "has 750m of cpu free"},
		{"no request on a full node", one, pods{pod("a", "3")}, pods{pod("a", "0")}, ""},
		{"finished pods hold nothing", one, pods{pod("a", "2", finished)}, pods{pod("a", "2")}, ""},
		{"wanted pods add up", one, pods{pod("a", "0"), pod("a", "0")}, pods{pod("a", "0"), pod("", "0")}, "a holds as many pods as it may"},
		{"pinned pods go first", two, nil, pods{pod("", "2"), pod("a", "2")}, ""},
		{"a pinned pod cannot move", two, pods{pod("a", "2")}, pods{pod("a", "1")}, "a has 0 of cpu free"},
		{"a taint repels", []corev1.Node{tainted}, nil, pods{pod("", "0")}, "cordoned, tainted or not selected"},
	} {
		if got := shortage(test.nodes, test.present, test.wanted); !strings.Contains(got, test.want) || (got == "") != (test.want == "") {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}

func TestInstalledPartsAreNotCountedTwice(t *testing.T) {
	nodes := []corev1.Node{node("a", "2", "10"), node("b", "2", "10")}
	agent := pod("a", "0", func(pod *corev1.Pod) { pod.Labels = map[string]string{labparts.RoleLabel: labparts.RoleAgent} })
	if before, after := len(defaultRun(nodes, nil)), len(defaultRun(nodes, []corev1.Pod{agent})); after != before-1 {
		t.Errorf("a run needs %d pods, and %d with one agent there", before, after)
	}
}
