// Package recordfile reads a record of any known format, one run at a time.
package recordfile

import (
	"errors"
	"io"
	"slices"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/record/reference"
	"github.com/kubectl-lab/kubectl-lab/internal/record/scan"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// Reader reads a record that may be compressed, and laid out in any way that JSON allows.
// An error in its text gives the line and column.
type Reader struct {
	record.Frame

	in    *scan.Scanner
	next  record.Stream
	err   error
	runs  int
	spare []lines.Request
	// latest is the size of the run before, which the next one is likely to have too.
	latest struct{ requests, lines int }
}

// NewReader reads up to the first run. The caller closes the Reader, and then the input.
func NewReader(input io.Reader) (*Reader, error) {
	in, err := scan.Open(input)
	if err != nil {
		return nil, err
	}
	r := &Reader{in: in}
	if r.next, err = r.begin(); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// begin reads the first object: our header, or a whole record of the reference as far as its runs.
func (r *Reader) begin() (record.Stream, error) {
	switch c, err := r.in.Peek(); {
	case errors.Is(err, io.EOF):
		return nil, errors.New("the file is empty")
	case err != nil:
		return nil, err
	case c != '{':
		return nil, r.in.Errorf("this is not a record: it begins with %q, not with a JSON object", r.in.Excerpt())
	}
	first, runs, err := reference.Outline(r.in)
	if err != nil {
		return nil, err
	}
	var format string
	switch part, named := first.Parts["format"]; {
	case !named && first.Parts["ev"].Text != nil:
		err = errors.New("the record has lost its first line, the header, without which it cannot be judged")
	case !named && first.Parts["cell"].Text != nil:
		err = errors.New(`the key "format" is missing`)
	case !named:
		err = record.ErrOtherJSON
	case scan.Decode(part.Text, &format) != nil:
		return nil, part.Blame(errors.New(`"format" must be a string`))
	case format == record.ReferenceFormat1, format == record.ReferenceFormat2:
		return reference.Read(format, first, runs, &r.Frame)
	case format != record.Format:
		return nil, part.Blame(record.UnknownFormat(format))
	case runs != nil:
		err = errors.New(`a header of our format has no "runs"`)
	default:
		return record.Read(first, &r.Frame)
	}
	return nil, first.At.Blame(err)
}

// Next returns the next complete run, or io.EOF.
func (r *Reader) Next() (run *record.Run, err error) {
	if r.err != nil {
		return nil, r.err
	}
	room := &record.Run{Requests: r.spare} // which spares the run the garbage of growing
	if r.spare = nil; room.Requests == nil {
		room.Requests = slices.Grow(room.Requests, r.latest.requests+r.latest.requests/16)
	}
	room.Lines = slices.Grow(room.Lines, r.latest.lines+r.latest.lines/16)
	if run, r.err = r.next(room); r.err == nil && r.runs == scan.MaxRuns {
		r.err = r.in.Errorf("the record has more than the limit of %d runs", scan.MaxRuns)
	}
	if r.runs++; r.err != nil {
		return nil, r.err
	}
	r.latest.requests, r.latest.lines = len(run.Requests), len(run.Lines)
	return run, nil
}

// Recycle lets a later run use the memory of one to which nothing refers any more.
func (r *Reader) Recycle(run *record.Run) { r.spare, run.Requests = run.Requests[:0], nil }

// Close stops reading ahead.
func (r *Reader) Close() {
	r.in.Close()
	r.err = errors.New("record: the Reader is closed")
}
