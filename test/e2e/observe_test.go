//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// linesWhere returns the run's lines of one type that match.
func linesWhere[L lines.Line](run *record.Run, matches func(L) bool) []L {
	return slices.DeleteFunc(record.Of[L](run), func(line L) bool { return !matches(line) })
}

// onlyLine fails unless exactly one matches. Every agent sees every tracepoint, so two would be a leak.
func onlyLine[L lines.Line](t *testing.T, run *record.Run, matches func(L) bool) L {
	t.Helper()
	found := linesWhere(run, matches)
	if len(found) != 1 {
		t.Fatalf("got %d lines of type %T, want one", len(found), *new(L))
	}
	return found[0]
}

func TestTheNodesSeeADeletionAsTheServerAndClientsDo(t *testing.T) {
	m := fault(t, "pod-deletion", "--shutdown-hold", "300ms", "--rate", "200", "--runs", "2")
	if len(m.Runs) != 2 || len(m.Header.Cluster.Missing) > 0 {
		t.Fatalf("%d runs count, and the kernel lacks %v", len(m.Runs), m.Header.Cluster.Missing)
	}
	// The second run's target was tracked, and perhaps created, while the cell ran.
	for i, run := range m.Runs {
		t.Run(fmt.Sprint("signal, listener and exit ", i), func(t *testing.T) { checkShutdownSeen(t, run) })
		t.Run(fmt.Sprint("backends ", i), func(t *testing.T) { checkBackendsSeen(t, m.Header, run) })
		t.Run(fmt.Sprint("rules and counters ", i), func(t *testing.T) { checkNodesSeen(t, run) })
	}
}

func checkShutdownSeen(t *testing.T, run *record.Run) {
	pod := run.Target.Pod
	signal := onlyLine(t, run, func(s *lines.Signal) bool { return s.Pod == pod })
	closed := onlyLine(t, run, func(l *lines.Listener) bool { return l.Pod == pod && l.Port == run.Target.Port && !l.Open })
	exit := onlyLine(t, run, func(e *lines.Exit) bool { return e.Pod == pod })
	heard := onlyLine(t, run, func(r *lines.Transition) bool { return r.Pod == pod && r.On == "exit.request" && r.Machine == "exit" })
	closing := onlyLine(t, run, func(r *lines.Transition) bool { return r.Pod == pod && r.Machine == "drain" && r.To == "stop intake" })
	stopped := onlyLine(t, run, func(a *lines.App) bool { return a.Pod == pod && a.What == "intake-stopped" })
	t.Logf("the server heard SIGTERM %.3f ms after the kernel sent it, and the listener closed %.3f ms after it began to close it", heard.At-signal.T, closed.T-closing.At)

	if signal.Signal != "SIGTERM" || signal.Ignored || signal.Container == "" {
		t.Errorf("got %+v, want a delivered SIGTERM", signal)
	}
	if order := []float64{*run.Acts.Fault, signal.T, heard.At, closing.At, closed.T, stopped.T, exit.T}; !slices.IsSorted(order) {
		t.Errorf("deletion, signal, handler, closing, closed, stopped and exit are stamped %.3f", order)
	}
}

func checkBackendsSeen(t *testing.T, header *record.Header, run *record.Run) {
	addresses := map[string]string{}
	for _, replica := range slices.Concat(run.Replicas, run.Clients) {
		addresses[replica.Pod] = replica.IP
	}
	chosen := map[string][]*lines.Connection{}
	for _, conn := range record.Of[*lines.Connection](run) {
		chosen[conn.Node+" "+conn.From] = append(chosen[conn.Node+" "+conn.From], conn)
	}
	checked := 0
	for _, request := range run.Requests {
		want := addresses[request.Backend]
		if request.Outcome == lines.Refused {
			want = run.Target.IP
		}
		if want == "" || request.T < run.Start+judge.Noise || request.T > run.End-judge.Noise {
			continue
		}
		checked++
		from := fmt.Sprintf("%s %s:%d", request.Node, addresses[request.Client], request.LocalPort)
		if !slices.ContainsFunc(chosen[from], func(c *lines.Connection) bool { return strings.HasPrefix(c.Backend, want+":") }) {
			t.Errorf("the %s request from %s went to %s, but its connections are %v", request.Outcome, from, want, chosen[from])
		}
	}
	if checked < len(header.Cluster.Nodes)*100 {
		t.Errorf("only %d requests could be checked", checked)
	}
}

func checkNodesSeen(t *testing.T, run *record.Run) {
	for _, client := range run.Clients {
		commit := dropped(t, run, client.Node)
		if change := onlyLine(t, run, func(r *lines.Rules) bool { return r.Node == client.Node && r.T == commit }); *change.Prev != commit {
			t.Errorf("%s: the change is stamped (%v, %v], want one commit", client.Node, *change.Prev, commit)
		}
	}
	if failures := record.Of[*lines.RulesFailure](run); len(failures) > 0 {
		t.Errorf("got %+v", failures[0])
	}
	if len(record.Of[*lines.Pressure](run)) == 0 {
		t.Error("the run has no CPU pressure")
	}
}
