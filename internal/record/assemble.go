package record

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/kubectl-lab/kubectl-lab/internal/record/scan"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// The kinds of line that give a record its structure.
const (
	kindRunStart = "run-start"
	kindRunEnd   = "run-end"
	kindProgress = "progress"
	kindVerdict  = "verdict"
)

type envelope struct {
	Kind string `json:"ev"`
}

// Step is what one line did to an Assembler.
type Step int

// The steps of a record.
const (
	Skipped    Step = iota // blank, of an unknown kind, or outside a run
	Began                  // Header is set
	RunStarted             // Run is a new run
	Observed               // Run has one more request or line
	RunEnded               // Run is complete
	Progressed             // Progress changed
	Finished               // Verdict is set
)

// Assembler builds the runs of a record in our format from its lines, one at
// a time. The zero value is ready for the first line.
type Assembler struct {
	Header *Header
	// Run is the latest run, which is still growing while Open is true. The
	// Assembler never touches a run again once it has ended.
	Run      *Run
	Open     bool
	Progress Progress
	// Verdict is the stored verdict. It is never an input of judging.
	Verdict json.RawMessage

	sequences sequences
	fast      scan.FastDecoder
	request   lines.Request // what fast decodes into
}

// OpenRun returns an Assembler inside a run, for the lab to add that run's lines as it writes them.
func OpenRun() *Assembler { return &Assembler{Header: &Header{}, Run: &Run{}, Open: true} }

// Add takes the next line, and keeps no reference to it.
func (a *Assembler) Add(line []byte) (Step, error) {
	if a.Header == nil {
		line = bytes.TrimPrefix(line, []byte("\ufeff"))
	}
	if line = bytes.TrimSpace(line); len(line) == 0 {
		return Skipped, nil
	}
	if a.Header == nil {
		header, err := decodeHeader(line)
		if err != nil {
			return Skipped, err
		}
		a.Header = header
		return Began, nil
	}
	if a.Open && a.Verdict == nil {
		a.request = lines.Request{}
		if observation := a.fast.Line(line, &a.request); observation != nil {
			return a.keep(observation), nil
		}
	}
	fields, err := scan.SplitLine(line)
	if err != nil {
		return Skipped, err
	}
	if a.Verdict != nil {
		return Skipped, errors.New("a line follows the verdict, which ends a record: keep each record in a file of its own")
	}
	switch fields.Kind {
	case kindRunStart:
		return RunStarted, a.startRun(line)
	case kindRunEnd:
		return RunEnded, a.endRun(line)
	case kindProgress:
		a.Progress = Progress{}
		return Progressed, scan.Decode(line, &a.Progress)
	case kindVerdict:
		a.Verdict = append(json.RawMessage{}, fields.Values["verdict"]...)
		return Finished, nil
	}
	if !a.Open {
		return Skipped, nil
	}
	return a.observe(line, fields)
}

func (a *Assembler) startRun(line []byte) error {
	if a.Open {
		return fmt.Errorf("a run starts before run %d has ended: a %q line is missing", a.Run.Index, kindRunEnd)
	}
	run := &Run{}
	if err := scan.DecodeWith(line, &run.Opening, "start"); err != nil {
		return err
	}
	a.Run, a.Open, a.sequences = run, true, sequences{}
	return nil
}

func (a *Assembler) endRun(line []byte) error {
	if !a.Open {
		return fmt.Errorf("a run ends that never started: a %q line is missing", kindRunStart)
	}
	if err := scan.DecodeWith(line, &a.Run.Closing, "end"); err != nil {
		return err
	}
	if a.Run.Env > 0 && a.Header.Cell.Spec.Workload == nil {
		a.Header.Subject.adopt(a.Run)
	}
	a.Open = false
	return nil
}

func (a *Assembler) observe(line []byte, fields scan.Fields) (Step, error) {
	observation, err := fields.Decode(line)
	if err != nil {
		return Skipped, err
	}
	if observation == nil {
		// A kind from a later release still takes its place in its source's numbering.
		var head lines.Head
		if scan.Decode(line, &head) == nil {
			a.sequences.note(&head, a.Run)
		}
		return Skipped, nil
	}
	return a.keep(observation), nil
}

func (a *Assembler) keep(observation lines.Line) Step {
	a.sequences.note(observation.Header(), a.Run)
	a.Run.Add(observation)
	return Observed
}

// AddRequests appends copies of many requests.
func (r *Run) AddRequests(requests []lines.Request) {
	if size := len(r.Requests) + len(requests); size > cap(r.Requests) {
		r.Requests = slices.Grow(r.Requests, size) // doubling leaves far less garbage than append's gentle growth
	}
	r.Requests = append(r.Requests, requests...)
}

// Add appends a line, or a copy of a request.
func (r *Run) Add(line lines.Line) {
	if request, ok := line.(*lines.Request); ok {
		r.Requests = append(r.Requests, *request)
	} else {
		r.Lines = append(r.Lines, line)
	}
}

func decodeHeader(line []byte) (*Header, error) {
	var named struct {
		Format string `json:"format"`
	}
	if err := scan.Decode(line, &named); err != nil {
		return nil, err
	}
	if named.Format != Format {
		return nil, UnknownFormat(named.Format)
	}
	header := &Header{}
	if err := scan.DecodeWith(line, header, "cell"); err != nil {
		return nil, fmt.Errorf("the header: %w", err)
	}
	if header.Cell.Spec.Expect == nil {
		return nil, errors.New("the header's cell has no spec.expect, so there is no claim to judge")
	}
	return header, checkExpectation(line)
}

// checkExpectation refuses a prediction with a key that this release does not
// know. Any other unknown key is skipped, but this one could change the verdict.
func checkExpectation(header []byte) error {
	var outline struct {
		Cell struct {
			Spec struct {
				Expect json.RawMessage `json:"expect"`
			} `json:"spec"`
		} `json:"cell"`
	}
	if err := scan.Decode(header, &outline); err != nil {
		return err
	}
	if key, found := scan.UnknownKey(outline.Cell.Spec.Expect, new(cell.Prediction)); found {
		return fmt.Errorf("the prediction has the key %.80q, which may change the verdict and which this release does not know", key)
	}
	return nil
}

// ErrOtherJSON is the cause when the input is a sound JSON object that does not claim to be a record.
var ErrOtherJSON = errors.New(`this is not a record: its first object has no "format"`)

// UnknownFormat is the error for a format that cannot be read.
func UnknownFormat(name string) error {
	if name == "" {
		return ErrOtherJSON
	}
	return fmt.Errorf("unknown format %.80q: this release reads %s, %s and %s, so a later one may be needed",
		name, Format, ReferenceFormat1, ReferenceFormat2)
}

// sequences follows the numbering of each source within one run.
type sequences struct {
	next map[string]*uint64
	// Lines come in batches, so the latest source nearly always saves a look-up.
	source string
	latest *uint64
}

func (s *sequences) note(head *lines.Head, run *Run) {
	if head.By == "" {
		return
	}
	if head.By != s.source {
		if s.next == nil {
			s.next = map[string]*uint64{}
		}
		if s.next[head.By] == nil {
			s.next[head.By] = new(head.Seq)
		}
		s.source, s.latest = head.By, s.next[head.By]
	}
	if head.Seq != *s.latest {
		run.Gaps = append(run.Gaps, Gap{Source: head.By, Want: *s.latest, Got: head.Seq})
	}
	*s.latest = head.Seq + 1
}
