// Package plugin holds the commands of kubectl lab.
package plugin

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
)

// commands lists the subcommands, in the order of the help text.
var commands = []func(*env) *cobra.Command{
	newUp,
	newDown,
	newDoctor,
	newLoad,
	newHeal,
	newVersion,
}

// New returns the root command.
func New(streams genericiooptions.IOStreams) *cobra.Command {
	e := &env{IOStreams: streams, flags: genericclioptions.NewConfigFlags(true)}
	root := &cobra.Command{
		Use:   "kubectl-lab",
		Short: "See what clients see when Kubernetes moves, stalls or loses a pod",
		Long: `kubectl lab injects a fault into a kind cluster and records every request, endpoint
and rule change on one clock. It says which requests failed, why, and which setting fixes it.`,
		Example: `  # Create a cluster, and stall a pod of the built-in server
  kubectl lab up
  kubectl lab fault app-stall

  # Does a rolling update of your own Deployment lose requests?
  kubectl lab fault rolling-update deploy/shop`,
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl lab"},
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.ErrOut)
	e.flags.AddFlags(root.PersistentFlags())
	for _, newCommand := range commands {
		root.AddCommand(newCommand(e))
	}
	return root
}

// Run runs a command line and returns its exit status.
func Run(ctx context.Context, streams genericiooptions.IOStreams, args []string) int {
	root := New(streams)
	root.SetArgs(args)
	if err := root.ExecuteContext(ctx); err != nil {
		fmt.Fprintln(streams.ErrOut, "error:", err)
		return 2
	}
	return 0
}
