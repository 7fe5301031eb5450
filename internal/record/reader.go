package record

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// Reader reads a record of any known format, one run at a time. The input may
// be gzip or zstd data, UTF-8 or UTF-16, and laid out in any way that JSON allows.
// An error in its text gives the line and column.
type Reader struct {
	header *Header
	// next reads a run in the record's format.
	next     func() (*Run, error)
	stored   json.RawMessage
	warnings []string
	err      error

	in       *scanner
	cleanups []func()
	runs     int
	// runLines counts the lines of the run being read, of every kind.
	runLines int
	spare    []lines.Request
	// latest is the size of the run before, which the next one is likely to have too.
	latest struct{ requests, lines int }
}

// ErrOtherJSON is the cause when the input is a sound JSON object that does not claim to be a record.
var ErrOtherJSON = errors.New(`this is not a record: its first object has no "format"`)

// NewReader reads up to the first run. The caller closes the Reader, and then the input.
func NewReader(input io.Reader) (*Reader, error) {
	text, err := openSource(input)
	if err != nil {
		return nil, err
	}
	r := &Reader{}
	r.in = r.scan(text, text.release, position{1, 1})
	if _, err = r.in.peek(); errors.Is(err, io.EOF) {
		err = errors.New("the file is empty")
	} else if err == nil {
		err = r.begin()
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Reader) scan(text io.Reader, release func(), start position) *scanner {
	s := newScanner(text, release, start)
	r.cleanups = append(r.cleanups, s.blocks.close)
	return s
}

// Header returns the record's header, which is never changed. The reference describes its
// clusters after its runs, so for its formats a fuller one follows once Next has returned io.EOF.
func (r *Reader) Header() *Header { return r.header }

// Next returns the next complete run, or io.EOF.
func (r *Reader) Next() (run *Run, err error) {
	if r.err != nil {
		return nil, r.err
	}
	r.runLines = 0
	if run, r.err = r.next(); r.err == nil && r.runs == maxRuns {
		run, r.err = nil, r.in.errorf("the record has more than the limit of %d runs", maxRuns)
	}
	if r.runs++; run != nil {
		r.latest.requests, r.latest.lines = len(run.Requests), len(run.Lines)
	}
	return run, r.err
}

// makeRoom spares a new run the garbage of growing.
func (r *Reader) makeRoom(run *Run) {
	run.Requests, r.spare = r.spare, nil
	if run.Requests == nil {
		run.Requests = slices.Grow(run.Requests, r.latest.requests+r.latest.requests/16)
	}
	run.Lines = slices.Grow(run.Lines, r.latest.lines+r.latest.lines/16)
}

// Recycle lets a later run use the memory of one to which nothing refers any more.
func (r *Reader) Recycle(run *Run) { r.spare, run.Requests = run.Requests[:0], nil }

// Stored returns the verdict that the record holds, if any, once Next has returned io.EOF.
func (r *Reader) Stored() json.RawMessage { return r.stored }

// Warnings says what was lost of the record, once Next has returned io.EOF.
func (r *Reader) Warnings() []string { return r.warnings }

// Close stops reading ahead.
func (r *Reader) Close() {
	for _, cleanup := range r.cleanups {
		cleanup()
	}
	r.cleanups, r.err = nil, errors.New("record: the Reader is closed")
}

// opening is the first object of a file: our header, or a whole record of the reference.
type opening struct {
	at      position
	members *sequence
	parts   map[string]value
	size    int
	ended   bool
	// spool holds runs that came before the cell.
	spool *spool
}

func (r *Reader) begin() (err error) {
	o := &opening{at: r.in.position(), parts: map[string]value{}}
	if c, _ := r.in.peek(); c != '{' {
		return r.in.errorf("this is not a record: it begins with %q, not with a JSON object", r.in.excerpt())
	}
	if o.members, err = r.in.object("a record"); err != nil {
		return err
	}
	if err := r.readParts(o); err != nil {
		return err
	}
	var format string
	part, named := o.parts["format"]
	switch {
	case !named && o.parts["ev"].text != nil:
		return &positionError{o.at, errors.New("the record has lost its first line, the header, without which it cannot be judged")}
	case !named && o.parts["cell"].text != nil:
		return &positionError{o.at, errors.New(`the key "format" is missing`)}
	case !named:
		return &positionError{o.at, ErrOtherJSON}
	}
	if decode(part.text, &format) != nil {
		return part.blame(errors.New(`"format" must be a string`))
	}
	switch format {
	case ReferenceFormat1, ReferenceFormat2:
		return r.beginReference(o, format)
	case Format:
		return r.beginOurs(o)
	}
	return part.blame(unknownFormat(format))
}

// readParts collects members until the object ends, or until "runs" comes and can be streamed.
func (r *Reader) readParts(o *opening) error {
	for {
		key, ok, err := o.members.key()
		if o.ended = !ok; o.ended {
			return err
		}
		if _, repeated := o.parts[key]; repeated {
			return o.members.errorf("the key %.80q comes twice", key)
		}
		if key == "runs" && !bytes.Contains(o.parts["format"].text, []byte(Format)) {
			if o.parts[key] = (value{}); o.parts["format"].text != nil && o.parts["cell"].text != nil {
				return nil
			}
			if o.spool, err = r.spoolValue(o.members.scanner); err != nil {
				return err
			}
			continue
		}
		part, err := o.members.value()
		if err != nil {
			return err
		}
		if err := decode(part.text, new(anyValue)); err != nil {
			return part.blame(err)
		}
		if o.size += len(key) + len(part.text) + partOverhead; o.size > 2*MaxLineBytes {
			return o.members.errorf("apart from its runs, the record is larger than the limit of %d MiB", 2*MaxLineBytes>>20)
		}
		o.parts[key] = value{bytes.Clone(part.text), part.at}
	}
}

// partOverhead is about what it costs to keep a member, however short.
const partOverhead = 100

func (r *Reader) beginOurs(o *opening) error {
	if !o.ended || o.spool != nil {
		return &positionError{o.at, errors.New(`a header of our format has no "runs"`)}
	}
	header := members{}
	for key, part := range o.parts {
		header[key] = part.text
	}
	assembler := &Assembler{}
	if _, err := assembler.Add(header.encode()); err != nil {
		return &positionError{o.at, err}
	}
	r.header = assembler.Header
	r.next = func() (*Run, error) {
		run, err := r.nextOfOurs(assembler)
		if cut := errors.Is(err, errCutOff); cut || errors.Is(err, io.EOF) {
			r.stored, r.warnings = assembler.Verdict, assembler.losses(cut, r.in.position().line)
			return nil, io.EOF
		}
		return run, err
	}
	return nil
}

func (r *Reader) nextOfOurs(a *Assembler) (*Run, error) {
	for {
		if c, err := r.in.peek(); err != nil {
			return nil, err
		} else if c != '{' {
			err := r.in.errorf("expected a line, which is a JSON object, but found %q", r.in.excerpt())
			if r.in.endsInDebris() {
				err = errCutOff
			}
			return nil, err
		}
		if a.Open {
			if span := r.in.decoded(0); span != nil {
				if err := r.adopt(a.Run, span, &a.sequences); err != nil {
					return nil, err
				}
				continue
			}
		}
		line, err := r.line()
		if err != nil {
			return nil, err
		}
		switch step, err := a.Add(line.text); {
		case err != nil:
			return nil, line.blame(err)
		case step == RunStarted:
			r.makeRoom(a.Run)
		case step == RunEnded:
			return a.Run, nil
		}
	}
}

// losses words what a record that ends here is missing.
func (a *Assembler) losses(cut bool, line int) []string {
	switch {
	case a.Open:
		return []string{fmt.Sprintf("The record is cut off at line %d, inside a run. Only its complete runs are judged.", line)}
	case cut:
		return []string{fmt.Sprintf("The record is cut off at line %d. Its complete runs are judged.", line)}
	}
	return nil
}

// line consumes one line that the general decoder must read.
func (r *Reader) line() (value, error) {
	if err := r.countLines(1); err != nil {
		return value{}, err
	}
	return r.in.value()
}

func (r *Reader) countLines(n int) error {
	if r.runLines += n; r.runLines > maxRunLines {
		return r.in.errorf("a run has more than the limit of %d million lines", maxRunLines/1_000_000)
	}
	return nil
}

// adopt adds lines that a worker decoded to a run. The reference's runs have no numbering.
func (r *Reader) adopt(run *Run, span *span, numbering *sequences) error {
	if err := r.countLines(span.to - span.from); err != nil {
		return err
	}
	if span.kind == fastConnection {
		for i := span.from; i < span.to && numbering != nil; i++ {
			connection := &r.in.block.connections[i]
			numbering.note(&connection.Head, run)
			run.Lines = append(run.Lines, connection)
		}
		return nil
	}
	requests := r.in.block.requests[span.from:span.to]
	for i := range requests {
		if numbering != nil {
			numbering.note(&requests[i].Head, run)
		} else {
			dropAnswer(&requests[i])
		}
	}
	if len(run.Requests)+len(requests) > cap(run.Requests) {
		// Doubling leaves far less garbage than append's gentle growth of a large slice.
		run.Requests = slices.Grow(run.Requests, len(run.Requests)+len(requests))
	}
	run.Requests = append(run.Requests, requests...)
	return nil
}
