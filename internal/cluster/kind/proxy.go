package kind

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/yaml"
)

// kernelFeature is something that a dataplane needs and that not every kernel has.
type kernelFeature struct {
	name, module string
	// test is a shell command that succeeds where the kernel has the feature.
	test string
}

// nftRule tests by adding a rule to the container's own network. A node image without nft is given the benefit of the doubt.
func nftRule(rule string) string {
	return fmt.Sprintf(`! command -v nft || nft 'add table ip probe; add chain ip probe probe; add rule ip probe probe %s'`, rule)
}

// dataplanes holds the dataplanes that Up can set: the modes of kube-proxy, and Cilium.
var dataplanes = map[string][]kernelFeature{
	"iptables": nil,
	Cilium:     nil,
	"ipvs":     {{name: "IPVS", module: "ip_vs", test: "test -e /proc/net/ip_vs"}},
	// Without these kube-proxy starts, but none of its syncs succeeds.
	"nftables": {
		{name: "nftables' numgen", module: "nft_numgen", test: nftRule("numgen random mod 2 == 0")},
		{name: "nftables' fib", module: "nft_fib_ipv4", test: nftRule("fib daddr type local")},
	},
}

// Dataplanes lists the dataplanes that Up can make.
func Dataplanes() []string { return slices.Sorted(maps.Keys(dataplanes)) }

// Proxy is how kube-proxy is set up.
type Proxy struct {
	// Dataplane is empty in a cluster with neither kube-proxy nor Cilium.
	Dataplane     string
	MinSyncPeriod time.Duration
}

// ReadProxy reads kube-proxy's settings from a running cluster.
func ReadProxy(ctx context.Context, client kubernetes.Interface) (Proxy, error) {
	config, err := client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, "kube-proxy", metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return readCilium(ctx, client)
	}
	if err != nil {
		return Proxy{}, fmt.Errorf("read kube-proxy's configuration: %w", err)
	}
	return parseProxy(config.Data["config.conf"])
}

func parseProxy(text string) (Proxy, error) {
	type periods struct{ MinSyncPeriod metav1.Duration }
	var config struct {
		Mode                     string
		IPTables, NFTables, IPVS periods
	}
	if err := yaml.Unmarshal([]byte(text), &config); err != nil {
		return Proxy{}, fmt.Errorf("read kube-proxy's configuration: %w", err)
	}
	// kube-proxy fills in what is zero.
	mode := cmp.Or(config.Mode, "iptables")
	section := map[string]periods{"iptables": config.IPTables, "nftables": config.NFTables, "ipvs": config.IPVS}[mode]
	return Proxy{Dataplane: mode, MinSyncPeriod: cmp.Or(section.MinSyncPeriod.Duration, time.Second)}, nil
}

// requireKernel asks the kernel from a container, since the engine may run on another machine.
func (e Engine) requireKernel(ctx context.Context, spec Spec) error {
	const probe = `modprobe "$1" 2>/dev/null; if eval "$2" >/dev/null 2>&1; then echo present; fi`
	for _, feature := range dataplanes[spec.Dataplane] {
		out, err := e.output(ctx, "run", "--rm", "--privileged", "--network=none", "--volume=/lib/modules:/lib/modules:ro",
			"--entrypoint=sh", spec.NodeImage, "-c", probe, "probe", feature.module, feature.test)
		if err != nil {
			return fmt.Errorf("look for %s in the kernel: %w", feature.name, err)
		}
		if len(out) == 0 {
			return fmt.Errorf("%w %s: install its module %s under %s, or use another dataplane", ErrKernel, feature.name, feature.module, e)
		}
	}
	return nil
}

// ErrKernel marks a dataplane that the kernel lacks.
var ErrKernel = errors.New("the kernel lacks")
