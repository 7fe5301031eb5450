package analysis

import (
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/record/recordfile"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
)

// Batch is the outcome of several paths.
type Batch struct {
	Results []*Result
	Errors  []*FileError
	// Notes name what was passed over in folders and archives, and does no harm.
	Notes []string

	options Options
}

// Paths analyses files, folders and archives with all that is in them, and Stdin. One bad
// file does not stop the others.
func Paths(paths []string, stdin io.Reader, options Options) Batch {
	b := Batch{options: options}
	for _, path := range paths {
		results, before := len(b.Results), len(b.Results)+len(b.Errors)
		if path == Stdin {
			b.addInput(path, stdin, true)
		} else if info, err := os.Stat(path); err == nil && info.IsDir() {
			recordfile.Walk(path, func(found string, err error) { b.addFile(found, err, false) })
		} else if recordfile.Container(path) != path {
			b.add(File(path, options))
		} else {
			b.addFile(path, nil, true)
		}
		if len(b.Results)+len(b.Errors) == before {
			b.add(nil, fileError(path, errors.New("the folder holds no record")))
		}
		b.dropReplaced(results)
	}
	noteShared(b.Results)
	return b
}

func (b *Batch) add(result *Result, err error) {
	if failure, failed := errors.AsType[*FileError](err); failed {
		b.Errors = append(b.Errors, failure)
	} else {
		b.Results = append(b.Results, result)
	}
}

func (b *Batch) addFile(path string, err error, named bool) {
	var file *os.File
	if err == nil {
		file, err = os.Open(path)
	}
	if err != nil {
		b.add(nil, fileError(path, err))
		return
	}
	defer file.Close()
	b.addInput(path, file, named)
}

// addInput judges a record, or those of an archive. The content of a file that nobody named
// decides whether it is a record, and its name only whether it is worth a word when it is not.
func (b *Batch) addInput(path string, input io.Reader, named bool) {
	before := len(b.Results) + len(b.Errors)
	archive := recordfile.Unpack(path, input, func(name string, content io.Reader, err error) {
		if err != nil {
			b.add(nil, fileError(name, err))
			return
		}
		switch reader, err := recordfile.NewReader(content); {
		case err == nil:
			b.add(analyse(name, reader, b.options))
		case named && name == path, recordfile.Matters(name, err):
			b.add(nil, fileError(name, err))
		case errors.Is(err, record.ErrOtherJSON) && recordfile.Promising(name):
			b.Notes = append(b.Notes, "skipped "+name+", which is not a record")
		}
	})
	switch {
	case !archive || len(b.Results)+len(b.Errors) > before:
	case named:
		b.add(nil, fileError(path, errors.New("the archive holds no record")))
	default:
		b.Notes = append(b.Notes, "skipped "+path+", which holds no record")
	}
}

// dropReplaced leaves out the records, from an index on, that the lab has set aside for one of the others.
func (b *Batch) dropReplaced(from int) {
	found := slices.Clone(b.Results[from:])
	b.Results = b.Results[:from]
	for _, r := range found {
		by := r.ReplacedBy(found)
		if by == nil {
			b.Results = append(b.Results, r)
			continue
		}
		note := fmt.Sprintf("skipped %s, which %s replaces", r.File, by.File)
		if failures := r.Failures + r.Uncounted; failures > 0 {
			note += ". It had " + words.Plural(failures, "failed request")
		}
		b.Notes = append(b.Notes, note)
	}
}

// ReplacedBy returns the record for which the lab set this one aside, if it is among some. One that
// was interrupted after it had gone wrong stands, unless the cell or the workload has changed since.
func (r *Result) ReplacedBy(others []*Result) *Result {
	i := slices.IndexFunc(others, func(other *Result) bool { return recordfile.Replaces(other.File, r.File) })
	if i < 0 {
		return nil
	}
	was, is := r.Header.Cell.Spec, others[i].Header.Cell.Spec
	was.Seed, was.Runs = is.Seed, is.Runs
	unchanged := reflect.DeepEqual(was, is) && reflect.DeepEqual(r.Header.Subject.Containers, others[i].Header.Subject.Containers)
	if unchanged && r.Verdict.Counted < r.Header.Cell.Spec.Runs && r.WentWrong {
		return nil
	}
	return others[i]
}

// runKey tells a run from any other, in whichever file it is.
type runKey struct {
	start, end         float64
	requests, failures int
}

func (r *Run) key() runKey { return runKey{r.Opening.Start, r.Closing.End, r.Requests, r.Failures} }

// sharedRuns counts the runs of each record that an earlier one has too, and names the last such record.
func sharedRuns(results []*Result, tell func(r, earlier *Result, runs int)) {
	owners := map[runKey]*Result{}
	for _, r := range results {
		var earlier *Result
		shared := 0
		for i := range r.Runs {
			if run := &r.Runs[i]; run.Counted() && owners[run.key()] == nil {
				owners[run.key()] = r
			} else if run.Counted() && owners[run.key()] != r {
				shared, earlier = shared+1, owners[run.key()]
			}
		}
		if shared > 0 {
			tell(r, earlier, shared)
		}
	}
}

func noteShared(results []*Result) {
	sharedRuns(results, func(r, earlier *Result, runs int) {
		r.Warnings = append(r.Warnings, fmt.Sprintf("It has %s of %s again. A copy of a run is no further evidence.", words.Plural(runs, "run"), earlier.File))
	})
}
