package report

import (
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
)

// skipped lists the cells that the cluster could not run, once for each reason.
func (p *page) skipped(errs []*analysis.FileError) {
	var reasons []string
	names := map[string][]string{}
	for _, e := range errs {
		if reason := e.Err.Error(); e.Skipped {
			if names[reason] == nil {
				reasons = append(reasons, reason)
			}
			names[reason] = append(names[reason], e.File)
		}
	}
	for _, reason := range reasons {
		p.gap()
		p.line("Skipped, since %s", fullStop(reason))
		p.line("  %s", strings.Join(names[reason], ", "))
	}
}
