// Package labimage assembles the image of labd and loads it into a cluster's nodes,
// with no registry and no Dockerfile.
package labimage

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kind"
)

// repository lies under a name that never resolves, so no node can pull a stranger's image by it.
const repository = "kubectl-lab.invalid/labd"

// Ensure loads labd's image into those nodes that lack it, and returns its reference.
// Pods must use it with the pull policy Never.
func Ensure(ctx context.Context, nodes []corev1.Node, progress func(string)) (ref string, err error) {
	containers, err := kind.Nodes(nodes)
	if err != nil {
		return "", err
	}
	arch := containers[0].Arch // kind's nodes share one machine
	path, err := findLabd(ctx, arch, progress)
	if err != nil {
		return "", err
	}
	labd, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	ref = reference(labd)

	archive := sync.OnceValues(func() ([]byte, error) {
		progress("Loading the lab's image into the nodes")
		return assemble(ref, arch, labd)
	})
	group, ctx := errgroup.WithContext(ctx)
	for _, node := range containers {
		group.Go(func() error {
			// The node's status lists images too, but it lags behind a removal.
			if node.ImageID(ctx, ref) != "" {
				return nil
			}
			data, err := archive()
			if err != nil {
				return err
			}
			return node.Import(ctx, bytes.NewReader(data))
		})
	}
	if err := group.Wait(); err != nil {
		return "", fmt.Errorf("loading the lab's image: %w", err)
	}
	return ref, nil
}

// Remove takes every version of labd's image out of the nodes.
func Remove(ctx context.Context, nodes []corev1.Node) error {
	containers, err := kind.Nodes(nodes)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, node := range containers {
		group.Go(func() error { return node.RemoveImages(ctx, repository) })
	}
	return group.Wait()
}
