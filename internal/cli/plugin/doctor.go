package plugin

import (
	"github.com/spf13/cobra"

	"github.com/kubectl-lab/kubectl-lab/internal/cli/judgecmd"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/doctor"
)

func newDoctor(e *env) *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Check what a run needs, and say how to mend each miss",
		Long: `Check the container engine, the cluster and the nodes' kernel. "FAIL" marks what no run
can do without, and makes the exit status 1. "warn" marks what only some runs need.

To ask the kernel, it installs the lab's agents, as a run would. It injects no fault.`,
		Example: `  # Check the current context, or only the engine if there is no cluster yet
  kubectl lab doctor`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			worst, err := doctor.Examine(cmd.Context(), e.connect, e.progress, func(finding doctor.Finding) { finding.Write(e.Out) })
			if err == nil && worst == doctor.Fail {
				return judgecmd.Status(1)
			}
			return err
		},
	}
}
