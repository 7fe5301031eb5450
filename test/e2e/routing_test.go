//go:build e2e

package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

func TestAShardedCacheLosesAThirdOfItsKeysAndAReplicatedOneNone(t *testing.T) {
	example := loadExamples(t, "cache", "cache")
	example.run(t, "cache.sharded", func(t *testing.T, m measurement) {
		wantHolds(t, m)
		for i, run := range m.Runs {
			cache := m.Verdict.Checks[i].Facts.Cache
			if cache.Lost < 80 || cache.Lost > 120 || cache.Held[run.Target.Pod] != 0 || cache.Misses == 0 {
				t.Errorf("with %s deleted: %+v", run.Target.Pod, cache)
			}
			for _, client := range run.Clients {
				dropped := saw("a pool without the target on "+client.Node, func(run *record.Run, pool *lines.Pool) bool {
					return pool.Node == client.Node && pool.T > *run.Acts.Fault && len(pool.Backends) == 2 && !slices.Contains(pool.Backends, run.Target.IP+":11211")
				})
				if missing := dropped(run); missing != "" {
					t.Error(missing)
				}
			}
		}
	})
	example.run(t, "cache.replicated", func(t *testing.T, m measurement) {
		wantHolds(t, m)
		for i, run := range m.Runs {
			cache := m.Verdict.Checks[i].Facts.Cache
			for _, pod := range run.Replicas {
				if held := cache.Held[pod.Pod]; cache.Lost != 0 || (held == 300) != (pod.Pod != run.Target.Pod) {
					t.Errorf("with %s deleted: %+v", run.Target.Pod, cache)
				}
			}
		}
		wantText(t, strings.Join(m.Warnings, "\n"), "came back empty")
	})
}

func wantHolds(t *testing.T, m measurement) {
	t.Helper()
	if m.Status != 0 || m.Failures > 0 {
		t.Fatalf("%d requests failed, and the verdict is %+v", m.Failures, m.Verdict)
	}
}

func TestANestedRuleDialsEachPodOnItsOwnPort(t *testing.T) {
	slow(t)
	namespace := ownNamespace(t, "caches")
	kubectl(t, "", "create", "namespace", namespace)
	kubectl(t, "", "apply", "-n", namespace, "-f", testdata(t, "caches.yaml"))
	kubectl(t, "", "wait", "-n", namespace, "--for=condition=Available", "deploy", "--all", "--timeout=2m")
	rule := testdata(t, "rule.yaml")

	var config struct {
		Pools map[string]struct{ Servers []string }
	}
	printed := lab(t, "route", "-n", namespace, "-f", rule, "-o", "mcrouter").wantStatus(t, 0).Stdout
	if err := json.Unmarshal([]byte(printed), &config); err != nil {
		t.Fatal(err)
	}
	addresses := slices.Concat(config.Pools["caches.near"].Servers, config.Pools["caches.far"].Servers)
	want := strings.Fields(kubectl(t, "", "get", "pods", "-n", namespace, "-o", "jsonpath={range .items[*]}{.status.podIP}:{..containerPort} {end}"))
	if slices.Sort(addresses); len(want) != 3 || !slices.Equal(addresses, slices.Sorted(slices.Values(want))) {
		t.Errorf("the pods listen on %v, and mcrouter is given:\n%s", want, printed)
	}

	// This memcached has no preStop sleep, so it may lose the race against the pools.
	m := fault(t, "pod-deletion", "deploy/near-a", "-n", namespace, "--protocol", "memcached", "--route", rule, "--runs", "1", "--rate", "300")
	wantRightCauses(t, m, always("stopped-before-client-pool", causeInFlight, causeKept))
	for _, address := range addresses {
		answered := requested("was a hit at "+address, func(_ *record.Run, r lines.Request) bool { return r.To == address && r.Cache == lines.CacheHit })
		faultCase{effects: []effect{answered}}.check(t, m)
	}
	if cache := m.Verdict.Checks[0].Facts.Cache; cache.Keys != 300 || cache.Lost != 0 {
		t.Errorf("the far copy should have every key: %+v", cache)
	}

	killed := fault(t, "oom-kill", "deploy/near-b", "-n", namespace, "--protocol", "memcached", "--route", "sharded", "--runs", "1")
	faultCase{effects: []effect{oomKilled}}.check(t, killed)
	wantRightCauses(t, killed, always("container-crashed"))
}

func TestEachProtocolPicksPodsByARule(t *testing.T) {
	slow(t)
	for _, protocol := range []string{"h2c", "grpc", "tcp"} {
		t.Run(protocol, func(t *testing.T) {
			m := fault(t, "pod-deletion", "--protocol", protocol, "--route", "sharded", "--runs", "1")
			wantHolds(t, m)
			for _, pod := range m.Runs[0].Replicas {
				dialled := requested("went straight to "+pod.Pod, func(_ *record.Run, r lines.Request) bool { return strings.HasPrefix(r.To, pod.IP+":") })
				faultCase{effects: []effect{dialled}}.check(t, m)
			}
		})
	}
}

func TestKeysAreShardedOverCopiesInTwoNamespaces(t *testing.T) {
	slow(t)
	here, there := ownNamespace(t, "caches"), ownNamespace(t, "more-caches")
	for _, namespace := range []string{here, there} {
		kubectl(t, "", "create", "namespace", namespace)
		kubectl(t, "", "apply", "-n", namespace, "-f", testdata(t, "caches.yaml"))
	}
	kubectl(t, "", "wait", "-n", there, "--for=condition=Available", "deploy", "--all", "--timeout=2m")
	rule := filepath.Join(t.TempDir(), "rule.yaml")
	if err := os.WriteFile(rule, []byte("sharded:\n- replicated: [{service: near, port: cache}]\n- {service: more-caches/far, port: 81}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	m := fault(t, "pod-deletion", "deploy/near-a", "-n", here, "--protocol", "memcached", "--route", rule, "--runs", "1")
	cache, far := m.Verdict.Checks[0].Facts.Cache, kubectl(t, "", "get", "pods", "-n", there, "-l", "app=far", "-o", "jsonpath={..podIP}:11213")
	if cache.Keys != 300 || cache.Lost != 0 {
		t.Errorf("the other copy should have the deleted pod's keys: %+v", cache)
	}
	if reached := m.Header.System.Reached(); !slices.Contains(reached, "deploy/far") {
		t.Errorf("the system has only %v", reached)
	}
	answered := requested("was a hit in the other namespace", func(_ *record.Run, r lines.Request) bool { return r.To == far && r.Cache == lines.CacheHit })
	faultCase{effects: []effect{answered}}.check(t, m)
}
