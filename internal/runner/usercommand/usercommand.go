// Package usercommand runs a user's deploy command against the lab's cluster.
package usercommand

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// stopPatience is how long an interrupted command gets. Helm needs it to mark its release as failed.
const stopPatience = 10 * time.Second

// Command is a program with its arguments, which no shell reads.
type Command struct {
	Args []string
	// Context and Config are the cluster's.
	Context string
	Config  *rest.Config
	// Say takes each line that the program prints.
	Say func(string)

	runs int
}

// Check says why the program cannot be started.
func Check(program string) error {
	_, err := exec.LookPath(program)
	if failed, ok := errors.AsType[*exec.Error](err); ok {
		return fmt.Errorf("cannot run %q: %w: give the program and each argument as a word of its own, or use sh -c", program, failed.Err)
	}
	return err
}

// Name is the program's, without its folder.
func (c *Command) Name() string { return filepath.Base(c.Args[0]) }

// Run runs the command to its end. The error holds none of its arguments or output, which may be secret.
func (c *Command) Run(ctx context.Context, namespace string) error {
	folder, err := os.MkdirTemp("", "kubectl-lab-exec")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	kubeconfig := filepath.Join(folder, "kubeconfig")
	if err := clientcmd.WriteToFile(c.kubeconfig(namespace), kubeconfig); err != nil {
		return fmt.Errorf("write a kubeconfig for the command: %w", err)
	}

	c.runs++
	process := exec.CommandContext(ctx, c.Args[0], c.Args[1:]...)
	process.Env = append(slices.DeleteFunc(os.Environ(), redirectsHelm), "KUBECONFIG="+kubeconfig, "KUBECTL_LAB_RUN="+strconv.Itoa(c.runs))
	process.Cancel = func() error { return process.Process.Signal(os.Interrupt) }
	process.WaitDelay = stopPatience
	output, input := io.Pipe()
	process.Stdout, process.Stderr = input, input
	var relay sync.WaitGroup
	relay.Go(func() { c.relay(output) })
	err = process.Run()
	_ = input.Close()
	relay.Wait()

	switch {
	case ctx.Err() != nil:
		return fmt.Errorf("%s was stopped: %w", c.Name(), context.Cause(ctx))
	case err != nil && !errors.Is(err, exec.ErrWaitDelay): // that is a child which it left running
		return fmt.Errorf("%s failed (%w), and the lab undoes nothing that it did", c.Name(), err)
	}
	return nil
}

func (c *Command) relay(output io.Reader) {
	lines := bufio.NewReader(output)
	for {
		line, _, err := lines.ReadLine() // a long line comes in parts
		if err != nil {
			return
		}
		c.Say(c.Name() + ": " + string(line))
	}
}

// redirectsHelm reports whether a variable would override the kubeconfig.
func redirectsHelm(variable string) bool {
	return strings.HasPrefix(variable, "HELM_KUBE") || strings.HasPrefix(variable, "HELM_NAMESPACE=")
}

// kubeconfig has only the lab's cluster. With --context, the user's current one may well be production.
func (c *Command) kubeconfig(namespace string) clientcmdapi.Config {
	from, name := c.Config, cmp.Or(c.Context, "kubectl-lab")
	absolute := func(path string) string {
		if full, err := filepath.Abs(path); err == nil && path != "" {
			return full
		}
		return path
	}
	return clientcmdapi.Config{
		CurrentContext: name,
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: namespace}},
		Clusters: map[string]*clientcmdapi.Cluster{name: {
			Server: from.Host, TLSServerName: from.ServerName, InsecureSkipTLSVerify: from.Insecure,
			CertificateAuthority: absolute(from.CAFile), CertificateAuthorityData: from.CAData,
		}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{name: {
			ClientCertificate: absolute(from.CertFile), ClientCertificateData: from.CertData,
			ClientKey: absolute(from.KeyFile), ClientKeyData: from.KeyData,
			Token: from.BearerToken, TokenFile: absolute(from.BearerTokenFile), Exec: from.ExecProvider,
			Impersonate: from.Impersonate.UserName, ImpersonateGroups: from.Impersonate.Groups,
		}},
	}
}
