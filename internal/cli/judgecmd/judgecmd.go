// Package judgecmd holds the commands of labjudge, which are also those of kubectl lab judge.
package judgecmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/charmbracelet/x/term"
	"github.com/spf13/cobra"

	"github.com/kubectl-lab/kubectl-lab/internal/render/report"
	"github.com/kubectl-lab/kubectl-lab/internal/text/safetext"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/checkup"
	"github.com/kubectl-lab/kubectl-lab/internal/version"
)

// subcommands each take the command line that leads to them, for their examples.
var subcommands = []func(name string) *cobra.Command{
	newWatch,
	newExplain,
	newCompare,
	newCell,
}

// Status is the error of a command that has said all there is to say, and must exit with this status.
type Status int

func (s Status) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// ExitStatus returns the status as a number.
func (s Status) ExitStatus() int { return int(s) }

func exitWith(status int) error {
	if status == analysis.StatusOK {
		return nil
	}
	return Status(status)
}

// New returns the judge's command. Name is how a user types it: "labjudge" or "kubectl lab judge".
func New(name string) *cobra.Command {
	format, gate := report.Table, false
	cmd := &cobra.Command{
		Use:   name[strings.LastIndex(name, " ")+1:] + " [-o FORMAT] RECORD...",
		Short: "Judge records, with no cluster",
		Long: `Judge records from their runs alone, with no cluster. A RECORD is a file, a folder,
or - for standard input. It may be compressed with gzip or zstd.

Exit status: 0 holds, measured or calibration; 1 fails; 2 bad usage or bad input;
3 inconclusive (void or extend). Over several records the order is 2, 1, 3, 0.`,
		Example: examples(name, "lab-records/", "-o junit lab-records/ > lab.xml", "explain shop.jsonl", "compare before.jsonl after.jsonl"),
		Args:    needRecords,
		RunE: func(cmd *cobra.Command, paths []string) error {
			if !gate {
				if shown, err := browse(cmd, paths); shown {
					return err
				}
			}
			return judgePaths(cmd, paths, format.Options(), func(batch analysis.Batch, sole *checkup.Checkup) error {
				if sole != nil {
					return report.WriteCheckup(cmd.OutOrStdout(), format, sole, batch.Errors...)
				}
				if gate {
					analysis.Gate(batch.Results)
				}
				return report.Write(cmd.OutOrStdout(), format, batch.Results, batch.Errors...)
			})
		},
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault),
		SilenceUsage:      true,
		SilenceErrors:     true,
	}
	addOutput(cmd, &format, report.Formats())
	cmd.Flags().BoolVar(&gate, "gate", false, analysis.GateUsage)
	for _, newCommand := range subcommands {
		cmd.AddCommand(newCommand(name))
	}
	return cmd
}

// Run runs a command line of labjudge and returns its exit status.
func Run(ctx context.Context, in io.Reader, out, errOut io.Writer, args []string) int {
	root := New("labjudge")
	root.Version = version.String()
	root.SetIn(in)
	root.SetOut(out)
	root.SetErr(errOut)
	root.SetArgs(append([]string{}, args...)) // given nil, cobra reads os.Args
	err := root.ExecuteContext(ctx)
	if status, said := errors.AsType[Status](err); said || err == nil {
		return int(status)
	}
	fmt.Fprintln(errOut, "error:", safetext.Line(err.Error()))
	return analysis.StatusError
}

func examples(name string, lines ...string) string {
	return "  " + name + " " + strings.Join(lines, "\n  "+name+" ")
}

func addOutput(cmd *cobra.Command, format *report.Format, names []string) {
	cmd.Flags().VarP(format, "output", "o", "one of "+strings.Join(names, ", "))
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
}

func needRecords(cmd *cobra.Command, paths []string) error {
	if len(paths) == 0 {
		return fmt.Errorf("name a record, a folder of records, or - for standard input (see %s --help)", cmd.CommandPath())
	}
	return nil
}

// analyse reads the paths, and tells of each file that gave no result.
func analyse(cmd *cobra.Command, paths []string, options analysis.Options) (analysis.Batch, error) {
	if out, isFile := cmd.OutOrStdout().(*os.File); isFile {
		options.Width, _, _ = term.GetSize(out.Fd()) // 0, the default, if it is no terminal
	}
	// A read of standard input cannot be interrupted, so it is left behind instead.
	done := make(chan analysis.Batch, 1)
	go func() { done <- analysis.Paths(paths, cmd.InOrStdin(), options) }()
	select {
	case <-cmd.Context().Done():
		return analysis.Batch{}, context.Cause(cmd.Context())
	case batch := <-done:
		for _, note := range batch.Notes {
			cmd.PrintErrln("note:", safetext.Line(note))
		}
		for _, failure := range batch.Errors {
			cmd.PrintErrln("error:", safetext.Line(failure.Error()))
		}
		return batch, nil
	}
}

// judgePaths shows the results, with the check that they are all of if there is one.
func judgePaths(cmd *cobra.Command, paths []string, options analysis.Options, show func(analysis.Batch, *checkup.Checkup) error) error {
	batch, err := analyse(cmd, paths, options)
	if err != nil {
		return err
	}
	review := checkup.ReviewOf(batch.Results, paths...)
	batch.Results = review.Results
	sole := review.Sole()
	if sole != nil {
		if err := sole.Restore(); err != nil {
			cmd.PrintErrln("note:", safetext.Line(err.Error()))
		}
	} else {
		for _, c := range review.Checks {
			if missing := c.Missing(); len(missing) > 0 {
				cmd.PrintErrln("note:", safetext.Line(fmt.Sprintf("the check beside %s has no record of the %s, so it cannot pass", c.Results[0].File, missing[0])))
			}
		}
	}
	if err := show(batch, sole); err != nil {
		return fmt.Errorf("write the report: %w", err)
	}
	return exitWith(review.Status(batch.Errors...))
}

// single analyses a path that must hold exactly one record.
func single(cmd *cobra.Command, path string, options analysis.Options) (*analysis.Result, error) {
	batch, err := analyse(cmd, []string{path}, options)
	switch {
	case err != nil:
		return nil, err
	case len(batch.Errors) > 0:
		return nil, Status(analysis.StatusError)
	case len(batch.Results) > 1:
		return nil, fmt.Errorf("%s holds %d records: name one of them", path, len(batch.Results))
	}
	return batch.Results[0], nil
}
