package suite

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

// Job is a cell, or one cluster's share of its runs, and the place of its record.
type Job struct {
	Cell   cell.Cell
	Record string
}

// NewJob returns the job of a whole cell, with its record in a folder.
func NewJob(c cell.Cell, folder string) Job {
	return Job{c, filepath.Join(folder, c.Metadata.Name+".jsonl")}
}

// Shares splits the runs among up to n clusters, each with its own warm-ups.
// Their records are not named like records, since each tells only a part.
func (j Job) Shares(n int) []Job {
	runs := j.Cell.Spec.Runs
	if n = min(n, runs); n <= 1 {
		return []Job{j}
	}
	shares := make([]Job, n)
	for i := range shares {
		shares[i] = Job{j.Cell, fmt.Sprintf("%s.cluster-%d", j.Record, i+1)}
		shares[i].Cell.Spec.Runs = (runs + n - 1 - i) / n
	}
	return shares
}

// Started reports whether the job has a record, complete or not.
func (j Job) Started() bool {
	_, err := os.Lstat(j.Record)
	return err == nil
}

// Done reports whether the job's record is of this very cell, and has all its runs.
func (j Job) Done() bool {
	result, err := analysis.File(j.Record, analysis.Options{})
	return err == nil && result.Verdict.Counted >= j.Cell.Spec.Runs && sameCell(j.Cell, result.Header.Cell)
}

// sameCell compares a cell with its form in a record, where the runner has filled in what it left open.
func sameCell(c, recorded cell.Cell) bool {
	c = record.Redact(c)
	c.Spec.Fault, _ = faults.Complete(c.Spec.Fault) // the cell is valid
	if stated := c.Spec.Expect; stated == nil {
		recorded.Spec.Expect = nil
	} else if left := stated.Kind == cell.Scales && stated.Counts == nil || stated.Kind == cell.Keys && stated.Lost == nil; left {
		// The laws have filled in the rest.
		recorded.Spec.Expect = &cell.Prediction{Kind: recorded.Spec.Expect.Kind, Why: stated.Why, Failures: recorded.Spec.Expect.Failures}
	}
	if c.Spec.Seed == 0 {
		recorded.Spec.Seed = 0
	}
	// As JSON, since a record does not tell an empty list from none.
	ours, err := json.Marshal(c.Spec)
	theirs, theirErr := json.Marshal(recorded.Spec)
	return err == nil && theirErr == nil && bytes.Equal(ours, theirs)
}

// SetAside frees the place of the job's record. What was there is renamed, never lost.
func (j Job) SetAside() error {
	if !j.Started() {
		return nil
	}
	if record.InUse(j.Record) {
		return fmt.Errorf("another lab is writing %s: choose another folder with --records", j.Record)
	}
	for n := 1; ; n++ {
		if aside := (Job{Record: fmt.Sprintf("%s.old-%d", j.Record, n)}); !aside.Started() {
			return os.Rename(j.Record, aside.Record)
		}
	}
}
