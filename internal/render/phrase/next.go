package phrase

import (
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/explain"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
)

// Step is something to do, and the command that does it.
type Step struct{ What, Command string }

// Next is what to do about a result. It is nil if there is nothing to suggest.
func Next(r *analysis.Result) *Step {
	v, saved := r.Verdict, r.File != "" && r.File != analysis.Stdin
	fixable := slices.ContainsFunc(r.Causes, func(c explain.Cause) bool { return c.Fix != "" && c.Name != explain.Unknown })
	switch {
	case v.Decision == judge.Extend && slices.ContainsFunc(v.Checks, func(c judge.Check) bool { return c.Tail != "" }):
		return &Step{"measure this cluster's timing, then run the test again", "kubectl lab calibrate"}
	case v.Decision == judge.Void && v.Voided > 0:
		return &Step{"check the host and the cluster, then run the test again", "kubectl lab doctor"}
	case Own(r.Header) && fixable && saved && v.Decision != judge.Holds:
		return &Step{"make the change, run the test again with --record after.jsonl, and compare", "kubectl lab judge compare " + quote(r.File) + " after.jsonl"}
	case Own(r.Header) && r.Clean() && r.Status() == analysis.StatusOK:
		return &Step{"see what else you can test", "kubectl lab fault"}
	case saved:
		return &Step{"step through the runs", "kubectl lab judge " + quote(r.File)}
	}
	return nil
}

// quote makes a path one argument for a shell, and no flag.
func quote(path string) string {
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	return shellescape.Quote(path)
}
