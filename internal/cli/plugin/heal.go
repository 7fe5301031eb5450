package plugin

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kube"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/labparts"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/undo"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/perform"
	"github.com/kubectl-lab/kubectl-lab/internal/text/safetext"
)

const (
	// agentPatience keeps a node that is cut off from holding up the healing of the rest.
	agentPatience = 8 * time.Second
	healPatience  = time.Minute
)

func newHeal(e *env) *cobra.Command {
	var dryRun bool
	command := &cobra.Command{
		Use:   "heal",
		Short: "List and undo whatever a fault has left in the cluster",
		Long: `Lists and undoes whatever a lab has left: faults in force on the nodes, and changes
made through the API such as a cordon or a replica count.

It is seldom needed. The agents and the watcher undo these by themselves within
seconds of a lab's death, and every run heals before it starts.`,
		Example: `  kubectl lab heal --dry-run
  kubectl lab heal`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			cluster, err := e.connect(command.Context())
			if err != nil {
				return err
			}
			undos, err := e.heal(command.Context(), cluster, dryRun)
			prefix := "Undone: "
			if dryRun {
				prefix = "To undo: "
			}
			for _, sentence := range undos {
				fmt.Fprintln(e.Out, prefix+safetext.Line(sentence))
			}
			if len(undos) == 0 && err == nil {
				fmt.Fprintln(e.Out, "Nothing to heal.")
			}
			return err
		},
	}
	command.Flags().BoolVar(&dryRun, "dry-run", false, "only list what is in force, even while a lab runs")
	return command
}

// heal undoes what labs have left in a cluster, and says what that was. It refuses while a lab runs.
func (e *env) heal(ctx context.Context, cluster *kube.Cluster, dryRun bool) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, healPatience)
	defer cancel()
	namespace, err := cluster.Client.CoreV1().Namespaces().Get(ctx, undo.Namespace, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && namespace.DeletionTimestamp != nil {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("look for the lab's namespace: %w", err)
	}
	store, err := undo.NewStore(cluster.Config)
	if err != nil {
		return nil, err
	}
	agents, unreached := reachAgents(ctx, cluster)
	defer (&labparts.System{Agents: agents}).Close()
	if dryRun {
		found, err := perform.Leftovers(ctx, store, agents)
		return found, errors.Join(unreached, err)
	}
	held, claim, err := store.Acquire(ctx, "kubectl lab heal", e.progress)
	if err != nil {
		return nil, err
	}
	healed, err := perform.Heal(held, claim, agents)
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), agentPatience)
	defer cancel()
	return healed, errors.Join(unreached, err, claim.Free(last))
}

// reachAgents connects to the agents that answer, and names those that do not.
func reachAgents(ctx context.Context, cluster *kube.Cluster) (map[string]*wire.Conn, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, agentPatience, errors.New("it does not answer"))
	defer cancel()
	var (
		agents    = map[string]*wire.Conn{}
		unreached error
		mu        sync.Mutex
		group     sync.WaitGroup
	)
	for _, node := range cluster.Nodes {
		group.Go(func() {
			conn, err := labparts.Dial(ctx, cluster, labparts.Namespace, labparts.RoleAgent, node.Name, nil)
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				unreached = errors.Join(unreached, fmt.Errorf("%w (an agent ends its faults by itself, at their deadline or when it starts)", err))
				return
			}
			agents[node.Name] = conn
		})
	}
	group.Wait()
	return agents, unreached
}
