package check

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
	"github.com/kubectl-lab/kubectl-lab/internal/lint"
	"github.com/kubectl-lab/kubectl-lab/internal/record"
)

// AcceptAnnotation on a workload lists the events in which its owner accepts a loss, or says "all".
const AcceptAnnotation = lint.AcceptLossAnnotation

// member is a workload as the plan needs it.
type member struct {
	record.Member
	// controller is nil if the lab does not know its kind.
	controller *workload.Controller
	// subject is nil if no request reached it.
	subject *record.Subject
	// nodes are the workers that hold its pods.
	nodes []string
	// starts is how long a pod takes to be ready.
	starts time.Duration
}

// accept adds the losses that flags and the workload's annotation accept.
func (m *member) accept(flags []Selector) error {
	var selectors []Selector
	if m.controller != nil {
		object, _ := meta.Accessor(m.controller.Object) // it is an object
		if text, has := object.GetAnnotations()[AcceptAnnotation]; text == "all" || text == "true" {
			selectors = []Selector{{}}
		} else if has {
			var err error
			if selectors, err = ParseSelectors(strings.Split(text, ",")); err != nil || strings.Contains(text, "/") {
				return fmt.Errorf(`%s has the annotation %s: %q: write "all", or some of rollout, restart and drain`, m.Workload, AcceptAnnotation, text)
			}
		}
	}
	for _, event := range record.Events {
		if slices.ContainsFunc(slices.Concat(selectors, flags), func(s Selector) bool { return s.takes(event) && (s.Target == "" || s.Target == m.Workload) }) {
			m.Accepts = append(m.Accepts, event)
		}
	}
	return nil
}

// planFor lists the disruptions. Drains come first, while the pods are still where they were found.
func planFor(members []*member, narrowing Narrowing) (plan []record.Disruption) {
	plan = drainsOf(members)
	for _, m := range members {
		if m.Untested != "" {
			continue
		}
		rollout := record.Disruption{Event: record.Rollout, Owned: m.Owned, Skipped: m.controller.Held}
		restart := record.Disruption{Event: record.Restart, Owned: m.Owned}
		if m.controller.Kind == workload.StatefulSet && m.controller.Replicas == 1 && narrowing.why(restart) == "" {
			rollout.Skipped = "with one pod, it is the same as its restart"
		}
		plan = append(plan, rollout, restart)
	}
	for i := range plan {
		if plan[i].Skipped == "" {
			plan[i].Skipped = narrowing.why(plan[i])
		}
	}
	return plan
}

func drainsOf(members []*member) (drains []record.Disruption) {
	evicts, movable := map[string][]record.Owned{}, false
	for _, m := range members {
		if m.Untested != "" || m.controller.Kind == workload.DaemonSet {
			continue
		}
		movable = true
		for _, node := range m.nodes {
			evicts[node] = append(evicts[node], m.Owned)
		}
	}
	for _, node := range slices.Sorted(maps.Keys(evicts)) {
		drains = append(drains, record.Disruption{Event: record.Drained, Node: node, Evicts: evicts[node]})
	}
	if movable && len(drains) == 0 {
		return []record.Disruption{{Event: record.Drained, Skipped: `a drain needs pods on a worker, and another worker to move them to: use "kubectl lab up --workers 2"`}}
	}
	return drains
}

// validate refuses a selector that names nothing, and a plan with nothing left in it.
func validate(members []*member, plan []record.Disruption, options *Options) error {
	var targets []string
	for _, d := range plan {
		if d.Workload != "" {
			targets = append(targets, d.Workload)
		} else if d.Node != "" {
			targets = append(targets, "node/"+d.Node)
		}
	}
	if len(targets) == 0 {
		return errors.New("the requests reach no workload that the lab can disrupt: check --via and the requests")
	}
	for flag, selectors := range map[string][]Selector{"only": options.Only, "accept-loss": options.Accept, "skip": options.Skip} {
		for _, s := range selectors {
			idle := flag != "only" && slices.ContainsFunc(members, func(m *member) bool { return m.Workload == s.Target })
			if s.Target != "" && !slices.Contains(targets, s.Target) && !idle {
				return fmt.Errorf("--%s: the requests do not reach %s: choose from %s", flag, s.Target, strings.Join(slices.Compact(targets), ", "))
			}
		}
	}
	if !slices.ContainsFunc(plan, func(d record.Disruption) bool { return d.Skipped == "" }) {
		return fmt.Errorf("nothing is left to test: the %s is not run, since %s", plan[len(plan)-1], plan[len(plan)-1].Skipped)
	}
	return nil
}

// warnings names the stores that will lose what they hold.
func warnings(members []*member, plan []record.Disruption) (said []string) {
	for _, m := range members {
		hit := slices.ContainsFunc(plan, func(d record.Disruption) bool { return d.Skipped == "" && d.Hits(m.Owned) })
		if hit && m.controller.IsStore() && !m.controller.HasClaims() {
			said = append(said, fmt.Sprintf("%s is a store with no volume, so it loses its data when the check restarts it. --skip %[1]s leaves it alone.", m.Workload))
		}
	}
	return said
}

// runsOf is the most runs that a disruption gets. A drain takes the longest, and repeats what the restarts test.
func runsOf(check *record.Check, runs int) int {
	switch {
	case check.Accepts(check.This.Owned):
		return 1
	case check.This.Event == record.Drained:
		return max(1, runs/2)
	}
	return runs
}
