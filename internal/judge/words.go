package judge

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/kubectl-lab/kubectl-lab/internal/cell"
)

// Decimal writes x with at most four decimals and with commas for thousands.
func Decimal(x float64) string {
	text := strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(x, 'f', 4, 64), "0"), ".")
	if text == "-0" {
		return "0"
	}
	end := len(text)
	if point := strings.IndexByte(text, '.'); point >= 0 {
		end = point
	}
	for end -= 3; end > 0 && text[end-1] != '-'; end -= 3 {
		text = text[:end] + "," + text[end:]
	}
	return text
}

// Plural writes a count with its noun, as in "1 run" and "1,200 requests".
func Plural(n int, noun string) string { return plural(float64(n), noun) }

func plural(n float64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return Decimal(n) + " " + noun + "s"
}

// sentence gives a clause its capital and its full stop.
func sentence(clause string) string {
	if clause == "" {
		return ""
	}
	first, size := utf8.DecodeRuneInString(clause)
	return string(unicode.ToUpper(first)) + strings.TrimSuffix(clause[size:], ".") + "."
}

func span(band cell.Band) string {
	return fmt.Sprintf("%s to %s s", Decimal(float64(band.Lo)), Decimal(float64(band.Hi)))
}

// instants words each reference from which a band can count.
var instants = map[cell.Ref]string{
	cell.FromDeletion: "the pod's deletion",
	cell.FromIntake:   "the close of the pod's listener",
	cell.FromFault:    "the fault",
	cell.FromResume:   "the end of kube-proxy's pause",
	cell.FromHeal:     "the heal",
	cell.FromRestart:  "the ztunnel restart",
}

func missing(ref cell.Ref) error { return fmt.Errorf("it has no stamp for %s", instants[ref]) }

// offset words a time in seconds from a reference, as in "0.2 s before the fault".
func offset(seconds float64, ref cell.Ref) string {
	switch {
	case seconds == 0:
		return instants[ref]
	case seconds < 0:
		return Decimal(-seconds) + " s before " + instants[ref]
	}
	return Decimal(seconds) + " s after " + instants[ref]
}

func needsBand(p *cell.Prediction) string {
	if p.Band == nil {
		return `a "band"`
	}
	return ""
}

func measures(name string, unit Unit) func(*cell.Prediction) Measure {
	return func(*cell.Prediction) Measure { return Measure{name, unit} }
}

var failedRequests = measures("failed requests", Requests)

// between words a range, as in "2 to 5 replicas" or "1 replica".
func between(r cell.Range, noun string) string {
	if r.Min == r.Max {
		return Plural(r.Min, noun)
	}
	return Decimal(float64(r.Min)) + " to " + Plural(r.Max, noun)
}
