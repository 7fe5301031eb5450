package explain

import (
	"cmp"
	"math"
	"slices"
	"sort"
)

// never is the stamp of what did not happen. It is later than any other.
const never = math.MaxFloat64

// skew, in milliseconds, is how much later than its effect an event may be
// stamped: a process closes its sockets before the kernel reports its exit.
const skew = 50

func happened(t float64) bool { return t != never }

// stamps are the times at which something happened, in order.
type stamps []float64

// next returns the first stamp from t on, or never.
func (s stamps) next(t float64) float64 {
	if i := sort.SearchFloat64s(s, t); i < len(s) {
		return s[i]
	}
	return never
}

// last returns the latest stamp up to t, or never.
func (s stamps) last(t float64) float64 {
	if i := sort.Search(len(s), func(i int) bool { return s[i] > t }); i > 0 {
		return s[i-1]
	}
	return never
}

// span is a stretch of time. It ends never if it outlasts the run.
type span struct{ from, to float64 }

// spans are in order, and none overlaps another.
type spans []span

// begin opens a span, unless one is open. Calls of begin and end must come in order of time.
func (s *spans) begin(t float64) {
	if n := len(*s); n == 0 || (*s)[n-1].to <= t {
		*s = append(*s, span{t, never})
	}
}

// end closes the open span, if there is one.
func (s *spans) end(t float64) {
	if n := len(*s); n > 0 && !happened((*s)[n-1].to) {
		(*s)[n-1].to = t
	}
}

// set begins or ends a span.
func (s *spans) set(t float64, on bool) {
	if on {
		s.begin(t)
	} else {
		s.end(t)
	}
}

// latest returns the last span that had begun by t, or nil.
func (s spans) latest(t float64) *span {
	if i := sort.Search(len(s), func(i int) bool { return s[i].from > t }); i > 0 {
		return &s[i-1]
	}
	return nil
}

// during returns the last span that overlaps the time between two stamps, or nil.
func (s spans) during(from, to float64) *span {
	if found := s.latest(to); found != nil && found.to >= from {
		return found
	}
	return nil
}

// extend moves the end of each span to that of any other that it falls in, but not beyond the start of the next.
func (s spans) extend(others spans) {
	for i := range s {
		if other := others.during(s[i].to, s[i].to); other != nil {
			if s[i].to = other.to; i+1 < len(s) {
				s[i].to = min(other.to, s[i+1].from)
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
