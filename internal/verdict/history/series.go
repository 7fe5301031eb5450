package history

import (
	"cmp"
	"math"
	"slices"
	"sort"
)

// Never is the stamp of what did not happen. It is later than any other.
const Never = math.MaxFloat64

// WatchLag is how late, in milliseconds, the watcher may stamp a change on a busy machine.
const WatchLag = 500

// Happened reports whether a stamp is not Never.
func Happened(t float64) bool { return t != Never }

// Stamps are the times at which something happened, in order.
type Stamps []float64

// Next returns the first stamp from t on, or Never.
func (s Stamps) Next(t float64) float64 {
	if i := sort.SearchFloat64s(s, t); i < len(s) {
		return s[i]
	}
	return Never
}

// Last returns the latest stamp up to t, or Never.
func (s Stamps) Last(t float64) float64 {
	if i := sort.Search(len(s), func(i int) bool { return s[i] > t }); i > 0 {
		return s[i-1]
	}
	return Never
}

// Span is a stretch of time. It ends Never if it outlasts the run.
type Span struct{ From, To float64 }

// Spans are in order, and none overlaps another.
type Spans []Span

// begin opens a span, unless one is open. Calls of begin and end must come in order of time.
func (s *Spans) begin(t float64) {
	if n := len(*s); n == 0 || (*s)[n-1].To <= t {
		*s = append(*s, Span{t, Never})
	}
}

// end closes the open span, if there is one.
func (s *Spans) end(t float64) {
	if n := len(*s); n > 0 && !Happened((*s)[n-1].To) {
		(*s)[n-1].To = t
	}
}

// set begins or ends a span.
func (s *Spans) set(t float64, on bool) {
	if on {
		s.begin(t)
	} else {
		s.end(t)
	}
}

// Latest returns the last span that had begun by t, or nil.
func (s Spans) Latest(t float64) *Span {
	if i := sort.Search(len(s), func(i int) bool { return s[i].From > t }); i > 0 {
		return &s[i-1]
	}
	return nil
}

// During returns the last span that overlaps the time between two stamps, or nil.
func (s Spans) During(from, to float64) *Span {
	if found := s.Latest(to); found != nil && found.To >= from {
		return found
	}
	return nil
}

// extend moves the end of each span to that of any other that it falls in, but not beyond the start of the next.
func (s Spans) extend(others Spans) {
	for i := range s {
		if other := others.During(s[i].To, s[i].To); other != nil {
			if s[i].To = other.To; i+1 < len(s) {
				s[i].To = min(other.To, s[i+1].From)
			}
		}
	}
}

// entry returns the value under a key, which it first makes if there is none.
func entry[K comparable, V any](m map[K]*V, key K) *V {
	if m[key] == nil {
		m[key] = new(V)
	}
	return m[key]
}

func sortBy[T any](items []T, stamp func(T) float64) {
	slices.SortStableFunc(items, func(a, b T) int { return cmp.Compare(stamp(a), stamp(b)) })
}

// fill sets a field that has no value yet.
func fill[T comparable](field *T, value T) {
	*field = cmp.Or(*field, value)
}
