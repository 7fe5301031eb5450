//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/verdict/explain"
)

// TestPublicIncidents reproduces the mechanisms of public reports, which each manifest's first lines name.
func TestPublicIncidents(t *testing.T) {
	slow(t)
	for _, c := range []struct {
		name, args      string
		cause, workload string
		remedy          explain.RemedyKind
	}{
		{"backlog", "pod-deletion deploy/backlog --busy-proxy", "stopped-accepting-before-rules", "deploy/backlog", explain.Sleep},
		{"fpm", "pod-deletion deploy/fpm --busy-proxy", "sidecar-exited-first", "deploy/fpm", explain.NativeSidecar},
		{"idle", "idle deploy/idle --via svc/idle-front --method POST --connections 2 --duration 3s", "idle-timeout-mismatch", "deploy/idle", explain.InApp},
		{"local", "rolling-update ds/local", "no-local-endpoint", "ds/local", explain.Surge},
		{"migrate", "exec deploy/migrate", "foreign-pod-in-service", "job/migrate-db", explain.Elsewhere},
		{"once", "rolling-update deploy/once --via svc/once-front --service once --ready-timeout 14s", "resolved-once", "deploy/once-front", explain.InApp},
		{"quit", "pod-deletion deploy/quit --busy-proxy", causeRace, "deploy/quit", explain.SleepFirst},
		{"slowboot", "exec deploy/slowboot --ready-timeout 20s", "killed-while-starting", "deploy/slowboot", explain.StartupProbe},
		{"stale", "rst deploy/stale --dependency stale-db --duration 2s --ready-timeout 10s", "never-reconnected", "deploy/stale", explain.InApp},
		{"unready", "pod-deletion sts/unready", "routed-while-not-ready", "sts/unready", explain.ReadyOnly},
		{"warm", "rolling-update deploy/warm --warmup 4s", "ready-before-serving", "deploy/warm", explain.ReadinessProbe},
	} {
		t.Run(c.name, func(t *testing.T) {
			namespace, manifest := ownNamespace(t, "incident-"+c.name), testdata(t, "incidents/"+c.name+".yaml")
			kubectl(t, "", "create", "namespace", namespace)
			args := append(strings.Fields(c.args), "-n", namespace, "--rate", "20", "--runs", "1")
			switch c.name {
			case "slowboot": // the release that adds the liveness probe
				const probeless = `[{"op":"remove","path":"/spec/template/spec/containers/0/livenessProbe"}]`
				objects := kubectl(t, "", "create", "-n", namespace, "-f", manifest, "--dry-run=client", "-o", "yaml")
				deployment, service, _ := strings.Cut(objects, "---\n")
				kubectl(t, kubectl(t, deployment, "patch", "--local", "-f", "-", "--type=json", "-p", probeless, "-o", "yaml")+"\n---\n"+service, "apply", "-n", namespace, "-f", "-")
				args = append(args, "--", "kubectl", "apply", "-n", namespace, "-f", manifest)
			case "migrate":
				args = append(args, "-f", manifest, "--", "sh", "-c", `kubectl -n $0 apply -f "$1" && kubectl -n $0 wait --for=condition=complete job/migrate-db && kubectl -n $0 rollout restart deploy/migrate`,
					namespace, testdata(t, "incidents/migrate-job.yaml"))
			default:
				kubectl(t, "", "apply", "-n", namespace, "-f", manifest)
				if c.name != "local" && c.name != "unready" {
					kubectl(t, "", "wait", "-n", namespace, "--for=condition=Available", "deploy", "--all", "--timeout=90s")
				}
			}
			m := fault(t, args...)
			if len(m.Causes) == 0 {
				t.Fatalf("no cause: %s", m.Verdict.Why)
			}
			if lead := m.Causes[0]; lead.Name != c.cause || lead.Workload != c.workload || lead.Remedies[0].Kind != c.remedy {
				t.Errorf("want %s in %s with the remedy %s, got %+v", c.cause, c.workload, c.remedy, m.Causes)
			}
		})
	}
}
