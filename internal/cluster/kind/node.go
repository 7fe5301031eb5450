package kind

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/kind/pkg/cluster/nodes"
	kindexec "sigs.k8s.io/kind/pkg/exec"

	"github.com/kubectl-lab/kubectl-lab/internal/wait"
)

// Location is where a node's container runs.
type Location struct {
	Engine    Engine
	Cluster   string
	Container string
}

// Locate reads a node's provider ID, kind://ENGINE/CLUSTER/CONTAINER.
func Locate(node *corev1.Node) (Location, error) {
	path, isKind := strings.CutPrefix(node.Spec.ProviderID, "kind://")
	parts := strings.Split(path, "/")
	if !isKind || len(parts) != 3 || slices.Contains(parts, "") {
		return Location{}, fmt.Errorf("node %s is not a kind node: its provider ID is %q", node.Name, node.Spec.ProviderID)
	}
	engine, err := parseEngine(parts[0])
	return Location{Engine: engine, Cluster: parts[1], Container: parts[2]}, err
}

// Node is a node's container.
type Node struct {
	Location
	// Name is the node's name in Kubernetes.
	Name string
	// Arch is its architecture, as GOARCH spells it.
	Arch   string
	handle nodes.Node
}

// Nodes finds the containers of one cluster's nodes.
func Nodes(list []corev1.Node) ([]Node, error) {
	if len(list) == 0 {
		return nil, errors.New("the cluster has no nodes")
	}
	var containers []nodes.Node
	found := make([]Node, len(list))
	for i := range list {
		at, err := Locate(&list[i])
		if err != nil {
			return nil, err
		}
		if i == 0 {
			if containers, err = at.Engine.provider().ListNodes(at.Cluster); err != nil {
				return nil, fmt.Errorf("%s, which runs the nodes, does not answer: %w", at.Engine, withOutput(err, 1))
			}
		}
		j := slices.IndexFunc(containers, func(n nodes.Node) bool { return n.String() == at.Container })
		if j < 0 {
			return nil, fmt.Errorf("%s has no container %s: point it at the engine that runs the cluster %q", at.Engine, at.Container, at.Cluster)
		}
		found[i] = Node{Location: at, Name: list[i].Name, Arch: list[i].Status.NodeInfo.Architecture, handle: containers[j]}
	}
	return found, nil
}

// Output runs a command in the node and returns what it printed.
func (n Node) Output(ctx context.Context, command string, args ...string) (string, error) {
	defer wait.Begin(ctx, wait.NoLimit, "node "+n.Name+" has not answered").End()
	out, err := kindexec.Output(n.handle.CommandContext(ctx, command, args...))
	return string(out), withOutput(err, 1)
}
