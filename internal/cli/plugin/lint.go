package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/kubernetes"

	"github.com/kubectl-lab/kubectl-lab/internal/cli/judgecmd"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/manifest"
	"github.com/kubectl-lab/kubectl-lab/internal/lint"
	"github.com/kubectl-lab/kubectl-lab/internal/predict"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
)

// lintPatience bounds the reading of a cluster.
const lintPatience = time.Minute

type lintOptions struct {
	lint.Options
	files         []string
	allNamespaces bool
	output        string
}

func newLint(e *env) *cobra.Command {
	var options lintOptions
	command := &cobra.Command{
		Use:   "lint [TYPE/NAME]...",
		Short: "Find settings that lose requests, in manifests or in a cluster",
		Long: `Checks Deployments, StatefulSets, DaemonSets and Argo Rollouts, with the Services, budgets and
autoscalers around them. With -f or -k it needs no cluster. Without, it reads the named workloads,
or all in the namespace; it changes nothing, so any cluster will do.

The exit status is 0 with no finding, 1 with any, and 2 if anything could not be read.

Rules:
` + lint.Rules() + `
What only the code knows can be declared in a workload's annotations:
  kubectl-lab/shutdown-hold     how long the app goes on listening after its stop signal
  kubectl-lab/shutdown-timeout  the longest that its whole shutdown takes
  kubectl-lab/cancel-window     the end of that time, in which it cancels its handlers
  kubectl-lab/lint-ignore       rules to leave out, separated by commas`,
		Example: `  kubectl lab lint -f deploy/
  kubectl lab lint -k overlays/prod
  helm template ./chart | kubectl lab lint -f -
  kubectl lab lint deploy/shop -n store

  # Behind a load balancer that takes 15 s to drop a pod
  kubectl lab lint -f shop.yaml --propagation 15s`,
		RunE: func(command *cobra.Command, args []string) error {
			switch {
			case options.output != "table" && options.output != "json":
				return fmt.Errorf("findings cannot be printed as %q: choose table or json", options.output)
			case len(options.files) > 0 && (len(args) > 0 || options.allNamespaces):
				return errors.New("check files or a cluster, not both: give each file its own -f, or name their folder")
			case command.Flags().Changed("propagation") && (options.Propagation <= 0 || options.Propagation > time.Hour):
				return errors.New("--propagation must be more than 0 and at most 1h")
			}
			return e.lint(command.Context(), options, args)
		},
	}
	flags := command.Flags()
	bindManifests(flags, &options.files, "check")
	flags.BoolVarP(&options.allNamespaces, "all-namespaces", "A", false, "check the workloads of every namespace")
	flags.DurationVar(&options.Propagation, "propagation", 0, "the longest that a pod's removal takes to reach all who route to it (default 1.7s, or what the cluster's settings give)")
	flags.StringSliceVar(&options.Ignore, "ignore", nil, "rules to leave out")
	flags.StringVarP(&options.output, "output", "o", "table", "table or json")
	return command
}

func (e *env) lint(ctx context.Context, options lintOptions, refs []string) error {
	var (
		manifests *lint.Manifests
		facts     predict.Facts
		err       error
	)
	if len(options.files) > 0 {
		manifests = e.readLintFiles(options.files)
	} else {
		manifests, facts, err = e.readLiveWorkloads(ctx, options.allNamespaces, refs)
	}
	if err != nil {
		return err
	}
	// A rollout keeps kube-proxy busy.
	_, busy := facts.Propagation()
	options.Propagation = cmp.Or(options.Propagation, busy.Std())

	found, err := manifests.Check(options.Options)
	switch {
	case err != nil && found.Workloads == 0 && len(found.Findings) == 0:
	case options.output == "json":
		err = errors.Join(err, printJSON(e.Out, found))
	default:
		err = errors.Join(err, found.WriteText(e.Out))
	}
	if err == nil && len(found.Findings) > 0 {
		return judgecmd.Status(analysis.StatusFails)
	}
	return err
}

// readLintFiles reads all that it can. Check reports the rest.
func (e *env) readLintFiles(sources []string) *lint.Manifests {
	manifests := new(lint.Manifests)
	for _, source := range sources {
		files, err := manifest.Files(source, e.In)
		manifests.Unread(err)
		for _, file := range files {
			switch {
			case file.Rendered:
				manifests.AddRendered(file.Name, file.Data)
			case file.Unused:
				manifests.AddUnused(file.Name, file.Data)
			case source == manifest.Stdin:
				manifests.Add("stdin", file.Data)
			default:
				manifests.Add(file.Name, file.Data)
			}
		}
	}
	return manifests
}

func (e *env) readLiveWorkloads(ctx context.Context, allNamespaces bool, refs []string) (*lint.Manifests, predict.Facts, error) {
	ctx, cancel := context.WithTimeout(ctx, lintPatience)
	defer cancel()
	loader := e.flags.ToRawKubeConfigLoader()
	namespace, _, err := loader.Namespace()
	config, configErr := e.flags.ToRESTConfig()
	if raw, rawErr := loader.RawConfig(); rawErr == nil && raw.CurrentContext == "" && *e.flags.Context == "" && *e.flags.APIServer == "" {
		// Left to itself, the client would try localhost:8080.
		err = errors.New("kubectl has no current context")
	}
	if err = cmp.Or(err, configErr); err != nil {
		return nil, predict.Facts{}, fmt.Errorf("%w: to check files, use -f", err)
	}
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, predict.Facts{}, err
	}
	if allNamespaces {
		namespace = ""
	}
	manifests, err := lint.Live(ctx, client, namespace, refs)
	if err != nil {
		return nil, predict.Facts{}, err
	}
	facts, err := readFacts(ctx, client)
	if err != nil || facts.Dataplane == "" {
		e.progress("kube-proxy's settings cannot be read, so those of a default cluster stand in unless --propagation is given")
		facts = predict.Facts{}
	}
	return manifests, facts, nil
}
