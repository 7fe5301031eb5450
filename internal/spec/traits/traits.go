// Package traits says what a fault does, as its plan shows it.
//
// Other packages ask here and never compare the names of kinds, so a new kind
// that is made of existing steps is understood everywhere. No cluster is needed:
// the Spec in any record is enough.
package traits

import (
	"slices"

	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

// Fault is what a fault does. Its zero value, which a kind that this version
// does not know gets, has no trait.
type Fault struct {
	// Graceful says that Kubernetes gives the pods notice, so that no request need fail.
	Graceful bool
	// Harm is the step that the fault is about, and On is whom that step hits.
	// A stalled replica is always OpStall, though a user's container is stalled with OpStop.
	Harm faults.Op
	On   faults.Party

	plan faults.Plan
}

// Of plans a fault and returns its traits. That takes microseconds, so ask once for a record, not for each line.
func Of(spec faults.Spec) Fault {
	kind, err := faults.Lookup(spec.Kind)
	if err != nil {
		return Fault{}
	}
	plan, err := planAnywhere(spec)
	if err != nil {
		plan = salvage(kind, spec)
	}
	harm := harmOf(plan)
	return Fault{Graceful: kind.Graceful, Harm: harm.Op, On: harm.On, plan: plan}
}

// planAnywhere plans for a subject that has all that a fault can need.
func planAnywhere(spec faults.Spec) (faults.Plan, error) {
	return faults.NewPlan(spec, faults.Subject{Replicas: max(2, spec.To+1), BuiltIn: true, Dependency: true, Kept: true})
}

// salvage plans with those of the settings that can be had. A record need not
// hold a Spec that would be accepted today, and the reference's seldom do.
func salvage(kind faults.Kind, spec faults.Spec) faults.Plan {
	kept := faults.Spec{Kind: spec.Kind}
	plan, _ := planAnywhere(kept) // every kind works with its defaults
	for _, setting := range kind.Settings {
		tried := kept
		if setting.In(&tried).Set(setting.In(&spec).String()) != nil {
			continue
		}
		if better, err := planAnywhere(tried); err == nil {
			kept, plan = tried, better
		}
	}
	return plan
}

// harmOf finds the first step that acts on the system. Taking pods away counts for more than
// what hides their going, and a fault that only gives orders to the clients is about their pause.
func harmOf(plan faults.Plan) faults.Step {
	aside := []faults.Op{faults.OpNudge, faults.OpPause, faults.OpReconnect, faults.OpWait}
	for _, is := range []func(faults.Step) bool{
		func(step faults.Step) bool { return step.Op == faults.OpScale },
		func(step faults.Step) bool { return !slices.Contains(aside, step.Op) },
		func(step faults.Step) bool { return step.Op == faults.OpPause },
	} {
		if i := slices.IndexFunc(plan.Inject, is); i >= 0 {
			return plan.Inject[i]
		}
	}
	return faults.Step{}
}

func (f Fault) has(is func(faults.Step) bool) bool {
	return slices.ContainsFunc(f.plan.Prepare, is) || slices.ContainsFunc(f.plan.Inject, is) || slices.ContainsFunc(f.plan.Heal, is)
}

// Does reports whether the fault has a step with any of the ops, before the run is tidied up.
func (f Fault) Does(ops ...faults.Op) bool {
	return f.has(func(step faults.Step) bool { return slices.Contains(ops, step.Op) })
}

// HitsDependency reports whether the fault harms or removes the dependency.
func (f Fault) HitsDependency() bool {
	return f.has(func(step faults.Step) bool { return step.On == faults.Dependency })
}

// RemovesDependency reports whether the dependency's pods go, and new ones come.
func (f Fault) RemovesDependency() bool { return f.Harm == faults.OpScale && f.On == faults.Dependency }

// Restarts reports whether a container of the target starts again in the same pod.
func (f Fault) Restarts() bool { return f.Does(faults.OpAwaitRestart) }

// Kills reports whether the target's container dies with no stop signal, as the fault begins.
func (f Fault) Kills() bool { return f.Does(faults.OpKill, faults.OpExhaust) }

// Stalls reports whether the target stops answering while its kernel still accepts connections.
func (f Fault) Stalls() bool { return f.Does(faults.OpStall) }

// DeletesTarget reports whether the fault deletes one replica that the lab chose.
func (f Fault) DeletesTarget() bool { return f.Does(faults.OpDelete) }

// Rolls reports whether the workload's own strategy replaces every replica.
func (f Fault) Rolls() bool { return f.Does(faults.OpRoll) }

// Drains reports whether the fault evicts pods from a node.
func (f Fault) Drains() bool { return f.Does(faults.OpEvict) }

// ScalesIn reports whether replicas go and none takes their place.
func (f Fault) ScalesIn() bool { return f.Harm == faults.OpScale && f.On == faults.Replicas }

// Autoscales reports whether the fault is a load that an autoscaler follows.
func (f Fault) Autoscales() bool { return f.Does(faults.OpLoad) }

// RunsCommand reports whether the fault is a command of the user's, which the lab can neither undo nor repeat at will.
func (f Fault) RunsCommand() bool { return f.Does(faults.OpExec) }

// HitsSystem reports whether the fault may hit any workload behind the entry, so that none need be named.
func (f Fault) HitsSystem() bool { return f.RunsCommand() || f.On == faults.Tenants }

// LosesNode reports whether the target's node is cut off, so that it hears of nothing.
func (f Fault) LosesNode() bool { return f.Does(faults.OpIsolate) }

// Denies reports whether the fault is a policy of the mesh's.
func (f Fault) Denies() bool { return f.Does(faults.OpDeny) }

// HarmsClientPackets reports whether the fault acts on the packets between the clients and the replicas.
func (f Fault) HarmsClientPackets() bool {
	return f.has(func(step faults.Step) bool { return step.Peers == faults.Clients })
}

// Lasts is the time for which the fault is held in one run, with its flaps and the rests between them.
// It is zero for a fault that is over when Kubernetes has dealt with it.
func (f Fault) Lasts() (total faults.Duration) {
	for _, cycle := range f.plan.Cycles() {
		total += cycle.Rest + cycle.Duration
	}
	return total
}
