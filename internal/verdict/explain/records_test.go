package explain_test

import (
	"os"
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/record/recordtest"
	"github.com/kubectl-lab/kubectl-lab/internal/render/timeline"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/explain"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
)

// TestRealRecordsGetTheirTrueCause reads runs of a real cluster. testdata/README.md says how they were made.
func TestRealRecordsGetTheirTrueCause(t *testing.T) {
	for _, c := range []struct {
		record, cause, hop, workload string
		remedy                       explain.RemedyKind
		// others are the causes that are true of some of the run's failures too, and drawn is in its timeline.
		others, drawn string
	}{
		{"orders-redis-deletion", "dependency-away", "deploy/api → sts/redis", "deploy/api", explain.InApp, "unknown", "redis-0 listener"},
		{"orders-whole-node", "dependency-away", "deploy/api → sts/redis", "deploy/api", explain.InApp, "no-ready-endpoint", "redis-0 listener"},
		{"orders-warm", "ready-before-serving", "deploy/front → deploy/api", "deploy/api", explain.ReadinessProbe, "unknown", "time from creation"},
		{"istio-ambient", "ready-before-serving", "deploy/front → deploy/api", "deploy/api", explain.ReadinessProbe, "app-error proxy-routed-to-stopped-pod", ""},
		{"istio-sidecar", "ready-before-serving", "deploy/front → deploy/api", "deploy/api", explain.ReadinessProbe, "listener-closed-before-rules failed-while-stopping proxy-routed-to-stopped-pod", ""},
		{"istio-blackhole", "silent-pod", "clients → deploy/lab", "deploy/lab", explain.Elsewhere, "unknown", ""},
		{"backlog", "stopped-accepting-before-rules", "clients → deploy/backlog", "deploy/backlog", explain.Sleep, "", ""},
		{"fpm", "sidecar-exited-first", "deploy/fpm → deploy/fpm", "deploy/fpm", explain.NativeSidecar, "", ""},
		{"php-fpm-signal", "exited-in-flight", "deploy/php-fpm-signal → deploy/php-fpm-signal", "deploy/php-fpm-signal", explain.InApp, "", ""},
		{"migrate", "foreign-pod-in-service", "clients → deploy/migrate", "job/migrate-db", explain.Elsewhere, "", "never opened"},
		{"once", "resolved-once", "deploy/once-front → deploy/once", "deploy/once-front", explain.InApp, "unknown no-ready-endpoint app-error", ""},
		{"idle", "idle-timeout-mismatch", "deploy/idle-front → deploy/idle", "deploy/idle", explain.InApp, "", ""},
		{"stale", "never-reconnected", "deploy/stale → deploy/stale-db", "deploy/stale", explain.InApp, "dependency-failed", ""},
	} {
		t.Run(c.record, func(t *testing.T) {
			data, err := os.ReadFile("testdata/" + c.record + ".jsonl.zst")
			if err != nil {
				t.Fatal(err)
			}
			read := recordtest.Decode(t, data)
			h := history.New(read.Header, read.Runs[0])
			causes := explain.Run(h).Causes
			if lead := causes[0]; lead.Name != c.cause || lead.Hop.String() != c.hop || lead.Workload != c.workload || lead.Remedies[0].Kind != c.remedy {
				t.Errorf("want %s on %s, with the remedy %s for %s, got %+v", c.cause, c.hop, c.remedy, c.workload, lead)
			}
			for _, other := range causes[1:] {
				if !strings.Contains(c.others, other.Name) || c.record == "istio-blackhole" && other.Failures > 1 {
					t.Errorf("it is not so that %+v", other)
				}
			}
			if drawn := strings.Join(timeline.Summary(h, 100), "\n"); !strings.Contains(drawn, c.drawn) {
				t.Errorf("%q is missing from:\n%s", c.drawn, drawn)
			}
		})
	}
}
