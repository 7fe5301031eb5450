package judgecmd

import (
	"github.com/spf13/cobra"

	"github.com/kubectl-lab/kubectl-lab/internal/render/report"
	"github.com/kubectl-lab/kubectl-lab/internal/render/timeline"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/checkup"
)

func newExplain(name string) *cobra.Command {
	format := report.Table
	cmd := &cobra.Command{
		Use:   "explain RECORD...",
		Short: "Say why requests failed, run by run, and what fixes it",
		Long: `Show a typical run as a timeline, the cause of each failed request with its fix, the
prediction, each run's check, and what the record was measured on. The exit status is the verdict's.`,
		Example: examples(name, "explain lab-records/shop.jsonl"),
		Args:    needRecords,
		RunE: func(cmd *cobra.Command, paths []string) error {
			options := format.Options()
			if format == report.Table {
				options.Draw = timeline.Summary
			}
			return judgePaths(cmd, paths, options, func(batch analysis.Batch, _ *checkup.Checkup) error {
				if format == report.Table {
					return report.Explain(cmd.OutOrStdout(), batch.Results)
				}
				return report.Write(cmd.OutOrStdout(), format, batch.Results, batch.Errors...)
			})
		},
	}
	addOutput(cmd, &format, report.Formats())
	return cmd
}
