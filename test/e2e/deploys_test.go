//go:build e2e

package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// release is testdata/chart, installed by the real Helm in a namespace of its own name.
type release struct{ name, chart string }

func install(t *testing.T, name, values string) release {
	t.Helper()
	if _, err := exec.LookPath("helm"); err != nil {
		t.Skip(`helm is not on PATH: "hack/setup helm" installs it`)
	}
	r := release{ownNamespace(t, name), testdata(t, "chart")}
	r.helm(t, append(r.upgrade(values), "--install", "--create-namespace"))
	return r
}

// upgrade names no namespace, which the lab supplies.
func (r release) upgrade(values string) []string {
	return []string{"helm", "upgrade", r.name, r.chart, "--reuse-values", "--set", values}
}

func (r release) helm(t *testing.T, command []string) {
	t.Helper()
	if output, err := exec.Command(command[0], append(command[1:], "-n", r.name)...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", command, err, output)
	}
}

// args completes "KIND FLAGS..." with the workload and, if there is one, a command.
func (r release) args(flags string, command ...string) []string {
	args := append(strings.Fields(flags), "-n", r.name, "deploy/"+r.name)
	if len(command) > 0 {
		args = append(append(args, "--"), command...)
	}
	return args
}

func TestHelmUpgradeAsTheFault(t *testing.T) {
	r := install(t, "helmed", "drains=true,preStop=3")

	t.Run("the lab's faults leave no field that Helm conflicts with", func(t *testing.T) {
		slow(t)
		fault(t, r.args("scale-in --runs 1")...).wantStatus(t, 0)
		fault(t, r.args("rolling-update --runs 1")...).wantStatus(t, 0)
		if managers := kubectl(t, "", "get", "-n", r.name, "deploy", r.name, "-o", "jsonpath={.metadata.managedFields[*].manager}"); strings.Contains(managers, "kubectl-lab") {
			t.Errorf("the managers are %s", managers)
		}
	})

	// The upgrade leaves one Python pod, which a small host cannot give the CPU for 150 requests a second while another starts.
	m := fault(t, r.args("exec --gate --rate 20", r.upgrade("version=planted-secret,replicas=1")...)...)
	m.wantStatus(t, 0)
	faultCase{effects: []effect{deleted(2)}}.check(t, m)
	wantText(t, m.Stderr, "has been upgraded")
	if now := kubectl(t, "", "get", "-n", r.name, "deploy", r.name, "-o", "jsonpath={.spec.replicas} {.spec.template.metadata.annotations.version}"); now != "1 planted-secret" {
		t.Errorf("the upgrade was undone: %s", now)
	}
	if data, err := os.ReadFile(m.File); err != nil || bytes.Contains(data, []byte("planted-secret")) {
		t.Errorf("the record holds the command's arguments (%v)", err)
	}

	t.Run("a command that fails is an error", func(t *testing.T) {
		slow(t)
		failed := lab(t, append([]string{"fault"}, r.args("exec", r.upgrade("replicas=many")...)...)...).wantStatus(t, 2)
		wantText(t, failed.Stderr, "UPGRADE FAILED", "helm failed (exit status 1)")
	})
	t.Run("a command that changes nothing runs once, and proves nothing", func(t *testing.T) {
		slow(t)
		count := filepath.Join(t.TempDir(), "count")
		m := fault(t, r.args("exec", "sh", "-c", `echo "$KUBECTL_LAB_RUN" >>"$0"`, count)...)
		m.wantStatus(t, 3)
		wantText(t, m.Verdict.Why, "replaced no pod")
		if runs, _ := os.ReadFile(count); string(runs) != "1\n" {
			t.Errorf("it ran as %q", runs)
		}
	})
}

// No request fails in either case, since the sleep outlasts the routing. TestHelmUpgradeAsTheFault has the twin that passes.
func TestTheGateFailsAServerWithNoSignalHandler(t *testing.T) {
	for name, c := range map[string]struct{ values, why string }{
		"ignores": {"pid1=true", "ignored SIGTERM"},
		"dies":    {"pid1=false", "was cut"},
	} {
		t.Run(name, func(t *testing.T) {
			if name == "dies" {
				slow(t)
			}
			m := fault(t, install(t, name, "preStop=5,grace=8,"+c.values).args("pod-deletion --runs 1 --gate")...)
			m.wantStatus(t, 1)
			wantText(t, m.Verdict.Why, c.why)
			if m.Failures > 0 || !slices.ContainsFunc(record.Of[*lines.Held](m.Runs[0]), func(h *lines.Held) bool { return h.Result != lines.HeldNotTested }) {
				t.Errorf("%d requests failed, or none was held", m.Failures)
			}
			labjudge(t, m.File).wantStatus(t, 0)
			labjudge(t, "--gate", m.File).wantStatus(t, 1)
		})
	}
}
