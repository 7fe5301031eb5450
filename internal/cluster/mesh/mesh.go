// Package mesh knows Istio as the Kubernetes API shows it: whether it is installed,
// which pods are in it, and the objects by which the lab joins and steers it.
package mesh

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// The ways in which a pod can be in the mesh, as cells and records spell them.
const (
	Sidecar = "sidecar"
	Ambient = "ambient"
)

const (
	// ProxyContainer is the name of a sidecar, and of ztunnel's container.
	ProxyContainer = "istio-proxy"
	// InjectionLabel on a namespace asks for sidecars, or refuses them.
	InjectionLabel = "istio-injection"

	revisionKey     = "istio.io/rev"
	defaultRevision = "default"
)

// Installation is a cluster's Istio.
type Installation struct {
	// Revision is that of the control plane: the default one, if there are several.
	Revision string
	// Ztunnel is nil unless the ambient mode is installed.
	Ztunnel *appsv1.DaemonSet
}

// Find returns the cluster's Istio, or nil if it has none.
func Find(ctx context.Context, client kubernetes.Interface) (*Installation, error) {
	planes, err := client.AppsV1().Deployments(metav1.NamespaceAll).List(ctx, metav1.ListOptions{LabelSelector: "app=istiod"})
	if err != nil {
		return nil, fmt.Errorf("look for Istio: %w", err)
	}
	if len(planes.Items) == 0 {
		return nil, nil
	}
	found := &Installation{}
	for _, plane := range planes.Items {
		if found.Revision != defaultRevision {
			found.Revision = cmp.Or(plane.Labels[revisionKey], defaultRevision)
		}
	}
	// The chart gives the label to the pods, and not to their DaemonSet.
	daemons, err := client.AppsV1().DaemonSets(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("look for ztunnel: %w", err)
	}
	if i := slices.IndexFunc(daemons.Items, func(d appsv1.DaemonSet) bool { return d.Spec.Template.Labels["app"] == "ztunnel" }); i >= 0 {
		found.Ztunnel = &daemons.Items[i]
	}
	return found, nil
}

// Mode names what is installed, or nothing for nil. An ambient installation injects sidecars too.
func (i *Installation) Mode() string {
	switch {
	case i == nil:
		return ""
	case i.Ztunnel == nil:
		return Sidecar
	}
	return Ambient
}

// Offers reports whether pods can join in a mode.
func (i *Installation) Offers(mode string) bool {
	return i != nil && (mode == Sidecar || i.Ztunnel != nil)
}

// ModeOf says how a running pod is in the mesh, or nothing if it is not.
func ModeOf(pod *corev1.Pod) string {
	isProxy := func(c corev1.Container) bool { return c.Name == ProxyContainer }
	switch {
	case slices.ContainsFunc(pod.Spec.Containers, isProxy), slices.ContainsFunc(pod.Spec.InitContainers, isProxy):
		return Sidecar
	case pod.Annotations["ambient.istio.io/redirection"] == "enabled":
		return Ambient
	}
	return ""
}

// RevisionOf names the control plane that injected a pod, or nothing.
func RevisionOf(pod *corev1.Pod) string { return pod.Annotations[revisionKey] }

// Bypass lets a pod that gets a sidecar dial some networks past it.
func Bypass(pod *corev1.Pod, networks []netip.Prefix) {
	ranges := make([]string, len(networks))
	for i, network := range networks {
		ranges[i] = network.String()
	}
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, "traffic.sidecar.istio.io/excludeOutboundIPRanges", strings.Join(ranges, ","))
}

// Enrol labels a namespace so that its new pods join the mesh.
func Enrol(namespace *corev1.Namespace, mode, revision string) {
	switch {
	case mode == Ambient:
		namespace.Labels["istio.io/dataplane-mode"] = Ambient
	case revision == defaultRevision:
		namespace.Labels[InjectionLabel] = "enabled"
	default:
		delete(namespace.Labels, InjectionLabel) // with any value, it overrules the revision
		namespace.Labels[revisionKey] = revision
	}
}
