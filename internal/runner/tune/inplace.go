package tune

import (
	"context"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/undo"
	"github.com/kubectl-lab/kubectl-lab/internal/runner"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/perform"
)

// inPlace tries each side on the workload itself, which rolls out at every switch.
type inPlace struct {
	session  *runner.Session
	original *workload.Workload
	await    func(context.Context) error
	// changed holds the fields that are not the original's now.
	changed []undo.Path
}

func (p *inPlace) object() undo.Object { return perform.ObjectOf(&p.original.Controller) }

func (p *inPlace) prepare(ctx context.Context, _ string, setting Setting) (ref, service string, err error) {
	return p.original.Ref(), p.original.Service.Name, p.activate(ctx, setting)
}

func (p *inPlace) activate(ctx context.Context, setting Setting) error {
	var err error
	switch {
	case setting.Empty() == (len(p.changed) == 0):
		return nil
	case setting.Empty():
		err = p.remove(ctx)
	default:
		err = p.session.Claim().Set(ctx, p.object(), p.fieldsOf(setting)...)
	}
	if err != nil {
		return err
	}
	return p.await(ctx)
}

func (p *inPlace) fieldsOf(setting Setting) []undo.Field {
	spec := p.original.Template.Spec.DeepCopy()
	setting.applyTo(spec)
	var fields []undo.Field
	if setting.Grace != 0 {
		fields = append(fields, undo.Field{Path: undo.Path{"spec", "template", "spec", "terminationGracePeriodSeconds"}, Value: setting.Grace})
	}
	for _, hook := range setting.Hooks {
		for _, container := range spec.Containers {
			if container.Name == hook.Container {
				fields = append(fields, undo.Field{Path: undo.Path{"spec", "template", "spec", "containers", undo.Named(container.Name), "lifecycle"}, Value: container.Lifecycle})
			}
		}
	}
	for _, field := range fields {
		p.changed = append(p.changed, field.Path)
	}
	return fields
}

func (p *inPlace) remove(ctx context.Context) error {
	if len(p.changed) == 0 {
		return nil
	}
	_, err := p.session.Claim().Undo(ctx, p.object(), p.changed...)
	p.changed = nil
	return err
}
