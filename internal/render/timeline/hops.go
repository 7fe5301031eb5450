package timeline

import (
	"cmp"
	"slices"

	"github.com/kubectl-lab/kubectl-lab/internal/verdict/explain"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// hopLanes has a lane for each hop behind the first on which calls broke, in a run that lost requests.
func (s *scene) hopLanes() (lanes []Lane) {
	if len(s.Failures) == 0 || s.Header.System == nil {
		return nil
	}
	var names []string
	broken := map[string][]history.Call{}
	for _, p := range s.Pods {
		for _, e := range s.ExchangesOf(p) {
			name := e.From.Settings.Workload + " → " + e.Address
			if e.To != nil {
				name = e.From.Settings.Workload + " → " + e.To.Settings.Workload
			}
			for _, call := range e.Calls {
				if call.Broke() && !e.Aside && s.Within(call.T) && !e.BrokeAtRest(call.Outcome) {
					if broken[name] = append(broken[name], call); len(broken[name]) == 1 {
						names = append(names, name)
					}
				}
			}
		}
	}
	for _, name := range names {
		lanes = append(lanes, hopLane(name, broken[name]))
	}
	return lanes
}

// hopLane is down during each spell of broken calls, and labels the spell by its first.
func hopLane(name string, broken []history.Call) Lane {
	const spellGap = 500
	slices.SortStableFunc(broken, func(a, b history.Call) int { return cmp.Compare(a.T, b.T) })
	lane := Lane{Kind: HopLane, Name: name, Initial: Up}
	for _, call := range broken {
		end := Step{T: call.T + call.Duration, State: Up}
		if last := len(lane.Steps) - 1; last >= 0 && call.T <= lane.Steps[last].T+spellGap {
			lane.Steps[last].T = max(lane.Steps[last].T, end.T)
			continue
		}
		how := string(call.Outcome)
		if call.Outcome == lines.StillOpen || call.Outcome == lines.Abandoned {
			how = "unanswered"
		}
		detail := "calls began to break (" + how + ")"
		if call.Callee != nil {
			detail += ", first at " + call.Callee.Name
		}
		lane.Steps = append(lane.Steps, Step{T: call.T, State: Down, Label: how, Detail: detail}, end)
	}
	return lane
}

// blamed returns the pod that the run's leading cause names, and whether it was at the start of its life.
func (t *Timeline) blamed() (p *history.Pod, young bool) {
	if len(t.Failures) == 0 || t.run.Header.Cell.Spec.Workload == nil {
		return nil, false
	}
	lead := explain.Run(t.run).Causes[0]
	if p = t.run.Named(lead.Pod, lead.At); p == nil {
		// With no pod to go to, the story is that of the one that left last.
		for _, w := range t.run.Workloads {
			for _, left := range t.run.Deleted(w) {
				if w.Settings.Workload == lead.Hop.To && w != t.run.Subject && left.Deleted <= lead.At && (p == nil || left.Deleted > p.Deleted) {
					p = left
				}
			}
		}
		return p, false
	}
	return p, p.IsNew() && (lead.Phase == explain.Starting || lead.Phase == explain.NewlyReady || lead.Phase == explain.Foreign)
}

// startOf tells of a new pod: when it listened, when it was ready, and when each node began to route to it.
func (t *Timeline) startOf(p *history.Pod) story {
	s := story{origin: p.Born, originName: "creation"}
	at := func(stamp float64) *float64 {
		if !history.Happened(stamp) {
			return nil
		}
		return &stamp
	}
	row := func(title string, stamp float64, note string) {
		if !history.Happened(stamp) {
			note = "never " + note
		}
		s.rows = append(s.rows, milestone{title, at(stamp), note})
	}
	row(p.Name+" listener", p.Listened, "opened")
	ready := history.Never
	if i := slices.IndexFunc(p.Life, func(e history.Event) bool { return e.What == history.Ready }); i >= 0 {
		ready = p.Life[i].T
	}
	row(p.Name, ready, "ready")
	for i := range t.Lanes {
		lane := &t.Lanes[i]
		if added := lane.first(p.Born, func(step Step) bool { return slices.Contains(step.adds, p.IP) }); added != nil {
			row(lane.shortTitle(), *added, "added")
		}
	}
	for _, request := range t.Failures {
		if request.T >= p.Born {
			s.failures = append(s.failures, request)
		}
	}
	s.others = len(t.Failures) - len(s.failures)
	return s
}
