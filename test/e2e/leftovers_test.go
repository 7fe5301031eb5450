//go:build e2e

package e2e

import (
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kind"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/labparts"
)

//go:embed testdata/node-state.sh
var nodeStateScript string

// How long the undo may take to show. Each is what is promised, and time for a busy machine to look.
const (
	nodesUndoneWithin = 5*time.Second + 3*time.Second
	apiUndoneWithin   = 10*time.Second + 30*time.Second // and for a namespace to be emptied
	agentBackWithin   = 20 * time.Second
	// zoneLossLasts is the deadline of the one fault that nothing can end sooner.
	zoneLossLasts = 10 * time.Second
)

type leftoverCase struct {
	// command gets a --duration if it has a %s.
	command string
	// inCI names the endings that CI runs. Each has its turn on one fault at least.
	inCI string
	// signs are what the cluster's state must show in the middle of the fault.
	signs []string
}

var leftoverCases = []leftoverCase{
	{"node-drain", "Ctrl-C, plugin killed", []string{"cordoned"}},
	{"scale-in", "", []string{"front has 1 replicas", "kubectl-lab-fault"}},
	{"rolling-update --busy-proxy", "", []string{"front has the spec", "service/busy-proxy"}},
	{"peer-gone-without-close --dependency back --duration %s", "", []string{"back has 0 replicas"}},
	{"app-stall --duration %s", "normal end, agent killed", []string{"stopped: nginx"}},
	{"cpu-throttle --duration %s", "", []string{"cgroup: cpu."}},
	{"freeze-process --of kube-proxy --duration %s", "", []string{"stopped: kube-proxy"}},
	{"blackhole --of replicas --retries 9 --duration %s", "plugin killed", []string{"pod: table", "pod: tcp_retries2 9"}},
	{"latency --of target --duration %s", "", []string{"pod: "}},
	{"zone-loss --duration " + zoneLossLasts.String(), "", []string{"node: table"}},
}

// TestNoFaultOutlivesItsRun compares the cluster before and after, however the run ends.
func TestNoFaultOutlivesItsRun(t *testing.T) {
	w := deployTiers(t, "Deployment")
	for _, c := range leftoverCases {
		for _, ending := range []struct {
			name string
			// lasts is long where the test must not be passed by the fault's own deadline.
			lasts string
			end   func(*testing.T, *trial)
		}{
			{"normal end", "3s", endNormally},
			{"Ctrl-C", "5m", endByInterrupt},
			{"plugin killed", "5m", endByKillingThePlugin},
			{"agent killed", "5m", endByKillingTheAgents},
		} {
			t.Run(strings.Fields(c.command)[0]+"/"+ending.name, func(t *testing.T) {
				if !strings.Contains(c.inCI, ending.name) {
					slow(t)
				}
				r := startTrial(t, w, strings.ReplaceAll(c.command, "%s", ending.lasts), c.signs)
				ending.end(t, r)
				r.awaitNodesAsBefore(t, 0)
				if healed := lab(t, "heal", "--dry-run").wantStatus(t, 0); healed.Stdout != "Nothing to heal.\n" {
					t.Errorf("heal finds:\n%s", healed.Stdout)
				}
			})
		}
	}
	w.apply(t, 3)
}

// trial is a lab in the middle of its fault.
type trial struct {
	*process
	w          tiers
	nodes, api []string // as they were before
	// deadline is when a lost zone comes back. It is zero for any other fault.
	deadline time.Time
}

func startTrial(t *testing.T, w tiers, command string, signs []string) *trial {
	t.Helper()
	w.awaitReady(t)
	r := &trial{w: w, nodes: nodeState(t), api: apiState(t, w)}
	path := filepath.Join(t.TempDir(), "record.jsonl")
	r.process = start(t, "kubectl-lab", slices.Concat([]string{"fault", "--record", path}, w.args(command))...)
	r.awaitText(t, path, `"phase":"inject"`, 1)
	if strings.HasPrefix(command, "zone-loss") {
		r.deadline = time.Now().Add(zoneLossLasts)
	}
	eventually(t, 3*time.Second, func() string {
		changed := difference(r.api, apiState(t, w)) + difference(r.nodes, nodeState(t))
		for _, sign := range signs {
			if !strings.Contains(changed, sign) {
				return fmt.Sprintf("the fault does not show as %q, only as:\n%s", sign, changed)
			}
		}
		return ""
	})
	return r
}

func (r *trial) awaitNodesAsBefore(t *testing.T, limit time.Duration) {
	t.Helper()
	if left := time.Until(r.deadline); left > 0 {
		limit = max(limit, left+nodesUndoneWithin)
	}
	eventually(t, limit, func() string { return difference(r.nodes, nodeState(t)) })
}

func (r *trial) awaitAPIAsBefore(t *testing.T, limit time.Duration) {
	t.Helper()
	eventually(t, limit, func() string { return difference(r.api, apiState(t, r.w)) })
}

func endNormally(t *testing.T, r *trial) {
	if ended := r.wait(); ended.Status > 1 {
		t.Fatalf("no verdict: %+v", ended)
	}
	r.awaitAPIAsBefore(t, 0)
}

func endByInterrupt(t *testing.T, r *trial) {
	if err := r.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	t.Log(r.wait().Stderr)
	r.awaitAPIAsBefore(t, 0)
}

func endByKillingThePlugin(t *testing.T, r *trial) {
	if err := r.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	killed := time.Now()
	r.awaitNodesAsBefore(t, nodesUndoneWithin)
	t.Logf("the nodes were as before after %s", time.Since(killed))
	r.awaitAPIAsBefore(t, apiUndoneWithin)
	t.Logf("the API was as before after %s", time.Since(killed))
}

// endByKillingTheAgents leaves the plugin alive until the nodes are whole, so that only the next agents can have done it.
func endByKillingTheAgents(t *testing.T, r *trial) {
	t.Cleanup(func() {
		// The kubelet would wait longer after each kill.
		kubectl(t, "", "delete", "pods", "-n", labparts.Namespace, "-l", labparts.RoleLabel+"="+labparts.RoleAgent)
		kubectl(t, "", "rollout", "status", "-n", labparts.Namespace, "daemonset/"+labparts.RoleAgent, "--timeout=1m")
	})
	inEachNode(t, `kill -9 "$(crictl inspect -o go-template --template '{{.info.pid}}' "$(crictl ps -q --name '^agent$' \
		--label io.kubernetes.pod.namespace=`+labparts.Namespace+`)")"`)
	killed := time.Now()
	eventually(t, agentBackWithin, func() string { return difference(r.nodes, nodeState(t)) })
	t.Logf("the nodes were as before after %s", time.Since(killed))
	_ = r.Process.Signal(os.Interrupt) // it may have ended by itself
	t.Log(r.wait().Stderr)
	r.awaitAPIAsBefore(t, 0)
	eventually(t, agentBackWithin, func() string { return lab(t, "heal", "--dry-run").Stderr })
}

func TestASecondLabIsToldWhoHoldsTheClusterAndHealUndoesWhatADeadOneLeft(t *testing.T) {
	w := deployTiers(t, "Deployment")
	r := startTrial(t, w, "peer-gone-without-close --dependency back --duration 5m", []string{"back has 0 replicas"})
	for _, second := range [][]string{{"fault", "crash"}, {"heal"}} {
		if told := lab(t, second...).wantStatus(t, 2).Stderr; !strings.Contains(told, "another lab holds") || !strings.Contains(told, "peer-gone-without-close") {
			t.Errorf("%v was told: %s", second, told)
		}
	}

	// With the watcher gone too, nothing is undone until somebody heals.
	scaleWatcher := func(replicas string) {
		kubectl(t, "", "scale", "-n", labparts.Namespace, "deployment/"+labparts.RoleWatcher, "--replicas", replicas)
	}
	t.Cleanup(func() { scaleWatcher("1") })
	if err := r.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	scaleWatcher("0")
	undo := fmt.Sprintf("set spec.replicas of deployment/back in namespace %s back to 1\n", w.namespace)
	if listed := lab(t, "heal", "--dry-run").wantStatus(t, 0).Stdout; !strings.Contains(listed, "To undo: "+undo) {
		t.Errorf("heal --dry-run printed:\n%s", listed)
	}
	if healed := lab(t, "heal").wantStatus(t, 0).Stdout; !strings.Contains(healed, "Undone: "+undo) {
		t.Errorf("heal printed:\n%s", healed)
	}
	r.awaitAPIAsBefore(t, apiUndoneWithin)
}

// inEachNode runs a script in every node at once, and returns the lines of all.
func inEachNode(t *testing.T, script string) []string {
	t.Helper()
	list, err := kube.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
	if err != nil {
		t.Fatal(err)
	}
	nodes, err := kind.Nodes(list.Items)
	if err != nil {
		t.Fatal(err)
	}
	outputs := make([]string, len(nodes))
	var group sync.WaitGroup
	for i, node := range nodes {
		group.Go(func() {
			output, err := node.Output(t.Context(), "sh", "-c", script)
			if outputs[i] = strings.TrimSpace(output); err != nil {
				t.Errorf("in %s: %v", node.Name, err)
			}
		})
	}
	group.Wait()
	return strings.Split(strings.Join(outputs, "\n"), "\n")
}

// nodeState lists the rules, qdiscs, sysctls, CPU limits and stopped processes of the nodes and their pods.
func nodeState(t *testing.T) []string { return inEachNode(t, nodeStateScript) }

// apiState lists the cordons, the lab's own objects, and the workloads' specs and field managers.
func apiState(t *testing.T, w tiers) []string {
	t.Helper()
	var found struct {
		Items []struct {
			Kind     string
			Metadata metav1.ObjectMeta
			Spec     json.RawMessage
		}
	}
	output := kubectl(t, "", "get", "nodes,namespaces,services,deployments,statefulsets,daemonsets,pods", "-A", "--show-managed-fields", "-o", "json")
	if err := json.Unmarshal([]byte(output), &found); err != nil {
		t.Fatal(err)
	}
	var state []string
	for _, item := range found.Items {
		meta, kind := item.Metadata, strings.ToLower(item.Kind)
		add := func(format string, args ...any) {
			state = append(state, kind+"/"+meta.Name+" "+fmt.Sprintf(format, args...))
		}
		var spec struct {
			Replicas      int
			Unschedulable bool
		}
		if err := json.Unmarshal(item.Spec, &spec); err != nil {
			t.Fatal(err)
		}
		switch ours := meta.Labels[labparts.ManagedByLabel] == "kubectl-lab"; {
		case meta.DeletionTimestamp != nil:
		case kind == "pod" && meta.Namespace == w.namespace && len(meta.Annotations) > 0:
			add("has the annotations %v", meta.Annotations)
		case kind == "node" && spec.Unschedulable:
			add("is cordoned")
		case kind == "namespace" && ours && meta.Name != labparts.Namespace, kind == "service" && meta.Namespace == labparts.Namespace:
			add("exists")
		case meta.Namespace == w.namespace && kind != "pod":
			add("has %d replicas", spec.Replicas)
			add("has the spec %x", sha256.Sum256(item.Spec))
		}
		for _, manager := range meta.ManagedFields {
			if manager.Manager == "helm" && meta.Namespace == w.namespace || manager.Manager == "kubectl-lab-fault" {
				add("has fields %x of %s", sha256.Sum256(manager.FieldsV1.GetRawBytes()), manager.Manager)
			}
		}
	}
	return state
}

// difference lists the facts that only one of two states has.
func difference(before, after []string) string {
	var changes []string
	for _, fact := range before {
		if !slices.Contains(after, fact) {
			changes = append(changes, "- "+fact+"\n")
		}
	}
	for _, fact := range after {
		if !slices.Contains(before, fact) {
			changes = append(changes, "+ "+fact+"\n")
		}
	}
	slices.Sort(changes)
	return strings.Join(slices.Compact(changes), "")
}
