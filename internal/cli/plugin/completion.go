package plugin

import (
	"context"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kind"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kube"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/catalog"
)

// completionLimit keeps a silent cluster from freezing the shell.
const completionLimit = 3 * time.Second

var completionScripts = map[string]func(root *cobra.Command, w io.Writer) error{
	"kubectl": func(_ *cobra.Command, w io.Writer) error {
		_, err := io.WriteString(w, "#!/bin/sh\nexec kubectl lab __complete \"$@\"\n")
		return err
	},
	"bash":       func(root *cobra.Command, w io.Writer) error { return root.GenBashCompletionV2(w, true) },
	"fish":       func(root *cobra.Command, w io.Writer) error { return root.GenFishCompletion(w, true) },
	"zsh":        (*cobra.Command).GenZshCompletion,
	"powershell": (*cobra.Command).GenPowerShellCompletionWithDesc,
}

func newCompletion(e *env) *cobra.Command {
	return &cobra.Command{
		Use:   "completion kubectl|bash|zsh|fish|powershell",
		Short: "Print a script that completes commands, faults, cells and workloads",
		Long: `kubectl's own completion runs a script named kubectl_complete-lab from PATH to complete
"kubectl lab". "make install" installs that script, but Krew and "go install" cannot:
"completion kubectl" prints it.

The scripts for the shells complete "kubectl-lab", for those who run the plugin by that name.`,
		Example: `  # Complete "kubectl lab", in any shell where kubectl's completion is set up
  kubectl lab completion kubectl > ~/.local/bin/kubectl_complete-lab
  chmod +x ~/.local/bin/kubectl_complete-lab

  # Complete "kubectl-lab" in this bash
  source <(kubectl lab completion bash)`,
		ValidArgs: slices.Sorted(maps.Keys(completionScripts)),
		Args:      cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		RunE:      func(cmd *cobra.Command, args []string) error { return completionScripts[args[0]](cmd.Root(), e.Out) },
	}
}

// addCompletions completes kubectl's flags, and each command's arguments by what its usage line calls them.
func (e *env) addCompletions(root *cobra.Command) {
	completeFlag(root, "context", e.completeContexts)
	completeFlag(root, "namespace", e.completeNamespaces)
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		switch {
		case cmd.ValidArgsFunction != nil:
		case strings.Contains(cmd.Use, "TYPE/NAME") && !cmd.HasSubCommands():
			cmd.ValidArgsFunction = e.completeWorkloads
		case strings.Contains(cmd.Use, "CELL"):
			cmd.ValidArgsFunction = completeCells
		}
		for _, child := range cmd.Commands() {
			visit(child)
		}
	}
	visit(root)
}

// completeFlag panics if the command has no such flag, which any test of the commands shows.
func completeFlag(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(flag, complete); err != nil {
		panic(err)
	}
}

// offer returns the words that begin with what was typed. A completion has no
// place for an error, so whatever fails offers nothing.
func offer(words []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return slices.DeleteFunc(words, func(word string) bool { return !strings.HasPrefix(word, typed) }), cobra.ShellCompDirectiveNoFileComp
}

func completeClusters(cmd *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), completionLimit)
	defer cancel()
	var names []string
	if engine, err := kind.DetectEngine(ctx); err == nil {
		names, _ = engine.Clusters(ctx)
	}
	return offer(names, typed)
}

// completeCells leaves the shell to offer files when no name of the catalog fits.
func completeCells(_ *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	cells, _ := catalog.Select("*")
	var names []string
	for _, c := range cells {
		names = append(names, c.Metadata.Name)
	}
	names, _ = offer(names, typed)
	return names, cobra.ShellCompDirectiveDefault
}

func (e *env) completeContexts(_ *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	config, _ := e.flags.ToRawKubeConfigLoader().RawConfig()
	return offer(slices.Sorted(maps.Keys(config.Contexts)), typed)
}

func (e *env) completeNamespaces(cmd *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return offer(e.listNames(cmd.Context(), "", func(ctx context.Context, c *kube.Cluster) (runtime.Object, error) {
		return c.Client.CoreV1().Namespaces().List(ctx, metav1.ListOptions{})
	}), typed)
}

type lister func(context.Context, *kube.Cluster) (runtime.Object, error)

// workloadTypes holds each type's spellings, with the one to offer first.
var workloadTypes = []struct {
	spellings []string
	list      lister
}{
	{[]string{"deploy", "deployment", "deployments"}, func(ctx context.Context, c *kube.Cluster) (runtime.Object, error) {
		return c.Client.AppsV1().Deployments(c.Namespace).List(ctx, metav1.ListOptions{})
	}},
	{[]string{"sts", "statefulset", "statefulsets"}, func(ctx context.Context, c *kube.Cluster) (runtime.Object, error) {
		return c.Client.AppsV1().StatefulSets(c.Namespace).List(ctx, metav1.ListOptions{})
	}},
	{[]string{"ds", "daemonset", "daemonsets"}, func(ctx context.Context, c *kube.Cluster) (runtime.Object, error) {
		return c.Client.AppsV1().DaemonSets(c.Namespace).List(ctx, metav1.ListOptions{})
	}},
	{[]string{"rs", "replicaset", "replicasets"}, func(ctx context.Context, c *kube.Cluster) (runtime.Object, error) {
		return c.Client.AppsV1().ReplicaSets(c.Namespace).List(ctx, metav1.ListOptions{LabelSelector: "!pod-template-hash"})
	}},
	{[]string{"rc", "replicationcontroller", "replicationcontrollers"}, func(ctx context.Context, c *kube.Cluster) (runtime.Object, error) {
		return c.Client.CoreV1().ReplicationControllers(c.Namespace).List(ctx, metav1.ListOptions{})
	}},
	{[]string{"svc", "service", "services"}, func(ctx context.Context, c *kube.Cluster) (runtime.Object, error) {
		return c.Client.CoreV1().Services(c.Namespace).List(ctx, metav1.ListOptions{})
	}},
}

func (e *env) completeWorkloads(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return offer(nil, typed)
	}
	spelling, _, hasType := strings.Cut(typed, "/")
	var types []string
	for _, t := range workloadTypes {
		if hasType && slices.Contains(t.spellings, spelling) {
			return offer(e.listNames(cmd.Context(), spelling+"/", t.list), typed)
		}
		if i := slices.IndexFunc(t.spellings, func(s string) bool { return strings.HasPrefix(s, typed) }); i >= 0 {
			types = append(types, t.spellings[i]+"/")
		}
	}
	return types, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
}

func (e *env) listNames(ctx context.Context, prefix string, list lister) (names []string) {
	ctx, cancel := context.WithTimeout(ctx, completionLimit)
	defer cancel()
	target, err := e.connect(ctx)
	if err != nil {
		return nil
	}
	objects, err := list(ctx, target)
	if err != nil {
		return nil
	}
	_ = meta.EachListItem(objects, func(object runtime.Object) error {
		names = append(names, prefix+object.(metav1.Object).GetName())
		return nil
	})
	return names
}
