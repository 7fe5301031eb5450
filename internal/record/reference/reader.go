// Package reference imports the two formats of the lab that ours was checked against.
// What a record of it does differently comes out as a record.Policy.
package reference

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/record/scan"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// Policy is how the reference observes and judges.
var Policy = record.Policy{RawArithmetic: true, Lenient: true, ChangesOnly: true, BareRequests: true, UpperMedian: true}

// Outline reads the object at the next byte until its format and cell are known. It also returns the scanner
// that stands before its runs, if it has any. Runs cannot be judged before their cell is known, and keeping
// them in memory would cost the whole record, so those that come early are spooled.
func Outline(in *scan.Scanner) (o *scan.Outline, runs *scan.Scanner, err error) {
	if o, err = in.Outline("the record", "runs", 2*scan.MaxLineBytes); err != nil {
		return nil, nil, err
	}
	if err := o.Read(); err != nil || o.Ended {
		return o, nil, err
	}
	if o.Parts["format"].Text != nil && o.Parts["cell"].Text != nil {
		return o, in, nil
	}
	if runs, err = in.Spool(); err != nil {
		return nil, nil, err
	}
	return o, runs, o.Read()
}

// reader reads the one JSON object in which the reference stores a record.
type reader struct {
	frame   *record.Frame
	outline *scan.Outline
	schema  schema
	cell    referenceCell
	runs    *scan.Sequence
	read    int
}

// Read streams the runs of an outlined record. Its clusters are described after its runs, so a fuller header follows them.
func Read(format string, o *scan.Outline, runs *scan.Scanner, frame *record.Frame) (_ record.Stream, err error) {
	r := &reader{frame: frame, outline: o, schema: schema{bareAmounts: format == record.ReferenceFormat1}}
	if err := r.part("cell", &r.cell); err != nil {
		return nil, err
	}
	if runs == nil {
		return nil, o.At.Blame(errors.New(`the key "runs" is missing`))
	}
	frame.Header = r.cell.header(format)
	r.runs, err = runs.List(`"runs"`)
	return r.nextRun, err
}

// part validates and decodes one member of the record.
func (r *reader) part(key string, into any) error {
	part, present := r.outline.Parts[key]
	if !present {
		return r.outline.At.Blame(fmt.Errorf("the key %q is missing", key))
	}
	return part.Blame(r.schema.decode(part.Text, key, into))
}

func (r *reader) nextRun(run *record.Run) (*record.Run, error) {
	if more, err := r.runs.More(); err != nil {
		return nil, err
	} else if !more {
		return nil, r.finish()
	}
	path := fmt.Sprintf("runs[%d]", r.read)
	r.read++
	o, err := r.runs.Outline(path, "lines", scan.MaxLineBytes)
	for err == nil && !o.Ended {
		if err = o.Read(); err == nil && !o.Ended {
			err = readLines(o.Scanner, path, run)
		}
	}
	if err != nil {
		return nil, err
	}
	var meta referenceRun
	if err := r.schema.decode(o.Encode(), path, &meta); err != nil {
		return nil, o.At.Blame(err)
	}
	meta.describe(run)
	run.Lines = append(run.Lines, ImpliedActs(r.frame.Header.Cell.Spec.Fault, run)...)
	return run, nil
}

func readLines(in *scan.Scanner, path string, run *record.Run) error {
	list, err := in.List(path + ".lines")
	if err != nil {
		return err
	}
	for in.RunLines = 0; ; {
		if more, err := list.More(); !more {
			return err
		}
		if _, err := in.Need(); err != nil {
			return err
		}
		requests, others, err := in.Decoded(',')
		if err != nil {
			return err
		}
		for i := range requests {
			normalise(&requests[i])
		}
		if run.AddRequests(requests); len(requests)+len(others) > 0 {
			continue
		}
		v, err := in.Line()
		if err != nil {
			return err
		}
		line, err := referenceLine(v.Text)
		if err != nil {
			return v.Blame(fmt.Errorf("%s.lines[%d]: %w", path, in.RunLines-1, err))
		}
		if line != nil {
			run.Add(line)
		}
	}
}

// finish reads what follows the runs, and returns io.EOF if all is well.
func (r *reader) finish() error {
	o := r.outline
	if !o.Ended {
		if err := o.Read(); err != nil {
			return err
		}
	}
	if _, err := o.Peek(); err == nil {
		return o.Errorf("%q follows the end of the record: keep each record in a file of its own", o.Excerpt())
	} else if !errors.Is(err, io.EOF) {
		return err
	}
	var (
		manifests []referenceManifest
		at        string
	)
	err := cmp.Or(r.part("manifests", &manifests), r.part("loads", new([]referenceLoad)), r.part("verdict", new(referenceVerdict)), r.part("at", &at))
	if err != nil {
		return err
	}
	header := r.cell.header(r.frame.Header.Format)
	header.At, _ = time.Parse(time.RFC3339, at) // the reference does not check it either
	if header.Cluster.SharedBy = len(manifests); len(manifests) > 0 {
		manifests[0].describe(header)
	}
	r.frame.Header, r.frame.Stored = header, o.Parts["verdict"].Text
	return io.EOF
}

// referenceEvidence lists the reference's kinds that the judge does not read and
// that mean what ours do. Their fields are not specified, so a misfit is skipped.
var referenceEvidence = []string{"client", "app", "probe", "event", "watch-fail", "rules-fail", "stale", "stalled", "drops", "act"}

// Our model has one zero value where the reference tells null, absent and empty
// apart. These stand in for the rare ones, and equal no real port or pod.
const (
	portZero       = -1
	portNotStated  = -2
	unnamedBackend = "?"
)

// referenceLine decodes a line of the reference. It returns nil for one that we have no use for.
func referenceLine(text []byte) (lines.Line, error) {
	fields, err := scan.SplitLine(text)
	if err != nil {
		return nil, err
	}
	if err := fields.Check(); err != nil {
		return nil, fmt.Errorf("a %.40q line: %w", fields.Kind, err)
	}
	if !fields.IsJudged() && !slices.Contains(referenceEvidence, fields.Kind) {
		return nil, nil
	}
	line, err := fields.Decode(text)
	if err != nil && !fields.IsJudged() {
		return nil, nil
	}
	if err != nil { // only a field that the judge reads can spoil a line
		if line, err = fields.Decode(fields.Judged()); err != nil {
			return nil, errors.New(err.Error()) // without its offset, which is not into text
		}
	}
	isNumber := func(key string) bool { return fields.Values[key].Kind() == '0' }
	switch l := line.(type) {
	case *lines.Request:
		if l.LocalPort == 0 && isNumber("lp") {
			l.LocalPort = portZero
		}
		if l.Backend == "" && fields.Values["b"] != nil {
			l.Backend = unnamedBackend
		}
		normalise(l)
	case *lines.Socket:
		if l.LocalPort == 0 && isNumber("lp") {
			l.LocalPort = portZero
		} else if fields.Values["lp"] == nil {
			l.LocalPort = portNotStated
		}
	}
	return line, nil
}

// normalise clears what is not ours: the start of a failure's body in place of its backend, and any lateness.
func normalise(request *lines.Request) {
	if request.Late = 0; request.Outcome != lines.OK {
		request.Backend = ""
	}
}
