package judge

import (
	"encoding/json"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
)

// Decision is the outcome of a cell.
type Decision string

// The decisions.
const (
	Holds       Decision = "holds"
	Fails       Decision = "fails"
	Extend      Decision = "extend"      // no run disagrees, but the band is in doubt
	Measured    Decision = "measured"    // the cell makes no claim
	Calibration Decision = "calibration" // the cell measures propagation
	Void        Decision = "void"        // too few runs count
)

// Verdict is the judgement of a cell. Its JSON form is the reference's, format /2.
type Verdict struct {
	Decision Decision `json:"decision"`
	Counted  int      `json:"counted"`
	Voided   int      `json:"voided"`
	Failed   int      `json:"failed"`
	// Median is that of the checks' values, or nil if none has one.
	Median *Quantity `json:"median"`
	Why    string    `json:"why"`
	// Checks has one entry for each counted run, in order.
	Checks []Check `json:"checks"`
	// Overruled says that the decision comes of something that the checks' figures do not show, so Why must be told first.
	Overruled bool `json:"-"`
	// Plain is the judge's Why if that only counts the failed requests, which a report may do in its own words.
	Plain string `json:"-"`
}

// Values returns the main values of the checks that have one.
func (v Verdict) Values() []float64 {
	var values []float64
	for _, c := range v.Checks {
		if c.Value != nil {
			values = append(values, c.Value.Value)
		}
	}
	return values
}

// Check is the test of one run against the prediction.
type Check struct {
	OK    bool      `json:"ok"`
	Why   string    `json:"why"`
	Value *Quantity `json:"value"`
	Facts Facts     `json:"facts"`
	// Tail says that propagation outlasted the band, which puts the band in doubt and not the claim.
	Tail string `json:"tail,omitempty"`

	excess int
}

// Unit is the unit of a main value.
type Unit string

// The units.
const (
	Time     Unit = "s"
	Requests Unit = "{request}"
	Replicas Unit = "{replica}"
	Sockets  Unit = "{socket}"
	Keys     Unit = "{key}"
)

// Quantity is a number with its unit.
type Quantity struct {
	Value float64 `json:"value"`
	Unit  Unit    `json:"unit"`
}

// String writes the quantity as "2.5 s" or "3 sockets".
func (q Quantity) String() string {
	if q.Unit == Time {
		return q.Number()
	}
	return words.Plural(q.Value, strings.Trim(string(q.Unit), "{}"))
}

// Number is String without the noun of a count.
func (q Quantity) Number() string {
	if q.Unit == Time {
		return words.Decimal(q.Value) + " s"
	}
	return words.Decimal(q.Value)
}

// Seconds is a time that was rounded to milliseconds. In JSON it is a Quantity.
type Seconds float64

func (s Seconds) String() string { return Quantity{float64(s), Time}.String() }

// MarshalJSON implements json.Marshaler.
func (s Seconds) MarshalJSON() ([]byte, error) { return json.Marshal(Quantity{float64(s), Time}) }

// UnmarshalJSON implements json.Unmarshaler.
func (s *Seconds) UnmarshalJSON(data []byte) error {
	var q Quantity
	err := json.Unmarshal(data, &q)
	*s = Seconds(q.Value)
	return err
}
