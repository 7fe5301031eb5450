package judge

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// A run that does not count cannot pass, but it can still have lost requests.
// Repeating it until one is clean must not wash those out.

// party is who a failure is put down to.
type party int

const (
	onWorkload party = iota
	onEither
	onLab
	partyCount
)

// losses are the failures of an uncounted run that go against the prediction.
type losses struct {
	// sure are the workload's, and doubtful those in which the lab may have had a part.
	sure, doubtful int
}

// blame sorts the run's failures by whose they are. A line that came twice is one failure.
func (s *Search) blame() (blamed [partyCount][]*lines.Request) {
	sent := map[socket][]*lines.Connection{}
	if len(s.lags()) > 0 {
		clients := map[string]string{}
		for _, client := range s.run.Clients {
			clients[client.IP] = client.Pod
		}
		for _, connection := range byTime(all[*lines.Connection](s)) {
			ip, port := history.SplitAddress(connection.From)
			sent[socket{clients[ip], port}] = append(sent[socket{clients[ip], port}], connection)
		}
	}
	// stalls has, for each client, the times in which it could not run.
	stalls, late := map[string]history.Spans{}, []*lines.Request{}
	for i := range s.run.Requests {
		if r := &s.run.Requests[i]; r.Late > slack {
			late = append(late, r)
		}
	}
	for _, r := range byTime(late) {
		if spans := stalls[r.Client]; len(spans) > 0 && r.T-r.Late <= spans[len(spans)-1].To {
			spans[len(spans)-1].To = r.T
		} else {
			stalls[r.Client] = append(spans, history.Span{From: r.T - r.Late, To: r.T})
		}
	}
	seen := map[lines.Head]bool{}
	for _, r := range s.failures {
		if r.By != "" && seen[r.Head] {
			continue
		}
		seen[r.Head] = true
		whose := max(s.blameLags(r, sent), blameStalls(r, stalls))
		blamed[whose] = append(blamed[whose], r)
	}
	return blamed
}

// blameStalls says whose a failure is, as far as starved clients go. They can make a
// request time out, and so can the starved server beside them, but neither can refuse one.
func blameStalls(r *lines.Request, stalls map[string]history.Spans) (whose party) {
	if r.Outcome != lines.Timeout && r.Outcome != lines.StillOpen {
		return onWorkload
	}
	end := r.T + r.Duration
	for client, spans := range stalls {
		if stall := spans.During(r.T, end); stall != nil && client == r.Client && min(stall.To, end)-max(stall.From, r.T) > r.Duration/2 {
			return onLab
		} else if stall != nil {
			whose = onEither
		}
	}
	return whose
}

// allowance is how many failures the prediction lets pass, over all runs.
func allowance(p *cell.Prediction) int { return max(0, cmp.Or(innerOf(p), p).MaxFailures) }

// breaches counts those of some failures that go against the prediction. Failures that it
// demands are not asked for. Where only a whole run can be checked, all count or none does.
func (s *Search) breaches(failures []*lines.Request) int {
	p := s.header.Cell.Spec.Expect
	claim, only := *cmp.Or(innerOf(p), p), *s
	if fault := s.run.Acts.Fault; claim.Kind == cell.Window && fault != nil {
		// On a starved host a request can still be under way when the fault begins, however early that is for its window.
		failures = filter(failures, func(r *lines.Request) bool { return r.T >= *fault || r.T+r.Duration < *fault })
	}
	claim.Certain, only.failures = false, failures
	switch {
	case len(failures) == 0:
	case claim.Kind == cell.None:
		return try(&only, &claim).excess
	case claim.Kind == cell.Window && len(try(&only, &claim).problems) > 0:
		return len(failures)
	}
	return 0
}

// weighLosses says what a void run holds against the workload.
func (a *Assessment) weighLosses(s *Search) {
	blamed, p := s.blame(), s.header.Cell.Spec.Expect
	a.labsOwn = len(blamed[onLab])
	a.losses = losses{s.breaches(blamed[onWorkload]), s.breaches(blamed[onEither])}
	if s.run.Void != nil {
		a.unwell = s.run.End - *cmp.Or(s.unwellSince(), &s.run.End)
	}
	// The failures prove nothing of the fault if the lab broke down, if they began without it, or if their window rests on lost lines.
	early := s.run.Acts.Fault == nil || len(s.failures) > 0 && s.failures[0].T < *s.run.Acts.Fault
	// A full host that starves the clients starves the workload too. And there, lost lines may be those that would have excused them.
	excusable := (len(s.run.Gaps) > 0 || inspectLateness(s).flaw != "") && s.hostWasFull(s.run.Start, s.run.End)
	if s.run.Void != nil && !a.Cut || early || excusable || cmp.Or(innerOf(p), p).Kind != cell.None {
		a.losses = losses{doubtful: a.losses.sure + a.losses.doubtful}
	}
}

// AssessCut assesses the run inside which a record ends.
func AssessCut(header *record.Header, open *record.Run) Assessment {
	run := *open
	run.Closing = record.Closing{End: run.Start, Acts: history.New(header, open).Acts, Void: new("the record is cut off inside it")}
	for i := range run.Requests {
		run.End = max(run.End, run.Requests[i].T)
	}
	return assess(history.New(header, &run), true)
}

// AsCopyOf turns the assessment into that of a run which the record has had before.
func (a Assessment) AsCopyOf(first Assessment, number int) Assessment {
	repeat := Assessment{Requests: a.Requests, Failures: a.Failures, Void: fmt.Sprintf("it is a copy of run %d", number), copied: min(a.Failures, first.Failures)}
	// The first may be the damaged one.
	if !a.Counted() || !a.Check.OK || a.Check.excess > 0 {
		repeat.losses.doubtful = a.Failures - repeat.copied
	}
	if first.Unrecovered == nil {
		repeat.Unrecovered = a.Unrecovered
	}
	return repeat
}

// Uncounted totals the failures that the void runs saw, and those of them that are the lab's own.
func Uncounted(runs []Assessment) (failures, labsOwn int) {
	for _, run := range runs {
		if run.Void != "" {
			failures, labsOwn = failures+run.Failures-run.copied, labsOwn+run.labsOwn
		}
	}
	return failures, labsOwn
}

// lostIn words where some losses were, to follow "failed".
func lostIn(runs []Assessment, count func(losses) int) (total int, where string) {
	var numbers []int
	for i, number := range Numbers(runs) {
		if n := count(runs[i].losses); n > 0 {
			total, numbers = total+n, append(numbers, number)
		}
	}
	if total == 0 {
		return 0, ""
	}
	i := slices.IndexFunc(runs, func(a Assessment) bool { return count(a.losses) > 0 })
	if len(numbers) == 1 {
		return total, fmt.Sprintf("in %s, which is not counted: %s", runList(numbers), runs[i].Void)
	}
	return total, fmt.Sprintf("in %s, which are not counted. Run %d: %s", runList(numbers), numbers[0], words.Sentence(runs[i].Void))
}
