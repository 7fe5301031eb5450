package predict

import (
	"fmt"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

func TestClientsThatPickPods(t *testing.T) {
	const dns = "clients: {protocol: grpc, dns: true}, "
	for spec, want := range map[string]string{
		"clients: {route: {}}, fault: {kind: pod-deletion}":                                 "none",
		"clients: {route: {}}, fault: {kind: pod-deletion}, server: {shutdown: {hold: 0s}}": "window intake[0,0.5] deletion[0,0.5]",
		"clients: {route: {}}, fault: {kind: app-stall}":                                    "measured",
		dns + "fault: {kind: pod-deletion}":                                                 "none",
		dns + "fault: {kind: rolling-update}":                                               "window! fault[0,30] fault[25,61]",
		dns + "fault: {kind: rolling-update}, server: {minReady: 35s}":                      "measured",
		dns + "fault: {kind: rolling-update}, server: {minReady: 60s}":                      "none",
	} {
		if p := Derive(parse(t, spec), published); brief(&p) != want {
			t.Errorf("%s: got %s, want %s", spec, brief(&p), want)
		}
	}
}

func TestTheDNSLawFollowsTheClustersCache(t *testing.T) {
	const rollout = "clients: {protocol: grpc, dns: true}, fault: {kind: rolling-update}"
	for _, test := range []struct {
		cache      cell.Duration
		spec, want string
	}{
		{0, rollout, "window! fault[0,30] fault[25,31]"},
		{0, rollout + ", server: {minReady: 35s}", "none"},
		{10 * cell.Second, rollout, "window! fault[0,30] fault[25,41]"},
		{10 * cell.Second, rollout + ", server: {minReady: 35s}", "measured"},
	} {
		facts := published
		facts.DNSCache = &test.cache
		if p := Derive(parse(t, test.spec), facts); brief(&p) != test.want {
			t.Errorf("%s with a cache of %s: got %s, want %s", test.spec, test.cache, brief(&p), test.want)
		}
	}
}

func TestTheLostKeys(t *testing.T) {
	for _, c := range []struct{ workload, route, fault, want string }{
		{"sts/cache", "{sharded: [{}]}", "pod-deletion", "&{73 127}"},
		// Two thirds stay on their pod, and the newcomer takes a third of those.
		{"deploy/cache", "{sharded: [{}]}", "pod-deletion", "&{138 196}"},
		{"deploy/cache", "{sharded: [{}]}", "crash", "&{73 127}"},
		{"sts/cache", "{replicated: [{}]}", "pod-deletion", "&{0 0}"},
		{"sts/cache", "{replicated: [{}]}", "rolling-update", "&{300 300}"},
		{"sts/cache", "{replicated: [{sharded: [{}]}]}", "pod-deletion", "<nil>"},
	} {
		spec := fmt.Sprintf("workload: {ref: %s}, clients: {protocol: memcached, route: %s}, fault: {kind: %s}", c.workload, c.route, c.fault)
		p := Derive(parse(t, spec), Facts{Subject: &record.Subject{Workload: c.workload, Replicas: 3}})
		if got := fmt.Sprint(p.Lost); got != c.want || (p.Kind == cell.Keys) != (p.Lost != nil) {
			t.Errorf("%s: %s with %s lost, want %s", spec, p.Kind, got, c.want)
		}
	}
}
