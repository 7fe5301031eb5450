package kind

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/download"
)

// Cilium is the dataplane that stands in for both kube-proxy and kind's own network plugin.
const Cilium = "cilium"

// The chart pins its images by digest.
var ciliumChart = download.File{
	Title: "the chart of Cilium 1.20.0", Variable: "KUBECTL_LAB_CILIUM_CHART",
	URL: "https://helm.cilium.io/cilium-1.20.0.tgz", SHA256: "c5f013912360d1a334f44ef25f36da59ba3414cdb48f466ee12d0c4fdff27883",
}

var helm = download.File{
	Title: "Helm 3.22.1", Variable: "KUBECTL_LAB_HELM",
	URL: "https://get.helm.sh/helm-v3.22.1-" + platform + ".tar.gz",
	SHA256: map[string]string{
		"linux-amd64":  "896cf63684a42a723d61c980369d6e588330927deb13676ca0d85006dd6da0ea",
		"linux-arm64":  "4c29e286b279d170fa048ddfc3e4e83dcd069ca9c52102766ba672d7149e694d",
		"darwin-amd64": "cf850a81b908f8eef0331e6b18776da2767bcac639ca84472311dad20008495c",
		"darwin-arm64": "e73da8a0b0d5193774fdff17ce6319c7436bb22ee229b45fd64f3c40368c753a",
	}[platform],
}

// With no kube-proxy, the agent cannot reach the API server through its Service. Hubble and
// the L7 proxy take no part in a Service's routing, and would take CPU from the measurement.
const ciliumValues = `kubeProxyReplacement: true
k8sServiceHost: %q
k8sServicePort: 6443
ipam: {mode: kubernetes}
operator: {replicas: 1}
hubble: {enabled: false}
envoy: {enabled: false}
l7Proxy: false
`

// A mesh must see the Service's own address, and needs its CNI configuration left in place.
const ciliumValuesForMesh = `socketLB: {hostNamespaceOnly: true}
cni: {exclusive: false}
`

func (w workshop) cilium(ctx context.Context, spec Spec) (addOn, error) {
	program, err := w.cache.Program(ctx, helm, "helm", w.dir)
	if err != nil {
		return addOn{}, err
	}
	chart, err := w.cache.Fetch(ctx, ciliumChart)
	if err != nil {
		return addOn{}, err
	}
	settings := fmt.Sprintf(ciliumValues, spec.Name+"-control-plane")
	if spec.Mesh != "" {
		settings += ciliumValuesForMesh
	}
	values, err := w.write("cilium.yaml", settings)
	if err != nil {
		return addOn{}, err
	}
	release := []string{"cilium", chart, "--namespace", metav1.NamespaceSystem, "--values", values}
	images, err := w.render(ctx, slices.Concat([]string{program, "template"}, release)...)
	// The engine checks the digests as it pulls. The nodes get the images by their tags.
	install := []string{"--set", "image.useDigest=false,operator.image.useDigest=false", "--wait", "--timeout", installLimit}
	return addOn{namespace: metav1.NamespaceSystem, images: images, install: slices.Concat([]string{program, "install"}, release, install)}, err
}

// readCilium describes a cluster that has no kube-proxy.
func readCilium(ctx context.Context, client kubernetes.Interface) (Proxy, error) {
	agents, err := client.AppsV1().DaemonSets(metav1.NamespaceAll).List(ctx, metav1.ListOptions{LabelSelector: "k8s-app=cilium"})
	if err != nil {
		return Proxy{}, fmt.Errorf("look for Cilium: %w", err)
	}
	if len(agents.Items) == 0 {
		return Proxy{}, nil
	}
	return Proxy{Dataplane: Cilium}, nil
}
