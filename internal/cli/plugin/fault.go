package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/manifest"
	"github.com/kubectl-lab/kubectl-lab/internal/predict"
	"github.com/kubectl-lab/kubectl-lab/internal/render/report"
	"github.com/kubectl-lab/kubectl-lab/internal/render/timeline"
	"github.com/kubectl-lab/kubectl-lab/internal/runner"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/usercommand"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/traits"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
	"github.com/kubectl-lab/kubectl-lab/pkg/tui"
)

func newFault(e *env) *cobra.Command {
	command := &cobra.Command{
		Use:   "fault KIND [TYPE/NAME]",
		Short: "Inject a fault, and say what the clients saw and why",
		Long: `Injects a fault several times while a client on each node sends requests, records every
request, endpoint and rule change, and judges the record.

With TYPE/NAME it tests your Deployment, StatefulSet, DaemonSet, ReplicaSet, ReplicationController
or Service, and leaves it as it was. Without, it deploys a built-in server in a namespace of its own.

The exit status is 0 if the expectation holds, 1 if it fails, 2 for an error and 3 if the
runs were inconclusive.`,
		Example: `  # See a kind's flags
  kubectl lab fault rolling-update --help

  # Test your own Deployment
  kubectl lab fault rolling-update deploy/shop --path /health`,
		// Flags after a misspelt kind would otherwise hide the real mistake.
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) > 0 {
				_, err := faults.Lookup(args[0])
				return err
			}
			return listKinds(e.Out, command)
		},
	}
	for _, kind := range append(faults.Kinds(), faults.Exec) {
		sub := newFaultKind(e, kind)
		addKind(command, kind, sub)
		// To find the kind after a flag, cobra must know which flags take no value.
		sub.Flags().VisitAll(func(flag *pflag.Flag) {
			if flag.NoOptDefVal != "" && command.Flags().Lookup(flag.Name) == nil {
				command.Flags().Bool(flag.Name, false, "")
				command.Flags().Lookup(flag.Name).Hidden = true
			}
		})
	}
	return command
}

// faultOptions are the flags of a fault that are no part of its cell.
type faultOptions struct {
	record, output string
	maxFailures    int
	dryRun, gate   bool
	// command is that of exec.
	command []string
}

func newFaultKind(e *env, kind faults.Kind) *cobra.Command {
	var options faultOptions
	// These values show the defaults, and cellOfCommand reads the flags again.
	shown := cell.ForFault(faults.Spec{Kind: kind.Name})
	spec, _ := faults.Complete(shown.Spec.Fault) // a kind's defaults are valid
	command := &cobra.Command{
		Use:     kind.Name + " [TYPE/NAME]",
		Short:   kind.Summary,
		Long:    kind.Help,
		Example: kind.Example,
		Args:    cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			manifests, args, err := e.manifestsOfCommand(command.Flags(), args, traits.Of(spec).HitsSystem())
			if err != nil {
				return err
			}
			c, err := cellOfCommand(kind, command.Flags(), args)
			if err != nil {
				return err
			}
			if err := e.checkTraffic(c, command.Flags()); err != nil {
				return err
			}
			if options.maxFailures < 0 {
				return errors.New("--max-failures cannot be negative")
			}
			if kind.Graceful || c.Spec.Autoscales() || command.Flags().Changed("max-failures") {
				c.Spec.Expect = new(predict.Around(c, predict.Lossless(kind.Name, options.maxFailures)))
			}
			if options.dryRun {
				return e.dryRun(command.Context(), c, manifests, options.output)
			}
			return e.runFault(command.Context(), c, manifests, options)
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	bindFault(flags, kind, &spec)
	bindCell(flags, &shown, &cell.Workload{})
	flags.IntVar(&options.maxFailures, "max-failures", 0, "expect at most this many failed requests over all counted runs")
	flags.BoolVar(&options.gate, "gate", false, analysis.GateUsage)
	flags.StringVar(&options.record, "record", "", "where to write the record (default a new file in "+recordFolder+"/)")
	flags.StringVarP(&options.output, "output", "o", "table", "table, json, markdown, junit or html; with --dry-run, table, json or yaml")
	flags.BoolVar(&options.dryRun, "dry-run", false, "print the plan and change nothing; with -o yaml, print the cell")
	completeFlag(command, "protocol", cobra.FixedCompletions(cell.ProtocolNames(), cobra.ShellCompDirectiveNoFileComp))
	if shown.Spec.Traits().RunsCommand() {
		takeCommand(command, &options)
	}
	return command
}

func (e *env) runFault(ctx context.Context, c cell.Cell, manifests manifest.Set, options faultOptions) error {
	var format report.Format
	if err := format.Set(options.output); err != nil {
		return fmt.Errorf("--output: %w", err)
	}
	if strings.HasSuffix(options.record, string(filepath.Separator)) {
		return fmt.Errorf("--record: %s is a folder: name a file, such as %[1]s%s.jsonl", options.record, c.Metadata.Name)
	}
	path, err := recordPath(options.record, c.Metadata.Name)
	if err != nil {
		return err
	}
	if c.Spec.Workload == nil {
		if _, err := runner.Plan(c, nil); err != nil {
			return err
		}
	}
	cluster, err := e.connect(ctx)
	if err != nil {
		return err
	}
	if err := runner.CheckMetrics(ctx, cluster, c); err != nil {
		return err
	}
	title := "kubectl lab fault " + c.Spec.Fault.Kind
	if c.Spec.Workload != nil {
		title += " " + cmp.Or(c.Spec.Workload.Ref, c.Spec.Workload.Via)
	}
	var result *analysis.Result
	err = e.measure(ctx, cluster, title, func(ctx context.Context, session *runner.Session, feed *tui.Feed) (err error) {
		how := runner.Options{Record: path, Manifests: manifests, Analysis: analysisFor(format), Recording: feed.Follow}
		if options.command != nil {
			how.Command = &usercommand.Command{Args: options.command, Context: cluster.Context, Config: cluster.Config, Say: feed.Warn}
		}
		result, err = session.Run(ctx, c, how)
		return err
	})
	if result == nil {
		return err
	}
	results := []*analysis.Result{result}
	if options.gate {
		analysis.Gate(results)
	}
	return e.conclude(format, results, err)
}

// analysisFor says what the result of one cell must keep. Its table is the summary, with a timeline.
func analysisFor(format report.Format) analysis.Options {
	if format == report.Table {
		return analysis.Options{Draw: timeline.Summary}
	}
	return format.Options()
}
