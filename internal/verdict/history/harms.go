package history

import (
	"slices"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// Harm is something that the fault did to a pod, or on a node, or with neither to the dependency.
type Harm struct {
	Op   faults.Op
	Pod  *Pod
	Node string
}

// DependencyHarm stands for every harm to the dependency, which all reach the clients through the app.
var DependencyHarm = Harm{}

// Harmed returns the times of a harm.
func (h *History) Harmed(harm Harm) Spans {
	if len(h.harms) == 0 || h.harms[harm] == nil {
		return nil
	}
	return *h.harms[harm]
}

// readHarms pairs each act of the fault with the one that undid it, and notes what else befell the cluster.
func (h *History) readHarms() {
	ztunnels, hitsDependency := map[string]bool{}, h.Fault.HitsDependency()
	unstamped := h.Acts.Fault == nil && h.Open()
	var absent Spans
	for _, line := range h.Changes {
		switch line := line.(type) {
		case *lines.Act:
			h.noteAct(line)
			if unstamped && line.Phase == "inject" {
				fill(&h.Acts.Fault, &line.T)
			} else if unstamped && line.Phase == "heal" {
				fill(&h.Acts.Heal, &line.T)
			}
		case *lines.Slice:
			if hitsDependency && h.listsDependency(line) {
				absent.set(line.T, !slices.ContainsFunc(line.Endpoints, func(e lines.Endpoint) bool { return e.Ready }))
			}
		case *lines.ZtunnelPod:
			if line.Deleting && line.T >= h.Start {
				h.noteZtunnel(line, ztunnels)
			}
		case *lines.Stall:
			if p := h.Named(line.Pod, line.T); p != nil {
				entry(h.harms, Harm{Op: faults.OpStall, Pod: p}).set(line.T, line.Phase == "start")
			}
		case *lines.Load:
			h.Loaded.set(line.T, line.Rate > h.Header.Cell.Spec.Clients.Rate)
		case *lines.Drops:
			if line.Pod == "" && line.Grown["IcmpOutRateLimitHost"]+line.Grown["IcmpOutRateLimitGlobal"] > 0 {
				n := entry(h.nodes, line.Node)
				n.HeldBack = append(n.HeldBack, line.T)
			}
		case *lines.Node:
			entry(h.nodes, line.Name).NotReady.set(line.T, !line.Ready)
			entry(h.nodes, line.Name).Cordoned.set(line.T, line.Cordoned)
		}
	}
	h.Harmed(DependencyHarm).extend(absent) // it is not back until it is ready
}

// listsDependency reports whether a slice is the dependency's. A record that does not describe the system has only those and the subject's.
func (h *History) listsDependency(line *lines.Slice) bool {
	if h.Dependency != nil {
		return h.Dependency.Service.has(line)
	}
	return h.Header.System == nil && !h.Subject.Service.has(line)
}

func (h *History) noteAct(act *lines.Act) {
	op, undoes := strings.CutPrefix(act.Op, "undo-")
	for _, harm := range h.harmsOf(faults.Op(op), act) {
		if undoes {
			entry(h.harms, harm).end(max(act.T, act.End))
		} else {
			entry(h.harms, harm).begin(act.T)
		}
	}
}

// noteZtunnel begins a span at the first line of a deleted pod, and ends it at each later one.
func (h *History) noteZtunnel(line *lines.ZtunnelPod, seen map[string]bool) {
	if !seen[line.Name] {
		seen[line.Name] = true
		h.ZtunnelStopping.begin(line.T)
		return
	}
	h.ZtunnelStopping[len(h.ZtunnelStopping)-1].To = line.T
}

func (h *History) harmsOf(op faults.Op, act *lines.Act) (found []Harm) {
	switch {
	case op == faults.OpIsolate, op == faults.OpStop && h.Header.Cell.Spec.Fault.Of == string(faults.KubeProxy):
		return []Harm{{Op: op, Node: act.Node}}
	case h.Fault.HitsDependency():
		if op == h.Fault.Harm {
			return []Harm{DependencyHarm}
		}
		return nil
	case op == faults.OpStop:
		op = faults.OpStall
	}
	for name := range strings.SplitSeq(act.On, ",") {
		if p := h.Named(name, act.T); p != nil {
			found = append(found, Harm{Op: op, Pod: p})
		}
	}
	return found
}
