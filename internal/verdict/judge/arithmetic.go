package judge

import (
	"math"
	"strconv"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

// The judge's tolerances, in milliseconds.
const (
	// Noise is the tolerance on each limit of a window or a band.
	Noise = 100.0
	// slack is how early the last failure of a certain window may come.
	slack = 250.0
	// rulesAllowance is added to a band's high limit for the time of a rule change.
	rulesAllowance = 50.0
)

// widening is the share by which a band grows for the test of the median.
const widening = 0.05

// arithmetic settles ties. It is the one place where formats are judged differently on equal numbers.
//
// In our format a value that meets a limit is inside it. The reference lets the
// residue of binary64 decide, so that 0.8 lies outside 0.7 + 0.1, and it rounds
// halves toward +infinity. Its records keep those verdicts.
type arithmetic struct {
	raw bool
}

func arithmeticOf(header *record.Header) arithmetic { return arithmetic{header.Policy.RawArithmetic} }

// atMost is a <= b, for two stamps or two times in seconds.
func (m arithmetic) atMost(a, b float64) bool {
	if m.raw {
		return a <= b
	}
	const residue = 5e-7 // under the resolution of stamps (1 ns) and of rounded times (1 ms)
	return a <= b+residue
}

// seconds rounds milliseconds to a whole number, and converts them.
func (m arithmetic) seconds(ms float64) Seconds {
	whole := math.Round(ms)
	if m.raw && ms-whole == 0.5 {
		whole++
	}
	if whole == 0 {
		return 0 // never the negative zero
	}
	const finite = 1e300 // JSON has no infinity, which two absurd stamps can differ by
	return Seconds(max(-finite, min(finite, whole)) / 1000)
}

func (m arithmetic) inBand(v Seconds, band cell.Band) bool {
	return m.atMost(float64(band.Lo)-Noise/1000, float64(v)) && m.atMost(float64(v), float64(band.Hi)+Noise/1000)
}

func (m arithmetic) inRulesBand(v Seconds, band cell.Band) bool {
	band.Hi += rulesAllowance / 1000
	return m.inBand(v, band)
}

// after returns the stamp that lies some seconds after another. The conversion
// keeps the compiler from fusing the product into the sum, which rounds differently.
func after(stamp float64, seconds cell.Seconds) float64 {
	return stamp + float64(float64(seconds)*1000)
}

// milliseconds converts by moving the decimal point, so 1.005 s is exactly 1005 ms.
func milliseconds(seconds float64) float64 {
	digits, exponent, _ := strings.Cut(strconv.FormatFloat(seconds, 'e', -1, 64), "e")
	power, _ := strconv.Atoi(exponent)
	ms, _ := strconv.ParseFloat(digits+"e"+strconv.Itoa(power+3), 64)
	return ms
}
