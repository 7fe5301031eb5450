package predict

import (
	"fmt"
	"math"
	"strconv"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

// seconds is a time that prints for people, to the millisecond.
type seconds float64

func secondsOf(d cell.Duration) seconds { return seconds(cell.SecondsOf(d)) }

func (s seconds) rounded() cell.Seconds { return cell.Seconds(math.Round(float64(s)*1000)/1000 + 0) }

func (s seconds) number() string { return strconv.FormatFloat(float64(s.rounded()), 'f', -1, 64) }

func (s seconds) String() string { return s.number() + " s" }

// band is the range in which a time must lie.
type band struct{ lo, hi seconds }

func exactly(s seconds) band { return band{s, s} }

func upTo(s seconds) band { return band{0, s} }

// plus returns the band of a sum of times.
func (b band) plus(others ...band) band {
	for _, other := range others {
		b = band{b.lo + other.lo, b.hi + other.hi}
	}
	return b
}

func (b band) rounded() *cell.Band { return &cell.Band{Lo: b.lo.rounded(), Hi: b.hi.rounded()} }

// after makes b an edge of a window.
func (b band) after(ref cell.Ref) *cell.Edge { return &cell.Edge{From: ref, Band: *b.rounded()} }

func (b band) String() string {
	if b.lo.rounded() == b.hi.rounded() {
		return b.hi.String()
	}
	return fmt.Sprintf("%s to %s", b.lo.number(), b.hi)
}
