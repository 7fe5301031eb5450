package analysis

import (
	"slices"

	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
)

// The exit statuses of every command that gives a verdict.
const (
	StatusOK           = 0 // holds, measured or calibration
	StatusFails        = 1
	StatusError        = 2 // bad usage, bad input or an error
	StatusInconclusive = 3 // void, extend, or no cell at all
)

// Status returns the exit status of one verdict.
func (r *Result) Status() int {
	switch r.Verdict.Decision {
	case judge.Fails:
		return StatusFails
	case judge.Void, judge.Extend:
		return StatusInconclusive
	}
	return StatusOK
}

// ExitStatus returns the status of several cells, of which some may have given an error.
func ExitStatus(results []*Result, errs ...*FileError) int {
	has := func(status int) bool {
		return slices.ContainsFunc(results, func(r *Result) bool { return r.Status() == status })
	}
	switch {
	case len(errs) > 0:
		return StatusError
	case has(StatusFails):
		return StatusFails
	case has(StatusInconclusive), len(results) == 0:
		return StatusInconclusive
	}
	return StatusOK
}
