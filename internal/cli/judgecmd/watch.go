package judgecmd

import (
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kubectl-lab/kubectl-lab/internal/render/live"
	"github.com/kubectl-lab/kubectl-lab/internal/render/report"
	"github.com/kubectl-lab/kubectl-lab/internal/text/safetext"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
	"github.com/kubectl-lab/kubectl-lab/pkg/tui"
)

func newWatch(name string) *cobra.Command {
	format := report.Table
	cmd := &cobra.Command{
		Use:   "watch [-o FORMAT] RECORD",
		Short: "Follow a record, or a folder of records, while the lab writes it",
		Long: `Follow a record, or a folder of records, that another process is writing. It need
not exist yet. The verdict, median and interval update after each run.

On a terminal this is the live view. Otherwise, or with -o, it prints a line to standard
error for each phase and run, and the report when the writer finishes or dies. A folder
is followed until the command is interrupted.

The exit status is that of the verdicts, but 3 where an unfinished record would give 0.`,
		Example: examples(name, "watch lab-records/", "watch -o json shop.jsonl"),
		Args: func(cmd *cobra.Command, paths []string) error {
			if len(paths) != 1 || paths[0] == analysis.Stdin {
				return fmt.Errorf("name one record or folder to follow (see %s --help)", cmd.CommandPath())
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, paths []string) error {
			if terminal, ok := terminalOf(cmd); ok {
				return viewed(tui.Watch(cmd.Context(), terminal, paths[0]))
			}
			return watchPlainly(cmd, paths[0], format)
		},
	}
	addOutput(cmd, &format, report.Formats())
	return cmd
}

func watchPlainly(cmd *cobra.Command, path string, format report.Format) error {
	if _, err := os.Stat(path); os.IsNotExist(err) {
		cmd.PrintErrln("waiting for", safetext.Line(path))
	}
	told := map[string]*live.Cell{}
	last := live.Watch(path).Run(cmd.Context(), func(now live.Snapshot) bool {
		for _, c := range now.Cells {
			narrate(cmd.ErrOrStderr(), told[c.Path], c)
			told[c.Path] = c
		}
		info, err := os.Stat(path)
		return err == nil && info.IsDir() || len(now.Cells) == 0 || !now.Complete || slices.ContainsFunc(now.Cells, (*live.Cell).Growing)
	})
	status, err := last.Report(cmd.OutOrStdout(), format)
	if err != nil {
		return fmt.Errorf("write the report: %w", err)
	}
	return exitWith(status)
}

// narrate prints what has become of a cell since before, which may be nil.
func narrate(out io.Writer, before, c *live.Cell) {
	if before == c {
		return
	}
	if before == nil || len(before.Result.Runs) > len(c.Result.Runs) {
		before = &live.Cell{}
	}
	say := func(text string) { fmt.Fprintln(out, safetext.Line(c.Name()+": "+text)) }
	for _, run := range c.Runs[len(before.Result.Runs):len(c.Result.Runs)] {
		if run.Void != "" {
			say(run.Name() + " is void: " + run.Void)
		} else {
			say(fmt.Sprintf("%s: %s of %s failed", run.Name(), words.Decimal(float64(run.Failures)), words.Plural(run.Requests, "request")))
		}
	}
	if c.Growing() && c.Verdict.Counted > before.Verdict.Counted {
		say(phrases(string(c.Verdict.Decision)+" so far", c.MedianPhrase()))
	}
	switch {
	case c.Err != nil:
		fmt.Fprintln(out, "error:", safetext.Line(c.Err.Error()))
	case c.Growing() && c.Progress != before.Progress:
		say(phrases(c.Progress.Phase, c.RunOfRuns(), c.TimeLeft()))
	case c.Growing() || c.State == before.State:
	case c.Died():
		say("the writer stopped before the verdict")
	default:
		say("finished: " + phrases(string(c.Verdict.Decision), c.MedianPhrase()))
	}
}

func phrases(first string, more ...string) string {
	for _, phrase := range more {
		if phrase != "" {
			first += ", " + phrase
		}
	}
	return first
}
