package doctor

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kind"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kind/enginetest"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kube"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
)

// expect compares what a user would read.
func expect(t *testing.T, findings []Finding, parts ...string) {
	t.Helper()
	var text strings.Builder
	for _, finding := range findings {
		finding.Write(&text)
	}
	got := strings.Join(strings.Fields(text.String()), " ")
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q is missing from:\n%s", part, &text)
		}
	}
}

func TestWithNoClusterTheEngineIsStillChecked(t *testing.T) {
	enginetest.Docker(t, `info*) echo '{"ServerVersion":"28.1.0"}' ;;`)
	var findings []Finding
	var said string
	worst, err := Examine(t.Context(),
		func(context.Context) (*kube.Cluster, error) { return nil, errors.New("no context\x1b[2J") },
		func(message string) { said = message }, func(finding Finding) { findings = append(findings, finding) })
	if worst != Fail || err != nil || len(findings) != 3 || !strings.Contains(said, "Not checked until that is mended: addresses,") {
		t.Fatalf("got %v, %v, %+v, %q", worst, err, findings, said)
	}
	expect(t, findings, "ok engine docker 28.1.0", `FAIL context no context\`)
}

func TestQuickRefusesByName(t *testing.T) {
	for _, test := range []struct{ info, pods, want string }{
		{`{"SecurityOptions":["name=rootless"]}`, "10.244.0.0/24", "rootless docker is not supported"},
		{`{}`, "fd00:10:244::/64", `IPv6 clusters are not supported, and node a gives pods fd00:10:244::/64: create an IPv4 cluster`},
	} {
		enginetest.Docker(t, `info*) echo '`+test.info+`' ;;`)
		nodes := enginetest.Nodes("a")
		nodes[0].Spec.PodCIDR = test.pods
		if err := Quick(t.Context(), &kube.Cluster{Nodes: nodes}); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("got %v, want %q", err, test.want)
		}
	}
}

func TestInotifyRemedyRaisesOnlyWhatIsLow(t *testing.T) {
	expect(t, []Finding{judgeInotify("128\n1048576\n")}, "warn 128 instances", "sysctl fs.inotify.max_user_instances=512")
	if got := judgeInotify("128\n1048576\n").Remedy; strings.Contains(got, "watches") {
		t.Errorf("the remedy would lower a limit: %s", got)
	}
	expect(t, []Finding{judgeInotify("512\n524288\n")}, "ok 512 instances")
}

func TestNodesAndRuntimes(t *testing.T) {
	nodes := enginetest.Nodes("a", "b", "c", "d")
	for i, about := range [][2]string{{"v1.34.3", "containerd://2.1"}, {"v1.29.0", "containerd://2.1"}, {"v1.34.3", "cri-o://1.34"}, {"v1.34.3", "containerd://2.1"}} {
		info := &nodes[i].Status.NodeInfo
		info.KubeletVersion, info.ContainerRuntimeVersion, info.MachineID = about[0], about[1], nodes[i].Name
	}
	nodes[1].Spec.Unschedulable = true
	e := &exam{cluster: &kube.Cluster{Nodes: nodes}}
	expect(t, e.checkRuntime(t.Context()), "ok a, d: Kubernetes v1.34.3", "warn b:", "needs Kubernetes 1.30", "FAIL c:", "needs containerd")
	expect(t, e.checkNodes(t.Context()), "FAIL node a is not ready", "Fix: kubectl uncordon b")
}

func TestWhatTheAgentsSay(t *testing.T) {
	missing := map[string]string{"signals": "no BTF"}
	e := &exam{leftovers: []string{"uncordon node a"}, agents: []agentReport{
		{node: "a", info: wire.NodeInfo{Clock: "boot", Dataplane: "iptables", Missing: missing}},
		{node: "b", info: wire.NodeInfo{Clock: "boot+5", Dataplane: "nftables", Missing: missing}, unable: map[wire.NodeOp]string{wire.OpDelay: "no netem"}},
		{node: "c", info: wire.NodeInfo{Clock: "boot", Missing: missing}},
		{node: "d", info: wire.NodeInfo{Clock: "boot", Dataplane: "cilium", Missing: missing}},
	}}
	expect(t, e.checkClock(t.Context()), "FAIL the monotonic clock of a, c, d is not that of b")
	expect(t, e.checkFaults(t.Context()), "warn latency cannot work on b: no netem", "sch_netem")
	expect(t, e.checkSources(t.Context()), `warn runs go on without "signals" on every node: no BTF`, "CONFIG_DEBUG_INFO_BTF")
	expect(t, e.checkLeftovers(t.Context()), "warn still to undo: uncordon node a Fix: kubectl lab heal")
	expect(t, judgeDataplane(kind.Proxy{Dataplane: "iptables", MinSyncPeriod: time.Second}, e.agents),
		"ok a: iptables, with syncs at least 1s apart", "warn b: the rules are in nftables",
		"FAIL c: kube-proxy has written no rules", "ok d: Cilium")
	expect(t, judgeDataplane(kind.Proxy{}, e.agents[2:3]), "FAIL every node: Services are routed by neither")
	expect(t, judgeDataplane(kind.Proxy{Dataplane: "cilium"}, e.agents[2:3]), "FAIL every node: Cilium's agent does not answer", "daemonset/cilium")
}
