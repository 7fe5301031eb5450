//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/explain"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

var loadTier = sync.OnceValue(func() error { return setUp("load", "lab-tier:test") })

// tier is a Deployment of test/e2e/tier, with its Service.
type tier struct {
	name     string
	replicas int
	calls    []string
	flags    string
	headless bool
	// sleep is that of its preStop hook, in seconds.
	sleep int
}

func (w tier) manifest() string {
	var next []string
	for _, callee := range w.calls {
		next = append(next, callee+"="+callee+":8080")
	}
	hook := ""
	if w.sleep > 0 {
		hook = fmt.Sprintf(", lifecycle: {preStop: {sleep: {seconds: %d}}}", w.sleep)
	}
	args, _ := json.Marshal(append(strings.Fields(w.flags), "-name="+w.name, "-next="+strings.Join(next, ",")))
	return fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {name: %[1]s}, spec: {clusterIP: %[4]q, selector: {app: %[1]s}, ports: [{name: http, port: 8080}]}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s}, spec: {replicas: %[2]d, selector: {matchLabels: {app: %[1]s}}, template: {metadata: {labels: {app: %[1]s}},
  spec: {containers: [{name: app, image: "lab-tier:test", command: [/tier], args: %[3]s, resources: {requests: {cpu: 100m}},
    readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1, timeoutSeconds: 5}%[5]s}]}}}}
---
`, w.name, w.replicas, args, map[bool]string{true: "None"}[w.headless], hook)
}

// fatesManifest collects the tiers' logs. It runs on the control plane, which no fault hits.
const fatesManifest = `{apiVersion: v1, kind: Service, metadata: {name: fates}, spec: {selector: {app: fates}, ports: [{port: 5140, protocol: UDP}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: fates, labels: {app: fates}}, spec: {nodeSelector: {node-role.kubernetes.io/control-plane: ""}, tolerations: [{operator: Exists}],
  containers: [{name: app, image: "lab-tier:test", command: [/tier, -collect], resources: {requests: {cpu: 100m}}}]}}
---
`

// system is some tiers in a namespace of their own. The first is the entry, and none comes before one that calls it.
type system struct {
	namespace string
	tiers     []tier
	// read is how much of the tiers' log has been read.
	read int
}

func deploySystem(t *testing.T, name, first string, tiers ...tier) *system {
	t.Helper()
	if err := loadTier(); err != nil {
		t.Fatalf(`%v: run "hack/setup tier"`, err)
	}
	s := &system{namespace: ownNamespace(t, name), tiers: tiers}
	kubectl(t, "", "create", "namespace", name)
	eventually(t, commandLimit, func() string { // a bare pod is refused without it
		return map[string]string{"": "there is no service account"}[kubectl(t, "", "get", "serviceaccounts", "-n", name, "-o", "name")]
	})
	for _, w := range tiers {
		first += w.manifest()
	}
	kubectl(t, first, "apply", "-n", name, "-f", "-")
	kubectl(t, "", "wait", "-n", name, "--for=condition=Available", "deploy", "--all", "--timeout=2m")
	return s
}

func (s *system) fault(t *testing.T, command string) measurement {
	t.Helper()
	return fault(t, slices.Insert(strings.Fields(command), 1, "-n", s.namespace, "--via", "svc/"+s.tiers[0].name, "--runs", "1", "--rate", "15", "--max-failures", "0")...)
}

func (s *system) index(ref string) int {
	return slices.IndexFunc(s.tiers, func(w tier) bool { return "deploy/"+w.name == ref })
}

// fate is a line of the tiers' own log.
type fate struct {
	ID, Tier, Broke string
	At              float64
}

// breaks returns the calls that have broken since it was last called, by the client's address.
func (s *system) breaks(t *testing.T) map[string][]fate {
	t.Helper()
	log := kubectl(t, "", "logs", "-n", s.namespace, "fates")
	breaks := map[string][]fate{}
	for line := range strings.Lines(log[s.read:]) {
		var f fate
		if err := json.Unmarshal([]byte(line), &f); err != nil {
			t.Fatal(err)
		}
		if f.Broke != "" {
			breaks[f.ID] = append(breaks[f.ID], f)
		}
	}
	s.read = len(log)
	return breaks
}

// deepest returns the deepest hop that broke while a request was in flight.
func (s *system) deepest(request *lines.Request, breaks []fate) explain.Hop {
	hop := explain.Hop{From: explain.Clients, To: "deploy/" + s.tiers[0].name}
	for _, f := range breaks {
		if request.T <= f.At && f.At <= request.T+request.Duration && s.index("deploy/"+f.Broke) > s.index(hop.To) {
			hop = explain.Hop{From: "deploy/" + f.Tier, To: "deploy/" + f.Broke}
		}
	}
	return hop
}

// score counts failed requests. The rest have no hop or no workload.
type score struct{ failed, right, wrong int }

// attribute compares the lab's hop and workload for each failed request with the truth.
func (s *system) attribute(t *testing.T, m measurement, total *score) {
	t.Helper()
	breaks, seen := s.breaks(t), map[string]int{}
	if len(m.Runs) != 1 {
		t.Fatalf("no run counts: %s", m.Verdict.Why)
	}
	run := history.New(m.Header, m.Runs[0])
	for request, cause := range explain.All(run) {
		client := run.Clients[slices.IndexFunc(run.Clients, func(c record.Replica) bool { return c.Pod == request.Client })]
		truth := s.deepest(request, breaks[fmt.Sprint(client.IP, ":", request.LocalPort)])
		if truth.From == explain.Clients && request.Outcome == lines.Outcome("status-500") {
			t.Fatalf("the tiers' log lacks the request from port %d of %s", request.LocalPort, client.Pod)
		}
		// No tier sleeps or drains, so the callee needs a change. If it has one pod, or its caller keeps connections or addresses, so does the caller.
		// Only the caller can hide a crash.
		callee, verdict := s.tiers[s.index(truth.To)], "right"
		callerToo := truth.From != explain.Clients && (m.Header.Cell.Spec.Fault.Kind == "crash" || callee.replicas == 1 || callee.headless || strings.Contains(s.tiers[s.index(truth.From)].flags, "-keep"))
		switch total.failed++; {
		case cause.Hop == truth && (cause.Workload == truth.To || cause.Workload == truth.From && callerToo):
			total.right++
		case cause.Hop == explain.Hop{} || cause.Hop == truth && cause.Workload == "":
			verdict = "open"
		default:
			total.wrong, verdict = total.wrong+1, "WRONG"
		}
		seen[fmt.Sprintf("%s: %v broke, and the lab says %s on %v, to be mended in %s", verdict, truth, cause.Name, cause.Hop, cause.Workload)]++
	}
	for _, what := range slices.Sorted(maps.Keys(seen)) {
		t.Logf("%4d %s", seen[what], what)
	}
}

// No request fails, since the sleep outlasts the routing.
func TestTheGateFailsAnInnerTierThatDoesNotDrain(t *testing.T) {
	slow(t)
	s := deploySystem(t, "tiers-gate", "", tier{name: "front", replicas: 1, calls: []string{"api"}}, tier{name: "api", replicas: 1, sleep: 5})
	m := s.fault(t, "exec --gate -- kubectl rollout restart deploy/api")
	m.wantStatus(t, 1)
	wantText(t, m.Verdict.Why, "a request in flight on pod api-", "was cut")
}

func TestARequestIsFollowedIntoAnotherNamespace(t *testing.T) {
	slow(t)
	deploySystem(t, "tiers-back", "", tier{name: "api", replicas: 2})
	s := deploySystem(t, "tiers-fore", "", tier{name: "front", replicas: 1, calls: []string{"api.tiers-back"}})
	m := s.fault(t, "exec --busy-proxy -- kubectl rollout restart deploy/api -n tiers-back")
	if cause := wantBroken(t, m, "deploy/front", "deploy/api"); cause.Workload != "deploy/api" || cause.Namespace != "tiers-back" {
		t.Errorf("the change belongs to %s in %s", cause.Workload, cause.Namespace)
	}
}

func TestLookupsThatFailAreTheCause(t *testing.T) {
	slow(t)
	s := deploySystem(t, "tiers-dns", "", tier{name: "front", replicas: 1, calls: []string{"api"}}, tier{name: "api", replicas: 1})
	const scale = "kubectl scale -n kube-system deploy/coredns --replicas="
	t.Cleanup(func() { shell(t, ".", scale+"2").wantStatus(t, 0) })
	m := fault(t, "exec", "-n", s.namespace, "--via", "svc/front", "--runs", "1", "--rate", "10", "--", "sh", "-c", scale+"0 && sleep 9 && "+scale+"2")
	if cause := wantBroken(t, m, "deploy/front", "deploy/coredns"); cause.Name != "dns-failed" {
		t.Errorf("the cause is %+v", cause)
	}
}

func TestAttributionAgreesWithTheApps(t *testing.T) {
	slow(t)
	for name, c := range map[string]struct {
		tiers  []tier
		faults []string
	}{
		"three": {[]tier{
			{name: "front", replicas: 2, calls: []string{"api"}, flags: "-timeout=1.5s"},
			{name: "api", replicas: 2, calls: []string{"store"}},
			{name: "store", replicas: 1},
		}, []string{
			"rolling-update deploy/api", "pod-deletion deploy/store", "crash deploy/api",
			"exec -- kubectl rollout restart deploy/front deploy/api deploy/store", "node-drain --whole-node",
		}},
		"four": {[]tier{
			{name: "edge", replicas: 2, calls: []string{"front"}, flags: "-keep -timeout=1.7s"},
			{name: "front", replicas: 2, calls: []string{"api", "prices"}, flags: "-timeout=1.4s"},
			{name: "api", replicas: 2, calls: []string{"store"}, flags: "-keep"},
			{name: "prices", replicas: 2, headless: true},
			{name: "store", replicas: 2},
		}, []string{
			"app-stall deploy/store --duration 3s", "pod-deletion deploy/prices", "rolling-update deploy/api",
			"exec -- kubectl rollout restart deploy/edge deploy/front deploy/api deploy/store",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s, total := deploySystem(t, "tiers-"+name, fatesManifest, c.tiers...), score{}
			for _, command := range c.faults {
				t.Run(strings.Join(strings.Fields(command)[:2], " "), func(t *testing.T) { s.attribute(t, s.fault(t, command), &total) })
			}
			t.Logf("of %d failed requests, %d have the right hop and workload, and %d a wrong one", total.failed, total.right, total.wrong)
			if total.failed < 100 || 100*total.right < 95*total.failed || 100*total.wrong >= total.failed {
				t.Error("want 100 failures or more, at least 95% right, and under 1% wrong")
			}
		})
	}
}
