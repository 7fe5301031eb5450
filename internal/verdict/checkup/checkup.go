// Package checkup reads the records of one "kubectl lab check" together: as one
// table, one list of changes and one verdict. It needs no cluster.
package checkup

import (
	"cmp"
	"slices"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
)

// Checkup is one check, judged. Its text is untrusted.
type Checkup struct {
	*record.Check
	// Results are of the system as it is, in the order of the plan.
	Results []*analysis.Result
	// Changes come in the order of the requests that they save, and lint's come last.
	Changes []Change
	// Proof is nil unless changes were tried.
	Proof *Proof
}

// New judges the results so far of a check.
func New(check *record.Check, results []*analysis.Result) *Checkup {
	c := &Checkup{Check: check, Results: slices.Clone(results)}
	place := func(r *analysis.Result) int { return slices.IndexFunc(c.Plan, r.Header.Check.This.Is) }
	slices.SortStableFunc(c.Results, func(a, b *analysis.Result) int { return cmp.Compare(place(a), place(b)) })
	c.Changes = WithFindings(ChangesFor(c.Results), check.Members)
	return c
}

// resultsOf returns those of a disruption. There are several only if a record was copied.
func (c *Checkup) resultsOf(d record.Disruption) []*analysis.Result {
	return slices.DeleteFunc(slices.Clone(c.Results), func(r *analysis.Result) bool { return !d.Is(r.Header.Check.This) })
}

// Missing returns the disruptions that were to be run, and have no record.
func (c *Checkup) Missing() []record.Disruption {
	return slices.DeleteFunc(slices.Clone(c.Plan), func(d record.Disruption) bool { return d.Skipped != "" || len(c.resultsOf(d)) > 0 })
}

// Status is the exit status. It describes the system as it is, whatever changes were proven.
func (c *Checkup) Status() int {
	return Review{[]*Checkup{c}, c.Results}.Status()
}

// Tested reports whether any run that counts has stopped a pod of a workload.
func (c *Checkup) Tested(w record.Owned) bool {
	return slices.ContainsFunc(c.Results, func(r *analysis.Result) bool { return r.Header.Check.This.Hits(w) && r.Verdict.Counted > 0 })
}

// Totals counts the requests of the runs that count, those that failed, and the accepted ones among those.
func (c *Checkup) Totals() (requests, failures, accepted int) {
	for _, r := range c.Results {
		requests, failures, accepted = requests+r.Requests, failures+r.Failures, accepted+r.Accepted
	}
	return requests, failures, accepted
}
