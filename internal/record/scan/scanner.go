// Package scan walks the JSON text of a record of any size, and decodes its lines. It knows no format's structure.
package scan

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// Position is a place in the text of a record. Both numbers count from 1, and a column counts bytes.
type Position struct {
	Line, column int
}

func (p Position) after(text []byte) Position {
	return p.afterLines(text, bytes.Count(text, []byte{'\n'}))
}

func (p Position) afterLines(text []byte, newlines int) Position {
	if newlines == 0 {
		return Position{p.Line, p.column + len(text)}
	}
	return Position{p.Line + newlines, len(text) - bytes.LastIndexByte(text, '\n')}
}

// Blame gives an error this place.
func (p Position) Blame(err error) error {
	return fmt.Errorf("line %d, column %d: %w", p.Line, p.column, err)
}

// ErrCutOff is the cause when the input is sound as far as it goes.
var ErrCutOff = errors.New("the record is cut off here")

// Value is the text of one JSON value and its place.
type Value struct {
	Text []byte
	at   Position
}

// Blame places an error that came of decoding the value.
func (v Value) Blame(err error) error {
	if err == nil {
		return nil
	}
	at := v.at
	if inner, ok := errors.AsType[*offsetError](err); ok {
		at = at.after(v.Text[:min(inner.offset, len(v.Text))])
	}
	return at.Blame(err)
}

// Scanner walks the structure of JSON text of any size. It finds where values
// begin and end, and leaves their insides to the decoders.
type Scanner struct {
	blocks *blocks
	block  *block
	// at is the next byte of the block, and span the first of its spans that may lie ahead.
	at, span int
	// place is the position of the block's byte counted, which trails at.
	place   Position
	counted int
	scratch bytes.Buffer
	// RunLines counts the lines of the run being read, of every kind. The caller resets it.
	RunLines int
	cleanups []func()
}

func newScanner(input io.Reader, release func(), start Position) *Scanner {
	s := &Scanner{blocks: readBlocks(input, release), place: start}
	s.block, s.cleanups = s.blocks.next(), []func(){s.blocks.close}
	return s
}

// Close stops reading ahead.
func (s *Scanner) Close() {
	for _, cleanup := range s.cleanups {
		cleanup()
	}
	s.cleanups = nil
}

// Position returns that of the next byte.
func (s *Scanner) Position() Position {
	s.place, s.counted = s.place.after(s.block.data[s.counted:s.at]), s.at
	return s.place
}

// Errorf returns an error at the next byte.
func (s *Scanner) Errorf(format string, args ...any) error {
	return s.Position().Blame(fmt.Errorf(format, args...))
}

// advance moves on from a block that is used up. It returns io.EOF at the proper end.
func (s *Scanner) advance() error {
	switch err := s.block.err; {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return s.Errorf("%w", ErrCutOff)
	case errors.Is(err, io.EOF):
		return io.EOF
	case err != nil:
		return s.Errorf("%w", err)
	}
	if s.counted == 0 {
		s.place = s.place.afterLines(s.block.data, s.block.newlines)
	} else {
		s.Position()
	}
	blockPool.Put(s.block)
	s.block, s.at, s.span, s.counted = s.blocks.next(), 0, 0, 0
	return nil
}

// Peek returns the next byte that is not white space, or io.EOF.
func (s *Scanner) Peek() (byte, error) {
	if spans := s.block.spans; s.span+1 < len(spans) && spans[s.span].end == s.at && spans[s.span+1].adjoins {
		s.at = spans[s.span+1].start
		return '{', nil
	}
	for skipped := 0; skipped <= MaxLineBytes; {
		from := s.at
		if s.at = skipSpace(s.block.data, from); s.at < len(s.block.data) {
			return s.block.data[s.at], nil
		}
		skipped += s.at - from
		if err := s.advance(); err != nil {
			return 0, err
		}
	}
	return 0, s.Errorf("white space goes on for more than the limit of %d MiB", MaxLineBytes>>20)
}

// Need is peek for where the input may not end.
func (s *Scanner) Need() (byte, error) {
	c, err := s.Peek()
	if errors.Is(err, io.EOF) {
		err = s.Errorf("%w", ErrCutOff)
	}
	return c, err
}

// expect consumes one of the given bytes.
func (s *Scanner) expect(choices, what string) (byte, error) {
	c, err := s.Need()
	if err != nil {
		return 0, err
	}
	if strings.IndexByte(choices, c) < 0 {
		return 0, s.Errorf("expected %s, but found %q", what, s.Excerpt())
	}
	s.at++
	return c, nil
}

// Excerpt quotes what comes next.
func (s *Scanner) Excerpt() []byte {
	text, _, _ := bytes.Cut(s.block.data[s.at:min(s.at+20, len(s.block.data))], []byte{'\n'})
	return text
}

// Sequence steps through the items of a list or the members of an object.
type Sequence struct {
	*Scanner
	closer byte
	begun  bool
}

// List enters a list.
func (s *Scanner) List(name string) (*Sequence, error) {
	_, err := s.expect("[", "a list for "+name)
	return &Sequence{Scanner: s, closer: ']'}, err
}

func (s *Scanner) object(name string) (*Sequence, error) {
	_, err := s.expect("{", name)
	return &Sequence{Scanner: s, closer: '}'}, err
}

// More consumes a comma or the closing bracket, and reports whether an item follows.
func (q *Sequence) More() (bool, error) {
	c, err := q.Need()
	switch {
	case err != nil:
		return false, err
	case c == q.closer:
		q.at++
		return false, nil
	case !q.begun:
		q.begun = true
	case c == ',':
		q.at++
	default:
		return false, q.Errorf("bad JSON: expected ',' or %q, but found %q", q.closer, q.Excerpt())
	}
	return true, nil
}

// key returns the name of the next member. At the end of the object, ok is false.
func (q *Sequence) key() (name string, ok bool, err error) {
	if ok, err = q.More(); !ok {
		return "", false, err
	}
	if c, err := q.Need(); err == nil && c != '"' {
		return "", false, q.Errorf("bad JSON: expected a key in double quotes, but found %q", q.Excerpt())
	}
	v, err := q.value()
	if err == nil {
		err = v.Blame(Decode(v.Text, &name))
	}
	if err == nil {
		_, err = q.expect(":", "a colon after the key")
	}
	return name, err == nil, err
}

// Decoded consumes the lines that a worker has decoded, if they start at the next byte and are
// separated as the caller's are. They are all requests or all others, and the slices are valid until the next call on s.
func (s *Scanner) Decoded(separator byte) ([]lines.Request, []lines.Line, error) {
	spans := s.block.spans
	for s.span < len(spans) && spans[s.span].start < s.at {
		s.span++
	}
	if s.span == len(spans) {
		return nil, nil, nil
	}
	next := &spans[s.span]
	if next.start != s.at || next.separator != separator && next.to-next.from > 1 {
		return nil, nil, nil
	}
	if s.at = next.end; next.kind == fastOther {
		return nil, s.block.others[next.from:next.to], s.count(next.to - next.from)
	}
	return s.block.requests[next.from:next.to], nil, s.count(next.to - next.from)
}

// Line consumes one line that the general decoder must read.
func (s *Scanner) Line() (Value, error) {
	if err := s.count(1); err != nil {
		return Value{}, err
	}
	return s.value()
}

func (s *Scanner) count(n int) error {
	if s.RunLines += n; s.RunLines > maxRunLines {
		return s.Errorf("a run has more than the limit of %d million lines", maxRunLines/1_000_000)
	}
	return nil
}

// value consumes the next value. Its text is valid until the next call on s.
func (s *Scanner) value() (Value, error) {
	if _, err := s.Need(); err != nil {
		return Value{}, err
	}
	v := Value{at: s.Position()}
	s.scratch.Reset()
	err := s.copyValue(&s.scratch, MaxLineBytes)
	if v.Text = s.scratch.Bytes(); err != nil {
		// A lost quote or bracket makes a value run on. The loss is the fault to report.
		if syntax := checkPrefix(v.Text); syntax != nil {
			return Value{}, v.Blame(syntax)
		}
	}
	return v, err
}

// debris is what an editor, a crash or half a UTF-16 unit leaves at a cut.
const debris = " \t\r\n\x00\ufffd"

// EndsInDebris consumes debris, and reports whether nothing else is left.
func (s *Scanner) EndsInDebris() bool {
	for range MaxLineBytes / blockSize {
		if len(bytes.TrimLeft(s.block.data[s.at:], debris)) > 0 {
			break
		}
		s.at = len(s.block.data)
		if err := s.advance(); err != nil {
			return errors.Is(err, io.EOF) || errors.Is(err, ErrCutOff)
		}
	}
	return false
}

// checkPrefix tests that text could be the start of a JSON value.
func checkPrefix(text []byte) error {
	text = bytes.TrimRight(text, debris)
	_, err := jsontext.NewDecoder(bytes.NewBuffer(text), tolerant).ReadValue()
	if err == nil || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return nil
	}
	return reword(err)
}

// copyValue writes the value at the next byte to out, and consumes it.
func (s *Scanner) copyValue(out io.Writer, limit int64) error {
	var extent valueExtent
	for size := int64(0); ; {
		n, complete := extent.scan(s.block.data[s.at:])
		if _, err := out.Write(s.block.data[s.at : s.at+n]); err != nil {
			return err
		}
		s.at += n
		switch size += int64(n); {
		case extent.depth > maxDepth:
			return s.Errorf("lists and objects nest deeper than the limit of %d", maxDepth)
		case size > limit:
			return s.Errorf("a line or value is longer than the limit of %d MiB", limit>>20)
		case complete && size == 0:
			return s.Errorf("bad JSON: expected a value, but found %q", s.Excerpt())
		case complete:
			return nil
		}
		if err := s.advance(); errors.Is(err, io.EOF) {
			return s.Errorf("%w", ErrCutOff)
		} else if err != nil {
			return err
		}
	}
}

// valueExtent finds the end of a value that comes in pieces, by its brackets and quotes alone.
type valueExtent struct {
	depth             int
	inString, escaped bool
}

func (e *valueExtent) scan(data []byte) (n int, complete bool) {
	for i, c := range data {
		switch {
		case e.escaped:
			e.escaped = false
		case e.inString:
			if e.escaped, e.inString = c == '\\', c != '"'; !e.inString && e.depth == 0 {
				return i + 1, true
			}
		case c == '"':
			e.inString = true
		case c == '{' || c == '[':
			if e.depth++; e.depth > maxDepth {
				return i, false
			}
		case e.depth == 0 && (c == '}' || c == ']' || c == ',' || isSpace(c)):
			return i, true
		case c == '}' || c == ']':
			if e.depth--; e.depth == 0 {
				return i + 1, true
			}
		}
	}
	return len(data), false
}
