package record

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/kubectl-lab/kubectl-lab/internal/record/scan"
)

// MaxLineBytes bounds one line.
const MaxLineBytes = scan.MaxLineBytes

// Frame is what a record holds around its runs. It is complete once they are all read.
type Frame struct {
	Header *Header
	// Stored is the verdict that the record holds, if any.
	Stored json.RawMessage
	// Cut is the run inside which the record ends, if it does.
	Cut *Run
	// Warnings says what was lost of the record.
	Warnings []string
}

// Stream returns the next complete run of a record, or io.EOF. It fills the empty slices of room.
type Stream func(room *Run) (*Run, error)

// Read streams the runs that follow a header in our format.
func Read(header *scan.Outline, frame *Frame) (Stream, error) {
	a := &Assembler{}
	if _, err := a.Add(header.Encode()); err != nil {
		return nil, header.At.Blame(err)
	}
	frame.Header = a.Header
	return func(room *Run) (*Run, error) {
		err := a.readRun(header.Scanner, room)
		cut, line := errors.Is(err, scan.ErrCutOff), header.Position().Line
		switch {
		case !cut && !errors.Is(err, io.EOF):
			return a.Run, err
		case a.Open:
			frame.Cut = a.Run
			frame.Warnings = []string{fmt.Sprintf("The record is cut off at line %d, inside a run. Only its complete runs are judged.", line)}
		case cut:
			frame.Warnings = []string{fmt.Sprintf("The record is cut off at line %d. Its complete runs are judged.", line)}
		}
		frame.Stored = a.Verdict
		return nil, io.EOF
	}, nil
}

func (a *Assembler) readRun(in *scan.Scanner, room *Run) error {
	for in.RunLines = 0; ; {
		if c, err := in.Peek(); err != nil {
			return err
		} else if c != '{' {
			err := in.Errorf("expected a line, which is a JSON object, but found %q", in.Excerpt())
			if in.EndsInDebris() {
				err = scan.ErrCutOff
			}
			return err
		}
		if a.Open {
			requests, others, err := in.Decoded(0)
			if err != nil {
				return err
			}
			for i := range requests {
				a.sequences.note(&requests[i].Head, a.Run)
			}
			for _, line := range others {
				a.keep(line)
			}
			if a.Run.AddRequests(requests); len(requests)+len(others) > 0 {
				continue
			}
		}
		line, err := in.Line()
		if err != nil {
			return err
		}
		switch step, err := a.Add(line.Text); {
		case err != nil || step == RunEnded:
			return line.Blame(err)
		case step == RunStarted:
			a.Run.Requests, a.Run.Lines = room.Requests, room.Lines
		}
	}
}
