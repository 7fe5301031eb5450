package record

import (
	"cmp"
	"slices"
)

// Check is in the header of each record that one "kubectl lab check" wrote. Every one of
// them has the whole plan, so that a record which is missing cannot pass unnoticed.
type Check struct {
	// ID is shared by the records of one check.
	ID        string `json:"id"`
	Namespace string `json:"namespace"`
	// Entry is what the clients dialled, as --via takes it.
	Entry   string       `json:"entry"`
	Members []Member     `json:"members"`
	Plan    []Disruption `json:"plan"`
	// This is the disruption that the record holds.
	This Disruption `json:"this"`
	// Trial numbers the set of changes that was being tried. It is 0 for the system as it is.
	Trial int `json:"trial,omitempty"`
}

// Owned names a workload.
type Owned struct {
	Namespace string `json:"namespace,omitempty"`
	Workload  string `json:"workload,omitempty"`
}

// Member is a workload that a check covers, or that its user may think it covers.
type Member struct {
	Owned
	// Untested says why it was not disrupted at all.
	Untested string `json:"untested,omitempty"`
	// Accepts lists the disruptions in which its user accepts a loss.
	Accepts []Event `json:"accepts,omitempty"`
	// Findings are lint's.
	Findings []Finding `json:"findings,omitempty"`
}

// Event is something that a system meets in an ordinary week.
type Event string

// The events.
const (
	Rollout Event = "rollout"
	Restart Event = "restart"
	Drained Event = "drain"
)

// Events lists them in the order of a table's columns.
var Events = []Event{Rollout, Restart, Drained}

// Disruption is an event that befalls one workload or, if it is a drain, one node.
type Disruption struct {
	Event Event `json:"event"`
	Owned
	Node string `json:"node,omitempty"`
	// Evicts lists the members that have pods on Node.
	Evicts []Owned `json:"evicts,omitempty"`
	// Skipped says why it is not run.
	Skipped string `json:"skipped,omitempty"`
}

// Is reports whether two disruptions are the same event on the same thing.
func (d Disruption) Is(other Disruption) bool {
	return d.Event == other.Event && d.Owned == other.Owned && d.Node == other.Node
}

// Hits reports whether the disruption stops pods of a workload.
func (d Disruption) Hits(w Owned) bool { return d.Owned == w || slices.Contains(d.Evicts, w) }

// String is such as "rollout of deploy/api".
func (d Disruption) String() string {
	if d.Workload == "" && d.Node == "" { // no node can be drained
		return string(d.Event)
	}
	return string(d.Event) + " of " + cmp.Or(d.Workload, "node "+d.Node)
}

// Accepts reports whether the user accepts what a workload loses in this record's disruption.
func (c *Check) Accepts(w Owned) bool {
	return c.This.Hits(w) && slices.ContainsFunc(c.Members, func(m Member) bool { return m.Owned == w && slices.Contains(m.Accepts, c.This.Event) })
}

// TestsAlone reports whether this record is of a drain, and the plan also stops a workload's pods with nothing else stopping.
func (c *Check) TestsAlone(w Owned) bool {
	return c.This.Event == Drained && slices.ContainsFunc(c.Plan, func(d Disruption) bool { return d.Owned == w && d.Skipped == "" })
}

// Name is a workload's as the check's user knows it: with its namespace only if that is another.
func (c *Check) Name(w Owned) string {
	if w.Namespace == "" || w.Namespace == c.Namespace {
		return w.Workload
	}
	return w.Workload + " in " + w.Namespace
}
