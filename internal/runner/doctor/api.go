package doctor

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kind"
)

// nativeSleep is the first release in which a preStop sleep works with no feature gate.
var nativeSleep = version.MajorMinor(1, 30)

// rights stands for what a run does. One who lacks any of them cannot install the agents or inject a fault.
var rights = []authorizationv1.ResourceAttributes{
	{Verb: "create", Resource: "namespaces"},
	{Verb: "delete", Resource: "namespaces"},
	{Verb: "patch", Resource: "nodes"},
	{Verb: "create", Resource: "pods"},
	{Verb: "delete", Resource: "pods"},
	{Verb: "create", Resource: "pods", Subresource: "exec"},
	{Verb: "create", Resource: "pods", Subresource: "eviction"},
	{Verb: "create", Resource: "services"},
	{Verb: "update", Resource: "configmaps"},
	{Verb: "patch", Group: "apps", Resource: "deployments"},
	{Verb: "patch", Group: "apps", Resource: "daemonsets"},
	{Verb: "update", Group: "coordination.k8s.io", Resource: "leases"},
	{Verb: "patch", Group: "rbac.authorization.k8s.io", Resource: "clusterroles"},
	{Verb: "patch", Group: "rbac.authorization.k8s.io", Resource: "clusterrolebindings"},
}

func (e *exam) checkContext(context.Context) []Finding {
	if e.unreachable != nil {
		return failed(e.unreachable)
	}
	return []Finding{good("%s is a kind cluster", e.cluster.Context)}
}

// checkAddresses looks at the first family, which is the one that pods and Services get by default.
func (e *exam) checkAddresses(context.Context) []Finding {
	for _, node := range e.cluster.Nodes {
		if pods, err := netip.ParsePrefix(node.Spec.PodCIDR); err == nil && pods.Addr().Is6() {
			return []Finding{failure(fmt.Sprintf("IPv6 clusters are not supported, and node %s gives pods %s", node.Name, pods),
				`create an IPv4 cluster with "kubectl lab up"`)}
		}
	}
	if len(e.cluster.Nodes[0].Spec.PodCIDRs) > 1 {
		return []Finding{warning("the cluster is dual-stack, and the lab follows only IPv4", "test Services whose first family is IPv4")}
	}
	return []Finding{good("IPv4")}
}

func (e *exam) checkPermissions(ctx context.Context) []Finding {
	denied, err := e.denied(ctx, authorizationv1.ResourceAttributes{Verb: "*", Group: "*", Resource: "*"})
	if err == nil && denied == nil {
		return []Finding{good("cluster administrator")}
	}
	if denied, err = e.denied(ctx, rights...); err != nil {
		return failed(fmt.Errorf("ask the API server for your permissions: %w", err))
	}
	if denied != nil {
		return []Finding{failure("you may not "+strings.Join(denied, ", "), "use the administrator's context that kind wrote, with no --as")}
	}
	return []Finding{good("enough for a run")}
}

func (e *exam) denied(ctx context.Context, wanted ...authorizationv1.ResourceAttributes) (denied []string, err error) {
	for _, right := range wanted {
		review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &right}}
		if review, err = e.cluster.Client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{}); err != nil {
			return nil, err
		}
		if !review.Status.Allowed {
			denied = append(denied, strings.TrimSuffix(right.Verb+" "+right.Resource+"/"+right.Subresource, "/"))
		}
	}
	return denied, nil
}

func (e *exam) checkRuntime(context.Context) []Finding {
	var findings []Finding
	for _, group := range groupBy(e.cluster.Nodes, func(node corev1.Node) (string, corev1.NodeSystemInfo) {
		info := node.Status.NodeInfo
		info.MachineID, info.SystemUUID, info.BootID, info.Swap = "", "", "", nil
		return node.Name, info
	}) {
		info := group.value
		detail := fmt.Sprintf("%s: Kubernetes %s, %s, Linux %s, %s", group.where, info.KubeletVersion, info.ContainerRuntimeVersion, info.KernelVersion, info.Architecture)
		kubelet, err := version.ParseGeneric(info.KubeletVersion)
		switch {
		case !strings.HasPrefix(info.ContainerRuntimeVersion, "containerd://"):
			findings = append(findings, failure(detail, "the lab needs containerd, so use a stock kind node image"))
		case err == nil && kubelet.LessThan(nativeSleep):
			findings = append(findings, warning(detail, fmt.Sprintf("a native preStop sleep needs Kubernetes %s, so use a newer node image", nativeSleep)))
		default:
			findings = append(findings, good("%s", detail))
		}
	}
	return findings
}

func (e *exam) checkNodes(context.Context) []Finding {
	var findings []Finding
	for _, node := range e.cluster.Nodes {
		if !kind.NodeReady(&node) {
			findings = append(findings, failure("node "+node.Name+" is not ready", `see "kubectl describe node `+node.Name+`"; "kubectl lab up" starts stopped nodes`))
		}
		if node.Spec.Unschedulable {
			findings = append(findings, warning("node "+node.Name+" is cordoned", "kubectl uncordon "+node.Name))
		}
	}
	if findings != nil {
		return findings
	}
	if len(e.cluster.Nodes) == 1 {
		return []Finding{warning("there is one node, so none can be drained or lost", `"kubectl lab up" makes a cluster with two workers`)}
	}
	return []Finding{good("%d ready", len(e.cluster.Nodes))}
}

// group is a value that some nodes share.
type group[V comparable] struct {
	value V
	where string
}

// groupBy merges the nodes that give the same answer, in order of first appearance.
func groupBy[N any, V comparable](nodes []N, answer func(N) (node string, value V)) []group[V] {
	var groups []group[V]
	for _, n := range nodes {
		name, value := answer(n)
		if i := slices.IndexFunc(groups, func(g group[V]) bool { return g.value == value }); i >= 0 {
			groups[i].where += ", " + name
		} else {
			groups = append(groups, group[V]{value, name})
		}
	}
	if len(groups) == 1 {
		groups[0].where = "every node"
	}
	return groups
}
