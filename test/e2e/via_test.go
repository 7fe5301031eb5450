//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/verdict/explain"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// installTraefik needs what "hack/setup traefik" makes.
func installTraefik(t *testing.T) {
	t.Helper()
	definitions := filepath.Join(binaries, "tools", "gateway-api.yaml")
	if _, err := os.Stat(definitions); err != nil {
		t.Skip(`Traefik is not set up: run "hack/setup traefik"`)
	}
	lab(t, "load", "lab-traefik:test").wantStatus(t, 0)
	namespace := ownNamespace(t, "traefik")
	t.Cleanup(func() {
		kubectl(t, "", "delete", "clusterrole,clusterrolebinding,ingressclass", "lab-e2e-traefik", "--ignore-not-found")
		kubectl(t, "", "delete", "-f", definitions, "--ignore-not-found", "--wait=false")
	})
	kubectl(t, "", "create", "namespace", namespace)
	kubectl(t, "", "apply", "--server-side", "-f", definitions)
	kubectl(t, "", "wait", "--for=condition=Established", "-f", definitions)
	kubectl(t, "", "apply", "-n", namespace, "-f", testdata(t, "traefik.yaml"))
	kubectl(t, "", "rollout", "status", "-n", namespace, "deploy/traefik", "--timeout=2m")
}

// wantCauses checks that some requests got a 5xx, and that each failure has a cause that its outcome allows.
func wantCauses(t *testing.T, m measurement, allowed map[lines.Outcome][]string) {
	t.Helper()
	m.wantStatus(t, 1)
	seen := map[string]int{}
	for _, run := range m.Runs {
		for i, r := range run.Requests {
			if r.Outcome == lines.OK || r.T < run.Start || r.T > run.End {
				continue
			}
			cause := explain.Request(history.New(m.Header, run), &run.Requests[i])
			if seen[fmt.Sprint(r.Outcome, " ", cause.Name)]++; !slices.Contains(allowed[r.Outcome], cause.Name) {
				t.Errorf("%s has the cause %s: %s", r.Outcome, cause.Name, cause.Evidence)
			}
		}
	}
	t.Log(seen)
}

func TestBehindTraefik(t *testing.T) {
	slow(t)
	installTraefik(t)
	r := install(t, "proxied", "host=shop.test")
	race := map[lines.Outcome][]string{
		"status-502": {"proxy-routed-to-stopped-pod", "exited-in-flight"},
		"status-504": {"proxy-routed-to-gone-pod"},
	}

	t.Run("a Helm upgrade gives 5xx answers", func(t *testing.T) {
		m := fault(t, r.args("exec --via ingress/proxied", r.upgrade("version=2")...)...)
		wantCauses(t, m, race)
		wantText(t, m.Causes[0].Fix, "kubectl lab tune deploy/proxied", "--via ingress/proxied")
	})

	t.Run("check finds the Ingress, and a sleep that outlasts its proxy", func(t *testing.T) {
		ended := lab(t, "check", "-n", r.name, "--only", "deploy/proxied:rollout", "--rate", "20", "--fix", "--records", filepath.Join(t.TempDir(), "check")).wantStatus(t, 1)
		t.Log(ended.Stdout)
		wantText(t, ended.Stdout, "to ingress/proxied", "deploy/traefik", "proven together", "deploy/proxied: Sleep")
	})

	t.Run("tune's fix ends them", func(t *testing.T) {
		result, ended := tune(t, 0, r.args("--via ingress/proxied --runs 2")...)
		var found struct {
			GraceSeconds int
			Propagation  struct{ Proxy string }
		}
		if err := json.Unmarshal([]byte(ended.Stdout), &found); err != nil || found.Propagation.Proxy == "" || result.Before.Failures == 0 {
			t.Fatalf("got %+v and %+v (%v)", result, found, err)
		}
		// The old pods have no sleep yet, so this upgrade is not measured.
		r.helm(t, r.upgrade(fmt.Sprintf("preStop=%d,grace=%d", result.SleepSeconds, found.GraceSeconds)))
		upgrade := append([]string{"sh", "-c", `exec "$@"$KUBECTL_LAB_RUN`, "sh"}, r.upgrade("version=fixed")...)
		if m := fault(t, r.args("exec --via ingress/proxied --tls --runs 2", upgrade...)...); m.Status != 0 || m.Failures != 0 || len(m.Runs) != 2 {
			t.Errorf("%d requests failed in %d runs: %+v", m.Failures, len(m.Runs), m.Causes)
		}
	})

	single := install(t, "single", "replicas=1,host=single.test")
	kubectl(t, `{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {name: single}, spec: {hostnames: [route.test],
  parentRefs: [{name: front, namespace: traefik}], rules: [{matches: [{path: {value: /cart}}], backendRefs: [{name: single, port: 80}]}]}}`,
		"apply", "-n", single.name, "-f", "-")

	t.Run("a single replica leaves an HTTPRoute with no endpoint", func(t *testing.T) {
		race["503"] = []string{"proxy-had-no-endpoint"}
		m := fault(t, single.args("pod-deletion --via httproute/single --runs 1")...)
		wantCauses(t, m, race)
		faultCase{effects: []effect{failing("503")}}.check(t, m)
	})

	t.Run("check lists the routes, and takes the one that it is given", func(t *testing.T) {
		check := []string{"check", "-n", single.name, "--only", "deploy/single:restart", "--rate", "20", "--records", filepath.Join(t.TempDir(), "check")}
		wantText(t, lab(t, check...).wantStatus(t, 2).Stderr, "ingress/single", "httproute/single")
		wantText(t, lab(t, append(check, "--via", "httproute/single")...).wantStatus(t, 1).Stdout, "to httproute/single", "Run two replicas")
	})

	t.Run("a route to other pods proves nothing", func(t *testing.T) {
		m := fault(t, single.args("exec --via svc/traefik/traefik -H Host:shop.test", single.upgrade("version=2")...)...)
		m.wantStatus(t, 3)
		wantText(t, m.Verdict.Why, "nothing from the proxy reached")
	})

	t.Run("a run that bypasses them says so", func(t *testing.T) {
		m := fault(t, single.args("pod-deletion --runs 1")...)
		wantText(t, strings.Join(m.Warnings, "\n"), "bypassed ingress/single and httproute/single", "--via ingress/single")
	})
}
