//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// effect looks for a fault's effect in what the clients and the watcher saw,
// never in the fault's own evidence. It says what is missing.
type effect func(*record.Run) string

type faultCase struct {
	command string
	inCI    bool
	effects []effect
}

var builtInCases = []faultCase{
	{"pod-deletion", false, []effect{deleted(1)}},
	{"pod-deletion --busy-proxy --shutdown-hold 0s", true, []effect{deleted(1), failing(lines.Refused), routedFor(600)}},
	{"rolling-update", false, []effect{deleted(2)}},
	{"node-drain", false, []effect{deleted(1), cordoned}},
	{"scale-in --to 1", false, []effect{deleted(2)}},
	{"crash", true, []effect{restarted, failing(lines.Refused)}},
	{"oom-kill", true, []effect{oomKilled, failing(lines.Refused)}},
	{"liveness-restart", false, []effect{restarted}},
	{"rollout", false, []effect{deleted(3), failing("503")}},
	{"app-stall --duration 3s --flap 3s:3s", false, []effect{failing(lines.Timeout), failingInEachOf(2)}},
	{"cannot-serve", true, []effect{failing("503"), unready}},
	{"cannot-serve --serves", false, []effect{unready}},
	{"cpu-throttle", false, []effect{failing(lines.Timeout)}},
	{"freeze-process", false, []effect{failing("503"), unready}},
	{"freeze-process --of kube-proxy", true, []effect{deleted(1), failingOnlyOnThePausedNode}},
	{"blackhole", false, []effect{failing("503"), unready}},
	{"blackhole --of replicas --duration 3s", false, []effect{failing(lines.Timeout), atOneInstant}},
	{"blackhole --of target --duration 3s --protocol h2c", false, []effect{failing(lines.Timeout)}},
	{"blackhole --of replicas --duration 3s --protocol grpc --quiet --retries 4", false, []effect{silent}},
	{"rst", true, []effect{failing("503"), unready}},
	{"rst --of replicas --duration 1s --flap 2s:1s", false, []effect{failing(lines.Refused), failingInEachOf(2), atOneInstant}},
	{"peer-gone-without-close", false, []effect{deleted(1), failing("503"), unready}},
	{"latency --duration 3s", true, []effect{slowerThan(300)}},
	{"idle", false, []effect{silent, closedWhileSilent}},
	{"idle --protocol h2c --duration 3s --middlebox 1s", false, []effect{silent, failing(lines.Timeout)}},
	{"zone-loss", false, []effect{failing(lines.Timeout), nodeLost, linesFromTheLostNode}},
}

func TestEveryKindHasACase(t *testing.T) {
	for _, kind := range faults.Kinds() {
		apart := kind.Family == "mesh" || kind.Name == "autoscale" // they need more of the cluster, and have files of their own
		if !apart && !slices.ContainsFunc(builtInCases, func(c faultCase) bool { return strings.Fields(c.command)[0] == kind.Name }) {
			t.Errorf("no test runs %s", kind.Name)
		}
	}
}

func TestFaultsOnTheBuiltInServer(t *testing.T) {
	for _, c := range builtInCases {
		t.Run(c.command, func(t *testing.T) {
			if !c.inCI {
				slow(t)
			}
			c.check(t, fault(t, append(strings.Fields(c.command), "--runs", "1")...))
		})
	}
}

func TestFaultsOnAUsersWorkload(t *testing.T) {
	for _, group := range []struct {
		kind  string
		cases []faultCase
	}{
		{"Deployment", []faultCase{
			{"app-stall --duration 5s", false, []effect{failing(lines.Timeout), unready}},
			{"freeze-process --dependency back --duration 3s", false, []effect{failing("status-504")}},
			{"rst --dependency back --duration 2s", false, []effect{failing("status-502")}},
			{"rollout --dependency back --duration 2s", false, []effect{deleted(3)}},
		}},
		{"StatefulSet", []faultCase{
			{"scale-in", false, []effect{deleted(1)}},
			{"rolling-update", false, []effect{deleted(2)}},
			{"node-drain", false, []effect{deleted(1), cordoned}},
		}},
		{"DaemonSet", []faultCase{
			{"rolling-update", false, []effect{deleted(2)}},
			{"crash", false, []effect{restarted}},
		}},
	} {
		t.Run(group.kind, func(t *testing.T) {
			slow(t)
			w := deployTiers(t, group.kind)
			before := apiState(t, w)
			for _, c := range group.cases {
				t.Run(c.command, func(t *testing.T) { c.check(t, fault(t, w.args(c.command)...)) })
			}
			if changed := difference(before, apiState(t, w)); changed != "" {
				t.Error(changed)
			}
			w.apply(t, 1)
		})
	}
}

func TestATemplateThatWasCopiedDuringARunStillRolls(t *testing.T) {
	slow(t)
	w := deployTiers(t, "Deployment")
	kubectl(t, "", "patch", "-n", w.namespace, w.front(), "-p", `{"spec":{"template":{"metadata":{"annotations":{"kubectl-lab/rolled":"true"}}}}}`)
	w.awaitReady(t)
	faultCase{effects: []effect{deleted(2)}}.check(t, fault(t, w.args("rolling-update")...))
}

func TestADrainHonoursTheDisruptionBudget(t *testing.T) {
	slow(t)
	w := deployTiers(t, "Deployment")
	kubectl(t, "", "create", "poddisruptionbudget", "front", "-n", w.namespace, "--selector=app=front", "--min-available=2")
	before := apiState(t, w)
	refused := lab(t, append([]string{"fault"}, w.args("node-drain")...)...).wantStatus(t, 2)
	if !strings.Contains(refused.Stderr, "disruption budget front needs 2 healthy pods") {
		t.Errorf("the budget is not named:\n%s", refused.Stderr)
	}
	if changed := difference(before, apiState(t, w)); changed != "" {
		t.Error(changed)
	}

	// With both replicas on one node, the second may go only once the first has a ready successor.
	kubectl(t, "", "patch", "poddisruptionbudget", "front", "-n", w.namespace, "--type=merge", "-p", `{"spec":{"minAvailable":1}}`)
	node := strings.Fields(kubectl(t, "", "get", "pods", "-n", w.namespace, "-l", "app=front", "-o", "jsonpath={..nodeName}"))[0]
	kubectl(t, "", "cordon", node)
	kubectl(t, "", "delete", "pods", "-n", w.namespace, "-l", "app=front", "--field-selector", "spec.nodeName="+node)
	kubectl(t, "", "uncordon", node)
	w.awaitReady(t)
	m := fault(t, w.args("node-drain")...)
	faultCase{effects: []effect{deleted(2)}}.check(t, m)
	if m.Failures > 0 {
		t.Errorf("%d requests failed", m.Failures)
	}
}

func (c faultCase) check(t *testing.T, m measurement) {
	t.Helper()
	// containerd loses some OOM events (its issue 8893), and such a run must be void.
	unreported := strings.Count(m.Stderr, "the reason for its exit is Error")
	if len(m.Runs) != 1 || m.Verdict.Voided > unreported {
		t.Fatalf("%d runs were counted and %d void", len(m.Runs), m.Verdict.Voided)
	}
	for _, look := range c.effects {
		if missing := look(m.Runs[0]); missing != "" {
			t.Error(missing)
		}
	}
}

// saw looks for a line of type L from the run's start on.
func saw[L lines.Line](what string, matches func(*record.Run, L) bool) effect {
	return func(run *record.Run) string {
		if slices.ContainsFunc(record.Of[L](run), func(line L) bool { return line.Header().T >= run.Start && matches(run, line) }) {
			return ""
		}
		return "the record does not show " + what
	}
}

var (
	cordoned = saw("a cordon", func(run *record.Run, node *lines.Node) bool { return node.Name == run.Target.Node && node.Cordoned })
	nodeLost = saw("a node that is not ready", func(run *record.Run, node *lines.Node) bool { return node.Name == run.Paused && !node.Ready })
	unready  = saw("a pod turning unready", func(_ *record.Run, pod *lines.Pod) bool { return !pod.Ready && !pod.Deleting })

	restarted = saw("a restart", func(run *record.Run, pod *lines.Pod) bool {
		return pod.Name == run.Target.Pod && len(pod.Containers) > 0 && pod.Containers[0].Restarts > 0
	})
	oomKilled = saw("the status OOMKilled", func(run *record.Run, pod *lines.Pod) bool {
		return pod.Name == run.Target.Pod && len(pod.Containers) > 0 && pod.Containers[0].Reason == "OOMKilled"
	})
	closedWhileSilent = saw("a connection closing", func(run *record.Run, socket *lines.Socket) bool {
		return socket.What == "close" && during(run, socket.T)
	})
	linesFromTheLostNode = saw("what the lost node's agent wrote meanwhile", func(run *record.Run, line *lines.Pressure) bool {
		return strings.HasSuffix(line.By, run.Paused) && line.T > *run.Acts.Heal-10_000 && during(run, line.T)
	})
)

func during(run *record.Run, stamp float64) bool {
	return stamp > *run.Acts.Fault+judge.Noise && stamp < *run.Acts.Heal
}

func requested(what string, matches func(*record.Run, lines.Request) bool) effect {
	return func(run *record.Run) string {
		if slices.ContainsFunc(run.Requests, func(request lines.Request) bool { return matches(run, request) }) {
			return ""
		}
		return "no request " + what
	}
}

func failing(outcome lines.Outcome) effect {
	return requested("ended as "+string(outcome), func(run *record.Run, r lines.Request) bool {
		return r.Outcome == outcome && r.T+r.Duration > *run.Acts.Fault
	})
}

func slowerThan(millis float64) effect {
	return requested("was slow", func(run *record.Run, r lines.Request) bool {
		return r.Outcome == lines.OK && r.Duration >= millis && during(run, r.T)
	})
}

func failingInEachOf(cycles int) effect {
	return func(run *record.Run) string {
		hit := 0
		for _, cycle := range run.Acts.Cycles {
			if slices.ContainsFunc(run.Requests, func(r lines.Request) bool { return r.Outcome != lines.OK && r.T > cycle.Fault && r.T < cycle.Heal }) {
				hit++
			}
		}
		if hit != cycles {
			return fmt.Sprintf("requests failed in %d cycles of %v, want %d", hit, run.Acts.Cycles, cycles)
		}
		return ""
	}
}

func failingOnlyOnThePausedNode(run *record.Run) string {
	failures := map[string]int{}
	for _, request := range run.Requests {
		if request.Outcome != lines.OK {
			failures[request.Node]++
		}
	}
	if len(failures) != 1 || failures[run.Paused] == 0 {
		return fmt.Sprintf("failures by node are %v, with kube-proxy frozen on %s", failures, run.Paused)
	}
	return ""
}

func silent(run *record.Run) string {
	if slices.ContainsFunc(run.Requests, func(r lines.Request) bool { return during(run, r.T) }) {
		return "a request began while the clients were paused"
	}
	return ""
}

func deleted(want int) effect {
	return func(run *record.Run) string {
		gone := 0
		for _, pod := range record.Of[*lines.Pod](run) {
			if pod.Type == "DELETED" && pod.T > *run.Acts.Fault {
				gone++
			}
		}
		if gone != want {
			return fmt.Sprintf("%d pods were deleted, want %d", gone, want)
		}
		return ""
	}
}

// routedFor wants every node to route to the target for at least this long after the fault.
func routedFor(millis float64) effect {
	return func(run *record.Run) string {
		for _, rules := range record.Of[*lines.Rules](run) {
			if after := rules.T - *run.Acts.Fault; after > 0 && after < millis && !slices.Contains(rules.Backends, fmt.Sprintf("%s:%d", run.Target.IP, run.Target.Port)) {
				return fmt.Sprintf("%s dropped the target after only %.0f ms", rules.Node, after)
			}
		}
		return ""
	}
}

// atOneInstant wants the rules of two nodes to begin together: no request that begins later gets through to either.
func atOneInstant(run *record.Run) string {
	heal := *run.Acts.Heal
	if len(run.Acts.Cycles) > 0 {
		heal = run.Acts.Cycles[0].Heal
	}
	for _, r := range run.Requests {
		if r.Outcome == lines.OK && r.T > *run.Acts.Fault+judge.Noise && r.T+r.Duration < heal {
			return fmt.Sprintf("%s answered %.0f ms into the fault", r.Backend, r.T-*run.Acts.Fault)
		}
	}
	return ""
}
