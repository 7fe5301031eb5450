package explain_test

import (
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/explain"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// proxied sends a request through an Ingress, whose proxy passes it on to a pod or, with no name, to none.
func (s *stage) proxied(t float64, pod string, end ending) *stage {
	s.header.Cell.Spec.Workload.Via = "ingress/shop"
	if pod != "" {
		s.add(&lines.Arrival{Head: at(t + 0.5), Pod: pod, Connect: true})
	}
	return s.fresh(t, "", end)
}

func proxyScenarios() []scenario {
	gets504 := ending{"status-504", "", 1000}
	slow502 := ending{"status-502", "", 400}
	alone := func() *stage { return newStage("pod-deletion").deletes(0, "a").stops(7).routes(10, "") }
	born := newStage("rolling-update").pod(100, "c", "ADDED", false).routes(500, "a b c").listens(3000, "c", 8080, true)
	return []scenario{
		{"a proxy that lags the nodes", deletion().stops(7).proxied(1900, "a", gets502), "proxy-routed-to-stopped-pod", "--via ingress/shop"},
		{"a proxy that calls a refusal 503", deletion().stops(7).proxied(1900, "a", gets503), "proxy-routed-to-stopped-pod", "until 1.9 s"},
		{"a proxy that dials a gone pod", deletion().stops(7).proxied(1900, "a", gets504), "proxy-routed-to-gone-pod", "got 504"},
		{"a proxy that outwaits the client", deletion().stops(7).proxied(1900, "a", timesOut), "proxy-routed-to-gone-pod", ""},
		{"a proxy with only a stopped pod", alone().proxied(100, "a", gets502), "proxy-routed-to-stopped-pod", "keep a replica ready"},
		{"a proxy with no pod", alone().proxied(3000, "", gets503), "proxy-had-no-endpoint", ""},
		{"a 503 beside the last request to a stopped pod", alone().proxied(329, "a", gets502).proxied(329, "", gets503), "proxy-had-no-endpoint", ""},
		{"a 503 beside the first request to the next", alone().lists(2000, "b").proxied(3000, "b", answers).proxied(3000, "", gets503), "proxy-had-no-endpoint", ""},
		{"the app's 503 soon after", alone().lists(2000, "b").proxied(2500, "b", answers).proxied(3000, "b", gets503), "app-error", ""},
		{"a proxy's request that is cut", deletion().stops(7).proxied(-390, "a", slow502), "exited-in-flight", ""},
		{"a proxy and a stalled pod", newStage("app-stall").harms("stop", "a", "", 0, 8000).proxied(100, "a", gets504), "stalled-pod", ""},
		{"a proxy and a pod that is not up", born.proxied(600, "c", gets502), "routed-before-listening", ""},
		{"the app's own 503 behind a proxy", deletion().stops(7).proxied(100, "b", gets503), "app-error", ""},
		{"a 502 of a pod that runs", deletion().stops(7).proxied(100, "b", gets502), explain.Unknown, ""},
		{"a 503 with every pod ready", newStage("pod-deletion").proxied(100, "", gets503), explain.Unknown, ""},
		{"a proxy that is down", deletion().stops(7).proxied(100, "a", isRefused), explain.Unknown, ""},
	}
}

func TestWhatAProxyAddsToTheSummary(t *testing.T) {
	told := func(s *stage) string {
		var summary explain.Summary
		summary.Add(explain.Run(history.New(s.header, s.run)))
		return strings.Join(append(summary.Warnings(), summary.Shutdown().Notes()...), "\n")
	}
	bypassed := deletion().set(func(h *record.Header) { h.Subject.Bypassed = []string{"ingress/shop"} })
	for want, s := range map[string]*stage{
		"Test it with --via ingress/shop":                          bypassed,
		"the proxy sent to a deleted pod for up to 1.9 s":          deletion().stops(4000).proxied(1899.5, "a", answers),
		"stopped listening 102 ms after ingress/shop last sent to": deletion().stops(2000).proxied(1899.5, "a", answers),
	} {
		if got := told(s); !strings.Contains(got, want) || strings.Contains(got, "node dropped") {
			t.Errorf("want %q, got %q", want, got)
		}
	}
}
