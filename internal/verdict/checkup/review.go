package checkup

import (
	"slices"

	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
)

// Review is some results, with the checks among them.
type Review struct {
	Checks []*Checkup
	// Results leaves out the trials of those checks, which are not of the system as it is.
	Results []*analysis.Result
}

// ReviewOf finds the checks among the results of some paths. A record that was named alone stands for itself.
func ReviewOf(results []*analysis.Result, paths ...string) (r Review) {
	if len(results) == 1 && slices.Contains(paths, results[0].File) {
		return Review{Results: results}
	}
	byID := map[string][]*analysis.Result{}
	for _, result := range results {
		if check := result.Header.Check; check != nil && check.Trial == 0 {
			byID[check.ID] = append(byID[check.ID], result)
		}
	}
	for _, result := range results {
		check := result.Header.Check
		if check == nil || check.Trial == 0 || byID[check.ID] == nil {
			r.Results = append(r.Results, result)
		}
		if check != nil && slices.Index(byID[check.ID], result) == 0 {
			r.Checks = append(r.Checks, New(check, byID[check.ID]))
		}
	}
	return r
}

// Sole returns the check of which all the results are, or nil.
func (r Review) Sole() *Checkup {
	if len(r.Checks) == 1 && len(r.Checks[0].Results) == len(r.Results) {
		return r.Checks[0]
	}
	return nil
}

// Status is the exit status. A check that lacks a record cannot pass.
func (r Review) Status(errs ...*analysis.FileError) int {
	status := analysis.ExitStatus(r.Results, errs...)
	if status == analysis.StatusOK && slices.ContainsFunc(r.Checks, func(c *Checkup) bool { return len(c.Missing()) > 0 }) {
		return analysis.StatusInconclusive
	}
	return status
}
