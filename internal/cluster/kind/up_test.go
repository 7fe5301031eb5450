package kind

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kind/enginetest"
)

const emptyEngine = `info*) echo '{"ServerVersion":"28.0.0","CgroupVersion":"2"}' ;; ps*|"network ls"*) ;;` + "\n"

func testManager(t *testing.T) Manager {
	return Manager{Kubeconfig: filepath.Join(t.TempDir(), "config"), Progress: func(string) {}}
}

func TestUpRefusesBeforeItMakesANode(t *testing.T) {
	for _, test := range []struct{ name, engine, want string }{
		{"no engine", `-v) exit 127 ;;`, "neither docker nor podman"},
		{"Podman's docker with no podman", `-v) echo 'podman version 5.0.0' ;;`, "neither docker nor podman"},
		{"Podman linked as docker, with no podman", `-v) echo 'docker version 5.4.2' ;;`, "neither docker nor podman"},
		{"stopped engine", `info*) echo 'Cannot connect to the Docker daemon' >&2; exit 1 ;;`, "start it, and check that you may use it: Cannot connect"},
		{"stopped engine, old client", `info*) echo '{"ServerErrors":["Cannot connect"]}' ;;`, "does not answer"},
		{"rootless", `info*) echo '{"SecurityOptions":["name=seccomp","name=rootless"]}' ;; ps*) ;;`, "rootless docker is not supported"},
		{"no registry", emptyEngine + `pull*) echo 'no such host' >&2; exit 1 ;;`, "no such host; name one that you have with --node-image"},
		{"no IPVS", emptyEngine + `"image inspect"*|"run --rm"*) ;;`, "lacks IPVS"},
	} {
		t.Run(test.name, func(t *testing.T) {
			calls := enginetest.Docker(t, test.engine)
			spec := Default()
			spec.Dataplane = "ipvs"
			_, err := testManager(t).Up(t.Context(), spec)
			wantError(t, err, test.want)
			if i := slices.IndexFunc(calls(), func(call string) bool { return strings.Contains(call, "control-plane") }); i >= 0 {
				t.Errorf("it went on to: docker %s", calls()[i])
			}
		})
	}
}

// The stand-in runs the real probe, beside an nft that knows all but one expression.
func TestUpRefusesNftablesOnAKernelThatLacksAnExpression(t *testing.T) {
	for expression, module := range map[string]string{"numgen": "nft_numgen", "fib": "nft_fib_ipv4"} {
		enginetest.Docker(t, emptyEngine+`"image inspect"*) ;;
			"run --rm"*) while [ "$1" != -c ]; do shift; done; PATH=$(dirname "$0") /bin/sh "$@" ;;`)
		nft := "#!/bin/sh\ncase $1 in *" + expression + "*) exit 1 ;; esac\n"
		if err := os.WriteFile(filepath.Join(os.Getenv("PATH"), "nft"), []byte(nft), 0o755); err != nil {
			t.Fatal(err)
		}
		spec := Default()
		spec.Dataplane = "nftables"
		_, err := testManager(t).Up(t.Context(), spec)
		wantError(t, err, "the kernel lacks nftables' "+expression, module)
	}
}

func TestFailedCreationShowsTheEnginesWords(t *testing.T) {
	enginetest.Docker(t, emptyEngine+`"image inspect"*|inspect*|network*) ;; "run --rm"*) echo present ;; run*) echo 'no space left on device'; exit 1 ;;`)
	var steps []string
	manager, spec := testManager(t), Default()
	manager.Progress = func(step string) { steps = append(steps, step) }
	spec.Dataplane = "ipvs"
	_, err := manager.Up(t.Context(), spec)
	wantError(t, err, "no space left on device", "kubectl lab doctor")
	if !slices.Contains(steps, "  Preparing nodes") {
		t.Errorf("kind's steps are missing from %q", steps)
	}
}

func TestDownLeavesOtherClustersAlone(t *testing.T) {
	calls := enginetest.Docker(t, `info*) echo '{}' ;; ps*) echo lab-2 ;;`)
	if existed, err := testManager(t).Down(t.Context(), "lab"); existed || err != nil {
		t.Errorf("got %v, %v after %q", existed, err, calls())
	}
}

func TestPodmanInfo(t *testing.T) {
	got, err := parseInfo([]byte(`{"host":{"cgroupVersion":"v2","security":{"rootless":true}},"version":{"Version":"5.4.0"}}`))
	if want := (EngineInfo{Version: "5.4.0", Rootless: true, CgroupV2: true}); err != nil || got != want {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestUnready(t *testing.T) {
	node := corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}}}
	tainted := node
	tainted.Name, tainted.Spec.Taints = "worker", []corev1.Taint{{Key: corev1.TaintNodeNotReady}}
	pod := func(app, node string, ready corev1.ConditionStatus) (pod corev1.Pod) {
		pod.Name, pod.Labels, pod.Spec.NodeName = app, map[string]string{"k8s-app": app}, node
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}
		return pod
	}
	dns := pod("kube-dns", "worker", corev1.ConditionTrue)
	for _, test := range []struct {
		nodes []corev1.Node
		pods  []corev1.Pod
		want  string
	}{
		{[]corev1.Node{node}, []corev1.Pod{dns}, "1 of 2 nodes have joined"},
		{[]corev1.Node{node, tainted}, []corev1.Pod{dns}, "node worker is not ready"},
		{[]corev1.Node{node, tainted}, []corev1.Pod{pod("kube-proxy", "worker", corev1.ConditionFalse)}, "pod kube-proxy is not ready"},
		{[]corev1.Node{node, node}, []corev1.Pod{pod("kube-dns", "", corev1.ConditionFalse)}, "no DNS pod is ready"},
		{[]corev1.Node{node, node}, []corev1.Pod{dns}, ""},
	} {
		if got, _, _ := strings.Cut(unready(2, test.nodes, test.pods), ";"); got != test.want {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
}
