package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubectl-lab/kubectl-lab/internal/predict"
	"github.com/kubectl-lab/kubectl-lab/internal/render/report"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/suite"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
)

type runOptions struct {
	awaitQuiet                   bool
	runs, warmups, freshClusters int
	records                      string
	resume, dryRun, gate         bool
	shard                        suite.Shard
	format                       report.Format
}

func newRun(e *env) *cobra.Command {
	options := runOptions{format: report.Table}
	command := &cobra.Command{
		Use:   "run CELL...",
		Short: "Run cells from files, folders or the catalog, and judge each against its prediction",
		Long: `Runs each cell in turn and ends with a table of verdicts. A CELL is a YAML file, a folder of
them, - for standard input, or a name from "kubectl lab catalog".

Void runs are repeated up to a limit, and each run waits a while for a quiet host. A cell that
the cluster or its kernel cannot run is reported as skipped, with the reason.

The exit status is 0 if every verdict holds, 1 if any fails, 2 for an error, and 3 if any is
inconclusive or no cell could run.`,
		Example: `  kubectl lab run shop.yaml
  kubectl lab run 'endpoints.*.iptables' --runs 3

  # Go on with the set that was interrupted
  kubectl lab run 'endpoints.*.iptables' --runs 3 --resume

  # One of four CI jobs, each of which makes the clusters that it needs
  kubectl lab run endpoints grpc --shard 1/4 --fresh-clusters 1 -o junit`,
		RunE: func(command *cobra.Command, args []string) error {
			switch {
			case len(args) == 0:
				return errors.New(`name a file, a folder or a built-in cell: "kubectl lab catalog" lists those`)
			case options.freshClusters < 0:
				return errors.New("--fresh-clusters cannot be negative")
			case options.freshClusters > 0 && command.Flags().Changed("context"):
				return errors.New("--fresh-clusters makes its own clusters: leave out --context")
			}
			cells, err := suite.Find(args, e.In)
			if err != nil {
				return err
			}
			for i := range cells {
				if command.Flags().Changed("runs") {
					cells[i].Spec.Runs = options.runs
				}
				if command.Flags().Changed("warmups") {
					cells[i].Spec.Warmups = options.warmups
				}
				if err := cells[i].Validate(); err != nil {
					return inFlagTerms(err)
				}
			}
			cells = options.shard.Of(cells)
			for _, c := range cells {
				if err := e.checkTraffic(c, command.Flags()); err != nil {
					return fmt.Errorf("cell %s: %w", c.Metadata.Name, err)
				}
			}
			return e.runCells(command.Context(), cells, options)
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.IntVar(&options.runs, "runs", 0, "counted runs of each cell, in place of its own number")
	flags.IntVar(&options.warmups, "warmups", 0, "uncounted runs of each cell, in place of its own number")
	flags.StringVar(&options.records, "records", "", "the folder for the records (default a new one in "+recordFolder+"/)")
	flags.BoolVar(&options.resume, "resume", false, "keep the complete records in --records, or else in the latest folder, and run the other cells")
	flags.IntVar(&options.freshClusters, "fresh-clusters", 0, "create the clusters that the cells need, one at a time, and split each cell's runs over this many")
	flags.BoolVar(&options.awaitQuiet, "await-quiet", true, "wait up to 30s before each run for a host with idle CPU")
	flags.Var(&options.shard, "shard", "run only part I of N parts that take about the same time")
	flags.BoolVar(&options.gate, "gate", false, analysis.GateUsage)
	flags.BoolVar(&options.dryRun, "dry-run", false, "list the cells with their times, and need no cluster")
	flags.VarP(&options.format, "output", "o", "table, json, markdown, junit or html")
	return command
}

func (e *env) runCells(ctx context.Context, cells []cell.Cell, options runOptions) error {
	folder, err := options.folder()
	if err != nil {
		return err
	}
	set := &cellSet{env: e, options: options, folder: folder}
	var pending []cell.Cell
	for _, c := range cells {
		job := suite.NewJob(c, folder)
		set.jobs = append(set.jobs, job)
		switch {
		case options.resume && job.Done():
		case !options.resume && slices.ContainsFunc(append(job.Shares(options.freshClusters), job), suite.Job.Started):
			return fmt.Errorf("%s already has a record of %s: add --resume to go on with that set, or choose another folder", folder, c.Metadata.Name)
		default:
			pending = append(pending, c)
		}
	}
	if kept := len(cells) - len(pending); kept > 0 {
		e.progress(fmt.Sprintf("Keeping %s from %s.", words.Plural(kept, "complete record"), folder))
	}

	if len(pending) > 0 && !options.dryRun {
		if err := checkWritable(folder); err != nil {
			return fmt.Errorf("%s: %w: choose another folder with --records", folder, reasonOf(err))
		}
	}

	switch {
	case options.dryRun:
		e.progress(set.forecast(pending, predict.Facts{}))
		return listCells(e.Out, pending, predict.Facts{}, string(options.format))
	case len(cells) == 0 && options.gate:
		return errors.New(`there is no cell for the gate to judge: with shards, gate all their records with "kubectl lab judge --gate"`)
	case len(cells) == 0:
		// More shards than cells is no reason to turn a CI job red.
		e.progress("This shard has no cell.")
		return report.Write(e.Out, options.format, nil)
	case len(pending) == 0:
	case options.freshClusters > 0:
		err = set.runOnFreshClusters(ctx, pending)
	default:
		err = set.runOnCurrentCluster(ctx, pending)
	}
	return set.conclude(err)
}

// setPrefix begins the names of the folders that run makes, which sort by age.
var setPrefix = filepath.Join(recordFolder, "run-")

func (o runOptions) folder() (string, error) {
	if o.records != "" || !o.resume {
		return cmp.Or(o.records, setPrefix+time.Now().UTC().Format("20060102-150405")), nil
	}
	earlier, _ := filepath.Glob(setPrefix + "[0-9]*") // the pattern is well formed
	if len(earlier) == 0 {
		return "", fmt.Errorf("there is no set to resume in %s: name its folder with --records", recordFolder)
	}
	return slices.Max(earlier), nil
}
