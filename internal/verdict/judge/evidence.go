package judge

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// finding is a weakness in a run's evidence. A flaw voids the run. A
// doubt, and any flaw under a lenient policy, becomes a warning.
type finding struct {
	flaw, doubt string
}

// inspections are in the order in which their reasons are preferred.
var inspections = []struct {
	inspect func(*Search) finding
	// moot says that the flaw does not matter once the workload has failed to recover.
	moot bool
}{
	{inspectNumbering, false}, {inspectRecovery, false}, {inspectFault, true}, {inspectEarlyEnd, true}, {inspectTraffic, false}, {inspectTarget, true},
	{inspectRules, false}, {inspectSidecars, false}, {inspectLateness, true}, {inspectCoverage, false}, {inspectControlPlane, true},
	{inspectWatch, true}, {inspectKeys, true}, {inspectScaling, true},
}

func weigh(s *Search, unrecovered bool) (void string, doubts []string) {
	if s.run.Void != nil {
		return cmp.Or(*s.run.Void, "the lab voided it and gave no reason"), nil
	}
	for _, inspection := range inspections {
		found := inspection.inspect(s)
		if found.flaw != "" && !s.header.Policy.Lenient && (!unrecovered || !inspection.moot) {
			return found.flaw, nil
		}
		if doubt := cmp.Or(found.flaw, found.doubt); doubt != "" {
			doubts = append(doubts, doubt)
		}
	}
	return "", doubts
}

func inspectNumbering(s *Search) finding {
	if len(s.run.Gaps) == 0 {
		return finding{}
	}
	gap := s.run.Gaps[0]
	return finding{flaw: fmt.Sprintf("the lines of %s have a gap: number %d came when %d was due", gap.Source, gap.Got, gap.Want)}
}

func inspectFault(s *Search) finding {
	evidence := all[*lines.Evidence](s)
	for _, need := range s.run.Needs {
		if slices.ContainsFunc(evidence, func(l *lines.Evidence) bool { return l.What == need && l.Seen }) {
			continue
		}
		flaw := fmt.Sprintf("the fault left no evidence: %q was not seen", need)
		if i := slices.IndexFunc(evidence, func(l *lines.Evidence) bool { return l.What == need && l.Detail != "" }); i >= 0 {
			flaw += " (" + evidence[i].Detail + ")"
		}
		return finding{flaw: flaw}
	}
	return finding{}
}

func inspectTraffic(s *Search) finding {
	if s.run.Calls == 0 {
		return finding{flaw: "there was no traffic: no client sent a request"}
	}
	silent := map[string]bool{}
	for _, client := range s.run.Clients {
		silent[client.Pod] = true
	}
	for i := 0; i < len(s.run.Requests) && len(silent) > 0; i++ {
		delete(silent, s.run.Requests[i].Client)
	}
	if len(silent) > 0 {
		return finding{flaw: "there was no traffic from " + firstFew(sortedKeys(silent), ", ")}
	}
	return finding{}
}

func inspectTarget(s *Search) finding {
	target := s.run.Target
	// Behind a proxy, the run needs an evidence line for this.
	if target == nil || s.run.Calls == 0 || s.run.Via() != "" {
		return finding{}
	}
	if sessions, known := s.sessions(); sessions != nil && sessions.OnTarget == 0 && !s.balancedBySidecars() && (known || s.header.Policy.Lenient) {
		return finding{flaw: "no connection was on the target pod at the fault, so the clients could not feel it"}
	}
	fault := *cmp.Or(s.run.Acts.Fault, &s.run.End)
	placed := false // whether the record names the backend of any request
	isTarget := serves(*target)
	for i := range s.run.Requests {
		if r := &s.run.Requests[i]; r.T < fault && (r.Backend != "" || r.To != "") {
			if r.Backend == target.Pod || r.To != "" && isTarget(r.To) {
				return finding{}
			}
			placed = placed || r.To != "" || s.replica(r.Backend).Pod != ""
		}
	}
	for _, connection := range all[*lines.Connection](s) {
		if connection.T < fault {
			if isTarget(connection.Backend) {
				return finding{}
			}
			placed = placed || s.kept() == nil // a kept connection may be older than the run
		}
	}
	answered := slices.ContainsFunc(s.run.Requests, func(r lines.Request) bool { return r.T < fault && r.Outcome == lines.OK })
	switch {
	case placed:
		return finding{flaw: "no traffic reached the target pod before the fault, so the clients could not feel it"}
	case !answered:
		return finding{flaw: "no request succeeded before the fault, so the target pod is not shown to have had traffic"}
	case len(s.run.Replicas) == 1:
		return finding{}
	}
	return finding{doubt: "the record does not show which pod answered, so the target pod may have had no traffic"}
}

// clientNodes returns the nodes from which requests were sent, sorted.
func (s *Search) clientNodes() []string {
	var nodes []string
	for _, client := range s.run.Clients {
		nodes = append(nodes, client.Node)
	}
	if nodes == nil {
		seen := map[string]bool{}
		for i := range s.run.Requests[:min(len(s.run.Requests), 1000)] { // every client sends from the start
			seen[s.run.Requests[i].Node] = true
		}
		return sortedKeys(seen)
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

func inspectRules(s *Search) finding {
	p := s.header.Cell.Spec.Expect
	if ip := s.header.Subject.ClusterIP; s.run.Via() != "" && s.header.System != nil && (ip == "" || ip == "None") {
		return finding{} // its callers dial the pods, so no node has rules for it
	}
	// Where a node's rules are written only when they change, silence means little unless they had to.
	if !s.header.Policy.ChangesOnly || p.Kind == cell.Removal || p.Kind == cell.Leaves || s.Origin() != nil || len(s.service.Slices) > 0 {
		blind := slices.DeleteFunc(s.clientNodes(), func(node string) bool {
			if p.Kind == cell.Removal {
				return s.service.Rules[node] != nil
			}
			return s.service.Routers[node] != nil
		})
		if len(blind) > 0 {
			return finding{flaw: "there is no view of the rules of " + firstFew(blind, ", ")}
		}
	}
	for _, failure := range all[*lines.RulesFailure](s) {
		readings := s.service.Rules[failure.Node]
		if failure.T <= s.run.End && (len(readings) == 0 || readings[len(readings)-1].T < failure.T) {
			return finding{flaw: fmt.Sprintf("reading the rules of %s failed (%s), and no good reading followed", failure.Node, failure.Why)}
		}
	}
	return finding{}
}

// A late client leaves a hole in its sampling. One hole longer than slack, once
// the fault has begun, can hide the last failure that a check looks for, or a
// whole window. Holes longer than Noise blur a limit: a few are a warning, and
// more than starvedShare of the requests mean that the rate was not kept.
const starvedShare = 0.05

func inspectLateness(s *Search) finding {
	fault, blurred := *cmp.Or(s.run.Acts.Fault, &s.run.Start), 0
	for i := range s.run.Requests {
		r := &s.run.Requests[i]
		if r.Late <= Noise || !s.run.Within(r.T) {
			continue
		}
		if r.Late > slack && r.T >= fault {
			return finding{flaw: fmt.Sprintf("the clients were starved of CPU: %s sent a request %.0f ms late, which could hide failures", r.Client, r.Late)}
		}
		blurred++
	}
	switch {
	case float64(blurred) > starvedShare*float64(s.run.Calls):
		return finding{flaw: fmt.Sprintf("the clients were starved of CPU: %d of %d requests were over %.0f ms late", blurred, s.run.Calls, Noise)}
	case blurred > 0:
		return finding{doubt: fmt.Sprintf("a client sent requests over %.0f ms late, so the host was short of CPU", Noise)}
	}
	return finding{}
}

func inspectWatch(s *Search) finding {
	if p := s.header.Cell.Spec.Expect; (p.Kind == cell.Leaves || p.Kind == cell.Removal) && !s.header.Policy.Lenient && s.missesAListing() {
		return finding{flaw: "the record lacks a change to the Service that every node followed"}
	}
	if first(all[*lines.WatchFailure](s), s.run.Start, func(l *lines.WatchFailure) bool { return l.T <= s.run.End }) != nil {
		return finding{doubt: "a watch on the API server broke, so changes to pods and EndpointSlices may be stamped late"}
	}
	return finding{}
}

// missesAListing reports whether every node dropped a pod, although no EndpointSlice of the record did.
// Lines that a source loses before its first in a record, or after its last, leave no gap in its numbers.
func (s *Search) missesAListing() bool {
	short := func(r history.Route) bool { return s.run.Within(r.Sure) && len(r.IPs) < len(s.run.Replicas) }
	for _, router := range s.service.Routers {
		if s.picksNearby(router) || !slices.ContainsFunc(router.Routes, short) {
			return false
		}
	}
	return len(s.service.Routers) > 0 && !slices.ContainsFunc(s.service.Listings, short)
}

// Warnings says where the evidence for a cell's verdict is thin, a sentence each.
func Warnings(header *record.Header, runs []Assessment) []string {
	var said []string
	where, details, counted := map[string][]int{}, map[string][]string{}, 0
	note := func(number int, text string) {
		// Reasons that differ only in the figures after a colon are told once.
		parts := strings.SplitN(text, ": ", 3)
		key := parts[0] + ": " + parts[1]
		if where[key] == nil {
			said = append(said, key)
		}
		if len(parts) == 3 && !slices.Contains(details[key], parts[2]) {
			details[key] = append(details[key], parts[2])
		}
		where[key] = append(where[key], number)
	}
	warmups := 0
	for i, number := range Numbers(runs) {
		run := runs[i]
		if run.Counted() {
			counted++
		}
		if run.Warmup {
			warmups += run.Failures
		} else if run.Void != "" && !run.Cut {
			note(number, "not counted: "+run.Void)
		}
		for _, doubt := range run.doubts {
			note(number, "thin evidence: "+doubt)
		}
	}
	var warnings []string
	if header.Policy.Lenient && counted > 0 && tooFew(header, counted) {
		warnings = append(warnings, fmt.Sprintf("Thin evidence: only %d of %d planned runs can be counted. The reference's rules accept that; a record of kubectl lab would be void.",
			counted, header.Cell.Spec.Runs))
	}
	for _, text := range said {
		label, reason, _ := strings.Cut(text, ": ")
		if detail := details[text]; len(detail) > 1 {
			reason += ": for example, " + detail[0]
		} else if len(detail) == 1 {
			reason += ": " + detail[0]
		}
		warnings = append(warnings, words.Sentence(fmt.Sprintf("%s (%s): %s", label, runList(where[text]), reason)))
	}
	if hidden, labsOwn := Uncounted(runs); hidden > 0 {
		text := "the runs that were not counted had " + words.Plural(hidden, "failed request")
		if labsOwn > 0 {
			text += fmt.Sprintf(", of which the lab's own lack of CPU explains %s", words.Decimal(float64(labsOwn)))
		}
		warnings = append(warnings, words.Sentence(text))
	}
	if warmups > 0 && !header.Policy.Lenient && header.Cell.Spec.Expect.Kind == cell.None {
		warnings = append(warnings, fmt.Sprintf("The warm-ups, which never count, had %s.", words.Plural(warmups, "failed request")))
	}
	return warnings
}

// runList words ascending numbers, as in "run 2" or "runs 1-4, 7".
func runList(numbers []int) string {
	if len(numbers) == 1 {
		return "run " + strconv.Itoa(numbers[0])
	}
	var parts []string
	for i := 0; i < len(numbers); i++ {
		from := i
		for i+1 < len(numbers) && numbers[i+1] == numbers[i]+1 {
			i++
		}
		part := strconv.Itoa(numbers[from])
		if i > from {
			part += "-" + strconv.Itoa(numbers[i])
		}
		parts = append(parts, part)
	}
	return "runs " + firstFew(parts, ", ")
}
