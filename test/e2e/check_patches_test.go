//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// TestCheckProvesEachKindOfPatch installs a workload with one flaw, and then afresh with the component that the check wrote.
func TestCheckProvesEachKindOfPatch(t *testing.T) {
	slow(t)
	const (
		slowStop  = `{template: {spec: {terminationGracePeriodSeconds: 4, containers: [{name: app, env: [{name: FLUSH_SECONDS, value: "4"}]}]}}}`
		slowApp   = `containers: [{name: app, env: [{name: COPY_SECONDS, value: "9"}]`
		lone      = `{replicas: 1, template: {spec: {` + slowApp + `}]}}}`
		impatient = `{replicas: 1, template: {spec: {` + slowApp + `, livenessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, terminationGracePeriodSeconds: 1}}]}}}`
		huddled   = `{template: {spec: {` + slowApp + `}], affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution:
			[{weight: 100, preference: {matchFields: [{key: metadata.name, operator: In, values: [lab-e2e-worker]}]}}]}}}}}`
	)
	for _, c := range []struct{ name, manifests, flaw, flags, patched string }{
		{"hook-order", "incidents/quit", "{}", "--only restart", "sleep"},
		{"sidecar", "incidents/fpm", "{}", "--only restart", "initContainers"},
		{"unready", "incidents/unready", "{}", "--only restart", "publishNotReadyAddresses"},
		{"strategy", "sound", "{strategy: {type: Recreate}}", "--only rollout", "maxSurge"},
		{"grace", "sound", slowStop, "--only restart", "terminationGracePeriodSeconds"},
		{"replicas", "sound", lone, "--only restart", "replicas"},
		{"budget", "sound", huddled, "--only drain", "PodDisruptionBudget"},
		{"min-ready", "sound slow-balancer", "{}", "--only deploy/sound:rollout --via svc/balancer --rate 20", "minReadySeconds"},
		{"startup", "sound", impatient, "--only rollout --ready-timeout 30s", "startupProbe"},
	} {
		t.Run(c.name, func(t *testing.T) {
			folder := t.TempDir()
			base := ""
			for name := range strings.FieldsSeq(c.manifests) {
				text, err := os.ReadFile(testdata(t, name+".yaml"))
				if err != nil {
					t.Fatal(err)
				}
				base += "---\n" + string(text)
			}
			flawed := fmt.Sprintf("resources: [base.yaml]\npatches: [{target: {kind: Deployment}, patch: %q}]\n", "kind: Deployment\nmetadata: {name: any}\nspec: "+strings.ReplaceAll(c.flaw, "\t", " "))
			writeFiles(t, filepath.Join(folder, "flawed"), map[string]string{"base.yaml": base, "kustomization.yaml": flawed})
			writeFiles(t, filepath.Join(folder, "fixed"), map[string]string{"kustomization.yaml": "{resources: [../flawed], components: [../records-flawed/fix]}"})
			check := func(version, flags string) (got checked) {
				args := []string{"check", "-n", ownNamespace(t, c.name+"-"+version), "-k", filepath.Join(folder, version), "--records", filepath.Join(folder, "records-"+version)}
				got.outcome = lab(t, append(args, strings.Fields("-o json --runs 1 "+flags)...)...)
				if t.Log(got.Stderr); json.Unmarshal([]byte(got.Stdout), &got) != nil {
					t.Fatalf("there is no verdict in %q", got.Stdout)
				}
				t.Log(labjudge(t, "-o", "table", filepath.Join(folder, "records-"+version)).Stdout)
				return got
			}
			found, proven := check("flawed", c.flags+" --fix"), ""
			for _, change := range found.Changes {
				if change.Proven {
					proven += fmt.Sprintf("%s %s", change.Patch, change.Objects)
				}
			}
			if found.Status != 1 || !strings.Contains(proven, c.patched) {
				t.Fatalf("got status %d, and no %s in the proven patches %s", found.Status, c.patched, proven)
			}
			if fixed := check("fixed", c.flags); fixed.Status != 0 {
				t.Errorf("with the patches, the status is %d", fixed.Status)
			}
		})
	}
}

func writeFiles(t *testing.T, folder string, files map[string]string) {
	t.Helper()
	if err := os.MkdirAll(folder, 0o700); err != nil {
		t.Fatal(err)
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}
