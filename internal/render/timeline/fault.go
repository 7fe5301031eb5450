package timeline

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
)

func (s *scene) faultLane() Lane {
	acts, fault := s.Acts, s.Header.Cell.Spec.Fault
	what := fault.Kind
	if s.Target != nil {
		what += " on " + s.Target.Pod
	}
	lane := Lane{Kind: FaultLane}
	cycles := acts.Cycles
	switch {
	case len(cycles) > 0 || acts.Fault == nil:
	case acts.Heal != nil:
		cycles = []record.Cycle{{Fault: *acts.Fault, Heal: *acts.Heal}}
	case fault.Duration > 0 && s.Open(): // its heal is still to come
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
		detail := strings.TrimSuffix("kube-proxy runs again on "+s.Paused, " on ")
		lane.Steps = append(lane.Steps, Step{T: *at, State: lane.StateAt(*at), Label: "resume", Detail: detail})
		slices.SortStableFunc(lane.Steps, byTime)
	}
	return lane
}
