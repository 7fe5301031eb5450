//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// tree has so many workloads, each of which calls up to three more for every request.
func tree(workloads int) (tiers []tier) {
	for i := range workloads {
		tiers = append(tiers, tier{name: fmt.Sprint("w", i), replicas: 1, flags: "-keep -work=0 -timeout=5s"})
		if i > 0 {
			tiers[(i-1)/3].calls = append(tiers[(i-1)/3].calls, tiers[i].name)
		}
	}
	return tiers
}

var agentCPU = regexp.MustCompile(`container_cpu_usage_seconds_total\{container="agent",namespace="kubectl-lab-system",[^}]*\} (\S+) (\d+)`)

// agentSeconds returns, by node, the CPU time of its agent and the time at which the kubelet read that.
func agentSeconds(t *testing.T) map[string][2]float64 {
	t.Helper()
	readings := map[string][2]float64{}
	for node := range strings.FieldsSeq(kubectl(t, "", "get", "nodes", "-o", "jsonpath={.items[*].metadata.name}")) {
		match := agentCPU.FindStringSubmatch(kubectl(t, "", "get", "--raw", "/api/v1/nodes/"+node+"/proxy/metrics/resource"))
		if match == nil {
			t.Fatalf("the kubelet of %s does not count its agent's CPU", node)
		}
		used, _ := strconv.ParseFloat(match[1], 64)
		at, _ := strconv.ParseFloat(match[2], 64)
		readings[node] = [2]float64{used, at / 1000}
	}
	return readings
}

// The CPU is logged and not judged, since it depends on the machine.
func TestObservingTenWorkloadsLosesNoLineAndCostsTheSameForEachCall(t *testing.T) {
	slow(t)
	bytesPerHop := map[int]float64{}
	for _, workloads := range []int{4, 10} {
		t.Run(fmt.Sprint(workloads), func(t *testing.T) {
			s, path := deploySystem(t, fmt.Sprint("tree-", workloads), "", tree(workloads)...), filepath.Join(t.TempDir(), "record.jsonl")
			t.Cleanup(func() { keep(t, path) })
			p := start(t, "kubectl-lab", "fault", "exec", "-n", s.namespace, "--via", "svc/w0", "--rate", "167", "--connections", "8", "--timeout", "5s", "--record", path, "--", "sleep", "35")
			p.awaitText(t, path, `"phase":"fault"`, 1)
			time.Sleep(15 * time.Second) // the kubelet's readings are up to that old
			before := agentSeconds(t)
			time.Sleep(25 * time.Second)
			cores := 0.0
			for node, after := range agentSeconds(t) {
				cores += (after[0] - before[node][0]) / (after[1] - before[node][1])
			}
			ended := p.wait()
			header, runs := readRecord(t, path)
			if len(runs) != 1 {
				t.Fatalf("%+v", ended)
			}
			run, calls := runs[0], 0
			for _, call := range record.Of[*lines.Call](run) {
				if !call.Lookup && call.Outcome == lines.OK {
					calls += 1 + call.More
				}
			}
			for _, drops := range record.Of[*lines.Drops](run) {
				if lost := drops.Grown["LabPacketsLost"] + drops.Grown["LabKernelEventsLost"] + drops.Grown["LabConntrackOverflows"]; lost > 0 {
					t.Errorf("the agent on %s lost %v", drops.Node, drops.Grown)
				}
			}
			// The requests under way at either end of the run have only some of their calls in it.
			want := len(run.Requests) * (workloads - 1)
			if len(header.System.Reached()) != workloads || len(run.Gaps) > 0 || 100*calls < 99*want || 100*calls > 101*want {
				t.Errorf("found %v, with the gaps %v and %d calls of %d", header.System.Reached(), run.Gaps, calls, want)
			}
			file, _ := os.Stat(path) // it has just been read
			bytesPerHop[workloads] = float64(file.Size()) / float64(len(run.Requests)*workloads)
			t.Logf("%.0f requests a second, %d calls of %d: the agents used %.1f%% of a core, and the record has %.0f bytes for each request and hop",
				1000*float64(len(run.Requests))/(run.End-run.Start), calls, want, 100*cores, bytesPerHop[workloads])
		})
	}
	if len(bytesPerHop) == 2 && bytesPerHop[10] > 1.25*bytesPerHop[4] {
		t.Errorf("a request's hop costs more bytes in a larger system: %v", bytesPerHop)
	}
}
