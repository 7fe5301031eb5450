package scan

import "github.com/kubectl-lab/kubectl-lab/pkg/lines"

// slab hands out values from larger allocations.
type slab[T any] []T

func (s *slab[T]) of(value T) *T {
	if len(*s) == cap(*s) {
		*s = make([]T, 0, 256)
	}
	*s = append(*s, value)
	return &(*s)[len(*s)-1]
}

// hop decodes the rest of a "call" or "hangup" line, from the comma after its kind. A system has several for each request.
func (d *FastDecoder) hop(data []byte, i int, isCall bool) (line lines.Line, end int) {
	var call lines.Call
	var byCallee, reset, stamped bool
	for i < len(data) && data[i] == ',' {
		var key []byte
		if key, i = objectKey(data, i+1); i == declined || i == len(data) {
			return nil, 0
		}
		switch string(key) {
		case "t":
			call.T, i = number(data, i)
			stamped = true
		case "by":
			i = d.text(data, i, &call.By)
		case "seq":
			var seq int
			seq, i = positiveOrNull(data, i)
			call.Seq = uint64(seq)
		case "from":
			i = d.text(data, i, &call.From)
		case "to":
			i = d.text(data, i, &call.To)
		case "b":
			i = d.text(data, i, &call.Backend)
		case "in":
			i = d.text(data, i, &call.Within)
		case "age":
			call.Age, i = number(data, i)
		case "found":
			call.Found, i = true, literal(data, i, "true")
		case "idle":
			call.Idle, i = number(data, i)
		case "d":
			call.Duration, i = number(data, i)
		case "o":
			i = d.text(data, i, (*string)(&call.Outcome))
		case "u":
			call.Reused, i = true, literal(data, i, "true")
		case "taken":
			call.Taken, i = true, literal(data, i, "true")
		case "last":
			call.Last, i = number(data, i)
		case "more":
			call.More, i = positiveOrNull(data, i)
		case "dns":
			call.Lookup, i = true, literal(data, i, "true")
		case "callee":
			byCallee, i = true, literal(data, i, "true")
		case "reset":
			reset, i = true, literal(data, i, "true")
		default:
			i = declined
		}
		if i == declined {
			return nil, 0
		}
	}
	switch {
	case !stamped || i == len(data) || data[i] != '}':
		return nil, 0
	case isCall:
		return d.calls.of(call), i + 1
	}
	return d.hangups.of(lines.Hangup{Head: call.Head, Link: call.Link, ByCallee: byCallee, Reset: reset}), i + 1
}
