package kind

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/kind/pkg/apis/config/defaults"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
)

const (
	// StockImage is the node image of the kind release that the lab is built with, pinned by digest.
	StockImage = "docker.io/" + defaults.Image
	// ImageVariable names a node image to use in place of StockImage.
	ImageVariable = "KUBECTL_LAB_NODE_IMAGE"

	// maxName leaves room for "-control-plane" in a host name.
	maxName = 63 - len("-control-plane")
	// maxWorkers catches a slip of the finger before it starts hundreds of containers.
	maxWorkers = 32
	// syncPeriod is kube-proxy's default, stated so that a change of it cannot move a measurement.
	syncPeriod = 30 * time.Second
)

var zones = []string{"zone-a", "zone-b", "zone-c"}

// Spec describes a cluster.
type Spec struct {
	Name string
	// Workers is the number of nodes beside the control plane.
	Workers int
	Proxy
	// Mesh is sidecar, ambient or empty.
	Mesh          string
	NodeImage     string
	MetricsServer bool
}

// Default returns the cluster that "kubectl lab up" makes.
func Default() Spec {
	return Spec{
		Name:      "lab",
		Workers:   2,
		Proxy:     Proxy{Dataplane: "iptables", MinSyncPeriod: time.Second},
		NodeImage: cmp.Or(os.Getenv(ImageVariable), StockImage),
	}
}

// Context is the name of the cluster's kubeconfig context.
func (s Spec) Context() string { return "kind-" + s.Name }

// Validate reports every mistake at once.
func (s Spec) Validate() error {
	var mistakes []error
	if len(s.Name) > maxName || validation.IsDNS1123Subdomain(s.Name) != nil {
		mistakes = append(mistakes, fmt.Errorf("the name %q will not do: use up to %d lower-case letters, digits and inner hyphens", s.Name, maxName))
	}
	if s.Workers < 0 || s.Workers > maxWorkers {
		mistakes = append(mistakes, fmt.Errorf("the number of workers must be from 0 to %d, not %d", maxWorkers, s.Workers))
	}
	if !slices.Contains(Dataplanes(), s.Dataplane) {
		mistakes = append(mistakes, fmt.Errorf("the dataplane %q is not supported: use one of %s", s.Dataplane, strings.Join(Dataplanes(), ", ")))
	}
	if _, known := istioProfiles[s.Mesh]; s.Mesh != "" && !known {
		mistakes = append(mistakes, fmt.Errorf("the mesh %q is not supported: use sidecar or ambient", s.Mesh))
	}
	if s.MinSyncPeriod <= 0 {
		mistakes = append(mistakes, errors.New("the minimum sync period must be positive, since kube-proxy reads zero as its default: use 1ms for none"))
	}
	if s.NodeImage == "" || strings.HasPrefix(s.NodeImage, "-") {
		mistakes = append(mistakes, fmt.Errorf("%q is not the name of a node image", s.NodeImage))
	}
	return errors.Join(mistakes...)
}

// config returns the cluster in kind's terms.
func (s Spec) config(nets subnets, engine EngineInfo) *v1alpha4.Cluster {
	config := &v1alpha4.Cluster{
		Name:  s.Name,
		Nodes: []v1alpha4.Node{{Role: v1alpha4.ControlPlaneRole, Image: s.NodeImage}},
		Networking: v1alpha4.Networking{
			IPFamily:      v1alpha4.IPv4Family,
			PodSubnet:     nets.pods.String(),
			ServiceSubnet: nets.services.String(),
			KubeProxyMode: v1alpha4.ProxyMode(s.Dataplane),
		},
		KubeadmConfigPatches: []string{fmt.Sprintf("kind: KubeProxyConfiguration\n%s:\n  minSyncPeriod: %s\n  syncPeriod: %s\n",
			s.Dataplane, s.MinSyncPeriod, max(syncPeriod, s.MinSyncPeriod))},
	}
	if s.Dataplane == Cilium {
		config.Networking.KubeProxyMode, config.Networking.DisableDefaultCNI, config.KubeadmConfigPatches = "none", true, nil
	}
	if !engine.CgroupV2 { // since 1.35 the kubelet refuses cgroup v1 unless told otherwise
		config.KubeadmConfigPatches = append(config.KubeadmConfigPatches, "kind: KubeletConfiguration\nfailCgroupV1: false\n")
	}
	for range s.Workers {
		config.Nodes = append(config.Nodes, v1alpha4.Node{Role: v1alpha4.WorkerRole, Image: s.NodeImage})
	}
	// A tainted control plane gets no zone: spread constraints would count it as an empty one.
	schedulable := config.Nodes[min(1, s.Workers):]
	for i := range schedulable {
		schedulable[i].Labels = map[string]string{corev1.LabelTopologyZone: zones[i%len(zones)]}
	}
	return config
}
