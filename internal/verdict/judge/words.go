package judge

import (
	"fmt"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
)

func span(band cell.Band) string {
	return fmt.Sprintf("%s to %s s", words.Decimal(float64(band.Lo)), words.Decimal(float64(band.Hi)))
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
		return words.Decimal(-seconds) + " s before " + instants[ref]
	}
	return words.Decimal(seconds) + " s after " + instants[ref]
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
		return words.Plural(r.Min, noun)
	}
	return words.Decimal(float64(r.Min)) + " to " + words.Plural(r.Max, noun)
}
