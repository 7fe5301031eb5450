package explain_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/record/reference"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/explain"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// scenario ends with a failed request, which must get the cause. Its evidence or its fix must have the text.
type scenario struct {
	name        string
	stage       *stage
	cause, text string
}

const race = "listener-closed-before-rules"

func deletion() *stage { return newStage("pod-deletion").leaves() }

func withHook(kind string) func(*record.Header) {
	return func(h *record.Header) { h.Subject.Containers[0].PreStop = kind }
}

func withHelper(helper record.Container) func(*record.Header) {
	return func(h *record.Header) { h.Subject.Containers = append(h.Subject.Containers, helper) }
}

func faultOf(party string) func(*record.Header) {
	return func(h *record.Header) { h.Cell.Spec.Fault.Of = party }
}

func inMesh(mesh string) func(*record.Header) {
	return func(h *record.Header) { h.Cluster.Mesh = mesh }
}

func shutdownScenarios() []scenario {
	hookFails := &lines.Event{Head: at(30), Object: "a", Reason: "FailedPreStopHook"}
	ignores := &lines.Signal{Head: at(7), Process: lines.Process{Pod: "a", Container: "app"}, Signal: "SIGTERM", Ignored: true}
	killed := func(s *stage, t float64) *stage {
		return s.signals(t, "app", "SIGKILL").closes(t+1, "a").exits(t+1, "app")
	}
	helperGoes := func() *stage {
		return deletion().set(withHelper(record.Container{Name: "proxy"})).listens(-8000, "a", 5432, true).
			signals(5, "proxy", "SIGTERM").listens(6, "a", 5432, false).exits(7, "proxy")
	}
	reborn := newStage("rolling-update").leaves().stops(7).pod(900, "a", "DELETED", true).
		add(&lines.Pod{Head: at(1000), Type: "ADDED", Name: "a", UID: "second", IP: podIPs["c"], Labels: map[string]string{"app": "shop"}}).
		routes(2000, "b c").listens(4000, "a", 8080, true)
	return []scenario{
		{"the race", deletion().stops(7).fresh(100, "a", isRefused), race, "a closed its listener 9 ms after its deletion, and one routed to it until 610 ms"},
		{"its fix", deletion().stops(7).fresh(100, "a", isRefused), race, "a preStop sleep. Find and prove its length with: kubectl lab tune deploy/shop"},
		{"a pod whose address is gone", deletion().stops(7).fresh(500, "a", neverConnects), race, ""},
		{"a connection that waited to be accepted", deletion().stops(7).fresh(5, "a", isReset(4)), race, ""},
		{"the race with no conntrack", deletion().stops(7).fresh(100, "", isRefused), race, "does not name this request's pod"},
		{"the race with no kernel lines", deletion().without("kernel.listen").fresh(100, "a", isRefused), race, "was refused by it"},
		{"a sleep that is too short", deletion().set(withHook("sleep")).stops(300).fresh(400, "a", isRefused), race, "a longer preStop sleep"},
		{"a hook that failed", deletion().set(withHook("exec")).add(hookFails).stops(35).fresh(400, "a", isRefused), race, "mend the preStop hook"},
		{"a grace that is too short", killed(deletion(), 20).set(func(h *record.Header) { h.Subject.Grace = 0 }).fresh(400, "a", isRefused), race, "a longer terminationGrace"},
		{"a refusal by the pod that stays", deletion().stops(7).fresh(100, "b", isRefused), explain.Unknown, "went to b"},
		{"a refusal before the close", deletion().stops(500).fresh(100, "a", isRefused), explain.Unknown, ""},
		{"a refusal after the node had dropped the pod", deletion().stops(7).fresh(700, "", isRefused), explain.Unknown, ""},
		{"a refusal by an address that is no pod's", deletion().stops(7).fresh(100, "c", isRefused), explain.Unknown, ""},
		{"a handshake that was lost before the close", deletion().stops(1500).fresh(100, "a", neverConnects), explain.Unknown, ""},

		{"a download that is cut", deletion().stops(7).fresh(-900, "a", isCut(910)), "exited-in-flight", "it exited 3 ms after SIGTERM"},
		{"the same with no kernel lines", deletion().without("kernel.listen").fresh(-900, "a", isCut(910)), "exited-in-flight", ""},
		{"a cut in the sleep, with no kernel lines", deletion().without("kernel.listen").fresh(100, "a", isCut(910)).
			set(func(h *record.Header) { h.Subject.Containers[0].PreStopSleep = 5 * cell.Second }), explain.Unknown, ""},
		{"a slow request that outlasts the sleep", deletion().stops(5000).fresh(300, "a", isReset(4703)), "exited-in-flight", ""},
		{"a kept connection with a request from before", deletion().stops(7).kept(-50, isClosed(60)), "exited-in-flight", ""},
		{"a kept connection through the sleep", deletion().stops(5000).kept(4990, isClosed(13)), "kept-connection", "4.98 s after that pod had left"},
		{"the same with no conntrack", deletion().stops(5000).kept(4990, isClosed(13)).without("conn"), "kept-connection", "Connection: close"},
		{"a kept connection to a pod that is killed", killed(deletion().signals(5, "app", "SIGTERM"), 30_000).kept(29_990, isReset(11)), "kept-connection", "killed at the end of its grace"},
		{"one that only raised it again", killed(deletion().signals(4, "app", "SIGTERM").add(ignores), 30_000).kept(30_005, isReset(11)), "killed-at-grace", "it had ignored SIGTERM"},
		{"one that raised it again and exited", deletion().signals(4, "app", "SIGTERM").add(ignores).exits(9, "app").fresh(-100, "a", isReset(110)), "exited-in-flight", "make the server finish"},
		{"one that never heard its signal", killed(deletion().add(ignores), 30_000).kept(29_990, isReset(11)), "killed-at-grace", "a shell must exec the server"},
		{"a kept connection that times out in the sleep", deletion().stops(9000).kept(1000, timesOut), explain.Unknown, ""},
		{"a long request at the end of the grace", killed(deletion().add(ignores), 30_000).fresh(200, "a", isCut(29_802)), "killed-at-grace", "it had ignored SIGTERM"},
		{"a kill well before the end of the grace", killed(deletion(), 3000).fresh(200, "a", isCut(2802)), "exited-in-flight", ""},
		{"errors once told to stop", deletion().signals(7, "app", "SIGTERM").fresh(100, "a", gets503), "failed-while-stopping", "after it got SIGTERM"},
		{"errors that came before too", deletion().signals(7, "app", "SIGTERM").fresh(-900, "a", gets503).fresh(100, "a", gets503), "app-error", "before the fault too"},
		{"silence once told to stop", deletion().signals(7, "app", "SIGTERM").fresh(100, "a", timesOut), "failed-while-stopping", ""},
		{"one slow request in a drain", deletion().signals(7, "app", "SIGTERM").fresh(200, "a", answers).fresh(100, "a", timesOut), explain.Unknown, ""},

		{"a helper that goes in the app's sleep", helperGoes().stops(5000).fresh(100, "a", gets500), "sidecar-exited-first", "container proxy stopped 6 ms after the deletion"},
		{"a helper that goes in the app's drain", helperGoes().signals(5, "app", "SIGTERM").fresh(100, "a", gets502), "sidecar-exited-first", "native sidecar"},
		{"a proxy that goes in the sleep of the app behind it", deletion().set(withHelper(record.Container{Name: "web", PreStop: "sleep"})).
			listens(-8000, "a", 3000, true).stops(7).signals(5000, "web", "SIGTERM").fresh(100, "a", isRefused), "sidecar-exited-first", "while web was still in its preStop hook"},
		{"a log shipper that goes with the app", deletion().signals(5, "logs", "SIGTERM").exits(6, "logs").stops(7).fresh(100, "a", isRefused), race, ""},

		{"a new pod with no probe", newStage("rolling-update").pod(10, "c", "ADDED", false).routes(1000, "a b c").listens(4000, "c", 8080, true).
			fresh(2000, "c", isRefused), "routed-before-listening", "one began to route to c 2.4 s before it listened"},
		{"a StatefulSet's pod of the same name", reborn.fresh(3000, "c", isRefused), "routed-before-listening", "add a readiness probe"},
		{"an old pod or a new one", deletion().stops(7).pod(-900, "c", "ADDED", false).rules(50, "one", "a b c").listens(4000, "c", 8080, true).
			fresh(100, "", isRefused), explain.Unknown, ""},
	}
}

func routingScenarios() []scenario {
	lagging := func() *stage {
		return newStage("pod-deletion").deletes(0, "a").stops(7).lists(10, "b").rules(100, "two", "b")
	}
	frozen := func() *stage {
		return lagging().rules(2100, "one", "b").harms("stop", "kube-proxy-x", "one", -500, 2000).set(faultOf("kube-proxy"))
	}
	empty := func() *stage { return newStage("pod-deletion").deletes(0, "a").deletes(0, "b").routes(10, "") }
	portAgain := deletion().stops(7).fresh(100, "a", neverConnects)
	portAgain.request(9000, 20000, neverConnects)
	backsOff := empty().routes(700, "c").set(func(h *record.Header) { h.Cell.Spec.Clients.Protocol = cell.GRPC })
	backsOff.request(800, 21000, isRefused).Connect = 1
	backsOff.request(1600, 21000, isRefused)
	return []scenario{
		{"a frozen kube-proxy", frozen().fresh(900, "a", neverConnects), "stale-node-rules", "one dropped a 2.09 s after the EndpointSlice did; another node took 90 ms; its kube-proxy was frozen for 2.5 s"},
		{"a frozen kube-proxy before any node knew", frozen().fresh(50, "a", isRefused), race, ""},
		{"a node that never follows", lagging().fresh(900, "a", isRefused), "stale-node-rules", "one never followed"},
		{"a node that lags on a starved host", lagging().add(&lines.Pressure{Head: at(800), Waiting: new(0.98)}).fresh(900, "a", isRefused), "stale-node-rules", "free some CPU"},
		{"a node that falls back on a terminating pod", lagging().rules(100, "one", "b").lists(1000, "").rules(1100, "one", "a").rules(9000, "one", "b").
			fresh(1500, "a", isRefused), "no-ready-endpoint", ""},
		{"a node that waits out its sync period", lagging().rules(9000, "one", "b").set(func(h *record.Header) { h.Cluster.MinSyncPeriod = 10 * cell.Second }).
			fresh(8000, "a", isRefused), race, "at most once in 10s"},
		{"a port that is used again", portAgain, "stale-conntrack", "on port 20000"},
		{"no backend", empty().routes(5000, "c").fresh(900, "", isRefused), "no-ready-endpoint", "the rules of one had no backend for 4.99 s"},
		{"no backend, and no refusal either", empty().add(&lines.Drops{Head: at(1500), Node: "one", Grown: map[string]uint64{"IcmpOutRateLimitHost": 9}}).
			fresh(900, "", neverConnects), "no-ready-endpoint", "limited its ICMP refusals"},
		{"a connect that was lost before the last backend went", empty().fresh(100, "", neverConnects), explain.Unknown, ""},
		{"the last pod, terminating", empty().stops(7).fresh(100, "a", isRefused).set(func(h *record.Header) { h.Subject.Replicas = 1 }), "no-ready-endpoint", "two or more replicas"},
		{"the last pod, before the EndpointSlice knew", empty().stops(2).fresh(6, "a", isRefused), "no-ready-endpoint", ""},
		{"the last pod's accept queue", empty().stops(7).fresh(8, "a", isReset(4)), "no-ready-endpoint", ""},
		{"the last pod's download", empty().stops(7).fresh(-900, "a", isCut(910)), "exited-in-flight", ""},
		{"a channel that backs off beyond the gap", backsOff, "no-ready-endpoint", ""},
		{"a deep probe", newStage("freeze-process").harms("stop", "db-0", "two", 0, 8000).routes(3000, "").routes(9000, "a b").fresh(5000, "", isRefused),
			"no-ready-endpoint", "traffic came back 1.6 s after the heal"},
	}
}

func faultScenarios() []scenario {
	stall := func() *stage { return newStage("app-stall").harms("stop", "a", "three", 0, 8000).routes(5000, "b") }
	packets := func(kind, op string) *stage {
		return newStage(kind).set(faultOf("target")).harms(op, "a", "three", 0, 8000)
	}
	crash := func() *stage {
		return newStage("crash").signals(0, "app", "SIGKILL").closes(1, "a").exits(1, "app").routes(900, "b").listens(3000, "a", 8080, true)
	}
	database := func() *stage { return newStage("blackhole").harms("drop", "db-0", "two", 0, 2000) }
	oom := &lines.Pod{Head: at(800), Name: "a", Containers: []lines.Container{{Name: "app", State: "terminated", Reason: "OOMKilled", ExitCode: new(137)}}}
	queued := newStage("latency").set(func(h *record.Header) { h.Cell.Spec.Clients.Connections = 1 }).dials(2080, 21000, "b")
	queued.request(100, 21000, timesOut).Connect = 1981
	// The session check closes a new session at its first timeout, with all the requests that had waited for it.
	session := func(opened float64) *stage {
		s := newStage("latency").set(func(h *record.Header) { h.Cell.Spec.Clients.Protocol = cell.H2C }).dials(opened, 21000, "b")
		s.request(100, 21000, ending{lines.Timeout, "read: the session check closed the session", 1000}).Reused = true
		return s
	}
	return []scenario{
		{"a stall", stall().fresh(100, "a", timesOut), "stalled-pod", "a was stalled for 8 s; one routed to it for the first 5.6 s"},
		{"a stall behind a TCP probe", stall().fresh(100, "a", timesOut).set(func(h *record.Header) {
			h.Subject.Containers[0].Readiness, h.Subject.Containers[0].ReadinessBy = &cell.Probe{}, "tcp"
		}), "stalled-pod", "a TCP probe passes"},
		{"a session on a stalled pod that has left", stall().kept(5700, timesOut), "kept-connection", "readiness moves only new connections"},
		{"a timeout on the other pod", stall().fresh(100, "b", timesOut), explain.Unknown, ""},
		{"a timeout after the stall", stall().fresh(8100, "a", timesOut), explain.Unknown, ""},
		{"a refusal in a stall", stall().fresh(100, "a", isRefused), explain.Unknown, ""},
		{"a throttle", packets("cpu-throttle", "throttle").fresh(100, "a", timesOut), "throttled-pod", "CPU limit"},
		{"a black hole", packets("blackhole", "drop").fresh(100, "a", neverConnects), "silent-pod", "one went on routing to it"},
		{"a connection that backs off after one", packets("blackhole", "drop").kept(7000, timesOut).kept(8500, timesOut).kept(10_000, timesOut), "silent-pod", ""},
		{"a connection that had recovered", packets("blackhole", "drop").kept(7000, timesOut).kept(20_000, timesOut), explain.Unknown, ""},
		{"resets", packets("rst", "reset").fresh(100, "a", isRefused), "reset-by-network", ""},
		{"a delay", packets("latency", "delay").kept(100, timesOut), "network-delay", ""},
		{"a middlebox", packets("idle", "forget").kept(7000, timesOut), "forgotten-connection", ""},
		{"a lost node", newStage("zone-loss").harms("isolate", "three", "three", 0, 70_000).add(&lines.Node{Head: at(48_000), Name: "three"}).
			fresh(100, "a", neverConnects), "silent-node", "marked the node not ready after 48 s"},
		{"a pod that cannot serve", packets("cannot-serve", "fail-requests").fresh(100, "a", gets503), "cannot-serve", ""},
		{"a crash", crash().fresh(100, "a", isRefused), "container-crashed", "was killed with SIGKILL, and the pod had no listener for 3 s"},
		{"a killed process that is slow to close its port", newStage("crash").signals(0, "app", "SIGKILL").closes(200, "a").exits(201, "app").kept(5, isReset(10)), "container-crashed", ""},
		{"a crash for want of memory", crash().add(oom).fresh(-20, "a", isReset(21)), "container-crashed", "memory limit"},
		{"a crash behind a proxy", newStage("crash").exits(0, "web").fresh(100, "a", gets502), "other-container-down", "container web exited"},
		{"an error after that container is back", newStage("crash").exits(0, "web").fresh(3000, "a", answers).fresh(4000, "a", gets502), "app-error", ""},
		{"a liveness restart", newStage("app-stall").add(&lines.Event{Head: at(-100), Object: "a", Reason: "Unhealthy", Probe: "liveness"}).stops(7).
			fresh(100, "a", isRefused), "liveness-restart", ""},
		{"a reload that closes the port", newStage("idle").closes(0, "a").listens(300, "a", 8080, true).fresh(100, "a", isRefused), "port-closed", "for 300 ms"},
		{"a full listen queue", newStage("scale-in").add(&lines.Drops{Head: at(900), Pod: "b", Grown: map[string]uint64{"TcpExtListenOverflows": 4}}).
			fresh(100, "b", neverConnects), "listen-queue-full", ""},
		{"a dependency that is down", database().fresh(100, "a", gets500), "dependency-failed", "got 500"},
		{"an app that waits for it", database().fresh(100, "a", timesOut), "dependency-failed", "a timeout below"},
		{"an app that is slow to recover", database().fresh(2500, "b", answers).fresh(3000, "a", gets500), "dependency-failed", "none well since the heal"},
		{"a dependency that is scaled back and not yet ready", newStage("rollout").harms("scale", "svc/db", "", 0, 2000).
			add(&lines.Slice{Head: at(100), Service: "db"}, &lines.Slice{Head: at(4000), Service: "db", Endpoints: []lines.Endpoint{{Ready: true}}}).
			fresh(2500, "a", answers).fresh(3000, "a", gets500), "dependency-failed", "for 4 s"},
		{"an error after it has recovered", database().fresh(2500, "a", answers).fresh(3000, "a", gets500), "app-error", ""},
		{"a request that waited for its connection", queued, "queued-behind-requests", "waited 1.98 s"},
		{"a request that waited for another's dial", session(1099), "queued-behind-requests", "a short connect timeout"},
		{"a request that had its time on a new session", session(200), explain.Unknown, ""},
		{"a request whose port was used again", session(1500), explain.Unknown, ""},
		{"an idle connection that the server closes", newStage("idle").kept(100, isClosed(1)), "server-closed-connection", ""},
		{"a handler that hangs up", newStage("idle").fresh(100, "a", isCut(300)), "app-error", "without a whole answer"},
		{"a reset out of the blue", newStage("idle").fresh(100, "a", isReset(3)), explain.Unknown, ""},
		{"the same in a workload with a finding", newStage("idle").fresh(100, "a", isReset(3)).
			set(func(h *record.Header) { h.Subject.Findings = []record.Finding{{Rule: "no-readiness"}} }), explain.Unknown, "finds no-readiness"},
		{"an answer in another protocol", deletion().stops(7).fresh(100, "a", ending{lines.Error, "read: the answer does not follow the protocol", 1}), explain.Unknown, "protocol"},
		{"a sidecar's 503 for a pod that has closed", deletion().stops(7).set(inMesh("sidecar")).
			add(&lines.Hosts{Rules: lines.Rules{Head: at(400), Node: "one", Backends: []string{podIPs["b"] + ":8080"}}}).fresh(100, "", gets503), race, "until 400 ms"},
		{"a sidecar's 503 with no reason", newStage("idle").set(inMesh("sidecar")).fresh(100, "", gets503), explain.Unknown, ""},
		{"a policy", newStage("authorization-policy").set(inMesh("sidecar")).fresh(100, "", ending{lines.Denied, "", 1}), "denied-by-policy", ""},
		{"a ztunnel that is replaced", newStage("ztunnel-restart").set(inMesh("ambient")).add(&lines.ZtunnelPod{Head: at(0), Name: "z", Deleting: true}).
			kept(100, isReset(1)), "mesh-proxy-restarted", ""},
	}
}

func scenarios() []scenario {
	return slices.Concat(shutdownScenarios(), routingScenarios(), faultScenarios(), proxyScenarios(), ownRoutingScenarios(), streamScenarios(), lifeScenarios(), systemScenarios())
}

func (s *stage) explainLast() explain.Cause {
	return explain.Request(history.New(s.header, s.run), &s.run.Requests[len(s.run.Requests)-1])
}

func TestEachScenarioGetsItsCause(t *testing.T) {
	for _, s := range scenarios() {
		t.Run(s.name, func(t *testing.T) {
			got := s.stage.explainLast()
			if got.Name != s.cause || !strings.Contains(got.Evidence+"\n"+got.Fix, s.text) {
				t.Errorf("want %s with %q, got %+v", s.cause, s.text, got)
			}
			if got.Evidence == "" || got.Fix == "" && got.Name != explain.Unknown {
				t.Errorf("evidence or fix is missing from %+v", got)
			}
		})
	}
}

// Only an answer's own status says anything without the other lines.
func TestNoCauseWithoutEvidence(t *testing.T) {
	for _, s := range scenarios() {
		s.stage.run.Lines = nil
		if got := s.stage.explainLast(); !slices.Contains([]string{explain.Unknown, "app-error", "denied-by-policy"}, got.Name) {
			t.Errorf("%s: got %+v", s.name, got)
		}
	}
}

func TestARecordOfTheReferenceIsExplainedByItsOwnLines(t *testing.T) {
	imported := func(kind string) *stage {
		s := newStage(kind).without("kernel.listen", "rules", "slice", "pod")
		s.header.Policy, s.run.Clients, s.run.Target = reference.Policy, nil, &s.run.Replicas[0]
		return s
	}
	stopsIntake := &lines.Transition{Head: at(40), At: 9, Pod: "a", Machine: "drain", To: "stop intake"}
	stall := imported("app-stall")
	stall.run.Acts.Heal = new(8000.0)
	for _, s := range []scenario{
		{"a deletion", imported("pod-deletion").leaves().add(stopsIntake).fresh(20, "", isRefused), race, "9 ms after its deletion"},
		{"a stall", stall.fresh(100, "", ending{lines.Timeout, "", 2000}), "stalled-pod", "for 8 s"},
		{"a crash", imported("crash").fresh(100, "", isRefused), "container-crashed", ""},
		{"a refusal after the restart", imported("crash").add(&lines.App{Head: at(50), Pod: "a", What: "listening"}).fresh(100, "", isRefused), explain.Unknown, ""},
	} {
		s.stage.add(reference.ImpliedActs(s.stage.header.Cell.Spec.Fault, s.stage.run)...)
		if got := s.stage.explainLast(); got.Name != s.cause || !strings.Contains(got.Evidence, s.text) {
			t.Errorf("%s: want %s with %q, got %+v", s.name, s.cause, s.text, got)
		}
	}
}

func TestTheCommandInAFixIsSafeToPaste(t *testing.T) {
	s := deletion().stops(7).fresh(100, "a", isRefused)
	s.header.Subject.Namespace, s.header.Cell.Spec.Workload.Port, s.header.Cell.Spec.Clients.Path = "sales", "http", "/a;reboot"
	if fix := s.explainLast().Fix; !strings.HasSuffix(fix, "tune deploy/shop -n sales --port http --path '/a;reboot'") {
		t.Error(fix)
	}
	s.header.Subject.Workload = "deploy/$(reboot)"
	if fix := s.explainLast().Fix; !strings.Contains(fix, "tune TYPE/NAME -n") {
		t.Error(fix)
	}
}
