//go:build e2e

// Package e2e tests the built programs against a real kind cluster. Run it with "make e2e".
//
// KUBECTL_LAB_E2E_BIN names the folder of the programs. The tests share one
// three-node cluster, which they create and delete unless KUBECTL_LAB_E2E_REUSE=1
// says to use the current context. KUBECTL_LAB_E2E_FULL=1 adds the slow tests.
package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
)

// serversImage has nginx, redis-server, memcached, python3 and haproxy. hack/setup builds it.
const serversImage = "lab-servers:test"

var (
	binaries = os.Getenv("KUBECTL_LAB_E2E_BIN")
	// kube is a client of the shared cluster.
	kube kubernetes.Interface
)

func TestMain(m *testing.M) {
	status, err := withCluster(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, "e2e:", err)
		status = 1
	}
	os.Exit(status)
}

func withCluster(m *testing.M) (int, error) {
	if binaries == "" {
		return 0, errors.New(`KUBECTL_LAB_E2E_BIN is not set: run these tests with "make e2e"`)
	}
	if err := os.Setenv("KUBECTL_LAB_REDIS_IMAGE", serversImage); err != nil {
		return 0, err
	}
	if os.Getenv("KUBECTL_LAB_E2E_REUSE") != "1" {
		folder, err := os.MkdirTemp("", "kubectl-lab-e2e")
		if err != nil {
			return 0, err
		}
		defer os.RemoveAll(folder)
		if err := os.Setenv("KUBECONFIG", filepath.Join(folder, "kubeconfig")); err != nil {
			return 0, err
		}
		const name = "lab-e2e"
		defer func() { _ = setUp("down", "--name", name) }()
		// The first removes what a killed run of the tests may have left.
		for _, args := range [][]string{{"down", "--name", name}, {"up", "--name", name}, {"load", serversImage}} {
			if err := setUp(args...); err != nil {
				return 0, err
			}
		}
	}
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(clientcmd.NewDefaultClientConfigLoadingRules(), nil).ClientConfig()
	if err != nil {
		return 0, err
	}
	config.QPS, config.Burst = 100, 200
	if kube, err = kubernetes.NewForConfig(config); err != nil {
		return 0, err
	}
	return m.Run(), nil
}

func setUp(args ...string) error {
	command := exec.Command(filepath.Join(binaries, "kubectl-lab"), args...)
	command.Stdout, command.Stderr = os.Stderr, os.Stderr
	if err := command.Run(); err != nil {
		return fmt.Errorf("kubectl lab %v: %w", args, err)
	}
	return nil
}
