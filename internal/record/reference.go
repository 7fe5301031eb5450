package record

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// referenceReader reads the one JSON object in which the reference stores a record.
type referenceReader struct {
	*Reader
	opening *opening
	schema  schema
	cell    referenceCell
	list    *sequence
}

func (r *Reader) beginReference(o *opening, format string) (err error) {
	ref := &referenceReader{Reader: r, opening: o, schema: schema{bareAmounts: format == ReferenceFormat1}}
	if err := ref.part("cell", &ref.cell); err != nil {
		return err
	}
	if _, present := o.parts["runs"]; !present {
		return &positionError{o.at, errors.New(`the key "runs" is missing`)}
	}
	r.header, r.next = ref.cell.header(format), ref.nextRun
	if o.spool != nil {
		r.in = r.scan(o.spool.file, func() {}, o.spool.at)
	}
	ref.list, err = r.in.list(`"runs"`)
	return err
}

// part validates and decodes one member of the record.
func (r *referenceReader) part(key string, into any) error {
	part, present := r.opening.parts[key]
	if !present {
		return &positionError{r.opening.at, fmt.Errorf("the key %q is missing", key)}
	}
	return part.blame(r.schema.decode(part.text, key, into))
}

func (r *referenceReader) nextRun() (*Run, error) {
	more, err := r.list.more()
	if err != nil {
		return nil, err
	}
	if !more {
		return nil, r.finish()
	}
	if _, err := r.in.need(); err != nil {
		return nil, err
	}
	path, at := fmt.Sprintf("runs[%d]", r.runs), r.in.position()
	run := &Run{}
	r.makeRoom(run)
	fields, err := r.readRun(path, run)
	if err != nil {
		return nil, err
	}
	var meta referenceRun
	if err := r.schema.decode(fields.encode(), path, &meta); err != nil {
		return nil, &positionError{at, err}
	}
	meta.describe(run)
	return run, nil
}

// readRun streams the lines of a run into it, and returns its other members.
func (r *referenceReader) readRun(path string, run *Run) (members, error) {
	object, err := r.in.object(path)
	if err != nil {
		return nil, err
	}
	fields, size := members{}, 0
	for {
		key, ok, err := object.key()
		switch {
		case !ok:
			return fields, err
		case fields[key] != nil:
			return nil, r.in.errorf("the key %.80q comes twice", key)
		case key == "lines":
			fields[key] = []byte("[]")
			if err := r.readLines(path, run); err != nil {
				return nil, err
			}
			continue
		}
		v, err := r.in.value()
		if err != nil {
			return nil, err
		}
		if err := decode(v.text, new(anyValue)); err != nil {
			return nil, v.blame(err)
		}
		if size += len(key) + len(v.text) + partOverhead; size > MaxLineBytes {
			return nil, r.in.errorf("apart from its lines, %s is larger than the limit of %d MiB", path, MaxLineBytes>>20)
		}
		fields[key] = slices.Clone(v.text)
	}
}

func (r *referenceReader) readLines(path string, run *Run) error {
	list, err := r.in.list(path + ".lines")
	if err != nil {
		return err
	}
	for {
		if more, err := list.more(); !more {
			return err
		}
		if _, err := r.in.need(); err != nil {
			return err
		}
		if span := r.in.decoded(','); span != nil {
			if err := r.adopt(run, span, nil); err != nil {
				return err
			}
			continue
		}
		v, err := r.line()
		if err != nil {
			return err
		}
		line, err := referenceLine(v.text)
		if err != nil {
			return v.blame(fmt.Errorf("%s.lines[%d]: %w", path, r.runLines-1, err))
		}
		if line != nil {
			run.add(line)
		}
	}
}

// finish reads what follows the runs, and returns io.EOF if all is well.
func (r *referenceReader) finish() error {
	o := r.opening
	if !o.ended {
		if err := r.readParts(o); err != nil {
			return err
		}
	}
	if _, err := o.members.peek(); err == nil {
		return o.members.errorf("%q follows the end of the record: keep each record in a file of its own", o.members.excerpt())
	} else if !errors.Is(err, io.EOF) {
		return err
	}
	var (
		manifests []referenceManifest
		at        string
	)
	for _, part := range []struct {
		key  string
		into any
	}{{"manifests", &manifests}, {"loads", new([]referenceLoad)}, {"verdict", new(referenceVerdict)}, {"at", &at}} {
		if err := r.part(part.key, part.into); err != nil {
			return err
		}
	}
	r.stored = o.parts["verdict"].text
	header := r.cell.header(r.header.Format)
	header.At, _ = time.Parse(time.RFC3339, at) // the reference does not check it either
	if header.Reference.Clusters = len(manifests); len(manifests) > 0 {
		manifests[0].describe(header)
	}
	r.header = header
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
	fields, err := splitLine(text)
	if err != nil {
		return nil, err
	}
	if err := fields.check(); err != nil {
		return nil, fmt.Errorf("a %.40q line: %w", fields.kind, err)
	}
	judged, isJudged := judgedFields[fields.kind]
	if !isJudged && !slices.Contains(referenceEvidence, fields.kind) {
		return nil, nil
	}
	line, err := fields.decode(text)
	if err != nil && !isJudged {
		return nil, nil
	}
	if err != nil {
		// Only a field that the judge reads can spoil a line.
		needed := members{}
		for _, key := range slices.Concat([]string{"t"}, judged.required, judged.optional) {
			if field := fields.values[key]; field != nil {
				needed[key] = field
			}
		}
		if line, err = fields.decode(needed.encode()); err != nil {
			return nil, errors.New(err.Error()) // without its offset, which is not into text
		}
	}
	isNumber := func(key string) bool { return fields.values[key].Kind() == '0' }
	switch l := line.(type) {
	case *lines.Request:
		if l.LocalPort == 0 && isNumber("lp") {
			l.LocalPort = portZero
		}
		if l.Backend == "" && fields.values["b"] != nil {
			l.Backend = unnamedBackend
		}
		dropAnswer(l)
	case *lines.Socket:
		if l.LocalPort == 0 && isNumber("lp") {
			l.LocalPort = portZero
		} else if fields.values["lp"] == nil {
			l.LocalPort = portNotStated
		}
	}
	return line, nil
}

// dropAnswer clears the backend of a failure, where the reference keeps the start of the body.
func dropAnswer(request *lines.Request) {
	if request.Outcome != lines.OK {
		request.Backend = ""
	}
}
