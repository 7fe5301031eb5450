package plugin

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster"
)

func newDown(e *env) *cobra.Command {
	spec := cluster.Default()
	cmd := &cobra.Command{
		Use:   "down",
		Short: "Delete the lab's cluster",
		Long:  `Delete a kind cluster and its context.`,
		Example: `  # Delete the cluster that "kubectl lab up" made
  kubectl lab down`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("context") {
				return errContextNamesNoCluster
			}
			existed, err := e.clusters().Down(cmd.Context(), spec.Name)
			if err != nil {
				return err
			}
			if existed {
				fmt.Fprintf(e.Out, "The cluster %q is gone.\n", spec.Name)
			} else {
				fmt.Fprintf(e.Out, "There is no cluster %q.\n", spec.Name)
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&spec.Name, "name", spec.Name, "The cluster's name")
	completeFlag(cmd, "name", completeClusters)
	return cmd
}
