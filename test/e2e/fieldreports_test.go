//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cellfile"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/explain"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// The causes that the field reports are built to produce.
const (
	causeRace       = "listener-closed-before-rules"
	causeKept       = "kept-connection"
	causeInFlight   = "exited-in-flight"
	causeStaleRules = "stale-node-rules"
	causeNoEndpoint = "no-ready-endpoint"
	causeDependency = "dependency-failed"
	causeSilentNode = "silent-node"
	causeStaleDNS   = "stale-dns-addresses"
)

// examples runs the cells of a folder of examples/, with the images that the cluster has.
type examples struct {
	namespace string
	cells     []cell.Cell
}

func loadFieldReports(t *testing.T, namespace string) examples {
	return loadExamples(t, "field-reports", namespace)
}

func loadExamples(t *testing.T, name, namespace string) examples {
	t.Helper()
	folder := t.TempDir()
	if err := os.CopyFS(folder, os.DirFS("../../examples/"+name)); err != nil {
		t.Fatal(err)
	}
	beside, _ := filepath.Glob(filepath.Join(folder, "*.yaml"))
	apps, _ := filepath.Glob(filepath.Join(folder, "apps", "*.yaml"))
	for _, path := range append(beside, apps...) {
		data, err := os.ReadFile(path)
		if err == nil {
			err = os.WriteFile(path, regexp.MustCompile(`image: \S+`).ReplaceAll(data, []byte("image: "+serversImage)), 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	cells, err := cellfile.Load(folder)
	if err != nil {
		t.Fatal(err)
	}
	return examples{ownNamespace(t, namespace), cells}
}

// run runs one cell as a subtest, and hands its measurement to check.
func (f examples) run(t *testing.T, name string, check func(*testing.T, measurement)) {
	t.Run(name, func(t *testing.T) {
		i := slices.IndexFunc(f.cells, func(c cell.Cell) bool { return c.Metadata.Name == name })
		if i < 0 {
			t.Fatal("the examples have no such cell")
		}
		folder := t.TempDir()
		path := filepath.Join(folder, "cell.yaml")
		data, err := cellfile.Marshal(f.cells[i])
		if err == nil {
			err = os.WriteFile(path, data, 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
		m := measurement{outcome: lab(t, "run", path, "-n", f.namespace, "--records", folder, "--await-quiet=false", "-o", "json")}
		m.cellResult = m.cell(t)
		t.Cleanup(func() { keep(t, m.File) })
		t.Logf("%d of %d requests failed: %+v\n%s\n%s", m.Failures, m.Requests, m.Causes, strings.Join(m.Warnings, "\n"), m.Stderr)
		var runs []*record.Run
		m.Header, runs = readRecord(t, m.File)
		m.Runs = slices.DeleteFunc(runs, func(run *record.Run) bool { return !judge.Assess(history.New(m.Header, run)).Counted() })
		if len(m.Runs) != f.cells[i].Spec.Runs {
			t.Fatalf("only %d runs count", len(m.Runs))
		}
		check(t, m)
	})
}

// truth lists the causes that are right for a failed request, by how the experiment was built.
type truth func(run *record.Run, request *lines.Request) []string

func always(causes ...string) truth {
	return func(*record.Run, *lines.Request) []string { return causes }
}

// raceOrCut is the truth of a server that exits at its signal. A request that it had begun to read is cut, and any other loses the race.
func raceOrCut(_ *record.Run, request *lines.Request) []string {
	if request.Outcome == lines.Reset {
		return []string{causeRace, causeInFlight}
	}
	return []string{causeRace}
}

// wantRightCauses requires the right cause for 99% of the failed requests, and returns the count of each.
func wantRightCauses(t *testing.T, m measurement, right truth) map[string]int {
	t.Helper()
	counts, wrong := map[string]int{}, map[string]int{}
	mistakes := 0
	for _, run := range m.Runs {
		for request, cause := range explain.Each(history.New(m.Header, run)) {
			if counts[cause]++; !slices.Contains(right(run, request), cause) {
				wrong[fmt.Sprint(request.Outcome, " as ", cause)]++
				mistakes++
			}
		}
	}
	t.Logf("%d of %d failed requests have the right cause", m.Failures-mistakes, m.Failures)
	if 100*mistakes > m.Failures {
		t.Errorf("these are wrong: %v", wrong)
	}
	reported := map[string]int{}
	for _, cause := range m.Causes {
		reported[cause.Name] += cause.Failures
	}
	for name, count := range reported {
		if count != counts[name] {
			t.Errorf("the report counts %d for %s, and the record has %d", count, name, counts[name])
		}
	}
	return counts
}

// loses is the check of a cell that must lose requests to one cause above all.
func loses(main string, right truth) func(*testing.T, measurement) {
	return func(t *testing.T, m measurement) {
		t.Helper()
		if wantRightCauses(t, m, right)[main] == 0 {
			t.Fatalf("no request was lost to %s", main)
		}
	}
}

func losesNone(t *testing.T, m measurement) {
	if m.Failures != 0 {
		t.Errorf("%d requests failed", m.Failures)
	}
}

// droppedAt is when a node's rules first lacked the run's target after the fault.
func droppedAt(t *testing.T, run *record.Run, node string) float64 {
	t.Helper()
	for _, rules := range record.Of[*lines.Rules](run) {
		if rules.Node == node && rules.T > *run.Acts.Fault && !slices.Contains(rules.Backends, fmt.Sprint(run.Target.IP, ":", run.Target.Port)) {
			return rules.T
		}
	}
	t.Fatalf("%s never dropped %s", node, run.Target.Pod)
	return 0
}

// failedShare is the share of a node's requests between two stamps that failed.
func failedShare(run *record.Run, node string, from, to float64) float64 {
	var all, failed float64
	for _, request := range run.Requests {
		if request.Node == node && from <= request.T && request.T <= to {
			if all++; request.Outcome != lines.OK {
				failed++
			}
		}
	}
	return failed / all
}

func TestFieldReport1TheRace(t *testing.T) {
	slow(t) // TestTuneEndsTheLossesOfNginx has the same race
	reports := loadFieldReports(t, "report-1")
	reports.run(t, "race", loses(causeRace, raceOrCut))
	// These lie close to the time that a busy kube-proxy takes, so they may lose requests or not.
	for _, name := range []string{"sleep.pre-stop-1s", "sleep.pre-stop-2s"} {
		reports.run(t, name, func(t *testing.T, m measurement) { wantRightCauses(t, m, raceOrCut) })
	}
	reports.run(t, "sleep.pre-stop-5s", losesNone)
}

func TestFieldReport2KeepAlive(t *testing.T) {
	reports := loadFieldReports(t, "report-2")
	reports.run(t, "keep-alive.sleep-5s", loses(causeKept, always(causeKept)))
	if os.Getenv("KUBECTL_LAB_E2E_FULL") == "1" {
		reports.run(t, "keep-alive.closing", losesNone)
		reports.run(t, "keep-alive.sleep-20s", loses(causeKept, always(causeKept)))
	}
}

func TestFieldReport3TheStopSignal(t *testing.T) {
	slow(t)
	reports := loadFieldReports(t, "report-3")
	right := func(run *record.Run, request *lines.Request) []string {
		if request.Outcome == lines.Truncated {
			return []string{causeInFlight}
		}
		return raceOrCut(run, request)
	}
	reports.run(t, "stop-signal.sigterm", func(t *testing.T, m measurement) {
		loses(causeInFlight, right)(t, m)
		wantText(t, strings.Join(m.Warnings, "\n"), "was cut")
	})
	reports.run(t, "stop-signal.sigquit", func(t *testing.T, m measurement) { wantRightCauses(t, m, raceOrCut) })
}

func TestFieldReport4ALongSyncPeriod(t *testing.T) {
	slow(t)
	reports := loadFieldReports(t, "report-4")
	reports.run(t, "sync-period.1s", losesNone)

	config := kubectl(t, "", "get", "-n", "kube-system", "configmap/kube-proxy", "-o", `jsonpath={.data.config\.conf}`)
	configure := func(config string) {
		kubectl(t, "", "patch", "-n", "kube-system", "configmap/kube-proxy", "-p", fmt.Sprintf(`{"data": {"config.conf": %q}}`, config))
		kubectl(t, "", "delete", "-n", "kube-system", "pods", "-l", "k8s-app=kube-proxy")
		kubectl(t, "", "rollout", "status", "-n", "kube-system", "ds/kube-proxy", "--timeout=1m")
	}
	t.Cleanup(func() { configure(config) })
	configure(strings.ReplaceAll(config, "minSyncPeriod: 1s", "minSyncPeriod: 10s"))
	reports.run(t, "sync-period.10s", func(t *testing.T, m measurement) {
		loses(causeRace, raceOrCut)(t, m)
		wantText(t, m.Causes[0].Evidence, "minSyncPeriod")
		wantText(t, m.Causes[0].Fix, "a longer preStop sleep")
	})
}

func TestFieldReport5AStuckKubeProxy(t *testing.T) {
	slow(t)
	loadFieldReports(t, "report-5").run(t, "stuck-proxy", func(t *testing.T, m measurement) {
		loses(causeStaleRules, always(causeStaleRules))(t, m)
		for _, run := range m.Runs {
			// The pod listens through its preStop sleep, and for a moment more.
			from := *run.Acts.Fault + 8000
			for _, client := range run.Clients {
				share := failedShare(run, client.Node, from, *run.Acts.Resume)
				if stuck := client.Node == run.Paused; stuck && (share < 0.25 || share > 0.42) || !stuck && share > 0 {
					t.Errorf("%s lost %.0f%% of its requests while %s was stuck", client.Node, 100*share, run.Paused)
				}
			}
		}
	})
}

func TestFieldReport8ADeepProbe(t *testing.T) {
	slow(t)
	reports := loadFieldReports(t, "report-8")
	right := func(_ *record.Run, request *lines.Request) []string {
		if request.Outcome == "status-500" {
			return []string{causeDependency}
		}
		return []string{causeNoEndpoint}
	}
	reports.run(t, "probe.deep.plain", func(t *testing.T, m measurement) {
		loses(causeNoEndpoint, always(causeNoEndpoint))(t, m)
		wantText(t, m.Causes[0].Fix, "out of the readiness probe")
	})
	reports.run(t, "probe.deep.db", loses(causeNoEndpoint, right))
	reports.run(t, "probe.shallow.plain", losesNone)
	reports.run(t, "probe.shallow.db", loses(causeDependency, always(causeDependency)))
}

func TestFieldReport10ScaleIn(t *testing.T) {
	slow(t)
	reports := loadFieldReports(t, "report-10")
	reports.run(t, "scale-in.fresh", loses(causeRace, raceOrCut))
	reports.run(t, "scale-in.pooled", func(t *testing.T, m measurement) {
		// With no sleep, a request on a kept connection may have begun before its pod left or after.
		counts := wantRightCauses(t, m, func(run *record.Run, request *lines.Request) []string {
			if request.Reused {
				return []string{causeKept, causeInFlight}
			}
			return raceOrCut(run, request)
		})
		if counts[causeKept]+counts[causeInFlight] == 0 {
			t.Error("no request on a kept connection was lost")
		}
	})
	reports.run(t, "scale-in.cured", losesNone)
}

func TestFieldReport11NodeLoss(t *testing.T) {
	slow(t)
	reports := loadFieldReports(t, "report-11")
	reports.run(t, "node-loss.fresh", loses(causeSilentNode, always(causeSilentNode)))
	reports.run(t, "node-loss.pooled", loses(causeSilentNode, always(causeSilentNode)))
	reports.run(t, "node-loss.patient", func(t *testing.T, m measurement) {
		loses(causeSilentNode, always(causeSilentNode))(t, m)
		for request := range explain.Each(history.New(m.Header, m.Runs[0])) {
			if request.T+request.Duration > droppedAt(t, m.Runs[0], request.Node) && request.Reused {
				return
			}
		}
		t.Error("no request on a kept connection hung beyond the endpoint's removal")
	})
}

// TestCausesBeyondTheFieldReports covers the causes of a shutdown or a start that no report has.
func TestCausesBeyondTheFieldReports(t *testing.T) {
	slow(t)
	workload := []string{"-n", ownNamespace(t, "causes"), "-f", testdata(t, "causes.yaml"), "--runs", "1"}
	t.Run("killed at the end of its grace", func(t *testing.T) {
		m := fault(t, append([]string{"pod-deletion", "deploy/deaf", "--path", "/download", "--rate", "5", "--timeout", "10s"}, workload...)...)
		loses("killed-at-grace", func(run *record.Run, request *lines.Request) []string {
			if request.Outcome == lines.Truncated {
				return []string{"killed-at-grace"}
			}
			return raceOrCut(run, request)
		})(t, m)
		wantText(t, strings.Join(m.Warnings, "\n"), "The preStop hook of", "has no handler for SIGTERM")
	})
	t.Run("routed too soon, and a sidecar that goes first", func(t *testing.T) {
		m := fault(t, append([]string{"rolling-update", "deploy/pair", "--busy-proxy"}, workload...)...)
		counts := wantRightCauses(t, m, func(_ *record.Run, request *lines.Request) []string {
			if request.Outcome == lines.Refused {
				return []string{"routed-before-listening"}
			}
			return []string{"sidecar-exited-first"}
		})
		if counts["routed-before-listening"] == 0 || counts["sidecar-exited-first"] == 0 {
			t.Errorf("got %v", counts)
		}
	})
}

func TestFieldReport7HeadlessGRPC(t *testing.T) {
	slow(t)
	reports := loadFieldReports(t, "report-7")
	reports.run(t, "headless-grpc.quick", loses(causeStaleDNS, always(causeStaleDNS)))
	reports.run(t, "headless-grpc.slow", losesNone)
}
