package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
	"github.com/kubectl-lab/kubectl-lab/internal/record"
)

// Selector picks disruptions by their event, their workload or node, or both. An empty part takes any.
type Selector struct {
	Event record.Event
	// Target is TYPE/NAME, of a workload or a node.
	Target string
}

// eventNamed also takes the name of the fault behind an event. It returns "" for any other name.
func eventNamed(name string) record.Event {
	for event, fault := range faultsOf {
		if strings.EqualFold(name, string(event)) || strings.EqualFold(name, fault.Kind) {
			return event
		}
	}
	return ""
}

// ParseSelectors reads a list of EVENT, TYPE/NAME and TYPE/NAME:EVENT.
func ParseSelectors(texts []string) (selectors []Selector, _ error) {
	for _, text := range texts {
		target, event, both := strings.Cut(strings.TrimSpace(text), ":")
		if !both && !strings.Contains(target, "/") {
			target, event = "", target
		}
		s := Selector{Event: eventNamed(event), Target: target}
		if s.Event == "" && (both || target == "") {
			return nil, fmt.Errorf("%q is not rollout, restart, drain, a workload such as deploy/api, or both, as in deploy/api:restart", text)
		}
		if target != "" && !strings.HasPrefix(target, "node/") {
			kind, name, err := workload.ParseRef(target)
			if err != nil {
				return nil, err
			}
			s.Target = (&workload.Controller{Kind: kind, Name: name}).Ref()
		}
		selectors = append(selectors, s)
	}
	return selectors, nil
}

func (s Selector) takes(event record.Event) bool { return s.Event == "" || s.Event == event }

// names reports whether a disruption's target is the selector's own.
func (s Selector) names(d record.Disruption) bool {
	return s.Target == "node/"+d.Node || s.Target != "" && s.Target == d.Workload
}

// touches is names, but a drain also touches each workload that it evicts.
func (s Selector) touches(d record.Disruption) bool {
	return s.names(d) || slices.ContainsFunc(d.Evicts, func(w record.Owned) bool { return w.Workload == s.Target })
}

// Narrowing is what the user has left out.
type Narrowing struct{ Only, Skip []Selector }

// why says why a disruption is left out, if it is.
func (n Narrowing) why(d record.Disruption) string {
	for _, s := range n.Skip {
		switch {
		case !s.takes(d.Event):
		case s.Target == "" || s.names(d):
			return "--skip leaves it out"
		case s.touches(d):
			return "it would evict " + s.Target + ", which --skip leaves out"
		}
	}
	if len(n.Only) == 0 || n.wants(d) {
		return ""
	}
	return "--only leaves it out"
}

// wants reads "deploy/api,rollout" as the rollout of deploy/api, and adds to that each pair that is spelt out.
func (n Narrowing) wants(d record.Disruption) bool {
	var events, targets []Selector
	for _, s := range n.Only {
		switch {
		case s.Target == "":
			events = append(events, s)
		case s.Event == "":
			targets = append(targets, s)
		case s.Event == d.Event && s.touches(d):
			return true
		}
	}
	asked := slices.ContainsFunc(events, func(s Selector) bool { return s.Event == d.Event })
	if len(targets) == 0 || len(events) > 0 && !asked {
		return asked
	}
	// Unless it was asked for, a drain must not evict a workload that the user did not name.
	unnamed := func(w record.Owned) bool { return !slices.Contains(targets, Selector{Target: w.Workload}) }
	return slices.ContainsFunc(targets, func(s Selector) bool {
		return s.names(d) || s.touches(d) && (asked || !slices.ContainsFunc(d.Evicts, unnamed))
	})
}
