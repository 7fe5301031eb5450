package suite

import (
	"fmt"
	"slices"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// joined merges one run from each of two clusters, and returns what the judge makes of each.
func joined(t *testing.T, onCluster func(i int, header *record.Header) []lines.Line) (runs []*history.History) {
	t.Helper()
	job := stallJob(t, 2)
	shares := job.Shares(2)
	for i, share := range shares {
		header := record.Header{Cell: share.Cell}
		header.Cell.Spec.Expect = &cell.Prediction{Kind: cell.None}
		observed := onCluster(i, &header)
		w, err := record.Create(share.Record, header)
		must(t, err)
		must(t, w.StartRun(record.Opening{Start: float64(100 + i), Replicas: []record.Replica{{Pod: "a"}}}))
		must(t, w.Append(observed...))
		must(t, w.EndRun(record.Closing{End: 300}))
		must(t, w.Close())
	}
	must(t, job.Merge(shares))
	result, err := analysis.File(job.Record, analysis.Options{KeepRuns: true})
	must(t, err)
	return []*history.History{result.Runs[0].Full, result.Runs[1].Full}
}

func TestEachClusterNamesTheLabsNamespaceItself(t *testing.T) {
	at := lines.Head{T: 150}
	for i, h := range joined(t, func(i int, header *record.Header) []lines.Line {
		own := fmt.Sprint("kubectl-lab-", i)
		header.Subject = record.Subject{Namespace: own, Service: "lab"}
		return []lines.Line{
			&lines.Pod{Head: at, Namespace: "kube-system", Name: "other"},
			&lines.Pod{Head: at, Namespace: own, Name: "a", Deleting: true},
			&lines.Slice{Head: at, Namespace: own, Service: "lab"},
			&lines.Event{Head: at, Namespace: own, Object: "a"},
			&lines.Pool{Rules: lines.Rules{Head: at, Node: "n"}, Namespace: own, Service: "lab"},
		}
	}) {
		service, event := h.Subject.Service, history.ChangesOf[*lines.Event](h)[0]
		if len(h.Pods) != 1 || len(h.Deleted(h.Subject)) != 1 || len(service.Slices) != 1 || len(service.Rules["n"]) != 1 || event.Namespace != "kubectl-lab-0" {
			t.Errorf("cluster %d: %d pods, %d deleted, %d slices, %d pools, an event in %s",
				i, len(h.Pods), len(h.Deleted(h.Subject)), len(service.Slices), len(service.Rules["n"]), event.Namespace)
		}
	}
}

func TestEachClusterGivesAServiceItsOwnAddress(t *testing.T) {
	for i, h := range joined(t, func(i int, header *record.Header) []lines.Line {
		ip := fmt.Sprint("10.96.0.", i+1)
		header.Cell.Spec.Workload = &cell.Workload{Ref: "deploy/front"}
		header.Subject = record.Subject{Namespace: "shop", Workload: "deploy/front", Service: "front", Port: 80}
		header.System = &record.System{
			Workloads: []record.Subject{{Namespace: "shop", Workload: "deploy/api", Service: "api", ClusterIP: ip, Port: 80}},
			Services:  []record.Service{{Namespace: "shop", Name: "api", ClusterIP: ip, Port: 80}},
		}
		return []lines.Line{&lines.Routes{Rules: lines.Rules{Head: lines.Head{T: 150}, Node: "n"}, Service: ip + ":80"}}
	}) {
		api := slices.IndexFunc(h.Workloads, func(w *history.Workload) bool { return w.Settings.Service == "api" })
		if rules := h.Workloads[api].Service.Rules["n"]; len(rules) != 1 {
			t.Errorf("cluster %d: svc/api has the rules %v", i, rules)
		}
	}
}
