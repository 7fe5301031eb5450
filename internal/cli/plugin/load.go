package plugin

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kind"
)

func newLoad(e *env) *cobra.Command {
	return &cobra.Command{
		Use:   "load IMAGE...",
		Short: "Load local images into the cluster's nodes",
		Long: `Copy images from Docker or Podman into each node of the current kind cluster, so that
pods can use them with no registry. Nodes that have the same image are skipped.

A pod finds a loaded image unless its imagePullPolicy is Always, the default for the tag latest.`,
		Example: `  # Build your app, load it and deploy it
  docker build -t shop:dev .
  kubectl lab load shop:dev
  kubectl create deployment shop --image shop:dev --replicas 2`,
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, names []string) error { return e.loadImages(cmd.Context(), names) },
	}
}

func (e *env) loadImages(ctx context.Context, names []string) error {
	target, err := e.connect(ctx)
	if err != nil {
		return err
	}
	nodes, err := kind.Nodes(target.Nodes)
	if err != nil {
		return err
	}
	// A mistake in the last name should not wait for the first image.
	images := make([]kind.Image, len(names))
	for i, name := range names {
		if images[i], err = nodes[0].Engine.FindImage(ctx, name); err != nil {
			return err
		}
	}
	for _, image := range images {
		e.progress("Loading " + image.Ref)
		loaded, err := kind.Load(ctx, nodes, image)
		if err != nil {
			return err
		}
		fmt.Fprintf(e.Out, "%s is in every node of %s (%d of %d lacked it).\n", image.Ref, target.Context, loaded, len(nodes))
		if arch := nodes[0].Arch; image.Architecture != arch {
			e.progress(fmt.Sprintf("Warning: it is built for %s and the nodes are %s, so it runs only under emulation, which spoils timing. Build it with --platform linux/%[2]s.",
				image.Architecture, arch))
		}
		if strings.HasSuffix(image.Ref, ":latest") {
			e.progress("Warning: with the tag latest, pods try to pull it anyway. Set imagePullPolicy: IfNotPresent, or use another tag.")
		}
	}
	return nil
}
