package plugin

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/lint"
)

func TestKustomizationsAreRenderedForEveryCommand(t *testing.T) {
	t.Chdir("testdata/kustomize")
	for _, c := range []struct {
		line   string
		status int
		want   string
	}{
		{"lint -k overlays/prod", 0, "0 findings in 1 workload"},
		{"lint -k overlays/dev", 1, "overlays/dev/kustomization.yaml: deploy/dev-shop (base/shop.yaml): single-replica"},
		{"lint -f overlays/dev", 1, "1 finding in 1 workload"},
		{"lint -k overlays/dev -f overlays/prod", 1, "1 finding in 2 workloads"},
		{"lint -f .", 1, "1 finding in 2 workloads"}, // the base counts only through its overlays
		{"lint -f overlays/dev/one.yaml", 2, "name its kustomization with -k"},
		{"lint -k overlays", 2, "not a folder with a kustomization.yaml"},
		{"lint -k base deploy/shop", 2, "not both"},
		{"fault scale-in -k overlays/prod --dry-run", 0, "scale the replicas to 3"},
		{"fault scale-in -f overlays/prod --dry-run", 0, "scale the replicas to 3"},
		{"fault crash -k overlays/prod --dry-run -o yaml", 0, "overlays/prod/kustomization.yaml"},
		{"fault exec -k overlays/dev -- go", 2, "no Kubernetes context is set"},
		{"fault crash -f . --dry-run", 2, "holds several kustomizations"},
		{"tune -k overlays/prod", 2, "no Kubernetes context is set"},
	} {
		if stdout, stderr, status := typed(t, "", strings.Fields(c.line)...); status != c.status || !strings.Contains(filepath.ToSlash(stdout+stderr), c.want) {
			t.Errorf("%s: got status %d, want %d and %q in\n%s%s", c.line, status, c.status, c.want, stdout, stderr)
		}
	}
}

func writeAll(t *testing.T, files map[string]string) (folder string) {
	t.Helper()
	folder = t.TempDir()
	for name, text := range files {
		path := filepath.Join(folder, name)
		if os.MkdirAll(filepath.Dir(path), 0o750) != nil || os.WriteFile(path, []byte(text), 0o600) != nil {
			t.Fatal("cannot write", path)
		}
	}
	return folder
}

func shopManifests(t *testing.T, edits ...string) string {
	t.Helper()
	data, err := os.ReadFile("testdata/kustomize/base/shop.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return strings.NewReplacer(edits...).Replace(string(data))
}

func TestLintNeverPassesAFolderThatItReadInPart(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"not valid YAML":     {"b.yaml": "a: ["},
		"write apps/v1":      {"b/b.yaml": shopManifests(t, "apps/v1", "app/v1")},
		"cannot be rendered": {"b/kustomization.yaml": "resources: [gone.yaml]"},
		"cycle detected":     {"b/kustomization.yaml": "resources: [../c]", "c/kustomization.yaml": "resources: [../b]"},
		"contains itself":    {"b/kustomization.yaml": "resources: [r.yaml]", "b/r.yaml": "&a [*a]"},
		"is a Helm chart":    {"b/Chart.yaml": "name: b", "b/templates/d.yaml": "{{ .Values.all }}"},
	} {
		files["a/shop.yaml"] = shopManifests(t)
		stdout, stderr, status := typed(t, "", "lint", "-f", writeAll(t, files))
		if status != 2 || !strings.Contains(stderr, want) || !strings.Contains(stdout, " findings in ") {
			t.Errorf("got status %d, want 2 and %q in\n%s%s", status, want, stdout, stderr)
		}
	}
}

func TestEachCommandThatLintShowsIsAccepted(t *testing.T) {
	flaws := []string{"replicas: 2", "replicas: 1\n  strategy: {type: Recreate}", "seconds: 5", "seconds: 1"}
	for name, c := range map[string]struct {
		edits []string
		shown bool
	}{
		"plain":        {nil, true},
		"two ports":    {[]string{"[{port: 8080}]", "[{name: metrics, port: 9090}, {name: http, port: 8080}]"}, true},
		"a store":      {[]string{"shop:1", "redis:8"}, true},
		"a ReplicaSet": {[]string{"Deployment", "ReplicaSet", "replicas: 2", "replicas: 2"}, true},
		"UDP":          {[]string{"[{port: 8080}]", "[{port: 8080, protocol: UDP}]"}, false},
		"headless":     {[]string{"  ports:", "  clusterIP: None\n  ports:"}, false},
	} {
		folder := writeAll(t, map[string]string{"shop.yaml": shopManifests(t, append(c.edits, flaws...)...)})
		stdout, _, _ := typed(t, "", "lint", "-o", "json", "-f", folder)
		var report lint.Report
		if err := json.Unmarshal([]byte(stdout), &report); err != nil || len(report.Findings) == 0 {
			t.Fatalf("%s: got %s, %v", name, stdout, err)
		}
		for _, f := range report.Findings {
			if (f.Command != "") != c.shown {
				t.Errorf("%s: %s shows %q", name, f.Rule, f.Command)
			} else if c.shown {
				if _, stderr, status := typed(t, "", append(strings.Fields(f.Command)[2:], "--dry-run", "-f", folder)...); status != 0 {
					t.Errorf("%s: %s: %s", name, f.Command, stderr)
				}
			}
		}
	}
}
