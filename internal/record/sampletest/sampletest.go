// Package sampletest makes up a small pod deletion for the tests of whatever reads records.
package sampletest

import (
	"cmp"
	"slices"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// Header describes a cell that deletes a pod and expects no request to fail.
func Header(name string) *record.Header {
	c := cell.New(name)
	c.Spec.Fault.Kind, c.Spec.Runs = "pod-deletion", 2
	c.Spec.Expect = &cell.Prediction{Kind: cell.None}
	return &record.Header{
		Format: record.Format, Cell: c,
		Cluster: record.Cluster{Context: "kind-lab", Dataplane: "iptables"},
		Subject: record.Subject{Workload: "deploy/shop", Service: "shop", Selector: map[string]string{"app": "shop"}},
	}
}

// Run lasts 4 s, with the fault after 1 s. Counted from the deletion, 2 ms
// later, the listener of shop-old closes at 9 ms, the EndpointSlice drops it at
// 12 ms, and the nodes at 611 and 655 ms. Each node's client sends a request
// every 20 ms, and from 18 ms on the first failures of the client on worker are refused.
func Run(index, failures int) *record.Run {
	start := 100_000 + 10_000*float64(index)
	fault := start + 1000
	at := func(sinceDeletion float64) lines.Head { return lines.Head{T: fault + 2 + sinceDeletion} }
	old := record.Replica{Pod: "shop-old", Node: "worker", IP: "10.0.0.1", Port: 8080}
	kept := record.Replica{Pod: "shop-kept", Node: "worker2", IP: "10.0.0.2", Port: 8080}
	labels, process := map[string]string{"app": "shop"}, lines.Process{Pod: old.Pod, Container: "app"}
	both, one := []string{"10.0.0.1:8080", "10.0.0.2:8080"}, []string{"10.0.0.2:8080"}
	run := &record.Run{
		Opening: record.Opening{Start: start, Index: index, Target: &old, Replicas: []record.Replica{old, kept}},
		Closing: record.Closing{End: start + 4000, Acts: record.Acts{Fault: &fault}},
		Lines: []lines.Line{
			&lines.Rules{Head: at(-2000), Node: "worker", Backends: both},
			&lines.Rules{Head: at(-2000), Node: "worker2", Backends: both},
			&lines.Act{Head: at(-2), End: fault + 3, Phase: "inject"},
			&lines.Pod{Head: at(0), Type: "MODIFIED", Name: old.Pod, Labels: labels, Ready: true, Deleting: true},
			&lines.Signal{Head: at(7), Process: process, Signal: "SIGTERM"},
			&lines.Listener{Head: at(9), Process: process, Port: 8080},
			&lines.Slice{Head: at(12), Service: "shop", Endpoints: []lines.Endpoint{{IP: old.IP, Terminating: true}, {IP: kept.IP, Ready: true}}},
			&lines.Pod{Head: at(20), Type: "ADDED", Name: "shop-new", Labels: labels},
			&lines.Rules{Head: at(611), Node: "worker", Backends: one, Prev: new(at(611).T)},
			&lines.Rules{Head: at(655), Node: "worker2", Backends: one, Prev: new(at(655).T)},
			&lines.Pod{Head: at(1500), Type: "DELETED", Name: old.Pod, Labels: labels, Deleting: true},
			&lines.Pod{Head: at(2000), Type: "MODIFIED", Name: "shop-new", Labels: labels, IP: "10.0.0.3", Ready: true},
		},
	}
	for i := range 200 {
		for j, node := range []string{"worker", "worker2"} {
			request := lines.Request{
				Head: lines.Head{T: start + 20*float64(i)}, Duration: 0.8, Outcome: lines.OK,
				Client: "client-" + node, Node: node, LocalPort: 40000 + i, Backend: []string{old.Pod, kept.Pod}[min(1, i%2+i/50)],
			}
			if j == 0 && i > 50 && i <= 50+failures {
				request.Outcome, request.Backend = lines.Refused, ""
			}
			run.Requests = append(run.Requests, request)
		}
	}
	return run
}

// Lines returns the run's lines and then its requests, each in their own order.
func Lines(run *record.Run) []lines.Line {
	all := slices.Clone(run.Lines)
	for i := range run.Requests {
		all = append(all, &run.Requests[i])
	}
	return all
}

// Observations returns them by time.
func Observations(run *record.Run) []lines.Line {
	all := Lines(run)
	slices.SortStableFunc(all, func(a, b lines.Line) int { return cmp.Compare(a.Header().T, b.Header().T) })
	return all
}

// Create starts a record with the runs, and leaves it open until the test ends.
func Create(t testing.TB, path string, header *record.Header, runs ...*record.Run) *record.Writer {
	t.Helper()
	w, err := record.Create(path, *header)
	Must(t, err)
	t.Cleanup(func() { _ = w.Close() })
	for _, run := range runs {
		Append(t, w, run)
	}
	return w
}

// Append writes one whole run.
func Append(t testing.TB, w *record.Writer, run *record.Run) {
	t.Helper()
	Must(t, w.StartRun(run.Opening))
	Must(t, w.Append(Observations(run)...))
	Must(t, w.EndRun(run.Closing))
}

// Finish ends a record. Its stored verdict is empty, which costs only a warning.
func Finish(t testing.TB, w *record.Writer) {
	t.Helper()
	Must(t, w.Finish(struct{}{}))
	Must(t, w.Close())
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
