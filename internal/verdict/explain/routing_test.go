package explain_test

import (
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/explain"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// pool has the client on node one take in a new view of the pods.
func (s *stage) pool(t float64, pods string) *stage {
	line := &lines.Pool{Rules: lines.Rules{Head: at(t), Prev: &t, Node: "one"}, Namespace: "default", Service: "shop"}
	for _, name := range strings.Fields(pods) {
		line.Backends = append(line.Backends, podIPs[name]+":8080")
	}
	return s.add(line)
}

// pooled is a deletion that the client's own watch sees after 50 ms.
func pooled() *stage {
	s := newStage("pod-deletion").pool(-6000, "a b").leaves().without("rules").pool(50, "b")
	s.header.Cell.Spec.Clients.Route = &cell.Rule{}
	return s
}

// dialsPod sends a request straight to a pod.
func (s *stage) dialsPod(t float64, pod string, end ending) *stage {
	s.fresh(t, "", end).run.Requests[len(s.run.Requests)-1].To = podIPs[pod] + ":8080"
	return s
}

// resolved is a rollout that stops a at 7 ms and b at 3000, and has c ready from 1000.
func resolved(pods string) *stage {
	s := newStage("rolling-update").pool(-4000, pods).leaves().stops(7).pod(100, "c", "ADDED", false).listens(900, "c", 8080, true).
		routes(1000, "b c").deletes(2990, "b").closes(3000, "b").routes(3000, "c").without("rules").pool(26_000, "c")
	s.header.Cell.Spec.Clients.Protocol, s.header.Cell.Spec.Clients.DNS = cell.GRPC, true
	return s
}

// loaded has ten times the usual rate for a minute.
func loaded(limited string) *stage {
	s := newStage("autoscale")
	return s.add(&lines.Load{Head: at(0), Step: 1, Rate: 10 * s.header.Cell.Spec.Clients.Rate}, &lines.Load{Head: at(60_000), Step: 2},
		&lines.Autoscaler{Head: at(15_000), Current: 2, Desired: 4, Readings: []string{"cpu 400%/50%"}, Limited: limited})
}

func ownRoutingScenarios() []scenario {
	return []scenario{
		{"a pool that lags its pod", pooled().stops(7).dialsPod(20, "a", isRefused), "stopped-before-client-pool", "until 50 ms"},
		{"a pooled pod that cuts a request", pooled().stops(7).dialsPod(-300, "a", isCut(310)), "exited-in-flight", ""},
		{"a pooled pod that runs", pooled().stops(7).dialsPod(20, "b", isRefused), explain.Unknown, ""},
		{"a cache behind its cluster IP", deletion().stops(7).kept(100, isClosed(1)).set(func(h *record.Header) { h.Cell.Spec.Clients.Protocol = cell.Memcached }), "kept-connection", "as --route does"},
		{"an empty pool", pooled().lists(60, "").pool(70, "").fresh(100, "", ending{lines.Unreachable, "connect: the pool has no ready pod", 0.1}), "no-ready-endpoint", ""},
		{"addresses that a rollout outran", resolved("a b").fresh(5000, "", isRefused), "stale-dns-addresses", "next resolved 23 s after"},
		{"a DNS cache that is not known", resolved("a b").fresh(5000, "", isRefused), "stale-dns-addresses", "minReadySeconds above 60"},
		{"no DNS cache", resolved("a b").fresh(5000, "", isRefused).set(func(h *record.Header) { h.Cluster.DNSCache = new(cell.Duration) }), "stale-dns-addresses", "minReadySeconds above 30"},
		{"an address that still serves", resolved("a b").fresh(2000, "", isRefused), explain.Unknown, ""},
		{"a fresh address", resolved("a b").fresh(27_000, "", isRefused), explain.Unknown, ""},
		{"a load that comes at once", loaded("").fresh(20_000, "a", timesOut), "load-outran-autoscaler", "had 2 replicas and wanted 4, at cpu 400%/50%"},
		{"a load beyond the maximum", loaded("TooManyReplicas").fresh(20_000, "a", gets503), "load-outran-autoscaler", "a higher maxReplicas"},
		{"a backlog that outlasts the load", loaded("").fresh(61_000, "b", answers).fresh(70_000, "a", timesOut), "load-outran-autoscaler", ""},
		{"a timeout after the pod has caught up", loaded("").fresh(65_000, "a", answers).fresh(90_000, "a", timesOut), explain.Unknown, ""},
		{"a scale-in's race", loaded("").leaves().stops(7).fresh(100, "a", isRefused), "listener-closed-before-rules", ""},
	}
}

func TestWarningsOfClientsThatPickPods(t *testing.T) {
	counted := func(lost, onC int) *stage {
		return pooled().stops(5000).pod(6000, "c", "ADDED", false).add(&lines.Keys{Head: at(9000), Total: 300, Lost: lost, Held: map[string]int{"b": 300 - lost, "c": onC}})
	}
	for name, c := range map[string]struct {
		stage *stage
		want  string
	}{
		"luck":                          {pooled().stops(7), "a stopped listening 41 ms before the last client dropped it"},
		"a pod that outlasts the pools": {pooled().stops(100), ""},
		"a replica that is cold":        {counted(0, 0), "c came back empty"},
		"one that was warmed":           {counted(0, 300), ""},
		"a shard that was lost":         {counted(100, 0), ""},
	} {
		got := strings.Join(summarize(c.stage.held(lines.HeldFinished, "")).Warnings(), "\n")
		if (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("%s: want %q, got %q", name, c.want, got)
		}
	}
}
