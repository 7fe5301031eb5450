// Package plugin holds the commands of kubectl lab.
package plugin

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/kubectl-lab/kubectl-lab/internal/cli/judgecmd"
	"github.com/kubectl-lab/kubectl-lab/internal/text/safetext"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
	"github.com/kubectl-lab/kubectl-lab/internal/wait"
)

// commands lists the subcommands, in the order of the help text.
var commands = []func(*env) *cobra.Command{
	newCheck,
	newUp,
	newDown,
	newDoctor,
	newLoad,
	newFault,
	newTune,
	newRun,
	newCatalog,
	newCalibrate,
	newLint,
	newRoute,
	newJudge,
	newHeal,
	newCompletion,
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
	useGroupedHelp(root)
	for _, newCommand := range commands {
		root.AddCommand(newCommand(e))
	}
	e.addCompletions(root)
	return root
}

// Run runs a command line and returns its exit status.
func Run(ctx context.Context, streams genericiooptions.IOStreams, args []string) int {
	root := New(streams)
	root.SetArgs(append([]string{}, args...)) // given nil, cobra reads os.Args
	err := root.ExecuteContext(wait.Narrated(ctx, func(message string) { fmt.Fprintln(streams.ErrOut, safetext.Line(message)) }))
	if status, said := errors.AsType[judgecmd.Status](err); said || err == nil {
		return int(status)
	}
	if without(err, errInterrupted) == nil {
		fmt.Fprintln(streams.ErrOut, err)
		return analysis.StatusInconclusive
	}
	// An error can quote the cluster, a server or a file.
	fmt.Fprintln(streams.ErrOut, "error:", safetext.Block(err.Error()))
	return analysis.StatusError
}

func newJudge(*env) *cobra.Command { return judgecmd.New("kubectl lab judge") }
