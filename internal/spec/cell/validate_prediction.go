package cell

import (
	"slices"
)

// The values that a prediction's enumerated fields can take.
var (
	PredictionKinds = []PredictionKind{None, Window, Removal, Leaves, Restarts, Stays, Stalls, Ends, Scales, Keys, Measured}
	Refs            = []Ref{FromDeletion, FromIntake, FromFault, FromResume, FromHeal, FromRestart}
)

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
	Scales:   {"", "counts", "failures"},
	Keys:     {"", "lost", "failures"},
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
		{"counts", p.Counts != nil}, {"lost", p.Lost != nil},
	} {
		if part.set && !slices.Contains(reads, part.key) {
			f.at(part.key).wrong("a prediction of kind %s does not read it: leave it out", p.Kind)
		} else if !part.set && slices.Contains(required, part.key) {
			f.at(part.key).wrong("a prediction of kind %s needs it", p.Kind)
		}
	}

	for _, outcome := range p.Outcomes {
		validateOutcome(f.at("outcomes"), outcome)
	}
	f.at("maxFailures").count(p.MaxFailures, 0, 1e9)
	p.Start.validate(f.at("start"))
	p.End.validate(f.at("end"))
	p.Band.validate(f.at("band"))
	p.Answer.validate(f.at("answer"))
	p.Lost.validate(f.at("lost"))
	for _, count := range p.Counts {
		count.validate(f.at("counts"))
	}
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

func (r *Range) validate(f field) {
	if r != nil && (r.Min < 0 || r.Min > r.Max) {
		f.wrong("%d to %d is no range: give a min of 0 or more, and a max that is not below it", r.Min, r.Max)
	}
}

func (c Count) validate(f field) {
	f.at("reaches").count(c.Reaches, 0, 1000)
	f.at("for").duration(c.For.Duration(), 0)
	c.Band.validate(f.at("band"))
	c.Stays.validate(f.at("stays"))
	switch {
	case (c.Reaches == 0) != (c.Band == nil):
		f.wrong("in step %d, reaches and band go together: give both or neither", c.Step)
	case (c.Stays == nil) != (c.For == 0):
		f.wrong("in step %d, stays and for go together: give both or neither", c.Step)
	case c.Band == nil && c.Stays == nil:
		f.wrong("step %d claims nothing: give reaches and band, or stays and for", c.Step)
	case c.Band != nil:
		f.at("band").duration(c.Band.Hi.Duration(), 0)
	}
}

// validateClaims checks that the cell records what its prediction is about.
func (s Spec) validateClaims(f field) {
	switch {
	case s.Expect.Kind == Keys && !s.Clients.Protocol.Traits().Cache:
		f.at("kind").wrong("only memcached clients count keys: set the protocol to memcached")
	case s.Expect.Kind == Scales && !s.Autoscales():
		f.at("kind").wrong("only the fault autoscale has a load for the replicas to follow")
	case s.Expect.Kind == Scales:
		for _, count := range s.Expect.Counts {
			if drop := len(s.Loads()) + 1; count.Step < 1 || count.Step > drop {
				f.at("counts.step").wrong("there is no step %d: they count from 1, and step %d drops the load", count.Step, drop)
			}
		}
	}
}
