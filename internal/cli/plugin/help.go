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
	cobra.AddTemplateFunc("groupedCommands", groupedCommands)
	root.SetUsageTemplate(`Usage:{{if .Runnable}}
  {{.UseLine}}{{end}}{{if .HasAvailableSubCommands}}
  {{.CommandPath}} COMMAND{{end}}{{if .HasExample}}

Examples:
{{.Example}}{{end}}{{if .HasAvailableSubCommands}}

{{groupedCommands . | trimTrailingWhitespaces}}{{end}}
{{groupedFlags .}}
kubectl's own flags work too, such as --context, --kubeconfig and --namespace.
`)
}

func groupedCommands(parent *cobra.Command) string {
	var groups []string
	for _, group := range append(parent.Groups(), &cobra.Group{Title: "Commands:"}) {
		var list string
		for _, command := range parent.Commands() {
			if command.GroupID == group.ID && command.IsAvailableCommand() {
				list += fmt.Sprintf("  %-*s  %s\n", command.NamePadding(), command.Name(), command.Short)
			}
		}
		if list != "" {
			groups = append(groups, group.Title+"\n"+list)
		}
	}
	return strings.Join(groups, "\n")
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
