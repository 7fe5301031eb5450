package analysis

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// RequestTally is how one of the clients' requests fared in the counted runs.
type RequestTally struct {
	Name     string `json:"name"`
	Requests int    `json:"requests"`
	Failures int    `json:"failures"`

	method string
	// badGateway counts the failures that were a proxy's 502.
	badGateway int
}

// tallies are a run's, by the name in the lines.
type tallies map[string]RequestTally

func talliesOf(run *history.History) tallies {
	if run.Header.Mix == nil {
		return tallies{"": {Requests: run.Calls, Failures: len(run.Failures)}}
	}
	all := tallies{}
	for i := range run.Requests {
		if r := &run.Requests[i]; run.Within(r.T) {
			t := all[r.Name]
			if t.Requests++; r.Outcome != lines.OK {
				t.Failures++
			}
			if r.Outcome == "status-502" {
				t.badGateway++
			}
			all[r.Name] = t
		}
	}
	return all
}

// ByRequest splits Requests and Failures, in the order of the file of requests. Without a file there is one part.
func (r *Result) ByRequest() []RequestTally {
	sums := tallies{}
	for _, run := range r.Runs {
		for name, t := range run.tallies {
			if sum := sums[name]; run.Counted() {
				sums[name] = RequestTally{Requests: sum.Requests + t.Requests, Failures: sum.Failures + t.Failures, badGateway: sum.badGateway + t.badGateway}
			}
		}
	}
	named := []record.NamedRequest{{}}
	if r.Header.Mix != nil {
		named = slices.Clone(r.Header.Mix.Requests)
	}
	for _, name := range slices.Sorted(maps.Keys(sums)) {
		named = append(named, record.NamedRequest{Name: name}) // in case the header does not list it
	}
	parts, listed := []RequestTally{}, map[string]bool{}
	for _, request := range named {
		if t := sums[request.Name]; !listed[request.Name] {
			t.Name, t.method = cmp.Or(request.Name, onlyRequest(r.Header.Cell.Spec.Clients)), request.Method
			parts, listed[request.Name] = append(parts, t), true
		}
	}
	return parts
}

// onlyRequest names what clients send that have no file.
func onlyRequest(clients cell.Clients) string {
	if !clients.Protocol.Traits().PlainHTTP {
		return cmp.Or(clients.GRPCMethod, string(clients.Protocol))
	}
	path, _, _ := strings.Cut(clients.Path, "?")
	return cmp.Or(clients.Method, http.MethodGet) + " " + cmp.Or(path, "/")
}

// luckEnds is how many failures the spared requests must have been due, at the others' rate, for none to be no luck: e⁻³ is 5%.
const luckEnds = 3

// WhichFailed says how the failures fell among a file's requests. It is empty with no failure, or only one request.
func (r *Result) WhichFailed() string {
	if r.Failures == 0 {
		return ""
	}
	var hit, spared []RequestTally
	var ofHit, ofSpared, badGateway int
	for _, t := range r.ByRequest() {
		if t.Failures > 0 {
			hit, ofHit, badGateway = append(hit, t), ofHit+t.Requests, badGateway+t.badGateway
		} else if t.Requests > 0 {
			spared, ofSpared = append(spared, t), ofSpared+t.Requests
		}
	}
	if len(hit) == 0 || len(hit)+len(spared) == 1 {
		return ""
	}
	slices.SortStableFunc(hit, func(a, b RequestTally) int { return b.Failures - a.Failures })
	losses := firstOf(hit, func(t RequestTally) string {
		return fmt.Sprintf("%q (%s of %s)", t.Name, words.Decimal(float64(t.Failures)), words.Decimal(float64(t.Requests)))
	})
	// Among many rare requests some are always spared, so that the few failures must not be one each.
	if r.Failures*ofSpared < luckEnds*ofHit || r.Failures < luckEnds*len(hit) {
		return "Failures by request: " + losses + "."
	}
	text := fmt.Sprintf("Only some requests failed: %s. None failed of %s.", losses, firstOf(spared, func(t RequestTally) string {
		return fmt.Sprintf("%q (%s sent)", t.Name, words.Decimal(float64(t.Requests)))
	}))
	if 2*badGateway > r.Failures && !slices.ContainsFunc(hit, RequestTally.idempotent) && slices.ContainsFunc(spared, RequestTally.idempotent) {
		text += " A proxy such as nginx sends a failed GET again, but not a POST or a PATCH."
	}
	return text
}

func (t RequestTally) idempotent() bool {
	return t.method != http.MethodPost && t.method != http.MethodPatch
}

func firstOf(all []RequestTally, word func(RequestTally) string) string {
	const most = 5
	var shown []string
	for _, t := range all[:min(len(all), most)] {
		shown = append(shown, word(t))
	}
	if len(all) > most {
		return strings.Join(shown, ", ") + " and " + words.Plural(len(all)-most, "other")
	}
	return strings.Join(shown, ", ")
}

// untried says what a file of requests has that the verdict does not cover.
func (r *Result) untried() []string {
	if r.Header.Mix == nil {
		return nil
	}
	notes := slices.Clone(r.Header.Mix.LeftOut)
	if unsent := slices.DeleteFunc(r.ByRequest(), func(t RequestTally) bool { return t.Requests > 0 }); len(unsent) > 0 && r.Requests > 0 {
		names := firstOf(unsent, func(t RequestTally) string { return fmt.Sprintf("%q", t.Name) })
		notes = append(notes, "The counted runs were too short to send "+names+". Raise --rate, or even out the weights.")
	}
	return notes
}
