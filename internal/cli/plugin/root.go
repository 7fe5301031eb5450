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

type newCommand func(*env) *cobra.Command

// commands lists the subcommands under the headings of the help text.
var commands = []struct {
	heading string
	members []newCommand
}{
	{"Test your system:", []newCommand{newCheck, newFault, newTune, newLint, newJudge}},
	{"Look after the cluster:", []newCommand{newUp, newLoad, newDoctor, newHeal, newDown}},
	{"Run experiments that are kept as files, called cells:", []newCommand{newRun, newCatalog, newCalibrate, newRoute}},
	{"Other commands:", []newCommand{newCompletion, newVersion}},
}

// New returns the root command.
func New(streams genericiooptions.IOStreams) *cobra.Command {
	e := &env{IOStreams: streams, flags: genericclioptions.NewConfigFlags(true)}
	root := &cobra.Command{
		Use:   "kubectl-lab",
		Short: "Find out whether your system survives its deploys, restarts and drains",
		Long: `kubectl lab tells you whether your system survives its deploys, restarts and node drains, where it
does not, and which change fixes it. It disrupts your workloads in a kind cluster while it sends them requests.`,
		Example: `  # Create a cluster, install your system there, and check it
  kubectl lab up
  kubectl lab check -f k8s/ -n shop

  # Does a rolling update of one Deployment lose requests?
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
	for _, group := range commands {
		root.AddGroup(&cobra.Group{ID: group.heading, Title: group.heading})
		for _, member := range group.members {
			command := member(e)
			command.GroupID = group.heading
			root.AddCommand(command)
		}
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
