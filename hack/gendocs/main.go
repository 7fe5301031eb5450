// Command gendocs prints docs/commands.md from the commands' own help. Each flag stands once, under the commands that take it.
package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/kubectl-lab/kubectl-lab/internal/cli/plugin"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kind"
)

const width = 120

const preface = "# Commands\n\n" +
	"`make docs` generates this page. Each command's `--help` has examples, and every default. All commands take kubectl's own\n" +
	"flags, such as `--context` and `--namespace`. `labjudge` is the same as `kubectl lab judge`. [Faults](faults.md) lists the kinds of `fault`.\n\n" +
	"| `kubectl lab` | Does |\n|---|---|\n"

func main() {
	_ = os.Unsetenv(kind.ImageVariable) // it would show as a default
	commands := descendants(plugin.New(genericiooptions.NewTestIOStreamsDiscard()))

	fmt.Print(preface)
	for _, cmd := range commands {
		if cmd.Parent().Name() != "fault" {
			usage := strings.TrimSuffix(strings.TrimPrefix(cmd.UseLine(), "kubectl lab "), " [flags]")
			fmt.Printf("| `%s` | %s |\n", strings.ReplaceAll(usage, "|", `\|`), cmd.Short)
		}
	}
	var titles []string
	sections := map[string]*pflag.FlagSet{}
	for _, flag := range distinctFlags(commands) {
		title := nameAll(flag.takers)
		if heading := flag.Annotations[plugin.FlagGroup]; heading != nil {
			title += " (" + strings.ToLower(heading[0]) + ")"
		}
		if sections[title] == nil {
			titles, sections[title] = append(titles, title), &pflag.FlagSet{}
		}
		sections[title].AddFlag(&flag.Flag)
	}
	slices.Sort(titles)
	for _, title := range titles {
		// The flags are set as code, since they are laid out for a terminal and are not Markdown.
		fmt.Printf("\n## %s\n\n```text\n%s```\n", title, sections[title].FlagUsagesWrapped(width))
	}
}

func descendants(parent *cobra.Command) (all []*cobra.Command) {
	for _, cmd := range parent.Commands() {
		if cmd.IsAvailableCommand() {
			all = append(append(all, cmd), descendants(cmd)...)
		}
	}
	return all
}

// takenFlag is a flag that means the same to some commands. It has no default if theirs differ.
type takenFlag struct {
	pflag.Flag
	takers []*cobra.Command
}

func distinctFlags(commands []*cobra.Command) (all []*takenFlag) {
	for _, cmd := range commands {
		cmd.NonInheritedFlags().VisitAll(func(flag *pflag.Flag) {
			i := slices.IndexFunc(all, func(known *takenFlag) bool { return known.Name == flag.Name && known.Usage == flag.Usage })
			switch {
			case flag.Hidden:
				return
			case i < 0:
				i, all = len(all), append(all, &takenFlag{Flag: *flag})
			case all[i].DefValue != flag.DefValue:
				all[i].DefValue = map[string]string{"bool": "false", "int": "0", "float64": "0", "duration": "0"}[flag.Value.Type()]
			}
			all[i].takers = append(all[i].takers, cmd)
		})
	}
	return all
}

// nameAll lists some commands. Where all the subcommands of one are among them, it stands for those.
func nameAll(commands []*cobra.Command) string {
	var names []string
	for _, cmd := range commands {
		if parent := cmd.Parent(); parent.HasParent() && !slices.ContainsFunc(parent.Commands(), func(c *cobra.Command) bool { return !slices.Contains(commands, c) }) {
			cmd = parent
		}
		names = append(names, strings.TrimPrefix(cmd.CommandPath(), "kubectl lab "))
	}
	return strings.ReplaceAll(strings.Join(slices.Compact(names), ", "), ", fault ", ", ")
}
