//go:build e2e

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/verdict/explain"
)

// ownNamespace names a namespace for a user's workload, and removes it after the test.
func ownNamespace(t *testing.T, name string) string {
	t.Helper()
	kubectl(t, "", "delete", "namespace", name, "--ignore-not-found")
	t.Cleanup(func() {
		// Ahead of the namespace controller, whose changes would fall into the next test's runs.
		kubectl(t, "", "delete", "-n", name, "deploy,sts,ds,svc", "--all", "--wait=false")
		kubectl(t, "", "delete", "namespace", name, "--ignore-not-found", "--wait=false")
	})
	return name
}

func testdata(t *testing.T, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func wantText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q is missing from:\n%s", part, got)
		}
	}
}

// shell runs a command line as a user would, with the plugin on PATH.
func shell(t *testing.T, folder, line string) outcome {
	t.Helper()
	var stdout, stderr bytes.Buffer
	command := exec.Command("timeout", "-s", "INT", "600", "sh", "-c", "exec "+line)
	command.Dir, command.Stdout, command.Stderr = folder, &stdout, &stderr
	command.Env = append(os.Environ(), "PATH="+binaries+string(os.PathListSeparator)+os.Getenv("PATH"))
	if err := command.Run(); command.ProcessState == nil {
		t.Fatal(err)
	}
	t.Logf("$ %s\n%s%s", line, &stderr, &stdout)
	return outcome{Stdout: stdout.String(), Stderr: stderr.String(), Status: command.ProcessState.ExitCode()}
}

// TestTuneEndsTheLossesOfNginx follows the commands that the lab prints.
func TestTuneEndsTheLossesOfNginx(t *testing.T) {
	namespace, folder := ownNamespace(t, "nginx"), t.TempDir()
	spec := func() string {
		return kubectl(t, "", "get", "-n", namespace, "deploy/shop", "-o", "jsonpath={.spec}{.metadata.generation}")
	}

	measured := shell(t, folder, "kubectl lab fault rolling-update -n nginx --runs 2 -f "+testdata(t, "nginx.yaml")).wantStatus(t, 1)
	wantText(t, measured.Stdout, "stopped listening before", "kubectl lab tune")

	untouched := spec()
	tuned := shell(t, folder, regexp.MustCompile(`kubectl lab tune .*`).FindString(measured.Stdout)+" --runs 2").wantStatus(t, 0)
	wantText(t, tuned.Stdout, "HOLDS", "preStop", "--extra-propagation")
	if now := spec(); now != untouched {
		t.Errorf("tune changed the original from\n%s\nto\n%s", untouched, now)
	}
	wantOnly(t, namespace, "deployment.apps/shop", "service/shop")

	shell(t, folder, regexp.MustCompile(`kubectl patch .*`).FindString(tuned.Stdout)).wantStatus(t, 0)
	wantText(t, shell(t, folder, "kubectl lab fault rolling-update -n nginx deploy/shop --runs 2").wantStatus(t, 0).Stdout, "2 runs", "HOLDS")
	shell(t, folder, "kubectl lab judge lab-records/").wantStatus(t, 1) // the first record fails
}

// wantOnly checks that no copy of a workload is left.
func wantOnly(t *testing.T, namespace string, objects ...string) {
	t.Helper()
	eventually(t, 30*time.Second, func() string {
		if got := strings.Fields(kubectl(t, "", "get", "-n", namespace, "deploy,sts,svc", "-o", "name")); !slices.Equal(got, objects) {
			return fmt.Sprintf("the namespace has %v", got)
		}
		return ""
	})
}

// tuning is the JSON of tune.
type tuning struct {
	Patch         json.RawMessage
	SleepSeconds  int
	Obstacle      string
	Before, After struct{ Runs, Failures int }
}

func tune(t *testing.T, status int, args ...string) (result tuning, ended outcome) {
	t.Helper()
	ended = lab(t, append([]string{"tune", "-o", "json"}, args...)...).wantStatus(t, status)
	if err := json.Unmarshal([]byte(ended.Stdout), &result); err != nil {
		t.Fatal(err)
	}
	t.Logf("tune %v\n%s%s", args, ended.Stderr, ended.Stdout)
	return result, ended
}

func TestTuneAddsProductionsPropagation(t *testing.T) {
	slow(t)
	result, _ := tune(t, 0, "-n", ownNamespace(t, "nginx"), "-f", testdata(t, "nginx.yaml"), "--fault", "pod-deletion", "--runs", "1", "--extra-propagation", "4s")
	// Half as much again as kind's propagation, of 1 to 2 s, and the extra.
	if result.SleepSeconds < 8 || result.SleepSeconds > 9 || result.After.Runs != 1 || result.After.Failures != 0 {
		t.Errorf("a sleep of %d s gave %+v", result.SleepSeconds, result.After)
	}
}

// The balancer gives a pod up at its first failure, so only a trial with a sleep shows how long it would keep one.
func TestTuneLengthensASleepThatProvesTooShort(t *testing.T) {
	slow(t)
	sound, err := os.ReadFile(testdata(t, "sound.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	folder := t.TempDir()
	writeFiles(t, folder, map[string]string{"app.yaml": strings.Replace(string(sound), "{preStop: {sleep: {seconds: 3}}}", "{}", 1)})
	result, ended := tune(t, 0, "-n", ownNamespace(t, "ejecting"), "-f", folder, "-f", testdata(t, "ejecting-balancer.yaml"), "deploy/sound",
		"--via", "svc/balancer", "--fault", "pod-deletion", "--runs", "1", "--rate", "20")
	if result.SleepSeconds <= 4 || result.Before.Failures == 0 || result.After.Runs != 1 || result.After.Failures != 0 {
		t.Errorf("got %+v", result)
	}
	wantText(t, ended.Stdout, "Trial 1 lost")
}

// Neither kind rolls out, so the lab can name their fix but not try it.
func TestAReplicaSetAndAReplicationController(t *testing.T) {
	slow(t)
	manifest, err := os.ReadFile(testdata(t, "nginx.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	for ref, kind := range map[string]*strings.Replacer{
		"rs/shop": strings.NewReplacer("kind: Deployment", "kind: ReplicaSet"),
		"rc/shop": strings.NewReplacer("apps/v1", "v1", "kind: Deployment", "kind: ReplicationController", "matchLabels: {app: shop}", "app: shop"),
	} {
		t.Run(ref[:2], func(t *testing.T) {
			namespace := ownNamespace(t, "own-"+ref[:2])
			kubectl(t, "", "create", "namespace", namespace)
			kubectl(t, kind.Replace(string(manifest)), "apply", "-n", namespace, "-f", "-")
			wantText(t, lab(t, "fault", "rolling-update", "-n", namespace, ref).wantStatus(t, 2).Stderr, "try pod-deletion")
			checked := lab(t, "check", "-n", namespace, "--only", ref+":restart", "--fix", "--runs", "1", "--records", filepath.Join(t.TempDir(), "check"))
			wantText(t, checked.wantStatus(t, 1).Stdout, ref+": Sleep", "stopped listening before", "The lab has no patch for this")
		})
	}
}

func TestTuneHAProxyInARestrictedNamespace(t *testing.T) {
	slow(t)
	namespace := ownNamespace(t, "edge")
	kubectl(t, "", "create", "namespace", namespace)
	kubectl(t, "", "label", "namespace", namespace, "pod-security.kubernetes.io/enforce=restricted")

	asked := lab(t, "fault", "rolling-update", "-n", namespace, "-f", testdata(t, "haproxy.yaml")).wantStatus(t, 2)
	wantText(t, asked.Stderr, "--port 80 (http)", "--port 8404 (stats)")

	result, _ := tune(t, 0, "-n", namespace, "svc/edge", "--port", "http", "--runs", "2", "--rate", "100")
	if result.Before.Failures == 0 || result.After.Failures != 0 || result.After.Runs != 2 {
		t.Fatalf("got %+v", result)
	}
	wantText(t, string(result.Patch), "/bin/true", "it's $HOME")
	wantOnly(t, namespace, "statefulset.apps/edge", "service/edge")

	kubectl(t, "", "patch", "-n", namespace, "sts/edge", "-p", string(result.Patch))
	if m := fault(t, "rolling-update", "-n", namespace, "sts/edge", "--port", "80", "--runs", "10"); m.Status != 0 || m.Failures != 0 || len(m.Runs) != 10 {
		t.Errorf("with the patch, %d requests failed in %d runs", m.Failures, len(m.Runs))
	}
}

func TestASlowAppWithADatabase(t *testing.T) {
	namespace := ownNamespace(t, "orders")
	request := []string{"-n", namespace, "deploy/orders", "--rate", "20", "--method", "POST", "--path", "/?key=planted-secret-query", "--body", "planted-secret-body"}

	refused := lab(t, slices.Concat([]string{"fault", "rolling-update", "-f", testdata(t, "orders.yaml")}, request)...).wantStatus(t, 2)
	wantText(t, refused.Stderr, "already fails with no fault", "status-401", "who are you?")
	if pods := kubectl(t, "", "get", "-n", namespace, "pods", "-o", "name"); strings.Contains(pods, "orders-test") {
		t.Errorf("the chart's test hook was applied:\n%s", pods)
	}

	request = append(request, "-H", "Authorization: planted-secret-token")
	spec := func() string {
		return kubectl(t, "", "get", "-n", namespace, "deploy/orders", "-o", "jsonpath={.spec}")
	}
	before := spec()

	t.Run("a fault of its database is its own error, and no secret is recorded", func(t *testing.T) {
		m := fault(t, slices.Concat([]string{"blackhole", "--dependency", "db", "--duration", "2s", "--runs", "1"}, request)...)
		if m.Failures == 0 || len(m.Runs) != 1 || m.Causes[0].Name == explain.Unknown {
			t.Errorf("%d failures in %d runs, caused by %+v", m.Failures, len(m.Runs), m.Causes)
		}
		if data, err := os.ReadFile(m.File); err != nil || bytes.Contains(data, []byte("planted-secret")) || strings.Contains(m.Stdout, "planted-secret") {
			t.Errorf("the record or the report holds a secret (%v)", err)
		}
	})

	t.Run("tune in place restores it", func(t *testing.T) {
		slow(t)
		result, _ := tune(t, 0, slices.Concat([]string{"--in-place", "--runs", "2"}, request)...)
		if result.SleepSeconds < 2 || result.After.Runs != 2 || result.After.Failures != 0 {
			t.Errorf("got %+v", result)
		}
	})

	if after := spec(); after != before {
		t.Errorf("the spec was\n%s\nand is now\n%s", before, after)
	}

	t.Run("no sleep helps a single replica against a deletion", func(t *testing.T) {
		kubectl(t, "", "scale", "-n", namespace, "deploy/orders", "--replicas", "1")
		result, _ := tune(t, 1, slices.Concat([]string{"--fault", "pod-deletion"}, request)...)
		wantText(t, result.Obstacle, "single replica", "two or more")
	})
}

func TestAPodThatCannotStartGetsItsCause(t *testing.T) {
	slow(t)
	namespace := ownNamespace(t, "broken")
	for name, c := range map[string]struct{ container, pod, cause string }{
		"pull-policy": {"image: nowhere.invalid/shop:latest", "", "imagePullPolicy is Always"},
		"not-loaded":  {"image: nowhere.invalid/shop:1, imagePullPolicy: Never", "", "kubectl lab load nowhere.invalid/shop:1"},
		"secret":      {"image: " + serversImage + ", command: [sleep, '60'], envFrom: [{secretRef: {name: keys}}]", "", `secret "keys" not found`},
		"claim":       {"image: " + serversImage, ", volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]", `no storage class "fast"`},
		"architecture": {
			"image: " + serversImage + ", command: [/foreign/program], volumeMounts: [{name: foreign, mountPath: /foreign}]",
			", volumes: [{name: foreign, configMap: {name: foreign, defaultMode: 493}}]", "not for the nodes' architecture",
		},
	} {
		t.Run(name, func(t *testing.T) {
			// The ConfigMap holds the start of an ELF file for s390x.
			path := filepath.Join(t.TempDir(), "app.yaml")
			manifests := fmt.Sprintf(`
{apiVersion: v1, kind: ConfigMap, metadata: {name: foreign}, binaryData: {program: f0VMRgICAQAAAAAAAAAAAAACABYAAAAB}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {storageClassName: fast, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s}, spec: {selector: {matchLabels: {app: %[1]s}},
  template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: app, %s}]%s}}}}
`, name, c.container, c.pod)
			if err := os.WriteFile(path, []byte(manifests), 0o644); err != nil {
				t.Fatal(err)
			}
			wantText(t, lab(t, "fault", "pod-deletion", "-n", namespace, "-f", path, "--ready-timeout", "60s").wantStatus(t, 2).Stderr, c.cause)
		})
	}
}
