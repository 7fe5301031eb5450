package live

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	sample "github.com/kubectl-lab/kubectl-lab/internal/record/sampletest"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
)

// running runs a library inside a synctest bubble. The function that it returns
// lets 250 ms pass, which is all the time that a line has to appear.
func running(t *testing.T, library *Library) func() Snapshot {
	ctx, cancel := context.WithCancel(context.Background())
	t.Cleanup(cancel)
	var latest Snapshot
	go library.Run(ctx, func(now Snapshot) bool {
		latest = now
		return true
	})
	synctest.Wait()
	return func() Snapshot {
		time.Sleep(250 * time.Millisecond)
		synctest.Wait()
		return latest
	}
}

func TestLinesAppearInTimeAndEarlierSnapshotsStay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "shop.jsonl")
		soon := running(t, Watch(path))
		header, run := sample.Header("shop"), sample.Run(0, 0)
		header.Cell.Spec.Runs = 6
		w := sample.Create(t, path, header)
		sample.Must(t, w.StartRun(run.Opening))
		sample.Must(t, w.Append(&run.Requests[0]))
		first := soon().Cells[0]
		sample.Must(t, w.Append(sample.Observations(run)...))
		sample.Must(t, w.EndRun(run.Closing))
		now := soon()
		if len(first.Runs) != 1 || !first.Runs[0].Open || first.Runs[0].Requests != 1 {
			t.Errorf("after one line the runs are %+v", first.Runs)
		}
		// One run of six would be void in a finished record.
		if _, _, status := now.Outcome(); now.Cells[0].Verdict.Decision != judge.Holds || status != 3 {
			t.Errorf("after one run the verdict is %s and the status %d, want holds and 3", now.Cells[0].Verdict.Decision, status)
		}
		sample.Must(t, w.Close())
		if c := soon().Cells[0]; !c.Died() || c.Verdict.Decision != judge.Void {
			t.Errorf("without its writer the record is in state %d with verdict %s", c.State, c.Verdict.Decision)
		}
	})
}

func TestARepeatedEstimateKeepsCountingDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "shop.jsonl")
		soon := running(t, Watch(path))
		w := sample.Create(t, path, sample.Header("shop"))
		sample.Must(t, w.Progress(record.Progress{Phase: "fault", Left: 60 * cell.Second}))
		time.Sleep(20 * time.Second)
		sample.Must(t, w.Progress(record.Progress{Phase: "observing", Left: 60 * cell.Second}))
		if got := soon().Cells[0].TimeLeft(); got != "about 40s left" {
			t.Errorf("got %q", got)
		}
	})
}

func TestAReplacedRecordIsReadAnew(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "shop.jsonl")
		soon := running(t, Watch(path))
		sample.Finish(t, sample.Create(t, path, sample.Header("before"), sample.Run(0, 1), sample.Run(1, 1)))
		soon()
		sample.Must(t, os.Remove(path))
		sample.Create(t, path, sample.Header("after"), sample.Run(0, 0))
		if c := soon().Cells[0]; c.Name() != "after" || len(c.Runs) != 1 {
			t.Errorf("got %s with %d runs", c.Name(), len(c.Runs))
		}
	})
}

func TestRecordsBeyondTheBudgetAreShedAndComeBackWhenWanted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		for i := range 3 {
			sample.Finish(t, sample.Create(t, filepath.Join(dir, fmt.Sprint(i, ".jsonl")), sample.Header("shop"), sample.Run(0, 2)))
		}
		sample.Must(t, os.WriteFile(filepath.Join(dir, "notes.txt"), []byte("not a record"), 0o600))
		library := Open(dir)
		library.budget = 500
		soon := running(t, library)
		held := func() (text string) {
			for _, c := range soon().Cells {
				text += fmt.Sprint(c.Runs[0].Timeline != nil, c.Failures, " ")
			}
			return text
		}
		if got := held(); got != "false 2 false 2 true 2 " {
			t.Errorf("at first: %s", got)
		}
		library.Want(filepath.Join(dir, "0.jsonl"))
		if got := held(); got != "true 2 false 2 true 2 " {
			t.Errorf("once wanted: %s", got)
		}
	})
}
