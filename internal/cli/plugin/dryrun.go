package plugin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/manifest"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
	"github.com/kubectl-lab/kubectl-lab/internal/predict"
	"github.com/kubectl-lab/kubectl-lab/internal/runner"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cellfile"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
)

// dryRun prints a cell or its plan. Only the plan for a workload that is not in the manifests needs the cluster, which it reads.
func (e *env) dryRun(ctx context.Context, c cell.Cell, manifests manifest.Set, output string) error {
	switch output {
	case "yaml":
		if w := c.Spec.Workload; w != nil {
			w.Namespace = *e.flags.Namespace
		}
		text, err := cellfile.Marshal(c)
		if err == nil {
			_, err = e.Out.Write(text)
		}
		return err
	case "table", "json":
	default:
		return fmt.Errorf("--dry-run cannot print %q: choose table, json or yaml", output)
	}

	var found *workload.Workload
	var facts predict.Facts
	if c.Spec.Workload != nil {
		var autoscaler *cell.Autoscaler
		var err error
		if found, autoscaler, err = e.preview(ctx, c.Spec, manifests); err != nil {
			return err
		}
		facts.Subject = new(found.Subject(nil))
		facts.Subject.Autoscaler = autoscaler
	}
	plan, err := runner.Plan(c, found)
	if err != nil {
		return err
	}
	if output == "json" {
		encoder := json.NewEncoder(e.Out)
		encoder.SetIndent("", "  ")
		return encoder.Encode(plan)
	}
	expect := predict.Derive(c, facts)
	_, err = fmt.Fprintf(e.Out, "%s\nExpected, on a cluster with the default settings: %s.\n%s\n", plan, judge.Claim(&expect), expect.Why)
	return err
}

// preview finds the workload as the run would, and its autoscaler if the fault has one.
func (e *env) preview(ctx context.Context, spec cell.Spec, manifests manifest.Set) (*workload.Workload, *cell.Autoscaler, error) {
	if spec.Workload.Ref == "" && len(manifests) > 0 {
		return nil, nil, errors.New("--dry-run cannot follow an entry that is not applied yet: name any one workload too")
	}
	objects, err := manifests.Beside(spec.Workload.Ref)
	if err != nil {
		return nil, nil, err
	}
	if objects != nil {
		return workload.Preview(objects, spec)
	}
	cluster, err := e.connect(ctx)
	if err != nil {
		return nil, nil, err
	}
	want, err := runner.Complete(ctx, cluster, *spec.Workload, spec.Clients)
	if err != nil {
		return nil, nil, err
	}
	found, err := workload.ResolveFor(ctx, cluster.Client, cluster.Namespace, want, spec.Clients)
	if err != nil || !spec.Autoscales() {
		return found, nil, err
	}
	autoscaler, _, err := found.Autoscaler(ctx, cluster.Client, spec.Fault)
	return found, &autoscaler, err
}
