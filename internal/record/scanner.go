package record

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// position is a place in the text of a record. Both numbers count from 1, and a column counts bytes.
type position struct {
	line, column int
}

func (p position) after(text []byte) position {
	return p.afterLines(text, bytes.Count(text, []byte{'\n'}))
}

func (p position) afterLines(text []byte, newlines int) position {
	if newlines == 0 {
		return position{p.line, p.column + len(text)}
	}
	return position{p.line + newlines, len(text) - bytes.LastIndexByte(text, '\n')}
}

// positionError is a fault with its place.
type positionError struct {
	position
	cause error
}

func (e *positionError) Error() string {
	return fmt.Sprintf("line %d, column %d: %v", e.line, e.column, e.cause)
}

func (e *positionError) Unwrap() error { return e.cause }

// errCutOff is the cause when the input is sound as far as it goes.
var errCutOff = errors.New("the record is cut off here")

// value is the text of one JSON value and its place.
type value struct {
	text []byte
	at   position
}

// blame places an error that came of decoding the value.
func (v value) blame(err error) error {
	if err == nil {
		return nil
	}
	at := v.at
	if inner, ok := errors.AsType[*offsetError](err); ok {
		at = at.after(v.text[:min(inner.offset, len(v.text))])
	}
	return &positionError{at, err}
}

// scanner walks the structure of JSON text of any size. It finds where values
// begin and end, and leaves their insides to the decoders.
type scanner struct {
	blocks *blocks
	block  *block
	// at is the next byte of the block, and span the first of its spans that may lie ahead.
	at, span int
	// place is the position of the block's byte counted, which trails at.
	place   position
	counted int
	scratch bytes.Buffer
}

func newScanner(input io.Reader, release func(), start position) *scanner {
	s := &scanner{blocks: readBlocks(input, release), place: start}
	s.block = s.blocks.next()
	return s
}

func (s *scanner) position() position {
	s.place, s.counted = s.place.after(s.block.data[s.counted:s.at]), s.at
	return s.place
}

func (s *scanner) errorf(format string, args ...any) error {
	return &positionError{s.position(), fmt.Errorf(format, args...)}
}

// advance moves on from a block that is used up. It returns io.EOF at the proper end.
func (s *scanner) advance() error {
	switch err := s.block.err; {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return s.errorf("%w", errCutOff)
	case errors.Is(err, io.EOF):
		return io.EOF
	case err != nil:
		return s.errorf("%w", err)
	}
	if s.counted == 0 {
		s.place = s.place.afterLines(s.block.data, s.block.newlines)
	} else {
		s.position()
	}
	blockPool.Put(s.block)
	s.block, s.at, s.span, s.counted = s.blocks.next(), 0, 0, 0
	return nil
}

// peek returns the next byte that is not white space, or io.EOF.
func (s *scanner) peek() (byte, error) {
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
	return 0, s.errorf("white space goes on for more than the limit of %d MiB", MaxLineBytes>>20)
}

// need is peek for where the input may not end.
func (s *scanner) need() (byte, error) {
	c, err := s.peek()
	if errors.Is(err, io.EOF) {
		err = s.errorf("%w", errCutOff)
	}
	return c, err
}

// expect consumes one of the given bytes.
func (s *scanner) expect(choices, what string) (byte, error) {
	c, err := s.need()
	if err != nil {
		return 0, err
	}
	if strings.IndexByte(choices, c) < 0 {
		return 0, s.errorf("expected %s, but found %q", what, s.excerpt())
	}
	s.at++
	return c, nil
}

func (s *scanner) excerpt() []byte {
	text, _, _ := bytes.Cut(s.block.data[s.at:min(s.at+20, len(s.block.data))], []byte{'\n'})
	return text
}

// sequence steps through the items of a list or the members of an object.
type sequence struct {
	*scanner
	closer byte
	begun  bool
}

func (s *scanner) list(name string) (*sequence, error) {
	_, err := s.expect("[", "a list for "+name)
	return &sequence{scanner: s, closer: ']'}, err
}

func (s *scanner) object(name string) (*sequence, error) {
	_, err := s.expect("{", name+", which is a JSON object")
	return &sequence{scanner: s, closer: '}'}, err
}

// more consumes a comma or the closing bracket, and reports whether an item follows.
func (q *sequence) more() (bool, error) {
	c, err := q.need()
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
		return false, q.errorf("bad JSON: expected ',' or %q, but found %q", q.closer, q.excerpt())
	}
	return true, nil
}

// key returns the name of the next member. At the end of the object, ok is false.
func (q *sequence) key() (name string, ok bool, err error) {
	if ok, err = q.more(); !ok {
		return "", false, err
	}
	if c, err := q.need(); err == nil && c != '"' {
		return "", false, q.errorf("bad JSON: expected a key in double quotes, but found %q", q.excerpt())
	}
	v, err := q.value()
	if err == nil {
		err = v.blame(decode(v.text, &name))
	}
	if err == nil {
		_, err = q.expect(":", "a colon after the key")
	}
	return name, err == nil, err
}

// decoded consumes the span of lines that starts at the next byte, if there is
// one and its lines are separated as the caller's are. It is valid until the next call on s.
func (s *scanner) decoded(separator byte) *span {
	spans := s.block.spans
	for s.span < len(spans) && spans[s.span].start < s.at {
		s.span++
	}
	if s.span == len(spans) {
		return nil
	}
	next := &spans[s.span]
	if next.start != s.at || next.separator != separator && next.to-next.from > 1 {
		return nil
	}
	s.at = next.end
	return next
}

// value consumes the next value. Its text is valid until the next call on s.
func (s *scanner) value() (value, error) {
	if _, err := s.need(); err != nil {
		return value{}, err
	}
	v := value{at: s.position()}
	s.scratch.Reset()
	err := s.copyValue(&s.scratch, MaxLineBytes)
	if v.text = s.scratch.Bytes(); err != nil {
		// A lost quote or bracket makes a value run on. The loss is the fault to report.
		if syntax := checkPrefix(v.text); syntax != nil {
			return value{}, v.blame(syntax)
		}
	}
	return v, err
}

// debris is what an editor, a crash or half a UTF-16 unit leaves at a cut.
const debris = " \t\r\n\x00\ufffd"

// endsInDebris consumes debris, and reports whether nothing else is left.
func (s *scanner) endsInDebris() bool {
	for range MaxLineBytes / blockSize {
		if len(bytes.TrimLeft(s.block.data[s.at:], debris)) > 0 {
			break
		}
		s.at = len(s.block.data)
		if err := s.advance(); err != nil {
			return errors.Is(err, io.EOF) || errors.Is(err, errCutOff)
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
func (s *scanner) copyValue(out io.Writer, limit int64) error {
	var extent valueExtent
	for size := int64(0); ; {
		n, complete := extent.scan(s.block.data[s.at:])
		if _, err := out.Write(s.block.data[s.at : s.at+n]); err != nil {
			return err
		}
		s.at += n
		switch size += int64(n); {
		case extent.depth > maxDepth:
			return s.errorf("lists and objects nest deeper than the limit of %d", maxDepth)
		case size > limit:
			return s.errorf("a line or value is longer than the limit of %d MiB", limit>>20)
		case complete && size == 0:
			return s.errorf("bad JSON: expected a value, but found %q", s.excerpt())
		case complete:
			return nil
		}
		if err := s.advance(); errors.Is(err, io.EOF) {
			return s.errorf("%w", errCutOff)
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
