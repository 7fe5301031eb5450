//go:build e2e

package e2e

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/explain"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// The values that mend each tier of testdata/orders-chart: nginx, which calls gunicorn, which calls one Redis.
const (
	soundFront = "front.quit=true,front.preStop=3,front.keepalive=false"
	soundAPI   = "api.preStop=3,api.httpProbe=true"
	soundTiers = soundFront + "," + soundAPI + ",spread=true"
)

var loadOrders = sync.OnceValue(func() error { return setUp("load", "orders-api:test") })

type orders struct{ release }

func installOrders(t *testing.T, name, values string) orders {
	t.Helper()
	if _, err := exec.LookPath("helm"); err != nil {
		t.Skip(`helm is not on PATH: "hack/setup helm" installs it`)
	}
	if err := loadOrders(); err != nil {
		t.Fatalf(`%v: run "hack/setup orders"`, err)
	}
	o := orders{release{ownNamespace(t, "orders-"+name), testdata(t, "orders-chart")}}
	o.helm(t, append(o.upgrade(values), "--install", "--create-namespace"))
	for _, ref := range []string{"sts/redis", "deploy/api", "deploy/front"} {
		kubectl(t, "", "rollout", "status", "-n", o.name, ref, "--timeout=2m")
	}
	return o
}

// fault runs "KIND FLAGS..." once, while the clients place orders at the front.
func (o orders) fault(t *testing.T, flags string, command ...string) measurement {
	t.Helper()
	words := strings.Fields(flags)
	args := slices.Insert(words, 1, "-n", o.name, "--runs", "1", "--rate", "3", "--method", "POST", "--path", "/api/orders",
		"-H", "Authorization: Bearer example-token", "-H", "Content-Type: application/json", "--body", `{"sku":"a"}`)
	if len(command) > 0 {
		args = append(append(args, "--"), command...)
	}
	return fault(t, args...)
}

func (o orders) nodeOf(t *testing.T, pod string) string {
	t.Helper()
	return kubectl(t, "", "get", "pod", "-n", o.name, pod, "-o", "jsonpath={.spec.nodeName}")
}

// wantBroken checks that the run failed, and that nine in ten of its failures have a known cause on one hop. It returns the main cause.
func wantBroken(t *testing.T, m measurement, from, to string) explain.Cause {
	t.Helper()
	m.wantStatus(t, 1)
	there := 0
	for _, cause := range m.Causes {
		if t.Logf("%d %s on %v: %s", cause.Failures, cause.Name, cause.Hop, cause.Fix); cause.Hop == (explain.Hop{From: from, To: to}) && cause.Name != "unknown" {
			there += cause.Failures
		}
	}
	if m.Failures == 0 || 10*there < 9*m.Failures {
		t.Fatalf("%d of %d failures have a cause between %s and %s", there, m.Failures, from, to)
	}
	return m.Causes[0]
}

// wantRedisMissed checks the main cause of a drain. A second hop may break too: the one API pod
// that is left fails its readiness probe once all its threads are waiting for Redis.
func wantRedisMissed(t *testing.T, m measurement) {
	t.Helper()
	m.wantStatus(t, 1)
	if len(m.Causes) == 0 || m.Causes[0].Name != "dependency-away" || m.Causes[0].Hop != (explain.Hop{From: "deploy/api", To: "sts/redis"}) {
		t.Errorf("the causes are %+v", m.Causes)
	}
}

func wantNoText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(got, part) {
			t.Errorf("%q is in:\n%s", part, got)
		}
	}
}

func TestOrdersWhileRedisIsAway(t *testing.T) {
	o := installOrders(t, "redis", soundTiers)

	t.Run("a command that deletes its pod", func(t *testing.T) {
		m := o.fault(t, "exec --via svc/front", "kubectl", "delete", "pod", "redis-0")
		var hops []string
		for _, hop := range m.Header.System.Hops {
			if !hop.DNS {
				hops = append(hops, hop.From.Workload+">"+hop.To.Workload)
			}
		}
		if want := []string{">deploy/front", "deploy/front>deploy/api", "deploy/api>sts/redis"}; !slices.Equal(hops, want) {
			t.Errorf("the hops are %v, want %v", hops, want)
		}
		wantBroken(t, m, "deploy/api", "sts/redis")
	})

	t.Run("pod-deletion", func(t *testing.T) {
		slow(t)
		m := o.fault(t, "pod-deletion sts/redis --via svc/front")
		cause := wantBroken(t, m, "deploy/api", "sts/redis")
		wantNoText(t, cause.Summary+cause.Evidence+cause.Fix, "the proxy", "500 on redis-0", "more replicas", "two replicas")
	})

	node := o.nodeOf(t, "redis-0")
	t.Run("a drain of the whole node", func(t *testing.T) {
		m := o.fault(t, "node-drain --whole-node --via svc/front --node "+node)
		wantRedisMissed(t, m)
		if now := o.nodeOf(t, "redis-0"); now != node {
			t.Errorf("redis-0 was on %s, and is left on %s", node, now)
		}
	})

	t.Run("a drain of one tier names the pods that stayed", func(t *testing.T) {
		slow(t)
		m := o.fault(t, "node-drain deploy/api --via svc/front --node "+node)
		m.wantStatus(t, 0)
		wantText(t, strings.Join(m.Warnings, "\n"), "stayed", "redis-0", "--whole-node")
	})

	t.Run("kubectl drain", func(t *testing.T) {
		slow(t)
		t.Cleanup(func() { kubectl(t, "", "uncordon", node) })
		wantRedisMissed(t, o.fault(t, "exec --via svc/front", "kubectl", "drain", node, "--ignore-daemonsets", "--delete-emptydir-data"))
	})
}

func TestOrdersBudgetBlocksADrain(t *testing.T) {
	slow(t)
	o := installOrders(t, "budget", soundTiers+",pdb=true")
	kubectl(t, "", "create", "poddisruptionbudget", "redis", "-n", o.name, "--selector=app=redis", "--min-available=1")
	m := o.fault(t, "node-drain --whole-node --via svc/front --node "+o.nodeOf(t, "redis-0"))
	m.wantStatus(t, 1)
	wantText(t, m.Verdict.Why, "is blocked", "redis-0", "disruption budget redis")
	if cordoned := kubectl(t, "", "get", "nodes", "-o", "jsonpath={..unschedulable}"); m.Failures > 0 || cordoned != "" {
		t.Errorf("%d requests failed, and the nodes' cordons are %q", m.Failures, cordoned)
	}
}

func TestOrdersReleaseIsMeasuredUntilItsSlowestTierHasRolled(t *testing.T) {
	slow(t)
	o := installOrders(t, "release", "front.quit=true,front.preStop=3,api.httpProbe=true")
	m := o.fault(t, "exec deploy/front --gate --rate 10", o.upgrade("front.run=1,api.run=1,api.delay=15")...)
	faultCase{effects: []effect{deleted(4)}}.check(t, m)
	wantBroken(t, m, "deploy/front", "deploy/api")
}

func TestOrdersSoundReleasePassesTheGate(t *testing.T) {
	slow(t)
	o := installOrders(t, "sound", soundTiers)
	m := o.fault(t, "exec --via svc/front --gate", o.upgrade("front.run=1,api.run=1")...)
	m.wantStatus(t, 0)
	faultCase{effects: []effect{deleted(4), finishedHeld(4)}}.check(t, m)

	t.Run("and so does a new CoreDNS pod", func(t *testing.T) {
		m := fault(t, "pod-deletion", "deploy/coredns", "-n", "kube-system", "--via", "svc/"+o.name+"/front", "--runs", "1", "--rate", "10", "--gate")
		m.wantStatus(t, 0)
		wantText(t, m.Verdict.Why, "No request can be held open on coredns-")
	})
}

func TestOrdersAPIRollout(t *testing.T) {
	slow(t)
	t.Run("kept connections", func(t *testing.T) {
		m := installOrders(t, "kept", soundAPI).fault(t, "rolling-update deploy/api --via svc/front --rate 10")
		cause := wantBroken(t, m, "deploy/front", "deploy/api")
		if wantNoText(t, cause.Fix, "longer preStop"); cause.Name != "kept-connection" {
			t.Errorf("the cause is %s", cause.Name)
		}
	})
	t.Run("ready before it can serve", func(t *testing.T) {
		m := installOrders(t, "warm", soundFront+",api.preStop=3").fault(t, "rolling-update deploy/api --via svc/front --warmup 5s")
		cause := wantBroken(t, m, "deploy/front", "deploy/api")
		if wantText(t, cause.Fix, "readiness"); cause.Workload != "deploy/api" {
			t.Errorf("the change belongs to %s", cause.Workload)
		}
	})
}

func finishedHeld(want int) effect {
	return func(run *record.Run) string {
		held := record.Of[*lines.Held](run)
		if finished := slices.DeleteFunc(slices.Clone(held), func(h *lines.Held) bool { return h.Result != lines.HeldFinished }); len(finished) != want {
			return fmt.Sprintf("%d of %d held requests were finished, want %d", len(finished), len(held), want)
		}
		return ""
	}
}
