package plugin

import (
	"context"
	"fmt"

	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kube"
)

// env is what every command has: kubectl's flags and the standard streams.
type env struct {
	genericiooptions.IOStreams
	flags *genericclioptions.ConfigFlags
}

// connect reaches the selected cluster, which must be kind.
func (e *env) connect(ctx context.Context) (*kube.Cluster, error) {
	return kube.Connect(ctx, e.flags)
}

// progress prints one line of progress.
func (e *env) progress(message string) {
	fmt.Fprintln(e.ErrOut, message)
}
