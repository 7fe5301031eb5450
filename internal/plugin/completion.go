package plugin

import (
	"github.com/spf13/cobra"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster"
)

// completeFlag panics if the command has no such flag, which any test of the commands shows.
func completeFlag(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(flag, complete); err != nil {
		panic(err)
	}
}

func completeClusters(cmd *cobra.Command, _ []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	engine, err := cluster.DetectEngine(cmd.Context())
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	names, _ := engine.Clusters(cmd.Context()) // a completion has no place for an error
	return names, cobra.ShellCompDirectiveNoFileComp
}
