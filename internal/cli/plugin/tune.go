package plugin

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubectl-lab/kubectl-lab/internal/cli/judgecmd"
	"github.com/kubectl-lab/kubectl-lab/internal/predict"
	"github.com/kubectl-lab/kubectl-lab/internal/runner"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/tune"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
	"github.com/kubectl-lab/kubectl-lab/pkg/tui"
)

func newTune(e *env) *cobra.Command {
	var (
		c       = cell.New("tune")
		own     cell.Workload
		options tune.Options
		output  string
	)
	command := &cobra.Command{
		Use:   "tune TYPE/NAME",
		Short: "Find and prove the preStop sleep and grace period that end a workload's losses",
		Long: `Measures how long the nodes keep routing to a deleted pod, with kube-proxy idle and busy, and
derives a preStop sleep and a grace period from that. It then alternates runs on two copies of
your workload, one as it is and one with the setting, and prints the comparison and the patch.

Your workload is not changed. The copies take none of its traffic, but they use the same
databases, queues and volumes. --in-place uses the workload itself, and restores it.

The exit status is 0 if no request fails with the setting, 1 if some do or no sleep can help,
2 for an error and 3 if the runs were inconclusive.`,
		Example: `  kubectl lab tune deploy/shop

  # Production has a load balancer that takes 15 s to let go of a pod
  kubectl lab tune deploy/shop --extra-propagation 15s`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) (err error) {
			if options.Manifests, args, err = e.manifestsOfCommand(command.Flags(), args, false); err != nil {
				return err
			}
			switch graceful := gracefulKinds(); {
			case len(args) == 0:
				return errors.New(`name the workload to tune, as in "kubectl lab tune deploy/shop"`)
			case !slices.Contains(graceful, c.Spec.Fault.Kind):
				return fmt.Errorf("--fault: no sleep helps against %q: choose one of %s", c.Spec.Fault.Kind, strings.Join(graceful, ", "))
			case output != "table" && output != "json":
				return fmt.Errorf("--output: tune cannot print %q: choose table or json", output)
			case c.Spec.Clients.Protocol.Traits().Cache:
				return errors.New("--protocol: tune measures kube-proxy, which a cache's clients seldom use: try a sleep with \"kubectl lab fault pod-deletion --route\"")
			case options.Extra < 0:
				return errors.New("--extra-propagation cannot be negative")
			}
			useWorkload(&c, own, args[0])
			c.Spec.Expect = new(predict.Lossless(c.Spec.Fault.Kind, 0))
			if err := inFlagTerms(c.Validate()); err != nil {
				return err
			}
			if err := e.checkTraffic(c, command.Flags()); err != nil {
				return err
			}
			options.Cell = c
			return e.tune(command.Context(), options, output)
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.IntVar(&c.Spec.Runs, "runs", c.Spec.Runs, "the runs of each side")
	flags.StringVar(&c.Spec.Fault.Kind, "fault", "rolling-update", "the fault to prove the setting against: "+strings.Join(gracefulKinds(), ", "))
	flags.DurationVar(&options.Extra, "extra-propagation", 0, "how much longer production keeps routing to a pod, as with a load balancer or a longer sync period")
	flags.BoolVar(&options.InPlace, "in-place", false, "try the setting on the workload itself, and restore it")
	flags.StringVar(&options.Folder, "records", "", "a new folder for the records (default one in "+recordFolder+"/)")
	flags.StringVarP(&output, "output", "o", "table", "table or json")
	bindClients(flags, &c.Spec.Clients)
	bindWorkload(flags, &own, &c.Spec.Clients)
	return command
}

func gracefulKinds() (names []string) {
	for _, kind := range faults.Kinds() {
		if kind.Graceful {
			names = append(names, kind.Name)
		}
	}
	return names
}

func (e *env) tune(ctx context.Context, options tune.Options, output string) error {
	ref := options.Cell.Spec.Workload.Ref
	folder, err := recordFolderPath(options.Folder, path.Base(ref)+"-tune")
	if err != nil {
		return err
	}
	options.Folder = folder
	cluster, err := e.connect(ctx)
	if err != nil {
		return err
	}
	var outcome *tune.Outcome
	err = e.measure(ctx, cluster, "kubectl lab tune "+ref, func(ctx context.Context, session *runner.Session, feed *tui.Feed) (err error) {
		options.Say, options.Warn, options.Recording = feed.Say, feed.Warn, feed.Follow
		outcome, err = tune.Run(ctx, session, options)
		return err
	})
	if err != nil {
		return err
	}
	write := outcome.WriteJSON
	if output == "table" {
		write = outcome.WriteText
		fmt.Fprintln(e.ErrOut)
	}
	if err := write(e.Out); err != nil || outcome.Status() == analysis.StatusOK {
		return err
	}
	return judgecmd.Status(outcome.Status())
}
