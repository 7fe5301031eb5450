package plugin

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kind"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/labparts"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/undo"
	"github.com/kubectl-lab/kubectl-lab/internal/text/safetext"
)

func newDown(e *env) *cobra.Command {
	spec := kind.Default()
	var keep bool
	cmd := &cobra.Command{
		Use:   "down",
		Short: "Delete the lab's cluster, or take the lab out of a cluster",
		Long: `Delete the kind cluster of the given name, and its context.

With --keep-cluster, undo any fault and remove all that the lab put into a cluster: its
namespaces, roles, calibration, and its image and files on the nodes. That acts on the
current context unless you give --name. Your workloads and loaded images stay.`,
		Example: `  # Delete the cluster that "kubectl lab up" made
  kubectl lab down

  # Leave your own cluster as the lab found it
  kubectl lab down --keep-cluster --context kind-dev`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			byName, byContext := cmd.Flags().Changed("name"), cmd.Flags().Changed("context")
			switch {
			case !keep && byContext:
				return errContextNamesNoCluster
			case !keep:
				return e.deleteCluster(cmd.Context(), spec.Name)
			case byName && byContext:
				return errors.New("give --name or --context, not both")
			case byName:
				*e.flags.Context = spec.Context()
			}
			return e.uninstall(cmd.Context())
		},
	}
	cmd.Flags().StringVar(&spec.Name, "name", spec.Name, "The cluster's name")
	cmd.Flags().BoolVar(&keep, "keep-cluster", false, "Keep the cluster, and remove only what the lab put into it")
	completeFlag(cmd, "name", completeClusters)
	return cmd
}

func (e *env) deleteCluster(ctx context.Context, name string) error {
	existed, err := e.clusters().Down(ctx, name)
	switch {
	case err != nil:
		return err
	case existed:
		fmt.Fprintf(e.Out, "The cluster %q is gone.\n", name)
	default:
		fmt.Fprintf(e.Out, "There is no cluster %q.\n", name)
	}
	return nil
}

func (e *env) uninstall(ctx context.Context) error {
	target, err := e.connect(ctx)
	if err != nil {
		return err
	}
	undone, err := e.heal(ctx, target, false)
	for _, sentence := range undone {
		e.progress("Undone: " + safetext.Line(sentence))
	}
	if _, running := errors.AsType[*undo.HeldError](err); running {
		return err
	}
	if err != nil { // such as an agent that never started; Uninstall refuses if an undo is left
		e.progress("Warning: " + safetext.Block(err.Error()))
	}
	e.progress("Removing the lab from " + target.Context)
	if err := labparts.Uninstall(ctx, target); err != nil {
		return err
	}
	fmt.Fprintf(e.Out, "Nothing of the lab is left in %s.\n", target.Context)
	return nil
}
