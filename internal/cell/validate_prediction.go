package cell

import (
	"regexp"
	"slices"
)

// The values that a prediction's enumerated fields can take.
var (
	PredictionKinds = []PredictionKind{None, Window, Removal, Leaves, Restarts, Stays, Stalls, Ends, Measured}
	Refs            = []Ref{FromDeletion, FromIntake, FromFault, FromResume, FromHeal, FromRestart}
)

var validOutcome = regexp.MustCompile(`^(refused|reset|timeout|unreachable|truncated|open|denied|error|503|status-\d{3}|grpc-[A-Za-z]+)$`)

// predictionFields lists the fields that each kind reads. Those before the empty name are required.
var predictionFields = map[PredictionKind][]string{
	None:     {"", "outcomes", "maxFailures"},
	Window:   {"start", "", "end", "outcomes", "pausedOnly", "certain", "each", "flaps", "afterReset", "propagation"},
	Removal:  {"band", "", "failures", "flaps"},
	Leaves:   {"band", "", "failures"},
	Restarts: {"", "band"},
	Stays:    {"", "failures"},
	Stalls:   {""},
	Ends:     {"from", "", "band", "tunnel", "answer", "failures"},
	Measured: {""},
}

func (p Prediction) validate(f field) {
	reads, known := predictionFields[p.Kind]
	if !known {
		oneOf(f.at("kind"), p.Kind, PredictionKinds)
		return
	}
	required := reads[:slices.Index(reads, "")]
	for _, part := range []struct {
		key string
		set bool
	}{
		{"outcomes", p.Outcomes != nil}, {"maxFailures", p.MaxFailures != 0}, {"start", p.Start != nil}, {"end", p.End != nil},
		{"pausedOnly", p.PausedOnly}, {"certain", p.Certain}, {"each", p.Each}, {"flaps", p.Flaps},
		{"afterReset", p.AfterReset != nil}, {"propagation", p.Propagation != nil}, {"band", p.Band != nil},
		{"from", p.From != ""}, {"tunnel", p.Tunnel}, {"answer", p.Answer != nil}, {"failures", p.Failures != nil},
	} {
		if part.set && !slices.Contains(reads, part.key) {
			f.at(part.key).wrong("a prediction of kind %s does not read it: leave it out", p.Kind)
		} else if !part.set && slices.Contains(required, part.key) {
			f.at(part.key).wrong("a prediction of kind %s needs it", p.Kind)
		}
	}

	for _, outcome := range p.Outcomes {
		if !validOutcome.MatchString(string(outcome)) {
			f.at("outcomes").wrong("%q is not a way to fail: use refused, reset, timeout, unreachable, truncated, open, error, 503, status-NNN or grpc-Code", outcome)
		}
	}
	f.at("maxFailures").count(p.MaxFailures, 0, 1e9)
	p.Start.validate(f.at("start"))
	p.End.validate(f.at("end"))
	p.Band.validate(f.at("band"))
	p.Answer.validate(f.at("answer"))
	p.Propagation.validate(f.at("propagation"))
	if p.From != "" {
		oneOf(f.at("from"), p.From, Refs)
	}
	if p.Each && p.Flaps {
		f.at("each").wrong("a window is for each deleted pod or for each flap, not both")
	}
	if inner := p.Failures; inner != nil {
		if inner.Kind == None || inner.Kind == Window {
			inner.validate(f.at("failures"))
		} else {
			oneOf(f.at("failures.kind"), inner.Kind, []PredictionKind{None, Window})
		}
	}
}

func (e *Edge) validate(f field) {
	if e != nil {
		oneOf(f.at("from"), e.From, Refs)
		e.Band.validate(f.at("band"))
	}
}

func (b *Band) validate(f field) {
	if b != nil && b.Lo > b.Hi {
		f.wrong("lo (%s) is above hi (%s)", b.Lo, b.Hi)
	}
}
