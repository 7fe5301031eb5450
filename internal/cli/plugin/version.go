package plugin

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kind"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/version"
)

func newVersion(e *env) *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Example: `  # What to put in a bug report, beside the output of "kubectl lab doctor"
  kubectl lab version`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		Run: func(*cobra.Command, []string) {
			fmt.Fprintf(e.Out, "kubectl lab %s (%s, %s/%s)\nRecord format: %s\nlabd protocol: %d\nStock node image: %s\n",
				version.String(), runtime.Version(), runtime.GOOS, runtime.GOARCH, record.Format, wire.Protocol, kind.StockImage)
		},
	}
}
