package explain

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// harm is something that the fault did to a pod, or on a node, or with neither to the dependency.
type harm struct {
	op   faults.Op
	pod  *pod
	node string
}

// dependencyHarm stands for every harm to the dependency, which all reach the clients through the app.
var dependencyHarm = harm{}

// harmed returns the time of a harm that overlaps the failure, or nil.
func (f *failure) harmed(h harm) *span {
	if len(f.harms) == 0 || f.harms[h] == nil {
		return nil
	}
	return f.harms[h].during(f.began, f.end)
}

// suffered is harmed for the failure's own pod.
func (f *failure) suffered(op faults.Op) *span { return f.harmed(harm{op: op, pod: f.pod}) }

// lingering is harmed, and goes on until the pod next answers well: an app may take its time to notice a heal.
func (f *failure) lingering(h harm) *span {
	if f.harms[h] == nil {
		return nil
	}
	last := f.harms[h].latest(f.end)
	if last == nil || last.to < f.began && f.answeredBetween(f.pod, last.to, f.began) {
		return nil
	}
	return last
}

// readHarms pairs each act of the fault with the one that undid it.
func (s *scene) readHarms() {
	if s.header.Reference != nil {
		s.states = append(s.states, s.referenceActs()...)
		sortBy(s.states, stampOf)
	}
	ztunnels := map[string]bool{}
	var absent spans
	for _, line := range s.states {
		switch line := line.(type) {
		case *lines.Act:
			op, undoes := strings.CutPrefix(line.Op, "undo-")
			for _, h := range s.harmsOf(faults.Op(op), line) {
				if undoes {
					entry(s.harms, h).end(max(line.T, line.End))
				} else {
					entry(s.harms, h).begin(line.T)
				}
			}
		case *lines.Slice:
			if !s.isService(line) && hitsDependency(s.header.Cell.Spec.Fault) {
				absent.set(line.T, !slices.ContainsFunc(line.Endpoints, func(e lines.Endpoint) bool { return e.Ready }))
			}
		case *lines.ZtunnelPod:
			if line.Deleting && line.T >= s.run.Start {
				s.noteZtunnel(line, ztunnels)
			}
		case *lines.Stall:
			if p := s.named(line.Pod, line.T); p != nil {
				entry(s.harms, harm{op: faults.OpStall, pod: p}).set(line.T, line.Phase == "start")
			}
		}
	}
	if down := s.harms[dependencyHarm]; down != nil {
		down.extend(absent) // it is not back until it is ready
	}
}

// noteZtunnel begins a span at the first line of a deleted pod, and ends it at each later one.
func (s *scene) noteZtunnel(line *lines.ZtunnelPod, seen map[string]bool) {
	if !seen[line.Name] {
		seen[line.Name] = true
		s.ztunnelStopping.begin(line.T)
		return
	}
	s.ztunnelStopping[len(s.ztunnelStopping)-1].to = line.T
}

func (s *scene) harmsOf(op faults.Op, act *lines.Act) (found []harm) {
	fault := s.header.Cell.Spec.Fault
	switch {
	case op == faults.OpIsolate, op == faults.OpStop && fault.Of == string(faults.KubeProxy):
		return []harm{{op: op, node: act.Node}}
	case hitsDependency(fault):
		if op == mainOps[fault.Kind] {
			return []harm{dependencyHarm}
		}
		return nil
	case op == faults.OpStop:
		op = faults.OpStall
	}
	for name := range strings.SplitSeq(act.On, ",") {
		if p := s.named(name, act.T); p != nil {
			found = append(found, harm{op: op, pod: p})
		}
	}
	return found
}

func hitsDependency(fault faults.Spec) bool {
	switch fault.Kind {
	case "blackhole", "rst", "latency", "freeze-process":
		return cmp.Or(faults.Party(fault.Of), faults.Dependency) == faults.Dependency
	}
	return mainOps[fault.Kind] == faults.OpScale
}

// mainOps says which act is the harm of each fault. Those that scale remove the dependency.
var mainOps = map[string]faults.Op{
	"crash": faults.OpKill, "liveness-restart": faults.OpFailLiveness,
	"app-stall": faults.OpStall, "cannot-serve": faults.OpFailRequests, "cpu-throttle": faults.OpThrottle,
	"freeze-process": faults.OpStop, "blackhole": faults.OpDrop, "rst": faults.OpReset, "latency": faults.OpDelay,
	"zone-loss": faults.OpIsolate, "rollout": faults.OpScale, "peer-gone-without-close": faults.OpScale,
}

// referenceActs makes, from a run of the reference, the acts that we would have recorded.
func (s *scene) referenceActs() (acts []lines.Line) {
	fault, run := s.header.Cell.Spec.Fault, s.run
	op, known := mainOps[fault.Kind]
	if fault.Middlebox > 0 {
		op, known = faults.OpForget, true
	}
	if !known || run.Acts.Fault == nil {
		return nil
	}
	var on []string
	for _, replica := range run.Replicas {
		if fault.Of == string(faults.Replicas) || op == faults.OpForget || run.Target != nil && run.Target.Pod == replica.Pod {
			on = append(on, replica.Pod)
		}
	}
	cycles := run.Acts.Cycles
	if cycles == nil {
		cycles = []record.Cycle{{Fault: *run.Acts.Fault, Heal: never}}
		if end := cmp.Or(run.Acts.Resume, run.Acts.Heal); end != nil && op != faults.OpForget {
			cycles[0].Heal = *end
		}
	}
	for _, cycle := range cycles {
		do := lines.Act{Head: lines.Head{T: cycle.Fault}, Op: string(op), On: strings.Join(on, ","), Node: run.Paused}
		undo := do
		undo.T, undo.Op = cycle.Heal, "undo-"+do.Op
		acts = append(acts, &do, &undo)
	}
	return acts
}
