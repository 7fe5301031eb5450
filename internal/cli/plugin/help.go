package plugin

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const helpWidth = 110

// useGroupedHelp lists each command's flags under their headings, and kubectl's twenty in one line.
func useGroupedHelp(root *cobra.Command) {
	cobra.AddTemplateFunc("groupedFlags", groupedFlags)
	root.SetUsageTemplate(`Usage:{{if .Runnable}}
  {{.UseLine}}{{end}}{{if .HasAvailableSubCommands}}
  {{.CommandPath}} COMMAND{{end}}{{if .HasExample}}

Examples:
{{.Example}}{{end}}{{if .HasAvailableSubCommands}}

Commands:{{range .Commands}}{{if .IsAvailableCommand}}
  {{rpad .Name .NamePadding}} {{.Short}}{{end}}{{end}}{{end}}
{{groupedFlags .}}
kubectl's own flags work too, such as --context, --kubeconfig and --namespace.
`)
}

func groupedFlags(command *cobra.Command) string {
	var text strings.Builder
	for _, heading := range []string{groupFault, "", groupClients, groupWorkload, groupServer} {
		group := pflag.NewFlagSet(heading, pflag.ContinueOnError)
		group.SortFlags = false
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			if groupOf(flag) == heading && command.Root().PersistentFlags().Lookup(flag.Name) != flag && flag.Name != "help" {
				group.AddFlag(flag)
			}
		})
		if group.HasAvailableFlags() {
			title := "Flags"
			if heading != "" {
				title = heading
			}
			fmt.Fprintf(&text, "\n%s:\n%s", title, group.FlagUsagesWrapped(helpWidth))
		}
	}
	return text.String()
}
