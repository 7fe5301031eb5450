//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/labparts"
)

const injected = `"phase":"inject"`

func TestALostPartVoidsOneRunWhichIsRepeated(t *testing.T) {
	deleteOne := func(role string) func(*testing.T) {
		return func(t *testing.T) {
			pods := kubectl(t, "", "get", "pods", "-A", "-l", labparts.RoleLabel+"="+role, "-o",
				`go-template={{range .items}}{{if not .metadata.deletionTimestamp}}{{.metadata.namespace}} {{.metadata.name}} {{end}}{{end}}`)
			pod := strings.Fields(pods)
			kubectl(t, "", "delete", "pod", "-n", pod[0], pod[1], "--wait=false")
		}
	}
	for _, c := range []struct {
		name, role string
		inCI       bool
		lose       func(*testing.T)
	}{
		{"deleted watcher", labparts.RoleWatcher, true, deleteOne(labparts.RoleWatcher)},
		{"deleted agent", labparts.RoleAgent, false, deleteOne(labparts.RoleAgent)},
		{"deleted client", labparts.RoleClient, false, deleteOne(labparts.RoleClient)},
		{"killed clients", labparts.RoleClient, true, func(t *testing.T) {
			inEachNode(t, `for id in $(crictl ps -q --name '^client$'); do crictl stop --timeout 0 "$id"; done`)
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			if !c.inCI {
				slow(t)
			}
			path := filepath.Join(t.TempDir(), "record.jsonl")
			t.Cleanup(func() { keep(t, path) })
			p := start(t, "kubectl-lab", "fault", "pod-deletion", "--shutdown-hold", "3s", "--runs", "1", "--rate", "20", "--record", path, "-o", "json")
			p.awaitText(t, path, injected, 1)
			c.lose(t)
			ended := p.wait().wantStatus(t, 0)
			t.Log(ended.Stderr)
			wantText(t, ended.Stderr, "not counted: the lab lost its "+c.role)
			if verdict := ended.cell(t).Verdict; verdict.Counted != 1 || verdict.Voided == 0 {
				t.Errorf("%d runs were counted and %d void", verdict.Counted, verdict.Voided)
			}
		})
	}
}

func TestAWorkloadThatDoesNotRecoverFails(t *testing.T) {
	for _, c := range []struct {
		name, manifest, command string
		inCI                    bool
		// said is what is still wrong, or how the lab knew that it could stop.
		said string
	}{
		{"a replacement is never ready", "successor", "pod-deletion --ready-timeout 8s", true, "is not ready"},
		{"a rollout never ends", "successor", "rolling-update", false, "nothing has changed for"},
		{"the app never reconnects", "stale", "rst --dependency stale-db --duration 2s", false, "requests still fail (status-500)"},
		{"the proxy keeps old addresses", "once", "rolling-update --via svc/once-front --service once", false, "requests still fail"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if !c.inCI {
				slow(t)
			}
			namespace, path := ownNamespace(t, "stuck-"+c.manifest), filepath.Join(t.TempDir(), "record.jsonl")
			t.Cleanup(func() { keep(t, path) })
			kubectl(t, "", "create", "namespace", namespace)
			kubectl(t, "", "apply", "-n", namespace, "-f", testdata(t, "stuck/"+c.manifest+".yaml"))
			kubectl(t, "", "wait", "-n", namespace, "deploy", "--all", "--for=condition=Available", "--timeout=1m")
			kubectl(t, "", "create", "configmap", "-n", namespace, "broken", "--from-literal=PORT=9")

			ended := lab(t, slices.Concat([]string{"fault"}, strings.Fields(c.command),
				[]string{"deploy/" + c.manifest, "-n", namespace, "--rate", "10", "--runs", "3", "--record", path})...).wantStatus(t, 1)
			t.Log(ended.Stderr, ended.Stdout)
			wantText(t, ended.Stderr, "waiting up to ", "did not recover", c.said)
			wantText(t, labjudge(t, path).wantStatus(t, 1).Stdout, "did not recover")
			if _, runs := readRecord(t, path); len(runs) != 1 {
				t.Errorf("there are %d runs, though none could follow the first", len(runs))
			}
		})
	}
}

func TestAnOverloadOfTheBuiltInServerStopsAtTheControl(t *testing.T) {
	slow(t)
	path := filepath.Join(t.TempDir(), "record.jsonl")
	ended := lab(t, "fault", "pod-deletion", "--rate", "5000", "--record", path).wantStatus(t, 2)
	t.Log(ended.Stderr)
	wantText(t, ended.Stderr, "with no fault", "--rate")
	if _, err := os.Stat(path); err == nil {
		t.Error("a record was begun")
	}
}

func TestAnInterruptIsAnsweredEvenWithNoWatcher(t *testing.T) {
	slow(t)
	path := filepath.Join(t.TempDir(), "record.jsonl")
	p := start(t, "kubectl-lab", "fault", "node-drain", "--shutdown-hold", "5s", "--rate", "20", "--record", path)
	p.awaitText(t, path, injected, 1)
	kubectl(t, "", "scale", "-n", labparts.Namespace, "deploy/"+labparts.RoleWatcher, "--replicas=0") // the next lab puts it back
	kubectl(t, "", "wait", "-n", labparts.Namespace, "pods", "-l", labparts.RoleLabel+"="+labparts.RoleWatcher, "--for=delete")
	if err := p.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	ended := p.wait().wantStatus(t, 3)
	t.Log(ended.Stderr)
	wantText(t, ended.Stderr, "interrupted: undoing ")
	if cordoned := kubectl(t, "", "get", "nodes", "--field-selector=spec.unschedulable=true", "-o", "name"); cordoned != "" {
		t.Errorf("still cordoned: %s", cordoned)
	}
}
