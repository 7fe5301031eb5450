package scan

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"github.com/go-json-experiment/json/jsontext"
)

// Outline is an object whose members are kept as text, but for one that can be of any size.
type Outline struct {
	*Sequence
	At    Position
	Parts map[string]Value
	// Ended is false while the scanner stands before the large member.
	Ended bool

	large, tooLarge string
	limit, size     int
}

// Outline enters an object. Its members, apart from the one named large, may take limit bytes.
func (s *Scanner) Outline(name, large string, limit int) (*Outline, error) {
	if _, err := s.Need(); err != nil {
		return nil, err
	}
	at := s.Position()
	members, err := s.object(name + ", which is a JSON object")
	tooLarge := fmt.Sprintf("apart from its %s, %s is larger than the limit of %d MiB", large, name, limit>>20)
	return &Outline{Sequence: members, At: at, Parts: map[string]Value{}, large: large, tooLarge: tooLarge, limit: limit}, err
}

// Read collects members until the object ends or the large one comes, which the caller must then consume.
func (o *Outline) Read() error {
	const overhead = 100 // about what it costs to keep a member, however short
	for {
		key, ok, err := o.key()
		if o.Ended = !ok; o.Ended {
			return err
		}
		if _, repeated := o.Parts[key]; repeated {
			return o.Errorf("the key %.80q comes twice", key)
		}
		if key == o.large {
			o.Parts[key] = Value{Text: []byte("[]")}
			return nil
		}
		part, err := o.value()
		if err != nil {
			return err
		}
		if err := Decode(part.Text, new(jsontext.Value)); err != nil {
			return part.Blame(err)
		}
		if o.size += len(key) + len(part.Text) + overhead; o.size > o.limit {
			return o.Errorf("%s", o.tooLarge)
		}
		o.Parts[key] = Value{bytes.Clone(part.Text), part.at}
	}
}

// Encode joins the parts again, with an empty list for the large one.
func (o *Outline) Encode() []byte {
	joined := Members{}
	for key, part := range o.Parts {
		joined[key] = part.Text
	}
	return joined.Encode()
}

// Spool sets the next value aside in a temporary file, and returns a Scanner of it that closes with s.
func (s *Scanner) Spool() (*Scanner, error) {
	if _, err := s.Need(); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp("", "labjudge-runs-")
	if err != nil {
		return nil, fmt.Errorf(`the record has "runs" before "cell", which needs a temporary file: %w`, err)
	}
	_ = os.Remove(file.Name()) // leaves nothing behind on a crash, where an open file can be removed
	s.cleanups = append(s.cleanups, func() { _, _ = file.Close(), os.Remove(file.Name()) })
	at := s.Position()
	if err := s.copyValue(file, MaxBytes); err != nil {
		return nil, err
	}
	// A space ends a value that has no closing bracket.
	if _, err := file.WriteString(" "); err != nil {
		return nil, err
	}
	spooled := newScanner(io.NewSectionReader(file, 0, MaxBytes+1), func() {}, at)
	s.cleanups = append(s.cleanups, spooled.Close)
	return spooled, nil
}
