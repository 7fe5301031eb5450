package workload

import (
	"context"

	"k8s.io/client-go/kubernetes"

	"github.com/kubectl-lab/kubectl-lab/internal/lint"
	"github.com/kubectl-lab/kubectl-lab/internal/record"
)

// Linted is what lint knows of a workload.
type Linted struct {
	lint.Facts
	Findings []record.Finding
}

// Lint fills w.Linted from the cluster. It leaves out what concerns only the workload's other Services.
func (w *Workload) Lint(ctx context.Context, client kubernetes.Interface) error {
	report, err := lint.CheckLive(ctx, client, []lint.Target{{Namespace: w.Namespace, Ref: w.Ref()}}, lint.Options{})
	if err != nil || len(report.Facts) == 0 {
		return err
	}
	w.Linted = Linted{Facts: report.Facts[0]}
	for _, f := range report.Findings {
		if f.Service == "" || f.Service == w.Service.Name {
			w.Linted.Findings = append(w.Linted.Findings, record.Finding{Rule: f.Rule, Problem: f.Problem, Fix: f.Fix})
		}
	}
	return nil
}
