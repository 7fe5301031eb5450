package plugin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/manifest"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cellfile"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/yamlfile"
)

func newRoute(e *env) *cobra.Command {
	var file, output string
	command := &cobra.Command{
		Use:   "route -f RULES",
		Short: "Print a routing rule over the live endpoints, or as a configuration of mcrouter",
		Long: `Reads a rule, which is a tree of sharded and replicated Services, and fills in the ready pods
of each Service with their own target ports. It only reads the cluster. The same file drives the
clients of "kubectl lab fault --route".`,
		Example: `  # Which pod has what share of the keys?
  echo 'sharded: [{service: cache, port: memcached}]' | kubectl lab route -f -

  kubectl lab route -f rules.yaml -o mcrouter > mcrouter.json`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			if output != "table" && output != "mcrouter" {
				return fmt.Errorf("--output: route cannot print %q: choose table or mcrouter", output)
			}
			rule, err := e.readRule(file)
			if err != nil {
				return err
			}
			return e.route(command.Context(), rule, output)
		},
	}
	command.Flags().StringVarP(&file, "filename", "f", "", "the file of the rule, or of a cell that has one; - for standard input")
	command.Flags().StringVarP(&output, "output", "o", "table", "table or mcrouter")
	completeFlag(command, "output", cobra.FixedCompletions([]string{"table", "mcrouter"}, cobra.ShellCompDirectiveNoFileComp))
	return command
}

func (e *env) readRule(file string) (*cell.Rule, error) {
	var data []byte
	var err error
	switch file {
	case "":
		err = errors.New(`name the rule's file with -f: see "kubectl lab route --help"`)
	case manifest.Stdin:
		file = "standard input"
		data, err = yamlfile.ReadAll(file, e.In)
	default:
		data, err = yamlfile.ReadFile(file)
	}
	if err != nil {
		return nil, err
	}
	return cellfile.ParseRule(file, data)
}

func (e *env) route(ctx context.Context, rule *cell.Rule, output string) error {
	cluster, err := e.connect(ctx)
	if err != nil {
		return err
	}
	found, err := workload.ResolveRule(ctx, cluster.Client, cluster.Namespace, rule, nil)
	if err != nil {
		return err
	}
	view, err := workload.ReadPools(ctx, cluster.Client, found.Pools)
	if err != nil {
		return err
	}
	for _, pool := range found.Pools {
		if len(view[pool.Pool()]) == 0 {
			e.progress(fmt.Sprintf("warning: svc/%s in namespace %s has no ready endpoint", pool.Service, pool.Namespace))
		}
	}
	if output == "table" {
		return view.Tree(e.Out, found.Rule)
	}
	encoder := json.NewEncoder(e.Out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(view.Mcrouter(found.Rule))
}
