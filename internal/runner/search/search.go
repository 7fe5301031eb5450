// Package search finds the fewest changes to manifests that end a system's losses, by trying them on a bench.
package search

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/checkup"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/explain"
)

// maxRounds bounds the sets of changes that a search tries, not counting those that only leave one out.
const maxRounds = 6

// Bench is where a search tries its changes.
type Bench interface {
	// Refusal says why a change cannot be tried, if so.
	Refusal(change checkup.Change) string
	// Run gives the system exactly these changes and then disrupts it. A drain with no node stands for all.
	Run(ctx context.Context, changes []checkup.Change, d record.Disruption) ([]*analysis.Result, error)
}

// Broken is a bench's error when a workload does not become ready with its changes.
type Broken struct {
	record.Owned
	Err error
}

func (b Broken) Error() string { return b.Err.Error() }

// search looks for the fewest changes that end the losses. It holds no cluster of its own.
type search struct {
	bench Bench
	// changes is all that any run has called for, and dropped those that are not to be tried again.
	changes, dropped []checkup.Change
	// ran has the results of each disruption under each set of changes.
	ran   map[string][]*analysis.Result
	notes []string
}

// Fix takes the changes that the system as it is calls for, and returns them as the trials leave them.
func Fix(ctx context.Context, b Bench, changes []checkup.Change) ([]checkup.Change, *checkup.Proof, error) {
	s := &search{bench: b, changes: changes, ran: map[string][]*analysis.Result{}}
	for range maxRounds {
		set := s.set()
		if len(set) == 0 {
			return s.changes, &checkup.Proof{Notes: s.notes}, nil
		}
		results, settled, err := s.round(ctx, set)
		if broken, is := errors.AsType[Broken](err); is && ctx.Err() == nil {
			s.dropAllOf(broken)
			continue
		} else if err != nil {
			return s.changes, nil, err
		}
		if settled {
			return s.conclude(set, results)
		}
	}
	s.notes = append(s.notes, fmt.Sprintf("The search had not settled after %d sets of changes, so none is proven.", maxRounds))
	return s.changes, &checkup.Proof{Notes: s.notes}, nil
}

// set returns the changes to try now.
func (s *search) set() []checkup.Change {
	return slices.DeleteFunc(checkup.InManifest(s.changes), func(c checkup.Change) bool { return s.bench.Refusal(c) != "" })
}

// round runs each disruption that called for a change of the set. The set is settled if that asks for nothing more, and for nothing less.
func (s *search) round(ctx context.Context, set []checkup.Change) (all []*analysis.Result, settled bool, err error) {
	grew := false
	for _, d := range s.order(set) {
		if grew && !s.lastFailed(d) {
			continue // its turn comes with the set that may be the last
		}
		results, err := s.try(ctx, set, d)
		if err != nil {
			return nil, false, err
		}
		all, grew = append(all, results...), s.learn(results) || grew
	}
	if grew || s.dropUseless(set, all) {
		return all, false, nil
	}
	dropped, err := s.dropNeedless(ctx, set)
	return all, !dropped, err
}

// order puts first the disruptions that failed last time, since they are the likeliest to ask for more.
func (s *search) order(set []checkup.Change) []record.Disruption {
	var failed, passed []record.Disruption
	for _, d := range disruptionsOf(slices.Concat(set, s.dropped)...) {
		if s.lastFailed(d) {
			failed = append(failed, d)
		} else {
			passed = append(passed, d)
		}
	}
	return append(failed, passed...)
}

func (s *search) lastFailed(d record.Disruption) bool {
	last, tried := s.ran[keyOf(nil, d)]
	return !tried || len(checkup.InManifest(checkup.ChangesFor(last))) > 0
}

// disruptionsOf lists those that called for some changes. Trials move pods, so one drain stands for all.
func disruptionsOf(changes ...checkup.Change) (all []record.Disruption) {
	for _, c := range changes {
		for _, call := range c.Calls {
			if d := (record.Disruption{Event: call.Event, Owned: call.Owned}); !slices.ContainsFunc(all, d.Is) {
				all = append(all, d)
			}
		}
	}
	// A drain meets every flaw at once, and so says the least about each.
	slices.SortStableFunc(all, func(a, b record.Disruption) int {
		return slices.Index(record.Events, a.Event) - slices.Index(record.Events, b.Event)
	})
	return all
}

// Key tells one set of changes from another.
func Key(set []checkup.Change) string { return keyOf(set, record.Disruption{}) }

// keyOf with no set is that of a disruption's latest results.
func keyOf(set []checkup.Change, d record.Disruption) string {
	keys := []string{fmt.Sprint(d.Event, d.Owned)}
	for _, c := range set {
		keys = append(keys, fmt.Sprint(c.Remedies))
	}
	slices.Sort(keys)
	return strings.Join(keys, "\n")
}

func (s *search) try(ctx context.Context, set []checkup.Change, d record.Disruption) (results []*analysis.Result, err error) {
	results, known := s.ran[keyOf(set, d)]
	if !known {
		if results, err = s.bench.Run(ctx, set, d); err != nil {
			return nil, err
		}
	}
	s.ran[keyOf(set, d)], s.ran[keyOf(nil, d)] = results, results
	return results, nil
}

// learn takes in what a trial calls for, and reports whether there is now more to try.
func (s *search) learn(results []*analysis.Result) (grew bool) {
	for _, c := range checkup.ChangesFor(results) {
		if slices.ContainsFunc(s.dropped, c.Is) {
			continue
		}
		if slices.ContainsFunc(s.changes, c.Is) {
			c.Saves = 0 // the same requests again
		}
		var more bool
		s.changes, more = checkup.Merge(s.changes, []checkup.Change{c})
		grew = grew || more && s.bench.Refusal(c) == ""
	}
	return grew
}

// left counts the calls for a change whose symptom some results still show, and those that show it at least half as often.
func left(c checkup.Change, results []*analysis.Result) (seen, undiminished int) {
	var now []checkup.Call
	for _, other := range checkup.ChangesFor(results) {
		now = append(now, other.Calls...)
	}
	for _, call := range c.Calls {
		if i := slices.IndexFunc(now, func(again checkup.Call) bool { return again.Symptom == call.Symptom }); i >= 0 {
			if seen++; 2*now[i].Failures >= call.Failures {
				undiminished++
			}
		}
	}
	return seen, undiminished
}

func (s *search) dropUseless(set []checkup.Change, results []*analysis.Result) (dropped bool) {
	for _, c := range set {
		// What is left may be the app's own share of a cause that needs both.
		shared := slices.ContainsFunc(s.changes, func(other checkup.Change) bool { return !other.InManifest && sharesSymptom(c, other) })
		if _, undiminished := left(c, results); undiminished == len(c.Calls) && !shared {
			s.drop(c, "did not help")
			c.InManifest, c.Remedies, c.Summary = false, nil, "No change to the manifest that the lab tried ends this."
			s.changes, dropped = append(s.changes, c), true
		}
	}
	return dropped
}

func sharesSymptom(a, b checkup.Change) bool {
	return slices.ContainsFunc(a.Calls, func(call checkup.Call) bool {
		return slices.ContainsFunc(b.Calls, func(other checkup.Call) bool { return other.Symptom == call.Symptom })
	})
}

// dropNeedless tries the set without each change that no cause has asked for first.
func (s *search) dropNeedless(ctx context.Context, set []checkup.Change) (dropped bool, _ error) {
	for _, c := range slices.Backward(slices.Clone(set)) {
		// A budget matters only when the scheduler puts replicas together, which a clean run cannot rule out.
		if c.Aspect == string(explain.Budget) || slices.ContainsFunc(c.Calls, func(call checkup.Call) bool { return call.Main }) {
			continue
		}
		rest, needed := slices.DeleteFunc(slices.Clone(set), c.Is), false
		for _, d := range disruptionsOf(c) {
			with := s.ran[keyOf(s.set(), d)]
			without, err := s.try(ctx, rest, d)
			if err != nil {
				return false, err
			}
			if needed = worse(without, with); needed {
				break
			}
		}
		if !needed {
			s.drop(c, "made no difference in the trials")
			set, dropped = rest, true
		}
	}
	return dropped, nil
}

// worse reports whether some results are inconclusive, or show anything that others do not.
func worse(results, than []*analysis.Result) bool {
	known := checkup.ChangesFor(than)
	return analysis.ExitStatus(results) == analysis.StatusInconclusive || slices.ContainsFunc(checkup.ChangesFor(results), func(c checkup.Change) bool {
		return !slices.ContainsFunc(known, func(other checkup.Change) bool { return sharesSymptom(c, other) })
	})
}

func (s *search) drop(c checkup.Change, why string) {
	s.changes, s.dropped = slices.DeleteFunc(s.changes, c.Is), append(s.dropped, c)
	s.notes = append(s.notes, fmt.Sprintf("A change to %s %s, and was dropped: %s", c.Workload, why, c.Summary))
}

func (s *search) dropAllOf(broken Broken) {
	for _, c := range s.set() {
		if c.Owner() == broken.Owned {
			s.drop(c, "kept its pods from becoming ready ("+broken.Error()+")")
			c.InManifest, c.Remedies = false, nil
			s.changes = append(s.changes, c)
		}
	}
}

// conclude marks what the last results prove.
func (s *search) conclude(set []checkup.Change, results []*analysis.Result) ([]checkup.Change, *checkup.Proof, error) {
	proof := &checkup.Proof{Notes: s.notes}
	for _, r := range results {
		proof.Requests, proof.Failures, proof.Accepted = proof.Requests+r.Requests, proof.Failures+r.Failures, proof.Accepted+r.Accepted
	}
	for i, c := range s.changes {
		if slices.ContainsFunc(set, c.Is) {
			seen, _ := left(c, results)
			s.changes[i].Tried = true
			s.changes[i].Proven = seen == 0 && !slices.ContainsFunc(disruptionsOf(c), func(d record.Disruption) bool { return !telling(s.ran[keyOf(set, d)]) })
		}
	}
	// Advice for the app was only another way to the same end, if a manifest has reached it.
	changes := slices.DeleteFunc(slices.Clone(s.changes), func(c checkup.Change) bool {
		return !c.InManifest && slices.ContainsFunc(s.changes, func(other checkup.Change) bool { return other.Proven && sharesSymptom(c, other) })
	})
	changes = slices.DeleteFunc(changes, func(c checkup.Change) bool {
		gone := s.unexplainedAndGone(c, set)
		if gone {
			proof.Notes = append(proof.Notes, fmt.Sprintf("%s that the lab could not explain failed at %s, and none did with the changes.", words.Plural(c.Saves, "request"), c.Workload))
		}
		return gone
	})
	proof.Safe = analysis.ExitStatus(results) == analysis.StatusOK && !slices.ContainsFunc(changes, func(c checkup.Change) bool { return !c.Proven })
	return changes, proof, nil
}

// unexplainedAndGone reports whether a change stands only for failures with no known cause, and a set has ended those too.
func (s *search) unexplainedAndGone(c checkup.Change, set []checkup.Change) bool {
	explained := slices.ContainsFunc(c.Calls, func(call checkup.Call) bool {
		cause, _, _ := strings.Cut(call.Symptom, " ")
		return cause != explain.Unknown && cause != explain.AppError
	})
	return !explained && !slices.ContainsFunc(disruptionsOf(c), func(d record.Disruption) bool {
		seen, _ := left(c, s.ran[keyOf(set, d)])
		return seen > 0 || !telling(s.ran[keyOf(set, d)])
	})
}

// telling reports whether some results can show that a cause is gone: they count, and all that is left in them is explained.
func telling(results []*analysis.Result) bool {
	return len(results) > 0 && !slices.ContainsFunc(results, func(r *analysis.Result) bool {
		unexplained := slices.ContainsFunc(r.Causes, func(c explain.Cause) bool { return c.Name == explain.Unknown && !r.Accepts(c) })
		return r.Status() == analysis.StatusInconclusive || r.Verdict.Counted == 0 || r.Unrecovered() || unexplained
	})
}
