package judgecmd

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubectl-lab/kubectl-lab/internal/render/report"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
)

func newCompare(name string) *cobra.Command {
	format, formats := report.Table, []string{string(report.Table), string(report.JSON), string(report.Markdown), string(report.HTML)}
	cmd := &cobra.Command{
		Use:   "compare BEFORE AFTER",
		Short: "Show what changed between two records",
		Long: `Compare the runs of two records: how many requests failed before and after, whether that
could be luck, and how many runs would settle it. It then lists the settings that differ.

Choose the number of runs first: running again until a difference shows will find one
that is not there. The exit status is 0 whatever the verdicts, or 3 if a record has no
run that counts.`,
		Example: examples(name, "compare before.jsonl after.jsonl"),
		Args: func(_ *cobra.Command, paths []string) error {
			if len(paths) != 2 {
				return errors.New("name two records: the one from before the change, and the one from after")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, paths []string) error {
			if !slices.Contains(formats, string(format)) {
				return fmt.Errorf("the format of a comparison must be one of %s", strings.Join(formats, ", "))
			}
			before, beforeErr := single(cmd, paths[0], format.Options())
			after, afterErr := single(cmd, paths[1], format.Options())
			if err := cmp.Or(beforeErr, afterErr); err != nil {
				return err
			}
			comparison := analysis.Compare(before, after)
			if err := report.Compare(cmd.OutOrStdout(), format, comparison); err != nil {
				return err
			}
			if len(comparison.Metrics) == 0 {
				return Status(analysis.StatusInconclusive)
			}
			return nil
		},
	}
	addOutput(cmd, &format, formats)
	return cmd
}
