// Command kubectl-lab is the kubectl plugin: "kubectl lab".
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-logr/logr"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // so that any kubeconfig loads
	"k8s.io/klog/v2"

	"github.com/kubectl-lab/kubectl-lab/internal/cli/plugin"
)

func main() {
	// client-go logs each broken stream, which faults cause on purpose.
	klog.SetLogger(logr.Discard())

	// The first interrupt starts the clean-up. The second ends the process, and
	// the cluster then undoes the fault by itself.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop)

	os.Exit(plugin.Run(ctx, genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr}, os.Args[1:]))
}
