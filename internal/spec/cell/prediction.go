package cell

import (
	"math"
	"time"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// PredictionKind selects the check that the judge applies to each run.
type PredictionKind string

// The kinds of prediction.
const (
	None     PredictionKind = "none"     // no request fails
	Window   PredictionKind = "window"   // requests fail only in a window
	Removal  PredictionKind = "removal"  // the Service empties within Band
	Leaves   PredictionKind = "leaves"   // the target leaves the Service within Band
	Restarts PredictionKind = "restarts" // every replica is told to stop within Band, or none is
	Stays    PredictionKind = "stays"    // every replica stays in the Service
	Stalls   PredictionKind = "stalls"   // a rollout waits for the heal
	Ends     PredictionKind = "ends"     // kept connections end within Band, or none does
	Scales   PredictionKind = "scales"   // the replica count follows the load as Counts say
	Keys     PredictionKind = "keys"     // the cache loses as many keys as Lost says
	Measured PredictionKind = "measured" // no claim
)

// Ref names the instant in a run from which a band counts.
type Ref string

// The instants of a run.
const (
	FromDeletion Ref = "deletion"
	FromIntake   Ref = "intake" // the listener closed
	FromFault    Ref = "fault"
	FromResume   Ref = "resume" // kube-proxy runs again
	FromHeal     Ref = "heal"
	FromRestart  Ref = "restart" // a ztunnel pod was deleted
)

// Prediction is a claim about every run of a cell. Each kind reads only some of the fields.
type Prediction struct {
	Kind PredictionKind `json:"kind"`
	Why  string         `json:"why,omitempty"`

	// Outcomes are those that none counts, or that a window allows. Nil means all.
	Outcomes []lines.Outcome `json:"outcomes,omitzero"`
	// MaxFailures lets none hold with this many failures over all counted runs.
	MaxFailures int `json:"maxFailures,omitempty"`

	// Start and End bound a window. With no End it stays open.
	Start *Edge `json:"start,omitempty"`
	End   *Edge `json:"end,omitempty"`
	// PausedOnly confines a window's failures to the node whose kube-proxy is frozen.
	PausedOnly bool `json:"pausedOnly,omitempty"`
	// Certain says that requests must fail, and not only may.
	Certain bool `json:"certain,omitempty"`
	// Each gives every deleted replica a window of its own.
	Each bool `json:"each,omitempty"`
	// Flaps applies a window or a removal to every cycle of the fault.
	Flaps       bool        `json:"flaps,omitempty"`
	AfterReset  *AfterReset `json:"afterReset,omitempty"`
	Propagation *Band       `json:"propagation,omitempty"`

	Band *Band `json:"band,omitempty"`
	// From, Tunnel and Answer belong to ends.
	From   Ref   `json:"from,omitempty"`
	Tunnel bool  `json:"tunnel,omitempty"`
	Answer *Band `json:"answer,omitempty"`
	// Counts belongs to scales, and Lost to keys. Where a cell leaves them out, the laws fill them in.
	Counts []Count `json:"counts,omitempty"`
	Lost   *Range  `json:"lost,omitempty"`

	// Failures is a second claim, about the failed requests, inside removal, leaves, stays, ends, scales or keys.
	Failures *Prediction `json:"failures,omitempty"`
}

// Count is a claim about the ready replicas in one step of the load.
type Count struct {
	// Step counts from 1. The one after the schedule's last drops the load.
	Step int `json:"step"`
	// The count rises or falls to Reaches, or beyond, within Band of the step's start.
	Reaches int   `json:"reaches,omitempty"`
	Band    *Band `json:"band,omitempty"`
	// From then on, or else from the step's start, it Stays in a range For so long.
	Stays *Range  `json:"stays,omitempty"`
	For   Seconds `json:"for,omitempty"`
}

// Range is a closed range of a count.
type Range struct {
	Min int `json:"min"`
	Max int `json:"max"`
}

// Holds reports whether n lies in the range.
func (r Range) Holds(n int) bool { return r.Min <= n && n <= r.Max }

// Edge is one end of a window.
type Edge struct {
	From Ref  `json:"from"`
	Band Band `json:"band"`
}

// Band is a closed range of time.
type Band struct {
	Lo Seconds `json:"lo"`
	Hi Seconds `json:"hi"`
}

// AfterReset excuses an outcome on a local port that was reset up to Life earlier.
type AfterReset struct {
	Life    Seconds       `json:"life"`
	Outcome lines.Outcome `json:"outcome"`
}

// Seconds is a time that is written like a Duration. It is a float because the
// judge computes in binary64, to which other formats' bands convert exactly.
type Seconds float64

// SecondsOf converts a Duration.
func SecondsOf(d Duration) Seconds { return Seconds(float64(d) / float64(time.Second)) }

// Duration converts s, to the nearest nanosecond.
func (s Seconds) Duration() Duration {
	return Duration(math.Round(float64(s) * float64(time.Second)))
}

func (s Seconds) String() string { return s.Duration().String() }

// MarshalText implements encoding.TextMarshaler.
func (s Seconds) MarshalText() ([]byte, error) { return s.Duration().MarshalText() }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Seconds) UnmarshalText(text []byte) error {
	var d Duration
	if err := d.UnmarshalText(text); err != nil {
		return err
	}
	*s = SecondsOf(d)
	return nil
}
