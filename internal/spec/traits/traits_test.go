package traits

import (
	"strings"
	"testing"
	"time"

	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

const second = faults.Duration(time.Second)

func describe(f Fault) string {
	words := []string{string(f.Harm), string(f.On)}
	for _, trait := range []struct {
		name string
		has  bool
	}{
		{"graceful", f.Graceful}, {"hits-dependency", f.HitsDependency()}, {"removes", f.RemovesDependency()}, {"restarts", f.Restarts()},
		{"kills", f.Kills()}, {"stalls", f.Stalls()}, {"deletes", f.DeletesTarget()}, {"rolls", f.Rolls()}, {"drains", f.Drains()},
		{"scales-in", f.ScalesIn()}, {"autoscales", f.Autoscales()}, {"command", f.RunsCommand()}, {"loses-node", f.LosesNode()},
		{"denies", f.Denies()}, {"client-packets", f.HarmsClientPackets()},
	} {
		if trait.has {
			words = append(words, trait.name)
		}
	}
	return strings.TrimSpace(strings.Join(words, " "))
}

func TestTraits(t *testing.T) {
	for _, test := range []struct {
		spec faults.Spec
		want string
	}{
		{faults.Spec{Kind: "pod-deletion", BusyProxy: true}, "delete target graceful deletes"},
		{faults.Spec{Kind: "rolling-update"}, "roll replicas graceful rolls"},
		{faults.Spec{Kind: "node-drain"}, "evict node graceful drains"},
		{faults.Spec{Kind: "scale-in", To: 7}, "scale replicas graceful scales-in"},
		{faults.Spec{Kind: "exec"}, "exec replicas graceful command"},
		{faults.Spec{Kind: "autoscale", MaxReplicas: 2}, "load replicas autoscales"},
		{faults.Spec{Kind: "crash"}, "kill target restarts kills"},
		{faults.Spec{Kind: "oom-kill"}, "exhaust target restarts kills"},
		{faults.Spec{Kind: "liveness-restart"}, "fail-liveness target restarts"},
		{faults.Spec{Kind: "rollout"}, "scale dependency hits-dependency removes rolls"},
		{faults.Spec{Kind: "peer-gone-without-close"}, "scale dependency hits-dependency removes"},
		{faults.Spec{Kind: "app-stall"}, "stall target stalls"},
		{faults.Spec{Kind: "cannot-serve"}, "fail-requests target"},
		{faults.Spec{Kind: "cannot-serve", Serves: true}, "fail-readiness target"},
		{faults.Spec{Kind: "freeze-process"}, "stop dependency hits-dependency"},
		{faults.Spec{Kind: "freeze-process", Of: "kube-proxy"}, "stop kube-proxy deletes"},
		{faults.Spec{Kind: "blackhole", Of: "replicas", Quiet: true, Retries: 4}, "drop replicas client-packets"},
		{faults.Spec{Kind: "latency"}, "delay dependency hits-dependency"},
		{faults.Spec{Kind: "idle", Close: true}, "pause clients"},
		{faults.Spec{Kind: "idle", Middlebox: second}, "forget replicas client-packets"},
		{faults.Spec{Kind: "zone-loss"}, "isolate node loses-node"},
		{faults.Spec{Kind: "authorization-policy"}, "deny replicas denies"},

		// What a record may hold, though no cell file could.
		{faults.Spec{Kind: "crash", Duration: second}, "kill target restarts kills"},
		{faults.Spec{Kind: "rst", Of: "target", Quiet: true, Duration: 9999 * second}, "reset target client-packets"},
		{faults.Spec{Kind: "freeze-process", Of: "kube-proxy", Lead: 9 * second, Duration: second}, "stop kube-proxy deletes"},
		{faults.Spec{Kind: "of-a-later-version"}, ""},
	} {
		if got := describe(Of(test.spec)); got != test.want {
			t.Errorf("%+v is %q, want %q", test.spec, got, test.want)
		}
	}
}

func TestEveryKindHasAHarm(t *testing.T) {
	for _, kind := range append(faults.Kinds(), faults.Exec) {
		if Of(faults.Spec{Kind: kind.Name}).Harm == "" {
			t.Errorf("%s has no harm", kind.Name)
		}
	}
}

func TestLasts(t *testing.T) {
	flapping := faults.Spec{Kind: "rst", Flaps: []faults.Flap{{Rest: second, Duration: 2 * second}}}
	if got := Of(flapping).Lasts(); got != 11*second {
		t.Errorf("it lasts %s, want the default of 8s and 3s more", got)
	}
}
