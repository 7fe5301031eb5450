package plugin

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
	"github.com/kubectl-lab/kubectl-lab/internal/predict"
	"github.com/kubectl-lab/kubectl-lab/internal/runner"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cellfile"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
)

// dryRun prints a cell or its plan. Only the plan for a user's workload needs the cluster, which it reads.
func (e *env) dryRun(ctx context.Context, c cell.Cell, output string) error {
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
		cluster, err := e.connect(ctx)
		if err != nil {
			return err
		}
		if found, err = workload.ResolveFor(ctx, cluster.Client, cluster.Namespace, *c.Spec.Workload, c.Spec.Clients); err != nil {
			return err
		}
		facts.Subject = new(found.Subject(nil))
		if c.Spec.Autoscales() {
			autoscaler, _, err := found.Autoscaler(ctx, cluster.Client, c.Spec.Fault)
			if err != nil {
				return err
			}
			facts.Subject.Autoscaler = &autoscaler
		}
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
