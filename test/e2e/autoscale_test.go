//go:build e2e

package e2e

import (
	_ "embed"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

//go:embed testdata/custom-metric.yaml
var customMetric string

// withMetrics gives the shared cluster a metrics API for the length of one test.
func withMetrics(t *testing.T) {
	t.Helper()
	name := strings.TrimPrefix(strings.TrimSpace(kubectl(t, "", "config", "current-context")), "kind-")
	t.Cleanup(func() { removeMetrics(t) })
	lab(t, "up", "--name", name, "--metrics-server").wantStatus(t, 0)
}

// The API goes first: while it is registered and does not answer, no namespace can be deleted.
func removeMetrics(t *testing.T) {
	kubectl(t, "", "delete", "apiservice", "v1beta1.metrics.k8s.io", "--ignore-not-found")
	kubectl(t, "", "delete", "-n", "kube-system", "deploy/metrics-server", "--ignore-not-found")
}

func TestAutoscaling(t *testing.T) {
	removeMetrics(t)
	wantText(t, lab(t, "fault", "autoscale").wantStatus(t, 2).Stderr, "needs a metrics API", "--metrics-server")
	slow(t)
	withMetrics(t)

	t.Run("from 1 to 3 to 1", func(t *testing.T) {
		m := fault(t, "autoscale", "--runs", "1")
		wantHolds(t, m)
		wantCounts(t, m, "1 to 3", "3 to 1")
		faultCase{effects: []effect{
			saw("the autoscaler wanting 3", func(_ *record.Run, hpa *lines.Autoscaler) bool { return hpa.Desired == 3 && len(hpa.Readings) == 1 }),
			saw("a new replica with a share of the load", func(run *record.Run, usage *lines.Usage) bool {
				return usage.Pod != run.Replicas[0].Pod && usage.Millicores > 120
			}),
		}}.check(t, m)
		wantText(t, labjudge(t, "explain", m.File).wantStatus(t, 0).Stdout, "autoscaler wants 3", "3 replicas ready")
	})
	for _, flags := range []string{"--controller ReplicaSet --resource memory", "--controller ReplicationController"} {
		t.Run(flags, func(t *testing.T) {
			slow(t)
			m := fault(t, strings.Fields("autoscale --runs 1 "+flags)...)
			wantHolds(t, m)
			wantCounts(t, m, "1 to 3", "3 to 1")
		})
	}
	t.Run("the custom metric", testTheCustomMetric)
	t.Run("a user's workload", testAutoscalingAUsersWorkload)
}

// wantCounts takes the ready replicas in each step, from its start to the extreme that it reached.
func wantCounts(t *testing.T, m measurement, want ...string) {
	t.Helper()
	var got []string
	for _, step := range m.Verdict.Checks[0].Facts.Counts {
		got = append(got, fmt.Sprint(step.From, " to ", step.Least+step.Most-step.From))
	}
	if !slices.Equal(got, want) {
		t.Errorf("the replicas went %q, want %q", got, want)
	}
}

func testTheCustomMetric(t *testing.T) {
	slow(t)
	path := filepath.Join(t.TempDir(), "record.jsonl")
	running := start(t, "kubectl-lab", "fault", "autoscale", "--load", "metric=40,duration=1m", "--record", path)
	running.awaitText(t, path, `"ev":"load"`, 1)
	namespace, service, _ := strings.Cut(kubectl(t, "", "get", "hpa", "-A", "-o", "jsonpath={..namespace}/{..scaleTargetRef.name}"), "/")
	eventually(t, 20*time.Second, func() string {
		pod := kubectl(t, "", "get", "endpointslices", "-n", namespace, "-l", "kubernetes.io/service-name="+service, "-o", "jsonpath={..targetRef.name}")
		if exposed := kubectl(t, "", "get", "--raw", "/api/v1/namespaces/"+namespace+"/pods/"+pod+":9100/proxy/metrics"); !strings.Contains(exposed, "\nkubectl_lab_load 40\n") {
			return exposed
		}
		return ""
	})
	_ = running.Process.Signal(os.Interrupt)
	running.wait()
}

func testAutoscalingAUsersWorkload(t *testing.T) {
	slow(t)
	w := tiers{namespace: ownNamespace(t, "scaled"), kind: "Deployment"}
	kubectl(t, "", "create", "namespace", w.namespace)
	kubectl(t, "", "apply", "-n", w.namespace, "--server-side", "--field-manager=helm", "-f", testdata(t, "scaled.yaml"))
	kubectl(t, "", "rollout", "status", "-n", w.namespace, w.front(), "--timeout=2m")
	args := []string{"autoscale", w.front(), "-n", w.namespace, "--runs", "1", "--rate", "2"}
	state := func() string {
		return kubectl(t, "", "get", "deploy,hpa", "-n", w.namespace, "-o", "jsonpath={range .items[*]}{.kind} {.spec.replicas}{.spec.behavior}\n{end}")
	}

	t.Run("a killed lab leaves no autoscaler and no replica", func(t *testing.T) {
		before, path := state(), filepath.Join(t.TempDir(), "record.jsonl")
		running := start(t, "kubectl-lab", slices.Concat([]string{"fault", "--record", path, "--load", "rate=25"}, args)...)
		eventually(t, 5*time.Minute, func() string {
			if now := state(); strings.HasPrefix(now, "Deployment 1\n") {
				return now
			}
			return ""
		})
		_ = running.Process.Kill()
		running.wait()
		eventually(t, apiUndoneWithin, func() string { return difference([]string{before}, []string{state()}) })
		kubectl(t, "", "apply", "-n", w.namespace, "--server-side", "--field-manager=helm", "-f", testdata(t, "scaled.yaml"))
	})

	t.Run("its own autoscaler is outrun", func(t *testing.T) {
		kubectl(t, "", "autoscale", "-n", w.namespace, w.front(), "--min=1", "--max=3", "--cpu=50%")
		before := state()
		m := fault(t, append(args, "--load", "rate=45", "--stabilization", "15s")...)
		loses("load-outran-autoscaler", always("load-outran-autoscaler"))(t, m)
		wantCounts(t, m, "1 to 3", "3 to 1")
		if after := state(); after != before {
			t.Errorf("it was left as\n%s\nand was\n%s", after, before)
		}
	})
}

func TestAStatefulSetScalesOnACustomMetric(t *testing.T) {
	slow(t)
	withMetrics(t)
	certificate, key, err := cert.GenerateSelfSignedCertKey("adapter", nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	namespace, encode := ownNamespace(t, "custom-metric"), base64.StdEncoding.EncodeToString
	const api = "apiservice/v1beta2.custom.metrics.k8s.io"
	t.Cleanup(func() { kubectl(t, "", "delete", api, "--ignore-not-found") })
	kubectl(t, "", "create", "namespace", namespace)
	kubectl(t, strings.NewReplacer("CERTIFICATE", encode(certificate), "PRIVATE", encode(key)).Replace(customMetric), "apply", "-n", namespace, "-f", "-")
	kubectl(t, "", "wait", "--for=condition=Available", api, "--timeout=1m")

	m := fault(t, "autoscale", "sts/front", "-n", namespace, "--runs", "1", "--rate", "2", "--load", "rate=30", "--stabilization", "15s")
	wantHolds(t, m)
	wantCounts(t, m, "1 to 3", "3 to 1")
}
