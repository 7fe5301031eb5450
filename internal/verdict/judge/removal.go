package judge

import (
	"errors"
	"fmt"
	"math"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

func removalKind() kind {
	return kind{check: checkRemoval, lacks: needsBand, measure: measures("time until the Service was empty", Time),
		claim: func(p *cell.Prediction) string {
			if p.Flaps {
				return "the Service to empty " + span(*p.Band) + " after each fault"
			}
			return "the Service to empty " + span(*p.Band) + " after the fault"
		}}
}

func checkRemoval(t *trial, p *cell.Prediction) error {
	fault := t.run.Acts.Fault
	switch {
	case fault == nil:
		return missing(cell.FromFault)
	case p.Flaps:
		return checkFlappingRemoval(t, *p.Band)
	case t.SliceEmpty(*fault) == nil:
		return errors.New("the Service never lost all its ready endpoints")
	}
	t.facts.SliceEmpty, t.facts.Rules = checkEmptying(t, "", *p.Band, *fault, math.Inf(1))
	t.value = (*float64)(t.facts.SliceEmpty)
	return nil
}

// checkEmptying tests that the Service and each node's rules emptied in the band, and not after until.
func checkEmptying(t *trial, where string, band cell.Band, fault, until float64) (empty *Seconds, rules map[string]*Seconds) {
	if empty = t.since(&fault, upTo(t.SliceEmpty(fault), until)); empty == nil {
		t.problem("%sthe Service did not empty", where)
	} else if !t.inBand(*empty, band) {
		t.problem("%sthe Service emptied %s after the fault, outside %s", where, empty, span(band))
	}
	rules = map[string]*Seconds{}
	for _, node := range sortedKeys(t.service.Rules) {
		if rules[node] = t.since(&fault, upTo(t.RulesEmpty(node, fault), until)); rules[node] == nil {
			t.problem("%sthe rules of node %s did not empty", where, node)
		} else if !t.inRulesBand(*rules[node], band) {
			t.problem("%sthe rules of node %s emptied %s after the fault, outside %s", where, node, rules[node], span(band))
		}
	}
	return empty, rules
}

func upTo(stamp *float64, limit float64) *float64 {
	if stamp == nil || *stamp > limit {
		return nil
	}
	return stamp
}

func checkFlappingRemoval(t *trial, band cell.Band) error {
	cycles := t.run.Cycles()
	if len(cycles) == 0 {
		return errNoCycle
	}
	for i, cycle := range cycles {
		where, next, final := fmt.Sprintf("in cycle %d ", i+1), t.run.End, i == len(cycles)-1
		if !final {
			next = cycles[i+1].Fault
		}
		if i > 0 {
			checkRecovered(t, where, cycle.Fault)
		}
		empty, rules := checkEmptying(t, where, band, cycle.Fault, next)
		if i == 0 {
			t.facts.SliceEmpty, t.facts.Rules, t.value = empty, rules, (*float64)(empty)
		}
		ready := t.since(&cycle.Heal, upTo(t.SliceReady(cycle.Heal), next))
		if ready == nil && final {
			t.problem("the Service had no ready endpoint after the last heal")
		}
		t.facts.Cycles = append(t.facts.Cycles, CycleTimes{empty, ready})
	}
	return nil
}

func checkRecovered(t *trial, where string, fault float64) {
	if slice := last(t.service.Slices, fault); slice == nil || !anyReady(slice) {
		t.problem("%sthe Service was still empty when the fault came", where)
	}
	for _, node := range sortedKeys(t.service.Rules) {
		if reading := last(t.service.Rules[node], fault); reading == nil || len(reading.Backends) == 0 {
			t.problem("%sthe rules of node %s were still empty when the fault came", where, node)
		}
	}
}
