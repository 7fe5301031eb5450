package plugin

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kind"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

func newUp(e *env) *cobra.Command {
	spec := kind.Default()
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Create a kind cluster for the lab",
		Long: `Create a kind cluster with Docker or Podman, wait until it is ready, and make its context
the current one. If the cluster exists, start it where it is stopped and change nothing else,
except that --metrics-server is added to it.
The lab works on any kind cluster, so this command is a convenience.

Cilium and Istio need downloads and an image registry. The lab has run against Istio, but
knows Cilium only from its documentation and source.`,
		Example: `  # A control plane and two workers, with kube-proxy in iptables mode
  kubectl lab up

  # A second cluster, whose kube-proxy is as slow as your production's
  kubectl lab up --name slow --dataplane nftables --min-sync-period 10s

  # Add what "fault autoscale" needs, to a new cluster or to the one that you have
  kubectl lab up --metrics-server

  # Cilium in place of kube-proxy, and a cluster with Istio
  kubectl lab up --name cilium --dataplane cilium
  kubectl lab up --name istio --mesh ambient`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("context") {
				return errContextNamesNoCluster
			}
			if spec.Dataplane == kind.Cilium && cmd.Flags().Changed("min-sync-period") {
				return errors.New("--min-sync-period is a setting of kube-proxy, which Cilium replaces: leave it out")
			}
			got, err := e.clusters().Up(cmd.Context(), spec)
			if err != nil {
				return err
			}
			if differences := differingFlags(cmd.Flags().Changed, spec, got); differences != nil {
				return fmt.Errorf(`the cluster %q was made with %s: run "kubectl lab down --name %[1]s" first, or choose another --name`,
					spec.Name, strings.Join(differences, " "))
			}
			fmt.Fprintf(e.Out, "The cluster %q is ready, and %s is the current context: %s.\nTry: kubectl lab fault %s\n",
				got.Name, got.Context(), describeCluster(got), firstFault(got))
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&spec.Name, "name", spec.Name, "The cluster's name; its context is kind-NAME")
	flags.IntVar(&spec.Workers, "workers", spec.Workers, "Nodes beside the control plane")
	flags.StringVar(&spec.Dataplane, "dataplane", spec.Dataplane, "kube-proxy's mode, or Cilium in its place: "+strings.Join(kind.Dataplanes(), ", "))
	flags.StringVar(&spec.Mesh, "mesh", "", "Install Istio: "+strings.Join(cell.Meshes, " or "))
	flags.BoolVar(&spec.MetricsServer, "metrics-server", false, "Install metrics-server "+kind.MetricsVersion+", unless the cluster has a metrics API")
	flags.DurationVar(&spec.MinSyncPeriod, "min-sync-period", spec.MinSyncPeriod, "The least time between two of kube-proxy's syncs")
	flags.StringVar(&spec.NodeImage, "node-image", spec.NodeImage, "The kind node image; $"+kind.ImageVariable+" sets the default")
	completeFlag(cmd, "dataplane", cobra.FixedCompletions(kind.Dataplanes(), cobra.ShellCompDirectiveNoFileComp))
	completeFlag(cmd, "mesh", cobra.FixedCompletions(cell.Meshes, cobra.ShellCompDirectiveNoFileComp))
	completeFlag(cmd, "name", completeClusters)
	return cmd
}

// errContextNamesNoCluster keeps "down --context kind-other" from deleting the cluster "lab".
var errContextNamesNoCluster = errors.New("this command picks its cluster with --name, not with --context")

func (e *env) clusters() kind.Manager {
	return kind.Manager{Kubeconfig: *e.flags.KubeConfig, Progress: e.progress}
}

// differingFlags lists, with the values that the cluster has, the flags that asked for others.
func differingFlags(given func(flag string) bool, want, got kind.Spec) (differences []string) {
	for _, setting := range []struct {
		flag      string
		want, got any
	}{
		{"workers", want.Workers, got.Workers},
		{"dataplane", want.Dataplane, got.Dataplane},
		{"mesh", cmp.Or(want.Mesh, "none"), cmp.Or(got.Mesh, "none")},
		{"min-sync-period", want.MinSyncPeriod, got.MinSyncPeriod},
		{"node-image", kind.ImageIdentity(want.NodeImage), kind.ImageIdentity(got.NodeImage)},
	} {
		if given(setting.flag) && setting.want != setting.got {
			differences = append(differences, fmt.Sprintf("--%s=%v", setting.flag, setting.got))
		}
	}
	return differences
}

func firstFault(spec kind.Spec) string {
	if spec.Mesh != "" {
		return "authorization-policy"
	}
	if spec.MetricsServer {
		return "autoscale"
	}
	return "app-stall"
}

func describeCluster(spec kind.Spec) string {
	nodes := fmt.Sprintf("%d nodes", spec.Workers+1)
	if spec.Workers == 0 {
		nodes = "1 node"
	}
	if spec.Mesh != "" {
		nodes += ", Istio in " + spec.Mesh + " mode"
	}
	if spec.MetricsServer {
		nodes += ", a metrics API"
	}
	switch spec.Dataplane {
	case "":
		return nodes + ", no kube-proxy"
	case kind.Cilium:
		return nodes + ", Cilium"
	}
	return fmt.Sprintf("%s, %s, syncs at least %s apart", nodes, spec.Dataplane, spec.MinSyncPeriod)
}
