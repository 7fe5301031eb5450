package kind

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	kind "sigs.k8s.io/kind/pkg/cluster"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/download"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kube"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
	"github.com/kubectl-lab/kubectl-lab/internal/text/safetext"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/internal/wait"
)

// ErrUnavailable marks an add-on whose files or images cannot be had. No cluster was made.
var ErrUnavailable = errors.New("cannot install")

// installLimit bounds an installer's wait for its pods, whose images are on the nodes by then.
const installLimit = "5m"

// addOn is something that its own installer puts into a new cluster. All that
// needs a network is done before the cluster exists, so that it fails early.
type addOn struct {
	name, namespace string
	// images are as the pods name them, but for a digest.
	images []string
	// install is the installer's command line, less its kubeconfig.
	install []string
}

// workshop is where the add-ons of one cluster are made ready.
type workshop struct {
	cache download.Cache
	dir   string
}

// platform keys the checksums of a program's releases.
const platform = runtime.GOOS + "-" + runtime.GOARCH

// NeedsAddOn reports whether the cluster has Cilium or Istio.
func (s Spec) NeedsAddOn() bool { return s.Dataplane == Cilium || s.Mesh != "" }

// createWithAddOns makes a cluster and installs its add-ons, or leaves nothing.
func (m Manager) createWithAddOns(ctx context.Context, engine Engine, provider *kind.Provider, spec Spec, create func() error) error {
	cache, err := download.Open(m.Progress)
	if err != nil {
		return err
	}
	shop := workshop{cache: cache}
	if shop.dir, err = cache.Scratch(); err != nil {
		return err
	}
	defer os.RemoveAll(shop.dir)
	addOns, err := m.gather(ctx, engine, shop, spec)
	if err != nil {
		return err
	}
	if err := create(); err != nil {
		return err
	}
	if err := m.installAll(ctx, provider, shop, spec.Name, addOns); err != nil {
		m.Progress("Removing the unfinished cluster")
		return errors.Join(err, withOutput(provider.Delete(spec.Name, m.Kubeconfig), 1))
	}
	return nil
}

// gather returns the add-ons in the order of their installation, with their images in the engine.
func (m Manager) gather(ctx context.Context, engine Engine, shop workshop, spec Spec) (addOns []addOn, err error) {
	for _, wanted := range []struct {
		name    string
		is      bool
		prepare func(context.Context, Spec) (addOn, error)
	}{{"Cilium", spec.Dataplane == Cilium, shop.cilium}, {"Istio", spec.Mesh != "", shop.istio}} {
		if !wanted.is {
			continue
		}
		if wanted.name == "Cilium" {
			m.Progress("Note: the lab follows the documentation and source of Cilium, and has not yet run against the real thing (see docs/mesh.md)")
		}
		ready, err := wanted.prepare(ctx, spec)
		for i := 0; err == nil && i < len(ready.images); i++ {
			ready.images[i], err = m.pullAndTag(ctx, engine, ready.images[i])
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		} else if err != nil {
			return nil, fmt.Errorf("%w %s, so no cluster was made: %w", ErrUnavailable, wanted.name, err)
		}
		ready.name = wanted.name
		addOns = append(addOns, ready)
	}
	return addOns, nil
}

// pullAndTag returns the image's name without a digest, which saving it would not keep.
func (m Manager) pullAndTag(ctx context.Context, engine Engine, image string) (string, error) {
	tag, _, pinned := strings.Cut(image, "@")
	if _, err := engine.output(ctx, "image", "inspect", image); err != nil {
		m.Progress("Pulling " + tag + " (once)")
		if _, err := engine.output(ctx, "pull", "--quiet", image); err != nil {
			return "", fmt.Errorf("pull %s: %w; %s must reach that registry, or already hold the image", tag, err, engine)
		}
	}
	if !pinned {
		return tag, nil
	}
	_, err := engine.output(ctx, "tag", ImageIdentity(image), tag)
	return tag, err
}

// imageField is a container's image in rendered YAML. Templates within ConfigMaps have braces, and do not match.
var imageField = regexp.MustCompile(`(?m)^[ -]*image: *"?([a-z0-9][\w.:/-]*/[\w.-]+:[\w.-]+(?:@sha256:[0-9a-f]{64})?)"? *$`)

// render runs an installer's command that prints its manifests, and returns their images.
func (w workshop) render(ctx context.Context, command ...string) ([]string, error) {
	manifests, err := w.run(ctx, command)
	if err != nil {
		return nil, err
	}
	var images []string
	for _, match := range imageField.FindAllStringSubmatch(manifests, -1) {
		images = append(images, match[1])
	}
	if images == nil {
		return nil, fmt.Errorf("the manifests that %s prints name no image", command[0])
	}
	slices.Sort(images)
	return slices.Compact(images), nil
}

func (w workshop) kubeconfig() string { return filepath.Join(w.dir, "kubeconfig") }

// run keeps an installer from the user's own clusters and settings.
func (w workshop) run(ctx context.Context, command []string) (string, error) {
	defer wait.Begin(ctx, wait.NoLimit, fmt.Sprintf(`"%s %s" has not ended`, filepath.Base(command[0]), command[1])).End()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "HELM_") || strings.HasPrefix(variable, "ISTIOCTL")
	})
	cmd.Env = append(cmd.Env, "KUBECONFIG="+w.kubeconfig(), "HELM_CACHE_HOME="+w.dir, "HELM_CONFIG_HOME="+w.dir, "HELM_DATA_HOME="+w.dir)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w\n%s", filepath.Base(command[0]), command[1], err, indented(lastLines(stderr.String(), 10)))
	}
	return string(out), nil
}

func (w workshop) write(name, content string) (string, error) {
	path := filepath.Join(w.dir, name)
	return path, os.WriteFile(path, []byte(content), 0o600)
}

func (m Manager) installAll(ctx context.Context, provider *kind.Provider, shop workshop, name string, addOns []addOn) error {
	kubeconfig, err := provider.KubeConfig(name, false)
	if err != nil {
		return withOutput(err, 1)
	}
	if _, err := shop.write("kubeconfig", kubeconfig); err != nil {
		return err
	}
	client, err := connect(provider, name)
	if err != nil {
		return err
	}
	for _, addOn := range addOns {
		m.Progress("Installing " + addOn.name)
		if err := loadAll(ctx, client, addOn.images); err != nil {
			return fmt.Errorf("install %s: %w", addOn.name, err)
		}
		if err := shop.install(ctx, client, addOn); err != nil {
			return err
		}
	}
	return nil
}

func loadAll(ctx context.Context, client kubernetes.Interface, images []string) error {
	var nodes []Node
	// A worker that has just joined may not have its provider ID yet.
	err := kube.Await(ctx, requestLimit, func(ctx context.Context) (string, error) {
		list, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		if err == nil {
			nodes, err = Nodes(list.Items)
		}
		if err != nil {
			return err.Error(), nil
		}
		return "", nil
	})
	for i := 0; err == nil && i < len(images); i++ {
		var image Image
		if image, err = nodes[0].Engine.FindImage(ctx, images[i]); err == nil {
			_, err = Load(ctx, nodes, image)
		}
	}
	return err
}

func (w workshop) install(ctx context.Context, client kubernetes.Interface, addOn addOn) error {
	_, err := w.run(ctx, append(slices.Clip(addOn.install), "--kubeconfig", w.kubeconfig()))
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return fmt.Errorf("install %s: %w\n%s", addOn.name, err, autopsy(ctx, client, addOn.namespace))
	}
	return nil
}

// autopsy gives the state of a namespace's pods, and the end of the log of each container that is not ready.
func autopsy(ctx context.Context, client kubernetes.Interface, namespace string) string {
	pods, err := client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return "The pods cannot be listed: " + err.Error()
	}
	report := []string{fmt.Sprintf("Namespace %s has %s.", namespace, words.Plural(len(pods.Items), "pod"))}
	for i := range pods.Items {
		pod := &pods.Items[i]
		if kube.PodReady(pod) {
			report = append(report, pod.Name+": ready")
			continue
		}
		report = append(report, pod.Name+": "+safetext.Line(workload.WhyUnready(ctx, client, pod)))
		for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			options := &corev1.PodLogOptions{Container: status.Name, TailLines: new(int64(15)), Previous: status.State.Waiting != nil}
			if status.Ready || options.Previous && status.RestartCount == 0 {
				continue
			}
			if log, err := client.CoreV1().Pods(namespace).GetLogs(pod.Name, options).DoRaw(ctx); err == nil && len(log) > 0 {
				report = append(report, "  the log of "+status.Name+":", indented(string(log)))
			}
		}
	}
	return strings.Join(report, "\n")
}

func indented(text string) string {
	var lines []string
	for line := range strings.Lines(strings.TrimSpace(text)) {
		lines = append(lines, "    "+safetext.Line(strings.TrimRight(line, "\r\n")))
	}
	return strings.Join(lines, "\n")
}
