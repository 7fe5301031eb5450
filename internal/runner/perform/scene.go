// Package perform carries out a fault's plan on a cluster.
//
// The runner makes one Fault for a cell, and calls its Begin. For each run it calls Cast with
// the workload at rest, and then the run's Prepare, Strike and Restore. Finish comes last.
package perform

import (
	"context"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/client-go/kubernetes"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/undo"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/observed"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// Scene is all that a fault acts on. It lasts as long as the cell.
type Scene struct {
	// Spec is the cell's.
	Spec     cell.Spec
	Client   kubernetes.Interface
	Claim    *undo.Claim
	Workload *workload.Workload
	// Dependency is nil if there is none. View must follow it as well as the workload.
	Dependency *wire.Scope
	View       *observed.View
	Mesh       Mesh
	// Agents and Clients are keyed by node.
	Agents  map[string]*wire.Conn
	Clients map[string]Client
	// Now reads the cluster's clock, from a node that no fault cuts off.
	Now func(context.Context) (float64, error)
	// Emit adds a line to the open run, if there is one.
	Emit func(lines.Line)
	// SoFar returns the open run as it stands at a stamp, with its record's header.
	SoFar func(now float64) (*record.Header, *record.Run)
	// Say tells the user of a long wait.
	Say func(string)
	// Command is nil unless the plan runs one.
	Command Command
	// Home is the namespace that the user works in.
	Home string
	// Patience bounds each wait for the cluster, such as for a pod to go or a rollout to end.
	Patience time.Duration
	// Stillness ends the wait for a rollout sooner, once it is stuck.
	Stillness observed.Stillness
}

// Client is the client on one node.
type Client struct {
	Conn      *wire.Conn
	Container wire.Container
}

// Fault is a plan that has been found to fit its scene.
type Fault struct {
	scene Scene
	plan  faults.Plan
	// workers are in order of their names.
	workers []string
	// dependency is set if the plan scales it.
	dependency undo.Object
	// nudges is how many changes it takes to use up kube-proxy's allowance of syncs.
	nudges int
	// autoscaler is nil unless the plan has one, and ownAutoscaler unless that is the workload's own.
	autoscaler    *cell.Autoscaler
	ownAutoscaler *autoscalingv2.HorizontalPodAutoscaler
}

// New checks that the plan can work in the scene, and says why if it cannot. It changes nothing.
func New(ctx context.Context, scene Scene, plan faults.Plan) (*Fault, error) {
	f := &Fault{scene: scene, plan: plan}
	if err := f.check(ctx); err != nil {
		return nil, err
	}
	return f, nil
}

// ObjectOf names a controller for an undo.
func ObjectOf(c *workload.Controller) undo.Object {
	return undo.Object{Kind: undo.Kind(c.Kind), Namespace: c.Namespace, Name: c.Name}
}

func (f *Fault) workloadObject() undo.Object { return ObjectOf(&f.scene.Workload.Controller) }

func (f *Fault) replicasIn(state *observed.State) []*lines.Pod {
	return state.Select(f.scene.Workload.Namespace, f.scene.Workload.Selector)
}

func (f *Fault) dependencyIn(state *observed.State) []*lines.Pod {
	if f.scene.Dependency == nil {
		return nil
	}
	return state.Select(f.scene.Dependency.Namespace, f.scene.Dependency.Selector)
}

// step returns the first step of the plan that does op to a party.
func (f *Fault) step(op faults.Op, on faults.Party) (faults.Step, bool) {
	for _, step := range f.plan.Steps() {
		if step.Op == op && step.On == on {
			return step, true
		}
	}
	return faults.Step{}, false
}

func (f *Fault) does(op faults.Op, on faults.Party) bool {
	_, found := f.step(op, on)
	return found
}
