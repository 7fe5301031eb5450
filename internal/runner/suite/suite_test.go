package suite

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/kubectl-lab/kubectl-lab/internal/predict"
	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func namesOf(cells []cell.Cell) []string {
	var names []string
	for _, c := range cells {
		names = append(names, c.Metadata.Name)
	}
	return names
}

func TestFind(t *testing.T) {
	t.Chdir(t.TempDir())
	const crash = "spec: {fault: {kind: crash}}\n"
	must(t, os.Mkdir("backlog", 0o700))
	must(t, os.WriteFile("mine.yaml", []byte(crash), 0o600))
	cells, err := Find([]string{"backlog.on-target-2", "mine.yaml", "backlog", "-"}, strings.NewReader(crash))
	want := []string{"backlog.on-target-2", "mine", "backlog.on-target-1", "backlog.on-target-3", "backlog.on-target-6", "stdin"}
	if err != nil || !slices.Equal(namesOf(cells), want) {
		t.Errorf("got %v, %v", namesOf(cells), err)
	}

	stdin := "metadata: {name: mine}\nspec: {fault: {kind: app-stall}}\n---\nspec: {fault: {kind: crash}, clients: {body: redacted-0123456789ab}}"
	_, err = Find([]string{"gone.yaml", "backlg", "mine.yaml", "-"}, strings.NewReader(stdin))
	for _, want := range []string{"gone.yaml: there is no such file", "did you mean backlog?", "two different cells are called mine", "digest of spec.clients.body"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q is missing from: %v", want, err)
		}
	}
}

func TestShardsAreEvenAndCoverEachCellOnce(t *testing.T) {
	all, err := Find([]string{"endpoints", "gate", "idle"}, nil)
	must(t, err)
	rapid.Check(t, func(t *rapid.T) {
		cells := rapid.Permutation(all).Draw(t, "order")[:rapid.IntRange(1, len(all)).Draw(t, "cells")]
		count := rapid.IntRange(1, 8).Draw(t, "shards")
		var longest time.Duration
		for _, c := range cells {
			longest = max(longest, predict.Estimate(c, predict.Facts{}))
		}
		even := Estimate(cells, predict.Facts{}) / time.Duration(count)
		var seen []string
		clusters := 0
		for i := range count {
			mine := Shard{i + 1, count}.Of(cells)
			if took := Estimate(mine, predict.Facts{}); (took - even).Abs() > longest {
				t.Fatalf("shard %d takes %s, and an even share is %s", i+1, took, even)
			}
			seen, clusters = append(seen, namesOf(mine)...), clusters+len(Groups(mine))
		}
		if !slices.Equal(slices.Sorted(slices.Values(seen)), slices.Sorted(slices.Values(namesOf(cells)))) {
			t.Fatalf("the shards have %v", seen)
		}
		if most := len(Groups(cells)) + count - 1; clusters > most {
			t.Fatalf("the shards need %d clusters, where %d would do", clusters, most)
		}
	})
}

func TestShardFlag(t *testing.T) {
	for _, bad := range []string{"0/3", "4/3", "3", "a/b", "1/0"} {
		if new(Shard).Set(bad) == nil {
			t.Errorf("%s was accepted", bad)
		}
	}
}

// write records runs of a job as the runner would, each with one good request, and leaves the last one open.
func write(t *testing.T, job Job, complete int) {
	t.Helper()
	c := job.Cell
	c.Spec.Seed, c.Spec.Expect = 7, &cell.Prediction{Kind: cell.None}
	c.Spec.Fault, _ = faults.Complete(c.Spec.Fault)
	w, err := record.Create(job.Record, record.Header{Cell: c})
	must(t, err)
	for i := range min(complete+1, c.Spec.Runs) {
		// Runs that start at the same instant are copies.
		must(t, w.StartRun(record.Opening{Start: 100 + rand.Float64(), Index: i}))
		must(t, w.Append(&lines.Rules{Head: lines.Head{T: 90}, Node: "n"},
			&lines.Request{Head: lines.Head{T: 200, By: "client", Seq: 1}, Outcome: lines.OK, Client: "c", Node: "n"}))
		if i < complete {
			must(t, w.EndRun(record.Closing{End: 300, Acts: record.Acts{Fault: new(150.0)}}))
		}
	}
	must(t, w.Close())
}

func stallJob(t *testing.T, runs int) Job {
	c := cell.ForFault(faults.Spec{Kind: "app-stall"})
	c.Spec.Runs, c.Spec.Clients.Body = runs, "a secret"
	return NewJob(c, t.TempDir())
}

func TestOnlyACompleteRecordOfTheSameCellIsDone(t *testing.T) {
	job := stallJob(t, 3)
	write(t, job, 2)
	if !job.Started() || job.Done() {
		t.Error("an interrupted record counts as done")
	}
	must(t, job.SetAside())
	write(t, job, 3)
	if !job.Done() {
		t.Error("a complete record does not count as done")
	}
	job.Cell.Spec.Clients.Rate++
	if job.Done() {
		t.Error("the record of another cell counts as done")
	}
	must(t, job.SetAside())
	if aside, _ := filepath.Glob(job.Record + ".old-*"); len(aside) != 2 || job.Started() {
		t.Errorf("set aside: %v", aside)
	}
}

func TestSharesMergeIntoOneRecord(t *testing.T) {
	job := stallJob(t, 5)
	shares := job.Shares(2)
	for _, share := range shares {
		write(t, share, share.Cell.Spec.Runs)
	}
	must(t, job.Merge(shares))
	result, err := analysis.File(job.Record, analysis.Options{})
	must(t, err)
	var clusters []int
	for _, run := range result.Runs {
		clusters = append(clusters, run.Opening.Env)
	}
	if !slices.Equal(clusters, []int{0, 0, 0, 1, 1}) || result.Requests != 5 || !job.Done() || shares[0].Started() {
		t.Errorf("clusters %v, %d requests, done %v", clusters, result.Requests, job.Done())
	}
}
