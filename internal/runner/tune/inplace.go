package tune

import (
	"context"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/amend"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
)

// inPlace tries each side on the workload itself, which rolls out at every switch.
type inPlace struct {
	trial    amend.Trial
	original *workload.Workload
	await    func(context.Context) error
}

func (p *inPlace) prepare(ctx context.Context, _ string, setting Setting) (ref, service string, err error) {
	return p.original.Ref(), p.original.Service.Name, p.activate(ctx, setting)
}

func (p *inPlace) activate(ctx context.Context, setting Setting) error {
	draft, err := amend.Apply(&p.original.Controller, amend.Setting{}, nil)
	if err != nil {
		return err
	}
	setting.applyTo(draft.Pod)
	if err := p.trial.Put(ctx, draft); err != nil {
		return err
	}
	return p.await(ctx)
}

func (p *inPlace) remove(ctx context.Context) error { return p.trial.Put(ctx) }
