package live

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/record/recordfile"
	"github.com/kubectl-lab/kubectl-lab/internal/render/report"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/checkup"
)

const (
	// pollEvery, with the writer's own delay of 50 ms, keeps a line's way to the screen well under 250 ms.
	pollEvery = 80 * time.Millisecond
	// mostHeld is how many lines, at about 250 bytes each, are kept in memory before finished records are shed.
	mostHeld = 2_000_000
)

// Library reads records and folders of records.
type Library struct {
	watch  bool
	budget int

	mu     sync.Mutex
	paths  []string
	wanted string

	// The rest belongs to Run.
	entries  []*entry
	known    map[string]bool
	nextScan time.Time
	latest   Snapshot
}

// Snapshot is all that a Library knows at one moment.
type Snapshot struct {
	Cells []*Cell
	// Complete says that every file has been read as far as it goes.
	Complete bool
	// Check is nil unless every cell is of one check. It has the records that are finished.
	Check *checkup.Checkup
	paths []string
}

// Open returns a Library of the records that exist now. One that the lab is writing is followed.
func Open(paths ...string) *Library {
	return &Library{paths: paths, known: map[string]bool{}, budget: mostHeld}
}

// Watch returns a Library that also waits for records to appear.
func Watch(paths ...string) *Library {
	l := Open(paths...)
	l.watch = true
	return l
}

// Add names another record or folder to a Library that watches. It may be called while Run runs.
func (l *Library) Add(path string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.paths = append(l.paths, path)
}

// Want asks for a cell's timelines to be in memory. It may be called while Run runs.
func (l *Library) Want(path string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.wanted = path
}

// Run reads, and publishes each change, until ctx ends or publish returns false. It returns the last snapshot.
func (l *Library) Run(ctx context.Context, publish func(Snapshot) bool) Snapshot {
	defer func() {
		for _, e := range l.entries {
			e.close()
		}
	}()
	for ctx.Err() == nil {
		l.mu.Lock()
		paths, wanted := l.paths, l.wanted
		l.mu.Unlock()
		l.scan(paths)
		more, began := false, time.Now()
		for _, e := range l.entries {
			before := e.cell
			if more = e.poll(ctx, l.watch) || more; e.path == wanted {
				e.restore(ctx)
			}
			if e.cell != before {
				l.economise(wanted)
			}
			if time.Since(began) > pollEvery { // a large folder fills the table as it is read
				if began = time.Now(); ctx.Err() != nil || !l.offer(publish, l.latest.Complete) {
					return l.latest
				}
			}
		}
		if ctx.Err() != nil || !l.offer(publish, !more) {
			break
		}
		if !more {
			select {
			case <-ctx.Done():
			case <-time.After(pollEvery):
			}
		}
	}
	return l.latest
}

func (l *Library) offer(publish func(Snapshot) bool, complete bool) (goOn bool) {
	now := Snapshot{Complete: complete}
	for _, e := range l.entries {
		if e.cell != nil {
			now.Cells = append(now.Cells, e.cell)
		}
	}
	if now.Complete == l.latest.Complete && slices.Equal(now.Cells, l.latest.Cells) {
		return true
	}
	l.mu.Lock()
	now.paths = slices.Clone(l.paths)
	l.mu.Unlock()
	now.Check = now.check()
	l.latest = now
	return publish(now)
}

func (s Snapshot) check() *checkup.Checkup {
	var results []*analysis.Result
	for _, c := range s.Cells {
		if c.Err == nil && c.Header != nil {
			results = append(results, &c.Result)
		}
	}
	whole := checkup.ReviewOf(results, s.paths...).Sole()
	if whole == nil {
		return nil
	}
	soFar := checkup.New(whole.Check, slices.DeleteFunc(whole.Results, func(r *analysis.Result) bool {
		return slices.ContainsFunc(s.Cells, func(c *Cell) bool { return &c.Result == r && c.Growing() })
	}))
	_ = soFar.Restore() // without the patches, the view still has the changes
	return soFar
}

// economise sheds records, the earliest first, until the rest fit the budget.
func (l *Library) economise(wanted string) {
	held := 0
	for _, e := range slices.Backward(l.entries) {
		before := held
		if held += e.held(); before > 0 && held > l.budget && e.path != wanted {
			e.shed()
		}
	}
}

// scan finds new files. Searching a large folder takes at most a twentieth of the time.
func (l *Library) scan(paths []string) {
	began := time.Now()
	if began.Before(l.nextScan) || !l.watch && !l.nextScan.IsZero() {
		return
	}
	for _, path := range paths {
		info, err := os.Stat(path)
		if err == nil && info.IsDir() {
			recordfile.Walk(path, func(found string, err error) {
				if !l.watch || err == nil && namedLikeRecord(found) {
					l.addFile(found, false, err)
				}
			})
		} else if !l.watch || !os.IsNotExist(err) { // what does not exist may yet be a folder
			l.addFile(filepath.Clean(path), true, nil)
		}
	}
	l.nextScan = time.Now().Add(20 * time.Since(began))
}

// addFile adds an entry for a file, or one for each file of an archive. Nobody writes to those, so a watch leaves them shut.
func (l *Library) addFile(path string, named bool, err error) {
	add := func(name string, _ io.Reader, err error) {
		e := &entry{path: name, named: named && name == path || err != nil, refused: err != nil}
		if err != nil {
			e.fail(err)
		}
		l.entries = append(l.entries, e)
	}
	if l.known[path] {
		return
	}
	l.known[path] = true
	if info, statErr := os.Stat(path); err == nil && statErr == nil && info.Mode().IsRegular() && !l.watch {
		if file, err := os.Open(path); err == nil {
			defer file.Close()
			recordfile.Unpack(path, file, add)
			return
		}
	}
	add(path, nil, err)
}

func namedLikeRecord(path string) bool {
	return strings.Contains(strings.ToLower(filepath.Base(path)), ".json")
}

// Outcome returns the records that were judged, those that could not be, and the
// exit status. What is unfinished can fail, but cannot hold.
func (s Snapshot) Outcome() (results []*analysis.Result, errs []*analysis.FileError, status int) {
	for _, c := range s.Cells {
		if c.Err != nil {
			errs = append(errs, c.Err)
		} else if !c.Undecided() {
			results = append(results, &c.Result)
		}
	}
	found := slices.Clone(results)
	results = slices.DeleteFunc(results, func(r *analysis.Result) bool { return r.ReplacedBy(found) != nil })
	finished := s.Complete && !slices.ContainsFunc(s.Cells, func(c *Cell) bool { return c.State != record.Done && c.ReplacedBy(found) == nil })
	review := checkup.ReviewOf(results, s.paths...)
	if status = review.Status(errs...); status == analysis.StatusOK && !finished {
		status = analysis.StatusInconclusive
	}
	return review.Results, errs, status
}

// Report writes the outcome.
func (s Snapshot) Report(out io.Writer, format report.Format) (status int, err error) {
	results, errs, status := s.Outcome()
	if c := s.check(); c != nil {
		return status, report.WriteCheckup(out, format, c, errs...)
	}
	return status, report.Write(out, format, results, errs...)
}

// Contain turns a panic into an error, if it is deferred. A panic beside a
// full-screen view would end the process and leave the terminal raw.
func Contain(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("this is a bug in kubectl lab: %v\n%s", cause, debug.Stack())
	}
}
