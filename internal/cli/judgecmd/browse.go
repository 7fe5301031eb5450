package judgecmd

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
	"github.com/kubectl-lab/kubectl-lab/pkg/tui"
)

// terminalOf returns the command's terminal, unless it has none or the user asked for a format.
func terminalOf(cmd *cobra.Command) (tui.Terminal, bool) {
	terminal := tui.Terminal{In: cmd.InOrStdin(), Out: cmd.OutOrStdout()}
	return terminal, !cmd.Flags().Changed("output") && terminal.Interactive()
}

// browse shows the records on the terminal, and reports whether it could.
func browse(cmd *cobra.Command, paths []string) (shown bool, err error) {
	terminal, ok := terminalOf(cmd)
	if !ok || slices.Contains(paths, analysis.Stdin) {
		return false, nil
	}
	return true, viewed(tui.Browse(cmd.Context(), terminal, paths...))
}

func viewed(status int, err error) error {
	if err != nil {
		return err
	}
	return exitWith(status)
}
