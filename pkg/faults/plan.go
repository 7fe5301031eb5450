package faults

import (
	"fmt"
	"slices"
)

// Plan is one run of a fault. Prepare comes first. Then each cycle is Inject, a
// wait until its duration has passed since the fault began, and Heal. Restore
// comes once the run has been observed, however it ended.
type Plan struct {
	Spec    Spec   `json:"spec"`
	Prepare []Step `json:"prepare,omitempty"`
	Inject  []Step `json:"inject"`
	Heal    []Step `json:"heal,omitempty"`
	Restore []Step `json:"restore,omitempty"`
}

// Subject is what a plan needs to know of the workload and its clients.
type Subject struct {
	// Kind is that of the controller, such as Deployment.
	Kind     string
	Replicas int
	// BuiltIn says that it is the lab's own server.
	BuiltIn    bool
	Dependency bool
	// Kept says that the clients keep connections.
	Kept bool
}

// Needs is what a fault cannot work without.
type Needs struct {
	Dependency bool
	// BuiltIn says that it works only on the lab's own server.
	BuiltIn bool
	// Kept says that the clients must keep their connections.
	Kept bool
	// Workers is the fewest worker nodes. If it is not zero, the target must be on one.
	Workers int
	// Mesh says that the pods must be in a service mesh, and Ztunnel that its ambient mode must be installed.
	Mesh, Ztunnel bool
	// Metrics says that the cluster must serve the resource metrics API.
	Metrics bool
}

// NewPlan completes spec and plans it, or says why it cannot work on the subject.
func NewPlan(spec Spec, subject Subject) (Plan, error) {
	spec, err := Complete(spec)
	if err != nil {
		return Plan{}, err
	}
	kind, _ := Lookup(spec.Kind) // Complete has found it
	if err := kind.check(spec, subject); err != nil {
		return Plan{}, err
	}
	plan := kind.plan(spec, subject)
	plan.Spec = spec
	if spec.BusyProxy {
		nudge := Step{Op: OpNudge, Stages: true}
		plan.Inject = slices.Insert(plan.Inject, 0, nudge)
		plan.Restore = append(plan.Restore, nudge.undone())
	}
	if !kind.Graceful {
		// The kubelet's back-off would delay the restart in the next run.
		plan.Restore = append(plan.Restore, Step{Op: OpReplace, On: Replicas})
	}
	return plan, nil
}

func (k Kind) check(spec Spec, subject Subject) error {
	if k.refuse != nil {
		if err := k.refuse(spec, subject); err != nil {
			return err
		}
	}
	needs := spec.Needs()
	switch {
	case needs.Dependency && !subject.Dependency && len(k.of) > 0:
		return fmt.Errorf("%s hits a dependency, and none is named: name its Service with --dependency, or choose --of %s", k.Name, k.of[1])
	case needs.Dependency && !subject.Dependency:
		return fmt.Errorf("%s hits a dependency, and none is named: name its Service with --dependency", k.Name)
	case needs.Kept && !subject.Kept:
		return fmt.Errorf("%s is about kept connections, and these clients keep none: add --connections 1", k.Name)
	}
	return nil
}

// Needs returns what the fault cannot work without. A Spec that Complete refuses needs nothing.
func (s Spec) Needs() Needs {
	s, err := Complete(s)
	if err != nil {
		return Needs{}
	}
	kind, _ := Lookup(s.Kind) // Complete has found it
	var needs Needs
	for _, step := range kind.plan(s, Subject{}).Steps() {
		needs.Dependency = needs.Dependency || step.On == Dependency
		needs.BuiltIn = needs.BuiltIn || slices.Contains([]Op{OpFailRequests, OpFailReadiness, OpFailLiveness}, step.Op)
		needs.Kept = needs.Kept || step.Op == OpPause && step.On == Clients
		needs.Metrics = needs.Metrics || step.Op == OpAwaitAutoscaler
		needs.Ztunnel = needs.Ztunnel || step.On == Ztunnel
		needs.Mesh = needs.Mesh || needs.Ztunnel || step.Op == OpDeny
		if step.On == Node {
			needs.Workers = 2 // one to lose, and one to carry on
		}
	}
	return needs
}

// Steps returns the steps of all four phases, in order.
func (p Plan) Steps() []Step { return slices.Concat(p.Prepare, p.Inject, p.Heal, p.Restore) }

// Cycles returns every cycle of the fault. The first has no rest before it.
func (p Plan) Cycles() []Flap { return append([]Flap{{Duration: p.Spec.Duration}}, p.Spec.Flaps...) }

// Evidence lists what must be seen for a run to count.
func (p Plan) Evidence() []Evidence {
	var all []Evidence
	for _, step := range p.Steps() {
		if step.Yields != "" && !slices.Contains(all, step.Yields) {
			all = append(all, step.Yields)
		}
	}
	return all
}

// timed plans one harm that the agent ends on time.
func timed(harm Step, evidence Evidence) Plan {
	harm.Timed = true
	return Plan{Inject: []Step{harm}, Heal: []Step{harm.undone().yielding(evidence)}}
}

// onlyBuiltIn refuses a user's workload, and says what to try in its place.
func onlyBuiltIn(instead string) func(Spec, Subject) error {
	return func(spec Spec, subject Subject) error {
		if subject.BuiltIn {
			return nil
		}
		return fmt.Errorf("%s makes the server's own health check fail, which only the built-in server can be told to do: %s", spec.Kind, instead)
	}
}
