package plugin

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

// typed runs a command line with a kubeconfig of that text.
func typed(t *testing.T, kubeconfig string, args ...string) (stdout, stderr string, status int) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config")
	if err := os.WriteFile(path, []byte(kubeconfig), 0o600); err != nil {
		t.Fatal(err)
	}
	var out, errOut bytes.Buffer
	status = Run(t.Context(), genericiooptions.IOStreams{In: strings.NewReader(""), Out: &out, ErrOut: &errOut}, append([]string{"--kubeconfig", path}, args...))
	return out.String(), errOut.String(), status
}

func contextOf(server string) string {
	return fmt.Sprintf(`{current-context: prod, contexts: [{name: prod, context: {cluster: prod}}], clusters: [{name: prod, cluster: {server: %q}}]}`, server)
}

func TestAWrongClusterGetsOneLineAndNoWrite(t *testing.T) {
	var writes atomic.Int32
	production := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			writes.Add(1)
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"apiVersion":"v1","kind":"NodeList","items":[
			{"metadata":{"name":"a"},"spec":{"providerID":"kind://docker/kind/a"}},{"metadata":{"name":"b"},"spec":{"providerID":"aws:///zone/i-1"}}]}`)
	}))
	defer production.Close()
	stopped := httptest.NewServer(nil)
	stopped.Close()

	for kubeconfig, want := range map[string]string{
		contextOf(production.URL): `context "prod" is not a kind cluster`,
		contextOf(stopped.URL):    `cannot reach the API server of context "prod"`,
		"":                        "no Kubernetes context is set",
		"current-context: gone":   `has no context "gone"`,
	} {
		for _, args := range [][]string{{"fault", "app-stall"}, {"tune", "deploy/shop"}, {"heal"}, {"calibrate"}} {
			stdout, stderr, status := typed(t, kubeconfig, args...)
			if status != 2 || stdout != "" || !strings.Contains(stderr, want) || strings.Count(stderr, "\n") != 1 {
				t.Errorf("%v: got status %d, %q and %q; want one line with %q", args, status, stdout, stderr, want)
			}
		}
	}
	if writes.Load() != 0 {
		t.Errorf("the cluster got %d writes", writes.Load())
	}
}

func TestBadUsageNamesTheFlagBeforeAnyClusterIsNeeded(t *testing.T) {
	for line, want := range map[string]string{
		"fault app-stal --runs 2":                       `no fault called "app-stal"`,
		"fault exec deploy/shop helm upgrade":           "put your command after --",
		"fault crash --protocol sse":                    "--protocol: the built-in server does not speak sse",
		"fault crash deploy/shop --grpc-method Watch":   `--grpc-method: "Watch" is not a method`,
		"fault crash deploy/shop --protoset shop.pb":    "--protoset: it describes a gRPC method",
		"fault crash deploy/shop --via gateway/front":   `--via: "gateway/front" is not ingress/NAME`,
		"fault rst deploy/shop --of target --via ing/a": "with a proxy there are none",
		"fault exec deploy/shop --":                     "put your command after --",
		"fault exec -- helm upgrade":                    "name the entry or one workload before --",
		"fault exec deploy/shop -- no-such-program":     `cannot run "no-such-program"`,
		"fault app-stall --rate 0":                      "--rate: ",
		"fault app-stall --shutdown-hold -1s":           "--shutdown-hold: ",
		"fault app-stall --duration 8":                  "such as 2s",
		"fault app-stall -H broken":                     "--header: ",
		"fault app-stall -o yaml":                       "--output: ",
		"fault app-stall --port 80":                     "--port is for your own workload",
		"fault app-stall deploy/shop --pre-stop 2s":     "--pre-stop sets up the built-in server",
		"fault app-stall shop":                          "TYPE/NAME: ",
		"fault app-stall --record fault_test.go":        "never overwrites",
		"fault pod-deletion --max-failures -1":          "--max-failures",
		"fault pod-deletion -f missing.yaml":            "missing.yaml",
		"fault crash --route shardd":                    "write sharded, replicated, or the name of a file",
		"fault crash --protocol memcached":              "--protocol: the built-in server does not speak memcached",
		"fault crash --keys 10":                         "--keys: only memcached clients",
		"fault crash --dns --route sharded":             "by DNS or by a route, not both",
		"fault crash --min-ready 1500ms":                "--min-ready: Kubernetes takes only whole seconds",
		"route":                                         "with -f",
		"route -f - -o json":                            "choose table or mcrouter",
		"route -f -":                                    "standard input has no rule",
		"tune sts/cache --protocol memcached":           "tune measures kube-proxy",
		"tune":                                          "name the workload",
		"tune deploy/shop --fault crash":                "choose one of pod-deletion",
		"tune deploy/shop --extra-propagation -1s":      "cannot be negative",
	} {
		if _, stderr, status := typed(t, "", strings.Fields(line)...); status != 2 || !strings.Contains(stderr, want) {
			t.Errorf("%s: got status %d and %q, want %q", line, status, stderr, want)
		}
	}
}

func TestFlagsReachTheCell(t *testing.T) {
	for line, want := range map[string][]string{
		"pod-deletion --shutdown-hold 0 --max-failures 3":                  {"hold: 0s", "kind: none", "maxFailures: 3"},
		"blackhole --of target --flap 1s:2s --flap 3s:4s":                  {"of: target", "rest: 1s", "duration: 4s"},
		"app-stall --protocol h2c --session-check --accept 200,4xx -H a:b": {"protocol: h2c", "sessionCheck", "4xx", "a:b"},
		"autoscale --load cpu=0.2 --load rate=90 --controller ReplicaSet":  {"cpu: 200m", "rate: 90", "controller: ReplicaSet", "kind: scales"},
		"rolling-update --dns --min-ready 65s":                             {"protocol: grpc", "dns: true", "minReady: 1m5s"},
		"crash sts/cache --protocol memcached --route replicated --keys 9": {"replicated:", "keys: 9"},
		"rolling-update deploy/shop -n prod --port http":                   {"ref: deploy/shop", "namespace: prod", "port: http"},
	} {
		stdout, stderr, status := typed(t, "", append([]string{"fault", "--dry-run", "-o", "yaml"}, strings.Fields(line)...)...)
		for _, part := range want {
			if status != 0 || !strings.Contains(stdout, part) {
				t.Errorf("%s: %q is missing from\n%s%s", line, part, stdout, stderr)
			}
		}
	}
}

func TestEveryKindIsListedAndHasAPlanAndAnExpectation(t *testing.T) {
	list, _, _ := typed(t, "", "fault")
	for _, kind := range faults.Kinds() {
		plan, stderr, status := typed(t, "", "fault", kind.Name, "--dry-run")
		if status != 0 || !strings.Contains(plan, "Inject") || !strings.Contains(plan, "Expected") || !strings.Contains(list, kind.Summary) {
			t.Errorf("%s: got status %d\n%s%s", kind.Name, status, plan, stderr)
		}
	}
	deploys, rest, _ := strings.Cut(list, "What if a dependency")
	if !strings.Contains(deploys, "  rolling-update ") || !strings.Contains(rest, "  rollout ") || !strings.Contains(rest, "rollout is a different fault") {
		t.Errorf("the list does not tell a deploy from a rollout:\n%s", list)
	}
}

func TestADryRunOfManifestsNeedsNoCluster(t *testing.T) {
	const (
		shop = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: shop}, spec: {replicas: 3, selector: {matchLabels: {app: shop}},
  template: {metadata: {labels: {app: shop}}, spec: {containers: [{name: app, readinessProbe: {httpGet: {port: 80}}}]}}}}`
		service = "\n---\n{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: shop}, ports: [{port: 80}]}}"
	)
	for _, c := range []struct {
		manifests, command, want string
		status                   int
	}{
		{shop + service, "scale-in", "scale the replicas to 2", 0},
		{shop + service, "scale-in svc/web", "scale the replicas to 2", 0},
		{shop, "scale-in", "scale the replicas to 2", 0},
		{shop + service, "app-stall --duration 50s", "3 probes, 10 s apart", 0},
		{shop + service, "scale-in --to 3", "is no scale-in", 2},
		{shop + service, "crash --port 81", `has the TCP port "81"`, 2},
		{shop + service, "autoscale", "requests no cpu", 2},
		{strings.Replace(shop, "replicas: 3", "replicas: many", 1), "crash", "shop.yaml:1: deployment/shop cannot be applied", 2},
		{shop, "crash deploy/other", "no Kubernetes context is set", 2},
	} {
		file := filepath.Join(t.TempDir(), "shop.yaml")
		if err := os.WriteFile(file, []byte(c.manifests), 0o600); err != nil {
			t.Fatal(err)
		}
		stdout, stderr, status := typed(t, "", append(strings.Fields("fault "+c.command), "--dry-run", "-f", file)...)
		if status != c.status || !strings.Contains(stdout+stderr, c.want) {
			t.Errorf("%s: got status %d, want %d and %q in\n%s%s", c.command, status, c.status, c.want, stdout, stderr)
		}
	}
}

func TestARecordThatCannotBeWrittenIsRefusedBeforeTheClusterIsAsked(t *testing.T) {
	folder := t.TempDir()
	file, dangling := filepath.Join(folder, "file"), filepath.Join(folder, "dangling")
	if err := errors.Join(os.WriteFile(file, nil, 0o600), os.Symlink(filepath.Join(folder, "gone"), dangling)); err != nil {
		t.Fatal(err)
	}
	for record, want := range map[string]string{
		file:                             "never overwrites",
		file + "/a/b.jsonl":              "not a directory",
		dangling + "/b.jsonl":            "no such file or directory",
		folder + "/new/":                 "is a folder",
		folder + "/new/and/deep/b.jsonl": "no Kubernetes context is set",
	} {
		if _, stderr, status := typed(t, "", "fault", "crash", "--record", record); status != 2 || !strings.Contains(stderr, want) {
			t.Errorf("%s: got status %d and %q, want %q", record, status, stderr, want)
		}
	}
	if _, stderr, _ := typed(t, "", "run", "endpoints", "--records", dangling+"/set"); !strings.Contains(stderr, "no such file or directory") {
		t.Errorf("run: %s", stderr)
	}
	if left, _ := os.ReadDir(folder); len(left) != 2 {
		t.Errorf("the check left %v", left)
	}
}
