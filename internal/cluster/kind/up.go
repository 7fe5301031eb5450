package kind

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	kind "sigs.k8s.io/kind/pkg/cluster"
	"sigs.k8s.io/kind/pkg/cluster/nodes"

	"github.com/kubectl-lab/kubectl-lab/internal/wait"
)

// Manager creates and deletes clusters.
type Manager struct {
	// Kubeconfig is the file that holds the clusters' contexts. Empty is kubectl's default.
	Kubeconfig string
	// Progress is told of each step.
	Progress func(string)
}

// Up creates the cluster, waits until pods can run and resolve names in it, and makes
// its context the current one. If a cluster of that name exists, Up starts it where it
// is stopped and changes none of its settings, though it adds metrics-server if asked. It returns the cluster as it is.
func (m Manager) Up(ctx context.Context, spec Spec) (Spec, error) {
	if err := spec.Validate(); err != nil {
		return Spec{}, err
	}
	engine, err := DetectEngine(ctx)
	if err != nil {
		return Spec{}, err
	}
	info, err := engine.Info(ctx)
	if err != nil {
		return Spec{}, err
	}
	provider := engine.provider(kind.ProviderWithLogger(kindLogger{m.Progress}))
	containers, err := provider.ListNodes(spec.Name)
	if err != nil {
		return Spec{}, withOutput(err, 1)
	}
	if len(containers) > 0 {
		m.Progress(fmt.Sprintf("The cluster %q exists", spec.Name))
		err = m.resume(ctx, engine, provider, spec.Name, containers)
	} else {
		err = m.create(ctx, engine, info, provider, spec)
	}
	if err != nil {
		return Spec{}, err
	}
	m.Progress("Waiting for the nodes, the dataplane and DNS")
	got, err := awaitReady(ctx, engine, provider, spec.Name)
	if err != nil || !spec.MetricsServer {
		return got, err
	}
	client, err := connect(provider, spec.Name)
	if err != nil {
		return Spec{}, err
	}
	got.MetricsServer = true
	return got, m.addMetrics(ctx, engine, client)
}

func (m Manager) resume(ctx context.Context, engine Engine, provider *kind.Provider, name string, containers []nodes.Node) error {
	start := []string{"start"}
	for _, container := range containers {
		start = append(start, container.String())
	}
	_, err := engine.output(ctx, start...)
	if err == nil {
		err = withOutput(provider.ExportKubeConfig(name, m.Kubeconfig, false), 1)
	}
	if err != nil {
		return fmt.Errorf("%w: %s", err, startAnew(name))
	}
	return nil
}

func startAnew(name string) string {
	return fmt.Sprintf(`to start anew, run "kubectl lab down --name %s" first`, name)
}

func (m Manager) create(ctx context.Context, engine Engine, info EngineInfo, provider *kind.Provider, spec Spec) error {
	if info.Rootless {
		return engine.RootlessError()
	}
	if spec.Dataplane == Cilium && !info.CgroupV2 {
		return fmt.Errorf("%w cgroup v2, which Cilium needs to tell kind's nodes apart: boot %s's host with it, or use another dataplane", ErrKernel, engine)
	}
	taken, err := engine.networks(ctx)
	if err != nil {
		return err
	}
	nets, err := pickSubnets(taken)
	if err != nil {
		return err
	}
	if err := m.pull(ctx, engine, spec.NodeImage); err != nil {
		return err
	}
	if err := engine.requireKernel(ctx, spec); err != nil {
		return err
	}
	if spec.MetricsServer {
		if err := m.pullMetrics(ctx, engine); err != nil {
			return err
		}
	}
	start := func() error { return m.start(ctx, info, provider, spec, nets) }
	if spec.NeedsAddOn() {
		return m.createWithAddOns(ctx, engine, provider, spec, start)
	}
	return start()
}

// start makes the nodes.
func (m Manager) start(ctx context.Context, info EngineInfo, provider *kind.Provider, spec Spec, nets subnets) (err error) {
	m.Progress(fmt.Sprintf("Creating the cluster %q: pods in %s, Services in %s", spec.Name, nets.pods, nets.services))
	defer wait.Begin(ctx, wait.NoLimit, "kind is making the nodes, which usually takes about a minute").End()
	m.Progress(fmt.Sprintf("Note: after a fault, connects to a dead pod's address can leave this machine. That matters if your network or VPN uses %s", nets.pods))
	created := make(chan error, 1)
	go func() {
		created <- provider.Create(spec.Name,
			kind.CreateWithV1Alpha4Config(spec.config(nets, info)), kind.CreateWithKubeconfigPath(m.Kubeconfig))
	}()
	select {
	case err = <-created:
	case <-ctx.Done():
		// kind cannot be cancelled, but it gives up once its nodes are gone.
		m.Progress("Removing the unfinished cluster")
		_ = provider.Delete(spec.Name, m.Kubeconfig)
		<-created
		return errors.Join(context.Cause(ctx), provider.Delete(spec.Name, m.Kubeconfig))
	}
	if err != nil {
		return fmt.Errorf("create the cluster: %w\n\"kubectl lab doctor\" checks for the usual causes", withOutput(err, 10))
	}
	return nil
}

// pull does what kind would, but it can be cancelled and it says why it failed.
func (m Manager) pull(ctx context.Context, engine Engine, image string) error {
	if engine != Docker { // kind rewrites the name for Podman
		return nil
	}
	if _, err := engine.output(ctx, "image", "inspect", image); err == nil {
		return nil
	}
	m.Progress("Pulling " + image + " (once)")
	if _, err := engine.output(ctx, "pull", "--quiet", image); err != nil {
		return fmt.Errorf("pull the node image: %w; name one that you have with --node-image or %s", err, ImageVariable)
	}
	return nil
}

// RootlessError says why the lab refuses a rootless engine.
func (e Engine) RootlessError() error {
	return fmt.Errorf("rootless %s is not supported, since its containers may not watch the kernel or inject faults: use an engine that runs as root", e)
}

// Down deletes the cluster and its context, and tells whether there was one.
func (m Manager) Down(ctx context.Context, name string) (existed bool, err error) {
	engine, err := DetectEngine(ctx)
	if err != nil {
		return false, err
	}
	names, err := engine.Clusters(ctx)
	if err != nil || !slices.Contains(names, name) {
		return false, err
	}
	m.Progress(fmt.Sprintf("Deleting the cluster %q", name))
	defer wait.Begin(ctx, wait.NoLimit, "kind is deleting the nodes").End()
	return true, withOutput(engine.provider().Delete(name, m.Kubeconfig), 1)
}

// Clusters lists the kind clusters that the engine holds.
func (e Engine) Clusters(ctx context.Context) ([]string, error) {
	if _, err := e.Info(ctx); err != nil {
		return nil, err
	}
	names, err := e.provider().List()
	return names, withOutput(err, 1)
}

// nodeImage returns the name of the image that a node's container was started from.
func (e Engine) nodeImage(ctx context.Context, container string) (string, error) {
	out, err := e.output(ctx, "container", "inspect", "--format={{.Config.Image}}", container)
	return strings.TrimSpace(string(out)), err
}
