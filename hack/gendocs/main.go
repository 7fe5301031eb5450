// Command gendocs prints docs/commands.md from the commands' own help.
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
	"`make docs` generates this page from the commands' help. Every command also takes kubectl's own flags, such as\n" +
	"`--context`, `--kubeconfig` and `--namespace`. `labjudge` is the same as `kubectl lab judge`.\n\n" +
	"| Command | Job |\n|---|---|\n"

func main() {
	_ = os.Unsetenv(kind.ImageVariable) // it would show as a default
	commands := descendants(plugin.New(genericiooptions.NewTestIOStreamsDiscard()))

	fmt.Print(preface)
	for _, cmd := range commands {
		name := strings.TrimPrefix(cmd.CommandPath(), "kubectl lab ")
		fmt.Printf("| [`%s`](#%s) | %s |\n", name, strings.ReplaceAll(cmd.CommandPath(), " ", "-"), cmd.Short)
	}
	for _, cmd := range commands {
		fmt.Print(section(cmd))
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

// section sets the help as code, since it is laid out for a terminal and is not Markdown.
func section(cmd *cobra.Command) string {
	parts := []string{cmd.UseLine(), cmd.Short}
	if cmd.Long != "" {
		parts[1] = cmd.Long
	}
	if cmd.Example != "" {
		parts = append(parts, "Examples:\n"+cmd.Example)
	}
	own := slices.DeleteFunc(flagsOf(cmd), func(flag *pflag.Flag) bool { return sharedBy(cmd.Parent(), flag) })
	parts = appendFlags(parts, "Flags:", own)
	if cmd.HasSubCommands() {
		shared := slices.DeleteFunc(flagsOf(cmd.Commands()[0]), func(flag *pflag.Flag) bool { return !sharedBy(cmd, flag) })
		parts = appendFlags(parts, "Flags of each subcommand:", shared)
	}
	level := "##"
	if cmd.Parent().HasParent() {
		level = "###"
	}
	return fmt.Sprintf("\n%s %s\n\n```text\n%s\n```\n", level, cmd.CommandPath(), strings.Join(parts, "\n\n"))
}

func flagsOf(cmd *cobra.Command) (flags []*pflag.Flag) {
	cmd.NonInheritedFlags().VisitAll(func(flag *pflag.Flag) { flags = append(flags, flag) })
	return flags
}

// sharedBy tells whether all of a command's subcommands have the same flag, which is then listed once.
func sharedBy(parent *cobra.Command, flag *pflag.Flag) bool {
	return !slices.ContainsFunc(parent.Commands(), func(child *cobra.Command) bool {
		other := child.NonInheritedFlags().Lookup(flag.Name)
		return other == nil || other.Usage != flag.Usage || other.DefValue != flag.DefValue
	})
}

func appendFlags(parts []string, title string, flags []*pflag.Flag) []string {
	var set pflag.FlagSet
	for _, flag := range flags {
		set.AddFlag(flag)
	}
	if !set.HasAvailableFlags() {
		return parts
	}
	return append(parts, title+"\n"+strings.TrimRight(set.FlagUsagesWrapped(width), "\n"))
}
