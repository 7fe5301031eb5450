package scan

import (
	"bytes"
	"encoding/binary"
	"strconv"
	"unicode/utf8"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

type fastKind uint8

const (
	fastNone fastKind = iota
	fastRequest
	// fastOther is a line that the run points to, where a request is copied into it.
	fastOther
)

// FastDecoder decodes "req", "conn", "call" and "hangup" lines without reflection and
// almost without allocation. It reports no errors: it declines whatever it is not sure
// of, and the general decoder then accepts or refuses that. A fuzz test holds
// the two to the same results. Its functions take an index into the data and
// return the index after what they read, or declined.
type FastDecoder struct {
	// known holds recent strings by a hash of their encoded form. The same few names fill a record.
	known       [512]struct{ encoded, text string }
	connections slab[lines.Connection]
	calls       slab[lines.Call]
	hangups     slab[lines.Hangup]
}

const declined = -1

// The keys that a line must have, as bits.
const (
	hasStamp = 1 << iota
	hasOutcome
	hasClient
	hasNode
)

// Line returns a whole line, or nil if the general decoder must read it.
func (d *FastDecoder) Line(data []byte, request *lines.Request) lines.Line {
	if line, end := d.line(data, 0, request); data[0] == '{' && end == len(data) {
		return line
	}
	return nil
}

// line decodes the object at data[i], or gives nil. A request goes into r, which must be zero.
func (d *FastDecoder) line(data []byte, i int, r *lines.Request) (line lines.Line, end int) {
	if end := literal(data, i, `{"ev":"call"`); end != declined {
		return d.hop(data, end, true)
	} else if end := literal(data, i, `{"ev":"hangup"`); end != declined {
		return d.hop(data, end, false)
	}
	var kind fastKind
	var node, from string
	has := 0
	for {
		var key []byte
		if i++; i+4 < len(data) && data[i] == '"' && data[i+2] == '"' && data[i+3] == ':' && data[i+1] >= 'a' && data[i+1] <= 'z' {
			key, i = data[i+1:i+2], i+4
		} else if key, i = objectKey(data, i); i == declined {
			return nil, 0
		}
		if i = skipSpace(data, i); i == len(data) {
			return nil, 0
		}
		switch string(key) {
		case "ev":
			kind, i = lineKind(data, i)
		case "t":
			r.T, i = number(data, i)
			has |= hasStamp
		case "d":
			r.Duration, i = number(data, i)
		case "o":
			i = d.text(data, i, (*string)(&r.Outcome))
			has |= hasOutcome
		case "p":
			i = d.text(data, i, &r.Client)
			has |= hasClient
		case "n":
			i = d.text(data, i, &r.Node)
			has |= hasNode
		case "b":
			i = d.text(data, i, &r.Backend)
		case "lp":
			r.LocalPort, i = positiveOrNull(data, i)
		case "e":
			i = d.text(data, i, &r.Error)
		case "r":
			r.Resent, i = positiveOrNull(data, i)
		case "u":
			r.Reused, i = true, literal(data, i, "true")
		case "c":
			r.Connect, i = number(data, i)
		case "late":
			r.Late, i = number(data, i)
		case "by":
			i = d.text(data, i, &r.By)
		case "seq":
			var seq int
			seq, i = positiveOrNull(data, i)
			r.Seq = uint64(seq)
		case "node":
			i = d.text(data, i, &node)
		case "from": // it differs on every line, so it is not worth remembering
			var encoded []byte
			if encoded, i = quoted(data, i); i != declined {
				from, i = unquote(encoded, i)
			}
		case "to":
			i = d.text(data, i, &r.To)
		case "q":
			i = d.text(data, i, &r.Name)
		case "cache":
			i = d.text(data, i, (*string)(&r.Cache))
		default:
			i = d.skipScalar(data, i)
		}
		if i == declined {
			return nil, 0
		}
		if i = skipSpace(data, i); i == len(data) || data[i] != ',' {
			break
		}
	}
	switch {
	case i == len(data) || data[i] != '}':
	case kind == fastRequest && has == hasStamp|hasOutcome|hasClient|hasNode:
		return r, i + 1
	case kind == fastOther && has&hasStamp != 0:
		return d.connections.of(lines.Connection{Head: r.Head, Node: node, From: from, Backend: r.To}), i + 1
	}
	return nil, 0
}

func isSpace(c byte) bool { return c <= ' ' && (c == ' ' || c == '\n' || c == '\r' || c == '\t') }

func skipSpace(data []byte, i int) int {
	for i < len(data) && isSpace(data[i]) {
		i++
	}
	return i
}

// objectKey reads a key of printable ASCII with no escape, and its colon.
func objectKey(data []byte, i int) ([]byte, int) {
	if i = skipSpace(data, i); i == len(data) || data[i] != '"' {
		return nil, declined
	}
	start := i + 1
	for i = start; i < len(data) && data[i] != '"'; i++ {
		if c := data[i]; c < ' ' || c == '\\' || c >= utf8.RuneSelf {
			return nil, declined
		}
	}
	colon := skipSpace(data, i+1)
	if colon >= len(data) || data[colon] != ':' {
		return nil, declined
	}
	return data[start:i], colon + 1
}

func literal(data []byte, i int, want string) int {
	if end := i + len(want); end <= len(data) && string(data[i:end]) == want {
		return end
	}
	return declined
}

func lineKind(data []byte, i int) (fastKind, int) {
	if end := literal(data, i, `"req"`); end != declined {
		return fastRequest, end
	}
	return fastOther, literal(data, i, `"conn"`)
}

// quoted returns a string as it is encoded, quotes included. It declines the
// empty string, to which the reference's format gives a meaning of its own.
func quoted(data []byte, i int) ([]byte, int) {
	if data[i] != '"' {
		return nil, declined
	}
	for end := i + 1; ; {
		length := bytes.IndexByte(data[end:], '"')
		if length < 0 || length == 0 && end == i+1 {
			return nil, declined
		}
		// After an escaped backslash this runs on too far, and unquote declines the result.
		if end += length + 1; data[end-2] != '\\' {
			return data[i:end], end
		}
	}
}

func unquote(encoded []byte, end int) (string, int) {
	for _, c := range encoded {
		if c < ' ' || c == '\\' || c >= utf8.RuneSelf {
			var text string
			if Decode(encoded, &text) != nil {
				return "", declined
			}
			return text, end
		}
	}
	return string(encoded[1 : len(encoded)-1]), end
}

func (d *FastDecoder) text(data []byte, i int, into *string) int {
	encoded, end := quoted(data, i)
	if end == declined {
		return declined
	}
	hash := uint64(len(encoded)) + uint64(encoded[1])<<8
	if len(encoded) > 8 { // names differ at their ends
		hash += binary.LittleEndian.Uint64(encoded[len(encoded)-9:])
	}
	const golden = 0x9e3779b97f4a7c15
	slot := &d.known[hash*golden>>55]
	if slot.encoded != string(encoded) {
		text, checked := unquote(encoded, end)
		if checked == declined {
			return declined
		}
		slot.encoded, slot.text = string(encoded), text
	}
	*into = slot.text
	return end
}

func (d *FastDecoder) skipScalar(data []byte, i int) int {
	switch data[i] {
	case '"':
		return d.text(data, i, new(string))
	case 't':
		return literal(data, i, "true")
	case 'f':
		return literal(data, i, "false")
	case 'n':
		return literal(data, i, "null")
	}
	_, i = number(data, i)
	return i
}

// digits appends the decimal digits at data[i] to value, which may overflow.
func digits(data []byte, i int, value uint64) (uint64, int) {
	for ; uint(i) < uint(len(data)) && data[i]-'0' <= 9; i++ {
		value = value*10 + uint64(data[i]-'0')
	}
	return value, i
}

// positiveOrNull declines zero, which the reference's format tells from null.
func positiveOrNull(data []byte, i int) (int, int) {
	if data[i] == 'n' {
		return 0, literal(data, i, "null")
	}
	value, end := digits(data, i, 0)
	if end == i || end-i > 9 || data[i] == '0' {
		return 0, declined
	}
	return int(value), end
}

var powersOfTen = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18}

// number reads a plain decimal. It declines a sign, and its caller an exponent.
func number(data []byte, start int) (float64, int) {
	mantissa, end := digits(data, start, 0)
	if end == start || data[start] == '0' && end > start+1 {
		return 0, declined
	}
	decimals := 0
	if end < len(data) && data[end] == '.' {
		point := end
		mantissa, end = digits(data, point+1, mantissa)
		if decimals = end - point - 1; decimals == 0 {
			return 0, declined
		}
	}
	// Both operands are exact, so the one division rounds correctly.
	if end-start <= len(powersOfTen) && mantissa < 1<<53 {
		return float64(int64(mantissa)) / powersOfTen[decimals], end
	}
	value, err := strconv.ParseFloat(string(data[start:end]), 64)
	if err != nil || value > maxNumber {
		return 0, declined
	}
	return value, end
}
