package plugin

import (
	"context"
	"errors"
	"fmt"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kubectl-lab/kubectl-lab/internal/cli/judgecmd"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kind"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kube"
	"github.com/kubectl-lab/kubectl-lab/internal/predict"
	"github.com/kubectl-lab/kubectl-lab/internal/runner"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/calibration"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/suite"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
	"github.com/kubectl-lab/kubectl-lab/pkg/tui"
)

type calibrateOptions struct {
	runs         int
	show, forget bool
	output       string
}

func newCalibrate(e *env) *cobra.Command {
	var options calibrateOptions
	command := &cobra.Command{
		Use:   "calibrate",
		Short: "Measure how fast this cluster's rules follow a deletion, for later predictions",
		Long: `Deletes pods of the built-in server, with kube-proxy idle and with it busy, and measures how long
each node's rules take to drop them. The result is stored in the cluster. Later predictions there
use it in place of the wide bound that minSyncPeriod gives, and each record says which it used.

The bound is the slowest sample, so calibrate under the load that your experiments will meet.`,
		Example: `  kubectl lab calibrate
  kubectl lab calibrate --show`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if options.output != "table" && options.output != "json" {
				return fmt.Errorf("a calibration cannot be printed as %q: choose table or json", options.output)
			}
			if options.runs < 1 || options.runs > 1000 {
				return errors.New("--runs must be from 1 to 1000")
			}
			ctx := command.Context()
			target, err := e.connect(ctx)
			switch {
			case err != nil:
			case options.forget:
				err = calibration.Forget(ctx, target.Client)
			case !options.show:
				err = e.calibrate(ctx, target, options.runs)
			}
			if err != nil {
				return err
			}
			return e.showCalibration(ctx, target, options.output)
		},
	}
	flags := command.Flags()
	flags.IntVar(&options.runs, "runs", 8, "deletions in each condition; each gives a sample for every node")
	flags.BoolVar(&options.show, "show", false, "only print the calibration that the cluster has")
	flags.BoolVar(&options.forget, "forget", false, "remove the cluster's calibration")
	flags.StringVarP(&options.output, "output", "o", "table", "table or json")
	command.MarkFlagsMutuallyExclusive("show", "forget", "runs")
	return command
}

func calibrationCell(name string, busy bool, runs int) cell.Cell {
	c := cell.ForFault(faults.Spec{Kind: "pod-deletion", BusyProxy: busy})
	c.Metadata.Name, c.Spec.Calibrates, c.Spec.Runs = name, true, runs
	return c
}

func (e *env) calibrate(ctx context.Context, target *kube.Cluster, runs int) error {
	cells := []cell.Cell{calibrationCell("calibration-idle", false, runs), calibrationCell("calibration-busy", true, runs)}
	e.progress(fmt.Sprintf("%s, about %s.", words.Plural(2*runs, "deletion"), suite.Estimate(cells, predict.Facts{})))
	return e.measure(ctx, target, "kubectl lab calibrate", func(ctx context.Context, session *runner.Session, feed *tui.Feed) error {
		about := session.About()
		measured := predict.Calibration{Dataplane: about.Dataplane, MinSyncPeriod: about.MinSyncPeriod, Nodes: len(about.Nodes)}
		for i, spread := range []*predict.Spread{&measured.Idle, &measured.Busy} {
			path, err := recordPath("", cells[i].Metadata.Name)
			if err != nil {
				return err
			}
			result, err := session.Run(ctx, cells[i], runner.Options{Record: path, AwaitQuiet: true, Recording: feed.Follow})
			if err != nil {
				return err
			}
			if result.Verdict.Counted < runs || result.Calibration.All == nil {
				feed.Warn(fmt.Sprintf("Only %d of %d runs counted, so nothing was stored. See why with: kubectl lab judge explain %s", result.Verdict.Counted, runs, path))
				return judgecmd.Status(analysis.StatusInconclusive)
			}
			all := result.Calibration.All
			*spread = predict.Spread{Samples: all.Count, Min: cell.Seconds(all.Min), Median: cell.Seconds(all.Median), Max: cell.Seconds(all.Max)}
		}
		measured.At = time.Now().UTC().Truncate(time.Second)
		return calibration.Save(ctx, target.Client, measured)
	})
}

func (e *env) showCalibration(ctx context.Context, target *kube.Cluster, output string) error {
	facts, err := readFacts(ctx, target.Client)
	if err != nil {
		return err
	}
	if output == "json" {
		idle, busy := facts.Propagation()
		return printJSON(e.Out, struct {
			Calibration *predict.Calibration `json:"calibration"`
			IdleBound   cell.Duration        `json:"idleBound"`
			BusyBound   cell.Duration        `json:"busyBound"`
		}{facts.Calibration, idle, busy})
	}
	table := tabwriter.NewWriter(e.Out, 0, 0, 2, ' ', 0)
	if c := facts.Calibration; c != nil {
		fmt.Fprintln(table, "KUBE-PROXY\tSAMPLES\tFASTEST\tMEDIAN\tSLOWEST")
		row := func(name string, s predict.Spread) {
			ms := func(t cell.Seconds) time.Duration { return t.Duration().Std().Round(time.Millisecond) }
			fmt.Fprintf(table, "%s\t%d\t%s\t%s\t%s\n", name, s.Samples, ms(s.Min), ms(s.Median), ms(s.Max))
		}
		row("idle", c.Idle)
		row("busy", c.Busy)
		fmt.Fprintln(table)
	}
	fmt.Fprintf(table, "Predictions on this cluster are %s.\n", facts.Basis())
	return table.Flush()
}

// readFacts finds what the laws need to know of a cluster, without claiming it.
func readFacts(ctx context.Context, client kubernetes.Interface) (predict.Facts, error) {
	proxy, err := kind.ReadProxy(ctx, client)
	if err != nil {
		return predict.Facts{}, err
	}
	nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return predict.Facts{}, fmt.Errorf("list the nodes: %w", err)
	}
	measured, err := calibration.Load(ctx, client)
	return predict.Facts{Dataplane: proxy.Dataplane, MinSyncPeriod: cell.Duration(proxy.MinSyncPeriod), Nodes: len(nodes.Items), Calibration: measured}, err
}
