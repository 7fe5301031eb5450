package kind

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
	"sigs.k8s.io/yaml"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/download"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kind/enginetest"
)

var digest = "@sha256:" + strings.Repeat("ab", 32)

// standIn names a shell script as the local copy of a download.
func standIn(t *testing.T, file download.File, script string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "program")
	if err := os.WriteFile(path, []byte("#!/bin/sh\nPATH=/usr/bin:/bin\n"+script), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv(file.Variable, path)
	return path
}

// standIns replaces every download, so that no test reaches for a network.
func standIns(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", "")
	standIn(t, ciliumChart, "")
	standIn(t, helm, `echo '        image: "registry.test/cilium/cilium:v1`+digest+`"'`)
	standIn(t, istioctl, `cat <<'END'
      - image: registry.test/istio/pilot:1-distroless
        image: "registry.test/istio/ztunnel:1-distroless"
            image: "{{ .ProxyImage }}"
              image: busybox:1.28
END`)
}

func newWorkshop(t *testing.T) workshop {
	cache, err := download.Open(func(string) {})
	if err != nil {
		t.Fatal(err)
	}
	return workshop{cache: cache, dir: t.TempDir()}
}

const engineWithNodeImage = emptyEngine + `"image inspect node:1") ;; "image inspect"*) exit 1 ;;` + "\n"

func addOnSpec(dataplane, mesh string) Spec {
	spec := Default()
	spec.Dataplane, spec.Mesh, spec.NodeImage = dataplane, mesh, "node:1"
	return spec
}

func TestAnAddOnThatCannotBeHadMakesNoCluster(t *testing.T) {
	const noRegistry = engineWithNodeImage + `pull*) echo 'no such host' >&2; exit 1 ;;`
	for _, test := range []struct {
		name, engine, istioctl string
		spec                   Spec
		is                     error
		want                   string
	}{
		{"no registry for Cilium", noRegistry, "", addOnSpec(Cilium, ""), ErrUnavailable, "pull registry.test/cilium/cilium:v1: no such host"},
		{"no registry for Istio", noRegistry, "", addOnSpec("iptables", "sidecar"), ErrUnavailable, "pull registry.test/istio/pilot:1-distroless: no such host"},
		{"a broken installer", noRegistry, "echo 'unknown field' >&2; exit 1", addOnSpec("iptables", "ambient"), ErrUnavailable, "unknown field"},
		{"another program", noRegistry, "echo hello", addOnSpec("iptables", "ambient"), ErrUnavailable, "name no image"},
		{"cgroup v1", `info*) echo '{"CgroupVersion":"1"}' ;; ps*) ;;`, "", addOnSpec(Cilium, ""), ErrKernel, "lacks cgroup v2"},
	} {
		t.Run(test.name, func(t *testing.T) {
			calls := enginetest.Docker(t, test.engine)
			if standIns(t); test.istioctl != "" {
				standIn(t, istioctl, test.istioctl)
			}
			_, err := testManager(t).Up(t.Context(), test.spec)
			if wantError(t, err, test.want); !errors.Is(err, test.is) {
				t.Errorf("%v is not %q", err, test.is)
			}
			if i := slices.IndexFunc(calls(), func(call string) bool { return strings.Contains(call, "control-plane") }); i >= 0 {
				t.Errorf("it went on to: docker %s", calls()[i])
			}
			cache, _ := os.UserCacheDir()
			if left, _ := filepath.Glob(filepath.Join(cache, "kubectl-lab/downloads/*")); left != nil {
				t.Errorf("it left %v", left)
			}
		})
	}
}

func TestImagesArePulledByDigestAndLoadedByTag(t *testing.T) {
	calls := enginetest.Docker(t, `"image inspect"*ztunnel*|pull*|tag*) ;;`)
	standIns(t)
	var said string
	addOns, err := Manager{Progress: func(step string) { said += step }}.gather(t.Context(), Docker, newWorkshop(t), addOnSpec(Cilium, "ambient"))
	if err != nil || len(addOns) != 2 {
		t.Fatalf("got %v, %v", addOns, err)
	}
	images := strings.ReplaceAll(strings.Join(slices.Concat(addOns[0].images, addOns[1].images), " "), "registry.test/", "")
	if want := "cilium/cilium:v1 istio/pilot:1-distroless istio/ztunnel:1-distroless istio/proxyv2:1-distroless"; images != want {
		t.Errorf("the images are %s, want %s", images, want)
	}
	changes := slices.DeleteFunc(calls(), func(call string) bool { return strings.HasPrefix(call, "image inspect") })
	want := []string{
		"pull --quiet registry.test/cilium/cilium:v1" + digest, "tag registry.test/cilium/cilium" + digest + " registry.test/cilium/cilium:v1",
		"pull --quiet registry.test/istio/pilot:1-distroless", "pull --quiet registry.test/istio/proxyv2:1-distroless",
	}
	if !slices.Equal(changes, want) {
		t.Errorf("the engine got\n%q, want\n%q", changes, want)
	}
	if strings.Count(said, "has not yet run against the real thing") != 1 {
		t.Errorf("it said only: %s", said)
	}
}

func TestAFailedInstallRemovesTheCluster(t *testing.T) {
	calls := enginetest.Docker(t, `ps*) echo lab-control-plane ;; "image inspect"*|"rm -f"*) ;;`)
	standIns(t)
	err := testManager(t).createWithAddOns(t.Context(), Docker, Docker.provider(), addOnSpec("iptables", "sidecar"), func() error { return nil })
	if err == nil || !slices.Contains(calls(), "rm -f -v lab-control-plane") {
		t.Errorf("got %v after %q", err, calls())
	}
}

func TestAFailedInstallShowsThePods(t *testing.T) {
	standIns(t)
	t.Setenv("HELM_KUBEAPISERVER", "https://production.test")
	pod := func(name string, status corev1.PodStatus) *corev1.Pod {
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "mesh", Name: name}, Status: status}
	}
	client := fake.NewClientset(
		pod("crashing", corev1.PodStatus{PodIP: "10.244.1.2", ContainerStatuses: []corev1.ContainerStatus{{
			Name: "agent", RestartCount: 2, State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}},
		}}}),
		pod("waiting", corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, Message: "Insufficient cpu",
		}}}),
		pod("unwired", corev1.PodStatus{Phase: corev1.PodPending}),
		&corev1.Event{ObjectMeta: metav1.ObjectMeta{Namespace: "mesh", Name: "e"}, Reason: "FailedCreatePodSandBox", Message: "no plugin istio-cni"},
	)
	shop := newWorkshop(t)
	program := standIn(t, helm, `echo "timed out on [$HELM_KUBEAPISERVER] with $*" >&2; exit 1`)
	err := shop.install(t.Context(), client, addOn{name: "Mesh", namespace: "mesh", install: []string{program, "install"}})
	wantError(t, err, "timed out on [] with install --kubeconfig "+shop.kubeconfig(),
		"crashing: CrashLoopBackOff\n  the log of agent:\n    fake logs", "waiting: no node can take it: Insufficient cpu", "unwired: no plugin istio-cni")
}

func TestACiliumClusterHasNoKubeProxyAndNoOtherNetwork(t *testing.T) {
	config := addOnSpec(Cilium, "").config(subnets{}, EngineInfo{CgroupV2: true})
	if network := config.Networking; network.KubeProxyMode != "none" || !network.DisableDefaultCNI || config.KubeadmConfigPatches != nil {
		t.Errorf("got %+v", config)
	}
}

func TestIstiosSettingsAreYAMLWithAJSONLogFormat(t *testing.T) {
	standIns(t)
	shop := newWorkshop(t)
	if _, err := shop.istio(t.Context(), addOnSpec("iptables", "ambient")); err != nil {
		t.Fatal(err)
	}
	var settings struct {
		Spec struct {
			Profile    string
			MeshConfig struct{ AccessLogFormat string }
			Values     struct{ Ztunnel json.RawMessage }
		}
	}
	text, _ := os.ReadFile(filepath.Join(shop.dir, "istio.yaml"))
	err := yaml.Unmarshal(text, &settings)
	if spec := settings.Spec; err != nil || spec.Profile != "ambient" || spec.Values.Ztunnel == nil || !json.Valid([]byte(spec.MeshConfig.AccessLogFormat)) {
		t.Errorf("%v in\n%s", err, text)
	}
}

// TestTheRealChart runs where both local copies are named.
func TestTheRealChart(t *testing.T) {
	if os.Getenv(helm.Variable) == "" || os.Getenv(ciliumChart.Variable) == "" {
		t.Skipf("needs %s and %s", helm.Variable, ciliumChart.Variable)
	}
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	shop := newWorkshop(t)
	cilium, err := shop.cilium(t.Context(), addOnSpec(Cilium, "ambient"))
	if err != nil {
		t.Fatal(err)
	}
	cilium.install[1] = "template"
	manifests, err := shop.run(t.Context(), cilium.install)
	if err != nil {
		t.Fatal(err)
	}
	want := []string{`kube-proxy-replacement: "true"`, `value: "lab-control-plane"`, `ipam: "kubernetes"`, `bpf-lb-sock-hostns-only: "true"`, `cni-exclusive: "false"`}
	for _, image := range cilium.images {
		tag, _, pinned := strings.Cut(image, "@")
		if want = append(want, `image: "`+tag+`"`); !pinned {
			t.Errorf("the chart does not pin %s", image)
		}
	}
	for _, setting := range want {
		if !strings.Contains(manifests, setting) {
			t.Errorf("the manifests lack %s", setting)
		}
	}
	if pulls := regexp.MustCompile(`image: .*@.*|imagePullPolicy: Always`).FindString(manifests); pulls != "" {
		t.Errorf("a node would pull, because of %s", pulls)
	}
}
