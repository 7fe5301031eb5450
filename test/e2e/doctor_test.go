//go:build e2e

package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kind"
	labkube "github.com/kubectl-lab/kubectl-lab/internal/cluster/kube"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/labparts"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/doctor"
)

func connectShared(t *testing.T) (*labkube.Cluster, []kind.Node) {
	t.Helper()
	shared, err := labkube.Connect(t.Context(), genericclioptions.NewConfigFlags(false))
	if err != nil {
		t.Fatal(err)
	}
	nodes, err := kind.Nodes(shared.Nodes)
	if err != nil {
		t.Fatal(err)
	}
	return shared, nodes
}

// applyForTest creates objects, and deletes them when the test ends.
func applyForTest(t *testing.T, manifests string) {
	t.Helper()
	t.Cleanup(func() { kubectl(t, manifests, "delete", "--ignore-not-found", "-f", "-") })
	kubectl(t, manifests, "apply", "-f", "-")
}

func wantRows(t *testing.T, table string, rows ...string) {
	t.Helper()
	for _, row := range rows {
		if !regexp.MustCompile("(?m)^" + strings.ReplaceAll(row, " ", " +")).MatchString(table) {
			t.Errorf("no row matches %q in:\n%s", row, table)
		}
	}
}

func TestDoctor(t *testing.T) {
	t.Run("passes a healthy cluster", func(t *testing.T) {
		wantRows(t, lab(t, "doctor").wantStatus(t, 0).Stdout,
			"ok engine", "ok context kind-", "ok permissions", "ok runtime every node: .*containerd", "ok nodes 3 ready", "ok room", "ok agents",
			"ok clock", "ok dataplane every node: iptables, with syncs at least 1s apart", "ok cgroups every node: version [12]", "ok leftovers none")
	})

	t.Run("names missing rights, as a run does", func(t *testing.T) {
		applyForTest(t, `---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: doctor-reader}, rules: [{apiGroups: [""], resources: [nodes], verbs: [list]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: doctor-reader},
 roleRef: {kind: ClusterRole, name: doctor-reader}, subjects: [{kind: User, name: reader}]}`)
		wantRows(t, lab(t, "doctor", "--as", "reader").wantStatus(t, 1).Stdout, "FAIL permissions you may not create namespaces.*pods/exec")
		wantRows(t, lab(t, "fault", "app-stall", "--as", "reader").wantStatus(t, 2).Stderr, "error: you may not create namespaces")
	})

	t.Run("counts the requests that admission adds", func(t *testing.T) {
		applyForTest(t, `---
{apiVersion: v1, kind: LimitRange, metadata: {name: greedy, namespace: `+labparts.Namespace+`},
 spec: {limits: [{type: Container, defaultRequest: {memory: 1Pi}}]}}`)
		wantRows(t, lab(t, "doctor").wantStatus(t, 1).Stdout, "FAIL room there is no room for the client pod: .* of memory free, and the pod needs 1Pi")
	})
}

func TestRoomCountsOverheadAndWaitsForTerminatingPods(t *testing.T) {
	shared, _ := connectShared(t)
	node := shared.Nodes[len(shared.Nodes)-1]
	// Each of the two takes over half of the node, and sleep ignores SIGTERM as process 1.
	share := fmt.Sprint(node.Status.Allocatable.Cpu().MilliValue()*55/100, "m")
	applyForTest(t, fmt.Sprintf(`apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: heavy}
handler: runc
overhead: {podFixed: {cpu: %[1]s}}
---
{apiVersion: v1, kind: Pod, metadata: {name: hog, namespace: default}, spec: {nodeName: %[2]s, terminationGracePeriodSeconds: 8,
 containers: [{name: hog, image: %[3]q, command: [sleep, "600"], resources: {requests: {cpu: %[1]s}}}]}}`, share, node.Name, serversImage))
	kubectl(t, "", "wait", "-n", "default", "--for=condition=Ready", "--timeout=2m", "pod/hog")

	waited := false
	await := func(runtimeClass *string) error {
		spec := labparts.PodSpec("labd", labparts.RoleClient)
		spec.NodeName, spec.RuntimeClassName = node.Name, runtimeClass
		return doctor.AwaitRoom(t.Context(), shared, "default", []corev1.PodSpec{spec}, func(string) { waited = true })
	}
	if err := await(nil); err != nil {
		t.Errorf("with no overhead: %v", err)
	}
	if err := await(new("heavy")); err == nil || !strings.Contains(err.Error(), share+" of it overhead") || waited {
		t.Errorf("with overhead: waited %v, and got %v", waited, err)
	}
	kubectl(t, "", "delete", "-n", "default", "--wait=false", "pod/hog")
	if err := await(new("heavy")); err != nil || !waited {
		t.Errorf("with the pod terminating: waited %v, and got %v", waited, err)
	}
}

func TestDownKeepClusterLeavesNothingOfTheLab(t *testing.T) {
	_, nodes := connectShared(t)
	traces := func() (found []string) {
		listings := []string{kubectl(t, "", "get", "namespaces,clusterroles,clusterrolebindings", "-o", "name")}
		for _, node := range nodes {
			listing, err := node.Output(t.Context(), "sh", "-c", "ls -d /run/*; ctr -n k8s.io images ls -q")
			if err != nil {
				t.Fatal(err)
			}
			listings = append(listings, listing)
		}
		return regexp.MustCompile(`\S*kubectl-lab\S*`).FindAllString(strings.Join(listings, "\n"), -1)
	}
	lab(t, "doctor").wantStatus(t, 0)
	if found := traces(); len(found) < 3+2*len(nodes) {
		t.Fatalf("the lab is not installed, so the test would prove nothing: %q", found)
	}
	for range 2 {
		lab(t, "down", "--keep-cluster").wantStatus(t, 0)
		if found := traces(); found != nil {
			t.Errorf("left behind: %q", found)
		}
	}
	if nodes[0].ImageID(t.Context(), serversImage) == "" {
		t.Error("the user's own image is gone")
	}
}
