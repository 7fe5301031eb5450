package timeline

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// acts returns the stamps of the fault. An open run has only its act lines to tell them.
func (s *scene) acts() record.Acts {
	if s.run.Acts.Fault != nil {
		return s.run.Acts
	}
	var acts record.Acts
	for _, act := range record.Of[*lines.Act](s.run) {
		switch {
		case act.Phase == "inject" && acts.Fault == nil:
			acts.Fault = &act.T
		case act.Phase == "heal" && acts.Heal == nil:
			acts.Heal = &act.T
		}
	}
	return acts
}

func (s *scene) injection() (float64, bool) {
	if at := s.acts().Fault; at != nil {
		return *at, true
	}
	return 0, false
}

func (s *scene) faultLane() Lane {
	acts, fault := s.acts(), s.header.Cell.Spec.Fault
	what := fault.Kind
	if s.run.Target != nil {
		what += " on " + s.run.Target.Pod
	}
	lane := Lane{Kind: FaultLane}
	cycles := acts.Cycles
	switch {
	case len(cycles) > 0 || acts.Fault == nil:
	case acts.Heal != nil:
		cycles = []record.Cycle{{Fault: *acts.Fault, Heal: *acts.Heal}}
	case fault.Duration > 0 && s.run.End <= s.run.Start: // its heal is still to come
		lane.Steps = append(lane.Steps, Step{T: *acts.Fault, State: Faulted, Label: fault.Kind, Detail: what})
	default:
		lane.Steps = append(lane.Steps, Step{T: *acts.Fault, Label: fault.Kind, Detail: what})
	}
	for _, cycle := range cycles {
		lane.Steps = append(lane.Steps,
			Step{T: cycle.Fault, State: Faulted, Label: fault.Kind, Detail: what},
			Step{T: cycle.Heal, Label: "heal", Detail: "healed"})
	}
	byTime := func(a, b Step) int { return cmp.Compare(a.T, b.T) }
	slices.SortStableFunc(lane.Steps, byTime)
	if at := acts.Resume; at != nil {
		detail := strings.TrimSuffix("kube-proxy runs again on "+s.run.Paused, " on ")
		lane.Steps = append(lane.Steps, Step{T: *at, State: lane.StateAt(*at), Label: "resume", Detail: detail})
		slices.SortStableFunc(lane.Steps, byTime)
	}
	return lane
}
