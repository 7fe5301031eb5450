package judge

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

func noneKind() kind { return kind{check: checkNone, claim: claimNone, measure: measureNone} }

func checkNone(t *trial, p *cell.Prediction) error {
	counted := t.failures
	if p.Outcomes != nil {
		counted = filter(counted, func(r *lines.Request) bool { return p.Forbids(r.Outcome) })
	}
	t.count(len(counted))
	if t.excess = len(counted); t.excess > p.MaxFailures {
		t.problem("%s failed (%s)", words.Plural(len(counted), "request"), tally(counted))
	}
	return nil
}

func claimNone(p *cell.Prediction) string {
	claim := "no failed request"
	if p.MaxFailures > 0 {
		claim = "at most " + words.Plural(p.MaxFailures, "failed request") + " in all"
	}
	if p.Outcomes != nil {
		claim += " with the outcome " + either(p.Outcomes)
	}
	return claim
}

func measureNone(p *cell.Prediction) Measure {
	if p.Outcomes != nil {
		return Measure{"requests with the outcome " + either(p.Outcomes), Requests}
	}
	return failedRequests(p)
}

func measuredKind() kind {
	return kind{
		check:   func(t *trial, _ *cell.Prediction) error { t.count(len(t.failures)); return nil },
		claim:   func(*cell.Prediction) string { return "nothing in particular" },
		measure: failedRequests,
	}
}

func filter(requests []*lines.Request, keep func(*lines.Request) bool) []*lines.Request {
	return slices.DeleteFunc(slices.Clone(requests), func(r *lines.Request) bool { return !keep(r) })
}

// tally words the outcomes of some requests, as in "3 refused, 1 reset".
func tally(requests []*lines.Request) string {
	counts := map[lines.Outcome]int{}
	for _, request := range requests {
		counts[request.Outcome]++
	}
	var parts []string
	for _, outcome := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%s × %s", words.Decimal(float64(counts[outcome])), outcome))
	}
	return firstFew(parts, ", ")
}

func either(outcomes []lines.Outcome) string {
	if len(outcomes) == 0 {
		return "(none listed)"
	}
	names := make([]string, len(outcomes))
	for i, outcome := range outcomes {
		names[i] = string(outcome)
	}
	return strings.Join(names, " or ")
}
