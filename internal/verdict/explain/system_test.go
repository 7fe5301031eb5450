package explain_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/explain"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// placed is a scenario whose cause must also lie on a hop, and belong to a workload.
type placed struct {
	name                       string
	tiers                      tiers
	cause, hop, workload, text string
}

const (
	front   = "clients → deploy/shop"
	toAPI   = "deploy/shop → deploy/api"
	toStore = "deploy/api → sts/db"
)

// awaiting has a lookup that gets no answer, a later request that fails, and a lookup at some time during that.
func awaiting(next float64) tiers {
	return tiers{newTiers("exec").calls(101, 1000, "a", "dns-1", lines.StillOpen).calls(next, 1, "a", "dns-1", lines.OK).fresh(4000, "a", taking(1000, gets500))}
}

func placedScenarios() []placed {
	sound := func() tiers { return newTiers("exec") }
	apiLeaves := func(signalled float64) tiers { return sound().removes("api-1", signalled, "api-2") }
	storeLeaves := func() tiers { return sound().removes("db-0", 7, "") }
	slow500 := taking(25, gets500)
	warming := func(outcome lines.Outcome, end ending) tiers {
		s := sound().adds("api-1 api-2 api-3")
		for i := range 10 {
			s.passes(float64(6000+100*i), "api-3", lines.OK, answers)
		}
		return s.passes(2000, "api-3", outcome, end)
	}
	hungUp := &lines.Hangup{Head: at(9), Link: lines.Link{From: tierIPs["api-1"] + ":30000", To: tierIPs["db"] + ":8080", Backend: tierIPs["db-0"] + ":8080"}, ByCallee: true}
	storeIsBack := func() tiers {
		s := storeLeaves().serves(2000, "db", "db-0").calls(-500, 1, "api-1", "db-0", lines.OK, reused)
		s.add(hungUp)
		return s
	}
	replaced := func() tiers {
		s := newTiers("exec").headless().calls(-900, 1, "a", "api-1", lines.OK).adds("api-1 api-2 api-3")
		return s.status(1100, "api-1", "MODIFIED", true, true).status(1100, "api-2", "MODIFIED", true, true).serves(1110, "api", "api-3")
	}
	stale := func() tiers { return apiLeaves(3000).headless().adds("api-2 api-3") }
	idle := func(call *lines.Call) { call.Reused, call.Idle = true, 3000 }
	folded := func(call *lines.Call) { call.More, call.Last = 1, 80.2 }
	elsewhere := func(call *lines.Call) { call.To, call.Backend = "192.0.2.1:4317", "" }
	frontStops := sound().calls(-50, 60, "a", "api-1", lines.Abandoned)
	frontStops.leaves().stops(7).fresh(-51, "a", isReset(61))
	harmed := newTiers("blackhole").calls(101, 1000, "api-1", "db-0", lines.StillOpen)
	harmed.header.Subject, harmed.header.Cell.Spec.Workload = *harmed.settings("api"), &cell.Workload{Ref: "deploy/api", Dependency: "db", Via: "svc/shop"}
	harmed.run.Replicas = nil
	harmed.harms("drop", "db-0", "two", 0, 2000).add(&lines.Call{Head: at(100.05), Link: lines.Link{From: clientIPs["one"] + ":20000", To: "10.96.0.2:8080", Backend: podIPs["a"] + ":8080"}, Outcome: lines.OK})
	return []placed{
		{"the race, one hop down", apiLeaves(7).passes(100, "api-1", lines.Refused, gets502), race, toAPI, "deploy/api", "tune deploy/api --via svc/shop"},
		{"a kept connection through the sleep", apiLeaves(8000).passes(7995, "api-1", lines.Reset, taking(9, gets502), reused), "kept-connection", toAPI, "deploy/shop", "no sleep helps"},
		{"a call that is cut", apiLeaves(7).passes(-400, "api-1", lines.Closed, taking(411, gets502)), "exited-in-flight", toAPI, "deploy/api", "finish its requests"},
		{"a front that exits with a call in flight", frontStops, "exited-in-flight", front, "deploy/shop", ""},
		{"a warm-up that answers errors", warming(lines.OK, gets503), "ready-before-serving", toAPI, "deploy/api", "5 s after it turned ready"},
		{"a warm-up that answers nothing", warming(lines.Abandoned, timesOut), "ready-before-serving", toAPI, "deploy/api", "By its timing"},
		{"an error after the warm-up", warming(lines.OK, answers).passes(9000, "api-3", lines.OK, gets503), "app-error", toAPI, "deploy/api", "newly ready"},
		{"a refusal that was retried, beside a warm-up", warming(lines.OK, taking(900, gets503)).removes("api-1", 7, "api-2 api-3").calls(2100, 0.1, "a", "api-1", lines.Refused),
			"ready-before-serving", toAPI, "deploy/api", ""},
		{"a store that has closed", storeLeaves().calls(120, 0.1, "api-1", "db-0", lines.Refused).passes(100, "api-1", lines.OK, slow500), "dependency-away", toStore, "deploy/api", "split its data"},
		{"a store with no endpoint", storeLeaves().calls(920, 0.1, "api-1", "db", lines.Refused).passes(900, "api-1", lines.OK, slow500), "dependency-away", toStore, "deploy/api", ""},
		{"a store whose refusals are held back", storeLeaves().calls(920, 1000, "api-1", "db", lines.StillOpen).passes(900, "api-1", lines.OK, taking(525, gets500)), "dependency-away", toStore, "deploy/api", ""},
		{"a pod that is there only for the second SYN", tiers{warming(lines.OK, answers).removes("api-1", 7, "").calls(920, 1020, "a", "api-3", lines.Connected).fresh(900, "a", taking(1025, gets500))},
			"no-ready-endpoint", toAPI, "deploy/api", "had no backend"},
		{"a call that shares its line with the one before", tiers{storeLeaves().calls(120, 0.1, "api-1", "db-0", lines.Refused).
			calls(20, 104.8, "a", "api-1", lines.OK, reused, folded).fresh(100, "a", slow500)}, "dependency-away", toStore, "deploy/api", ""},
		{"a store whose name does not resolve", storeIsBack().calls(5000, 1, "api-1", "db-0", lines.OK).passes(900, "api-1", lines.OK, gets500), "dependency-away", toStore, "deploy/api", "made no call"},
		{"a caller that never reconnects", storeIsBack().passes(9000, "api-1", lines.OK, gets500), "never-reconnected", toStore, "deploy/api", "No timeout helps"},
		{"one that does", storeIsBack().calls(9500, 1, "api-1", "db-0", lines.OK).passes(9000, "api-1", lines.OK, gets500), "app-error", toAPI, "deploy/api", ""},
		{"a dependency that the fault harms", harmed.passes(100, "api-1", lines.Abandoned, timesOut), "dependency-failed", toStore, "deploy/api", "a timeout below"},
		{"addresses that were resolved once", stale().passes(9000, "api-1", lines.Refused, gets502), "resolved-once", toAPI, "deploy/shop", "called no new pod"},
		{"a proxy that then gives up on them", tiers{stale().calls(9000, 1, "a", "api-1", lines.Refused).fresh(12_000, "a", gets502)}, "resolved-once", toAPI, "deploy/shop", "with no further call"},
		{"a proxy that is merely late", stale().calls(6000, 1, "a", "api-3", lines.OK).passes(3500, "api-1", lines.Refused, gets502), "proxy-routed-to-stopped-pod", toAPI, "deploy/api", "until 3.5 s"},
		{"a refusal in a tunnel", apiLeaves(7).tunnelled().resets(100, "api-1"), "proxy-routed-to-stopped-pod", toAPI, "deploy/api", "closed its listener"},
		{"one at a pod that has yet to listen", sound().tunnelled().adds("api-1 api-2").serves(150, "api", "api-1 api-2 api-3").resets(300, "api-3"), "routed-before-listening", toAPI, "deploy/api", ""},
		{"a reset in a tunnel from a port that is open", sound().tunnelled().resets(100, "api-1"), "app-error", front, "deploy/shop", ""},
		{"one that came with an exit", apiLeaves(7).tunnelled().resets(9.5, "api-1"), "app-error", front, "deploy/shop", ""},
		{"a proxy with no pod", tiers{sound().headless().calls(-900, 1, "a", "api-1", lines.OK).removes("api-1", 7, "").fresh(3000, "a", gets503)}, "proxy-had-no-endpoint", toAPI, "deploy/api", ""},
		{"a proxy that is slow to add a pod", tiers{replaced().calls(6000, 1, "a", "api-3", lines.OK).fresh(3000, "a", gets503)}, "proxy-slow-to-add-pods", toAPI, "deploy/shop", "as soon as"},
		{"one that has added it", tiers{replaced().calls(2000, 1, "a", "api-3", lines.OK).fresh(3000, "a", gets503)}, "app-error", front, "deploy/shop", ""},
		{"an idle timeout", sound().passes(3000, "api-1", lines.Closed, gets502, idle), "idle-timeout-mismatch", toAPI, "deploy/api", "idle for 3 s"},
		{"a lookup with no answer", sound().calls(101, 1000, "api-1", "dns-1", lines.StillOpen).passes(100, "api-1", lines.Abandoned, timesOut), "dns-failed", "deploy/api → deploy/coredns", "deploy/api", "dns-1"},
		{"a request that waits for another's lookup", tiers{sound().calls(101, 1000, "a", "dns-1", lines.StillOpen).fresh(4000, "a", taking(1000, gets500))},
			"dns-failed", "deploy/shop → deploy/coredns", "deploy/shop", ""},
		{"one that ends as the resolver tries again", awaiting(4990), "dns-failed", "deploy/shop → deploy/coredns", "deploy/shop", ""},
		{"one whose own lookup is answered", awaiting(4001), "app-error", front, "deploy/shop", ""},
		{"one long after it", tiers{sound().calls(101, 1000, "a", "dns-1", lines.StillOpen).fresh(9000, "a", taking(1000, gets500))}, "app-error", front, "deploy/shop", ""},
		{"an error above a store that answers", sound().calls(120, 1, "api-1", "db-0", lines.OK).passes(100, "api-1", lines.OK, slow500), "app-error", toAPI, "deploy/api", toStore + " fits too"},
		{"an exporter that never gets through", sound().calls(-900, 1, "api-1", "db", lines.Refused, elsewhere).calls(120, 1, "api-1", "db", lines.Refused, elsewhere).
			passes(100, "api-1", lines.OK, slow500), "app-error", toAPI, "deploy/api", ""},
		{"a refusal for no reason", sound().passes(100, "api-1", lines.Refused, gets502), explain.Unknown, toAPI, "deploy/api", "api-1, which was steady; its port was open"},
	}
}

func systemScenarios() (all []scenario) {
	for _, p := range placedScenarios() {
		all = append(all, scenario{p.name, p.tiers.stage, p.cause, p.text})
	}
	return all
}

func TestAFailureGetsTheDeepestHopThatBroke(t *testing.T) {
	for _, p := range placedScenarios() {
		if got := p.tiers.explainLast(); got.Hop.String() != p.hop || got.Workload != p.workload {
			t.Errorf("%s: want %s and %s, got %+v", p.name, p.hop, p.workload, got)
		}
	}
}

// lifeScenarios are of a pod that does not stop, or stops in an unusual way.
func lifeScenarios() []scenario {
	born := func() *stage {
		return newStage("rolling-update").pod(10, "c", "ADDED", false).routes(1000, "a b c")
	}
	job := newStage("exec").add(&lines.Pod{Head: at(10), Type: "ADDED", Name: "c", IP: podIPs["c"], Labels: map[string]string{"app": "shop", "job-name": "migrate"}})
	published := func() *stage {
		s := newStage("pod-deletion").deletes(0, "a").stops(3000).routes(3500, "b")
		s.header.Subject.ClusterIP = "10.96.0.2"
		return s.add(&lines.Slice{Head: at(10), Service: "shop", Endpoints: []lines.Endpoint{{IP: podIPs["a"], Ready: true, Terminating: true}, {IP: podIPs["b"], Ready: true}}})
	}
	local := newStage("rolling-update").deletes(0, "a").lists(10, "b").stops(3000).rules(3600, "one", "").set(func(h *record.Header) {
		h.Subject.Workload = "ds/shop"
		h.System = &record.System{Entry: "default/shop", Services: []record.Service{{Namespace: "default", Name: "shop", Local: true}}}
	})
	quitsFirst := func(h *record.Header) {
		h.Subject.Containers[0].PreStop, h.Subject.Containers[0].PreStopSleep = "exec", 5*cell.Second
	}
	hookEnds := &lines.Event{Head: at(120), Object: "a", Reason: "FailedPreStopHook"}
	deaf := func() *stage {
		return deletion().signals(7, "app", "SIGTERM").closes(3007, "a").exits(3007, "app")
	}
	return []scenario{
		{"a Job's pod", job.routes(1000, "a b c").fresh(2000, "c", isRefused), "foreign-pod-in-service", "the pods of job/migrate"},
		{"a Service that publishes unready pods", published().fresh(3100, "a", isRefused), "routed-while-not-ready", "remove publishNotReadyAddresses"},
		{"a node with no pod of its own", local.fresh(4000, "", neverConnects), "no-local-endpoint", "maxSurge: 1"},
		{"a drain whose last pod fails its probe", newStage("node-drain").leaves().routes(3000, "").fresh(4000, "", isRefused), "no-ready-endpoint", "b, the last ready pod"},
		{"a drain that takes every pod", newStage("node-drain").leaves().deletes(2990, "b").routes(3000, "").fresh(4000, "", isRefused), "no-ready-endpoint", "PodDisruptionBudget"},
		{"a warm-up on a host that was slow before", born().listens(500, "c", 8080, true).fresh(-4000, "a", timesOut).fresh(6000, "c", answers).fresh(2000, "c", timesOut), "ready-before-serving", ""},
		{"a warm-up", born().listens(500, "c", 8080, true).fresh(6000, "c", answers).fresh(2000, "c", gets503), "ready-before-serving", "add a readiness probe on an HTTP"},
		{"a listener on loopback", born().add(&lines.Listener{Head: at(500), Process: lines.Process{Pod: "c"}, Port: 8080, Open: true, Address: "127.0.0.1"}).
			fresh(2000, "c", isRefused), "listening-on-loopback", "127.0.0.1 alone"},
		{"a hook that quits and then sleeps", deletion().set(quitsFirst).signals(40, "app", "SIGQUIT").closes(41, "a").exits(60, "app").add(hookEnds).
			fresh(300, "a", isRefused), race, "sleep first"},
		{"a queue that the exit resets", deaf().fresh(500, "a", isReset(2508)), "stopped-accepting-before-rules", "stayed open for 3 s more"},
		{"a queue that outlasts the client", deaf().add(&lines.Queue{Head: at(300), Pod: "a", Port: 8080, Waiting: 7, Limit: 128}).fresh(200, "a", timesOut),
			"stopped-accepting-before-rules", "held 7 connections"},
	}
}

func TestALivenessProbeThatKillsAStartingPodIsToldWithNoFailedRequest(t *testing.T) {
	s := newStage("rolling-update").pod(10, "c", "ADDED", false).add(
		&lines.Event{Head: at(2900), Object: "c", Reason: "Unhealthy", Probe: "liveness"}, &lines.Signal{Head: at(3010), Process: lines.Process{Pod: "c"}, Signal: "SIGTERM"})
	if risks := summarize(s).Risks(); len(risks) != 1 || risks[0].Remedies[0].Kind != explain.StartupProbe {
		t.Errorf("once the rollout has ended, got %+v", risks)
	}
	s.run.Unrecovered = &record.Unrecovered{}
	summary := summarize(s)
	if got := summary.Causes(); len(got) != 1 || got[0].Name != "killed-while-starting" || !strings.Contains(got[0].Evidence, "3 s after it was made") || summary.Risks() != nil {
		t.Errorf("while it is stuck, got %+v and %+v", got, summary.Risks())
	}
}

func TestRisksAreFoundInEveryWorkload(t *testing.T) {
	s := newTiers("exec").removes("api-1", 5000, "api-2").with("api", func(w *record.Subject) { w.Containers[0].Server = "nginx" })
	s.add(&lines.Held{Pod: "api-1", Result: lines.HeldCut, Why: "failed"})
	risks := summarize(s.stage).Risks()
	i := slices.IndexFunc(risks, func(r explain.Risk) bool { return r.Kind == "held-cut" })
	if i < 0 || risks[i].Workload != "deploy/api" || risks[i].Remedies[0].Kind != explain.GracefulStop || risks[i].Remedies[0].Signal != "SIGQUIT" {
		t.Errorf("got %+v", risks)
	}
}
