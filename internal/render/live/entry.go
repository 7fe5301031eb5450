package live

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/record/recordfile"
	"github.com/kubectl-lab/kubectl-lab/internal/render/timeline"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
)

var keepAll = analysis.Options{KeepRuns: true}

// entry is the reading of one file.
type entry struct {
	path string
	// named is false for a file found in a folder, which is passed over if it is not a record.
	named bool
	// refused marks what was found and cannot be opened.
	refused bool
	// cell is nil while there is nothing to show.
	cell *Cell

	// A file is either read whole, as it was when loaded, or followed.
	loaded   fs.FileInfo
	follower *record.Follower
	analyzer *analysis.Analyzer
}

// poll reads what is new. More is true if there is more to read at once.
func (e *entry) poll(ctx context.Context, watch bool) (more bool) {
	if e.follower != nil {
		return e.follow()
	}
	if e.refused || e.loaded != nil && (!watch || !e.loaded.Mode().IsRegular()) {
		return false
	}
	info, err := os.Stat(recordfile.Container(e.path))
	switch {
	case err != nil && watch && errors.Is(err, fs.ErrNotExist), err != nil && e.cell != nil:
	case err != nil:
		e.fail(errors.Unwrap(err))
	case watch && info.Size() == 0 && info.Mode().IsRegular(): // too early to tell how to read it
	case e.loaded != nil && info.Size() == e.loaded.Size() && info.ModTime().Equal(e.loaded.ModTime()):
	case info.Mode().IsRegular() && (watch && filepath.Ext(e.path) == ".jsonl" || record.InUse(e.path)):
		e.follower, e.cell = record.Follow(e.path), nil
		return e.follow()
	default:
		e.loaded = info
		e.load(ctx)
	}
	return false
}

// load reads a whole file. If ctx ends first, the reading is left behind.
func (e *entry) load(ctx context.Context) {
	type outcome struct {
		cell *Cell
		err  error
	}
	done := make(chan outcome, 1)
	go func() {
		var o outcome
		defer func() { done <- o }()
		defer Contain(&o.err)
		var result *analysis.Result
		if result, o.err = analysis.File(e.path, keepAll); o.err == nil {
			o.cell = &Cell{Path: e.path, State: record.Done}
			o.cell.adopt(result)
		}
	}()
	select {
	case <-ctx.Done():
	case o := <-done:
		if e.cell = o.cell; o.err != nil {
			e.fail(o.err)
		}
	}
}

func (e *entry) fail(err error) {
	if !e.named && !recordfile.Matters(e.path, err) {
		return
	}
	failure, ok := errors.AsType[*analysis.FileError](err)
	if !ok {
		failure = &analysis.FileError{File: e.path, Err: err}
	}
	failed := *cmp.Or(e.cell, &Cell{Path: e.path})
	failed.Err = failure
	e.cell = &failed
}

func (e *entry) follow() (more bool) {
	f := e.follower
	c := *cmp.Or(e.cell, &Cell{Path: e.path})
	changed, judged := false, false
	var refusal error
	more, err := f.Poll(func(step record.Step) {
		changed = changed || step != record.Skipped
		switch {
		case step == record.Began:
			e.analyzer, refusal = analysis.New(f.Header, keepAll)
			judged = true
		case refusal != nil:
		case step == record.RunEnded:
			e.analyzer.Add(f.Run)
			judged = true
		case step == record.RunStarted:
			c.Stirred = time.Now()
		case step == record.Progressed:
			c.note(f.Progress)
		}
	})
	if errors.Is(err, record.ErrReplaced) {
		e.close()
		*e = entry{path: e.path, named: e.named}
		return true
	}
	if e.analyzer != nil && (changed || f.State != c.State) {
		c.refresh(e.analyzer, f, judged)
		e.cell = &c
	}
	if err = cmp.Or(refusal, err); err == nil && f.State == record.Died && f.Header == nil {
		err = errors.New("the writer stopped before the end of the header")
	}
	if err != nil {
		e.close()
		e.fail(err)
	}
	return more && err == nil
}

func (e *entry) close() {
	if e.follower != nil {
		_ = e.follower.Close() // it was only read
	}
}

// note takes a line of progress. The lab repeats its estimate until it has a new one, so a repeat keeps the countdown going.
func (c *Cell) note(progress record.Progress) {
	switch {
	case progress.Left == 0:
		c.Due = time.Time{}
	case progress.Left != c.Progress.Left:
		c.Due = time.Now().Add(progress.Left.Std())
	}
	c.Progress, c.Stirred = progress, time.Now()
}

func (c *Cell) refresh(analyzer *analysis.Analyzer, f *record.Follower, judged bool) {
	if judged || f.State != c.State {
		if c.State = f.State; f.State == record.Died && f.Open {
			analyzer.AddCut(f.Run)
		}
		result := analyzer.Result()
		if f.State == record.Writing {
			result = analyzer.SoFar()
		}
		if f.State == record.Died {
			result.Warnings = slices.Insert(result.Warnings, 0, "The writer stopped before the verdict. The record's complete runs are judged.")
		}
		result.File = c.Path
		result.NoteStored(f.Verdict)
		c.adopt(result)
	}
	c.Runs = slices.Clip(c.Runs[:len(c.Result.Runs)])
	if !f.Open {
		return
	}
	// The assembler only appends, so the history of the run as it stands stays as it is.
	soFar := history.New(f.Header, f.Run)
	open := &Run{Open: true, CutShort: f.State == record.Died, Timeline: timeline.New(soFar)}
	open.Full, open.Warmup, open.Requests, open.Failures = soFar, soFar.Warmup, open.Timeline.Requests, len(open.Timeline.Failures)
	if !open.Warmup {
		open.Number = c.Verdict.Counted + c.Verdict.Voided + 1
	}
	c.Runs = append(c.Runs, open)
}

// adopt takes a new result, and builds the timelines of the runs that it adds.
func (c *Cell) adopt(result *analysis.Result) {
	c.Runs = slices.Clip(c.Runs[:len(c.Result.Runs)])
	for _, run := range result.Runs[len(c.Runs):] {
		c.Runs = append(c.Runs, &Run{Run: run, Timeline: timeline.New(run.Full)})
	}
	c.Result = *result
	if median := result.Median(); median != nil {
		c.Median = *median
	}
}

// held counts the lines that the entry keeps in memory.
func (e *entry) held() (lines int) {
	if e.cell != nil {
		for _, run := range e.cell.Runs {
			if run.Full != nil {
				lines += len(run.Full.Requests) + len(run.Full.Lines)
			}
		}
	}
	return lines
}

// shed lets go of the lines of a finished record that can be read again.
func (e *entry) shed() {
	info, err := os.Stat(recordfile.Container(e.path))
	if e.held() == 0 || e.cell.State != record.Done || err != nil || !info.Mode().IsRegular() {
		return
	}
	c := *e.cell
	c.Runs, c.Result.Runs = nil, slices.Clone(c.Result.Runs)
	for i := range c.Result.Runs {
		c.Result.Runs[i].Full = nil
		c.Runs = append(c.Runs, &Run{Run: c.Result.Runs[i]})
	}
	*e = entry{path: e.path, named: e.named, cell: &c, loaded: info}
}

// restore reads again what shed let go.
func (e *entry) restore(ctx context.Context) {
	if e.cell != nil && len(e.cell.Runs) > 0 && e.cell.Runs[0].Full == nil {
		e.load(ctx)
	}
}
