package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/manifest"
	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/render/report"
	"github.com/kubectl-lab/kubectl-lab/internal/runner"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/check"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/text/safetext"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/checkup"
	"github.com/kubectl-lab/kubectl-lab/pkg/tui"
)

func newCheck(e *env) *cobra.Command {
	var (
		options = check.Options{Clients: cell.DefaultClients()}
		format  = report.Table
		dryRun  bool
	)
	command := &cobra.Command{
		Use:   "check",
		Short: "Say whether a system survives its rollouts, restarts and drains, and what must change",
		Long: `Finds the entry of a namespace and the workloads that requests reach from it. While it sends
requests, it rolls out each workload, deletes one pod of each, and drains each node that holds
their pods. It prints what was lost, the changes that would end the losses, and one verdict.

With --fix it tries those changes on the workloads, proves them together, and writes them as
patches. Either way it leaves the cluster as it found it.

The exit status describes the system as it is: 0 if it is safe, 1 if it is not, 2 for an error
and 3 if the runs were inconclusive.`,
		Example: `  kubectl lab check -n shop

  # Install a chart, send your own requests, and find the patches
  helm template shop ./chart | kubectl lab check -f - -n shop --requests shop.http --fix

  # The one database may be away while it restarts
  kubectl lab check -n shop --accept-loss sts/db`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("check finds the workloads by itself: name the entry with --via, or narrow it with --only %s", args[0])
			}
			return nil
		},
		RunE: func(command *cobra.Command, _ []string) (err error) {
			if err := e.completeCheck(&options, command.Flags()); err != nil {
				return err
			}
			if dryRun {
				return e.previewCheck(command.Context(), &options, format)
			}
			return e.check(command.Context(), options, format)
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.BoolVar(&options.Fix, "fix", false, "try the changes, prove them, and write them as a Kustomize component")
	flags.StringSlice("only", nil, "run only these: rollout, restart, drain, a workload such as deploy/api, or both, as in deploy/api:restart")
	flags.StringSlice("skip", nil, "leave these out, written as for --only; a workload that is left out is not evicted either")
	flags.StringSlice("accept-loss", nil, "let these lose requests, written as for --only; so does the annotation "+check.AcceptAnnotation)
	flags.IntVar(&options.Runs, "runs", 2, "how often to repeat a rollout or a restart that loses nothing; a drain gets half as many")
	flags.BoolVar(&dryRun, "dry-run", false, "print the plan and its length, and change nothing")
	flags.StringVar(&options.Folder, "records", "", "a new folder for the records, the report and the patches (default one in "+recordFolder+"/)")
	flags.VarP(&format, "output", "o", "one of "+strings.Join(report.Formats(), ", "))
	bindClients(flags, &options.Clients)
	ofOne := pflag.NewFlagSet("", pflag.ContinueOnError)
	ofOne.SortFlags = false
	bindWorkload(ofOne, &options.Way, &options.Clients)
	ofOne.VisitAll(func(flag *pflag.Flag) {
		if !slices.Contains([]string{"service", "container", "dependency"}, flag.Name) {
			flags.AddFlag(flag)
		}
	})
	return command
}

// completeCheck finds every mistake that needs no cluster.
func (e *env) completeCheck(options *check.Options, flags *pflag.FlagSet) (err error) {
	for name, selectors := range map[string]*[]check.Selector{"only": &options.Only, "skip": &options.Skip, "accept-loss": &options.Accept} {
		texts, _ := flags.GetStringSlice(name) // newCheck has defined it
		if *selectors, err = check.ParseSelectors(texts); err != nil {
			return fmt.Errorf("--%s: %w", name, err)
		}
	}
	implyGRPC(&options.Clients)
	sample := options.Cell(record.Disruption{Event: record.Drained})
	sample.Spec.Workload.Via = cmp.Or(options.Way.Via, "svc/entry")
	if err := inFlagTerms(sample.Validate()); err != nil {
		return err
	}
	if err := e.checkTraffic(sample, flags); err != nil {
		return err
	}
	options.Manifests, err = manifest.Read(options.Way.Manifests, e.In)
	return err
}

func (e *env) previewCheck(ctx context.Context, options *check.Options, format report.Format) error {
	if format != report.Table && format != report.JSON {
		return fmt.Errorf("--dry-run cannot print %q: choose table or json", format)
	}
	preview, err := e.planOfCheck(ctx, options)
	switch {
	case err != nil:
	case format == report.JSON:
		err = report.EncodeJSON(e.Out, preview)
	default:
		_, err = fmt.Fprint(e.Out, safetext.Block(preview.String()))
	}
	return err
}

func (e *env) planOfCheck(ctx context.Context, options *check.Options) (*check.Preview, error) {
	if len(options.Manifests) > 0 {
		return options.PreviewManifests(cmp.Or(*e.flags.Namespace, "default"))
	}
	cluster, err := e.connect(ctx)
	if err != nil {
		return nil, err
	}
	return options.PreviewLive(ctx, cluster)
}

func (e *env) check(ctx context.Context, options check.Options, format report.Format) (err error) {
	if options.Folder, err = recordFolderPath(options.Folder, cmp.Or(*e.flags.Namespace, "check")); err != nil {
		return err
	}
	cluster, err := e.connect(ctx)
	if err != nil {
		return err
	}
	var found *checkup.Checkup
	options.Analysis = format.Options()
	err = e.measure(ctx, cluster, "kubectl lab check", func(ctx context.Context, session *runner.Session, feed *tui.Feed) (err error) {
		options.Say, options.Warn, options.Recording = feed.Say, feed.Warn, feed.Follow
		found, err = check.Run(ctx, session, options)
		return err
	})
	if found == nil || len(found.Results) == 0 {
		return err
	}
	err = errors.Join(err, saveReport(filepath.Join(options.Folder, checkup.ReportName), found))
	if format == report.Table {
		fmt.Fprintln(e.ErrOut)
	}
	return e.exit(found.Status(), errors.Join(err, report.WriteCheckup(e.Out, format, found)))
}

func saveReport(path string, found *checkup.Checkup) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(report.WriteCheckup(file, report.HTML, found), file.Close())
}
