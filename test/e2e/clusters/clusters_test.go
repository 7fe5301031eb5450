//go:build e2e

// Package clusters holds the end-to-end tests that need a cluster of their own. They
// run one at a time, after those of the shared cluster. Run them with "make e2e".
package clusters

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/kind/pkg/cluster"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kind"
	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
)

const (
	name         = "lab-e2e-own"
	commandLimit = 10 * time.Minute
)

func slow(t *testing.T) {
	t.Helper()
	if os.Getenv("KUBECTL_LAB_E2E_FULL") != "1" {
		t.Skip(`too slow for CI: run it with "make e2e-full"`)
	}
}

// prepare gives the test a kubeconfig of its own, and leaves no cluster of that name before or after it.
func prepare(t *testing.T) (kubeconfig string) {
	if os.Getenv("KUBECTL_LAB_E2E_BIN") == "" {
		t.Fatal(`KUBECTL_LAB_E2E_BIN is not set: run these tests with "make e2e"`)
	}
	kubeconfig = filepath.Join(t.TempDir(), "kubeconfig")
	t.Setenv("KUBECONFIG", kubeconfig)
	lab(t, 0, "down", "--name", name)
	t.Cleanup(func() { lab(t, 0, "down", "--name", name) })
	return kubeconfig
}

func plugin(t *testing.T, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), commandLimit)
	t.Cleanup(cancel)
	return exec.CommandContext(ctx, filepath.Join(os.Getenv("KUBECTL_LAB_E2E_BIN"), "kubectl-lab"), args...)
}

// lab runs "kubectl lab ARGS", which must end with that status.
func lab(t *testing.T, status int, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, errOut bytes.Buffer
	command := plugin(t, args...)
	command.Stdout, command.Stderr = &out, &errOut
	if err := command.Run(); command.ProcessState.ExitCode() != status {
		t.Fatalf("kubectl lab %q: %v, want exit status %d\n%.4000s\n%s", args, err, status, &out, &errOut)
	}
	return out.String(), errOut.String()
}

// mainJob stalls a pod, requires that the laws held on every node, and returns the cluster as recorded.
func mainJob(t *testing.T, nodes int) record.Cluster {
	t.Helper()
	path := filepath.Join(t.TempDir(), "record.jsonl")
	stdout, _ := lab(t, 0, "fault", "app-stall", "--runs", "2", "--record", path, "-o", "json")
	var output struct {
		Cells []struct {
			Failures int
			Verdict  judge.Verdict
		}
	}
	if err := json.Unmarshal([]byte(stdout), &output); err != nil {
		t.Fatal(err)
	}
	result := output.Cells[0]
	if result.Verdict.Decision != judge.Holds || result.Verdict.Counted != 2 || result.Failures == 0 {
		t.Errorf("got %s over %d runs, with %d failed requests", result.Verdict.Decision, result.Verdict.Counted, result.Failures)
	}
	for i, check := range result.Verdict.Checks {
		if len(check.Facts.Propagation) != nodes {
			t.Errorf("run %d saw the rules of %d nodes, want %d", i, len(check.Facts.Propagation), nodes)
		}
	}
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var header record.Header
	if err := json.NewDecoder(bytes.NewReader(data)).Decode(&header); err != nil {
		t.Fatal(err)
	}
	return header.Cluster
}

func wantGone(t *testing.T, kubeconfig string) {
	t.Helper()
	if nodes, err := cluster.NewProvider().ListNodes(name); err != nil || len(nodes) > 0 {
		t.Errorf("the nodes are %v, %v", nodes, err)
	}
	if config, err := clientcmd.LoadFromFile(kubeconfig); err == nil && len(config.Contexts) > 0 {
		t.Errorf("the kubeconfig still has %v", config.Contexts)
	}
}

func TestUpWithNftablesTwiceThenDown(t *testing.T) {
	kubeconfig := prepare(t)
	up := []string{"up", "--name", name, "--workers", "1", "--dataplane", "nftables", "--min-sync-period", "500ms"}
	first, _ := lab(t, 0, up...)

	if err := os.Remove(kubeconfig); err != nil {
		t.Fatal(err)
	}
	if again, progress := lab(t, 0, up...); again != first || strings.Contains(progress, "Creating") {
		t.Errorf("up said %q and then %q, after\n%s", first, again, progress)
	}
	if _, refusal := lab(t, 2, "up", "--name", name, "--dataplane", "iptables"); !strings.Contains(refusal, "was made with --dataplane=nftables") {
		t.Errorf("the refusal is %q", refusal)
	}

	if got := mainJob(t, 2); got.Dataplane != "nftables" || got.MinSyncPeriod.Std() != 500*time.Millisecond {
		t.Errorf("the record's cluster is %+v", got)
	}
	lab(t, 0, "down", "--name", name)
	wantGone(t, kubeconfig)
}

func TestPlainSingleNodeKindCluster(t *testing.T) {
	prepare(t)
	// What "kind create cluster" does. It does not wait for the node, so the lab has to.
	if err := cluster.NewProvider().Create(name, cluster.CreateWithNodeImage(kind.Default().NodeImage)); err != nil {
		t.Fatal(err)
	}
	mainJob(t, 1)
}

func TestUpWithIPVSWorksOrSaysWhyNot(t *testing.T) {
	kubeconfig := prepare(t)
	output, err := plugin(t, "up", "--name", name, "--workers", "0", "--dataplane", "ipvs").CombinedOutput()
	switch {
	case err == nil:
		if got := mainJob(t, 1); got.Dataplane != "ipvs" {
			t.Errorf("the record's cluster is %+v", got)
		}
	case bytes.Contains(output, []byte("lacks IPVS")):
		t.Log("this kernel lacks IPVS, so only the refusal is tested")
		wantGone(t, kubeconfig)
	default:
		t.Fatalf("%v\n%s", err, output)
	}
}

func TestInterruptedUpLeavesNoCluster(t *testing.T) {
	kubeconfig := prepare(t)
	up := plugin(t, "up", "--name", name, "--workers", "0")
	progress, err := up.StderrPipe()
	if err == nil {
		err = up.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	interrupted := false
	for lines := bufio.NewScanner(progress); lines.Scan(); {
		t.Log(lines.Text())
		if strings.Contains(lines.Text(), "Starting control-plane") {
			interrupted = up.Process.Signal(os.Interrupt) == nil
		}
	}
	if err := up.Wait(); err == nil || !interrupted {
		t.Errorf("interrupted: %v; ended with %v", interrupted, err)
	}
	wantGone(t, kubeconfig)
}

func TestRunsOnTwoFreshClustersAreJudgedAlike(t *testing.T) {
	slow(t)
	prepare(t)
	cells := []string{"endpoints.deletion.hold-0s.iptables", "direct.pool.deletion", "kept.stall.http1.iptables"}
	stdout, _ := lab(t, 0, append([]string{"run", "--fresh-clusters", "2", "--runs", "2", "--warmups", "0", "--records", t.TempDir(), "-o", "json"}, cells...)...)
	var output struct {
		Cells []struct{ Verdict judge.Verdict }
	}
	if err := json.Unmarshal([]byte(stdout), &output); err != nil || len(output.Cells) != len(cells) {
		t.Fatalf("%v in %.4000s", err, stdout)
	}
	for _, c := range output.Cells {
		if c.Verdict.Decision != judge.Holds || c.Verdict.Counted != 2 {
			t.Errorf("got %s over %d runs: %s", c.Verdict.Decision, c.Verdict.Counted, c.Verdict.Why)
		}
	}
}
