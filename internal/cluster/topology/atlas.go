// Package topology finds the system behind an entry: the workloads that requests reach, from the calls that the agents saw.
package topology

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/endpoints"
	"github.com/kubectl-lab/kubectl-lab/internal/record"
)

// Frontend is one port of one Service. The zero Frontend is none.
type Frontend struct {
	Service *corev1.Service
	Port    corev1.ServicePort
}

func (f Frontend) name() string {
	if f.Service == nil {
		return ""
	}
	return f.Service.Namespace + "/" + f.Service.Name
}

// Address is not valid if the Service is headless.
func (f Frontend) Address() netip.AddrPort {
	ip, _ := netip.ParseAddr(f.Service.Spec.ClusterIP)
	return netip.AddrPortFrom(ip, uint16(f.Port.Port))
}

func (f Frontend) selects(pod *corev1.Pod) bool {
	return f.Service != nil && pod.Namespace == f.Service.Namespace && len(f.Service.Spec.Selector) > 0 &&
		labels.SelectorFromValidatedSet(f.Service.Spec.Selector).Matches(labels.Set(pod.Labels))
}

// portOn returns the number of the port to which the Service leads on a pod, or 0.
func (f Frontend) portOn(pod *corev1.Pod) int {
	if f.Port.TargetPort.Type == intstr.Int {
		return f.Port.TargetPort.IntValue()
	}
	_, port := declared(pod, func(p corev1.ContainerPort) bool { return p.Name == f.Port.TargetPort.StrVal })
	return port
}

// declared finds a port that a pod declares, and its container.
func declared(pod *corev1.Pod, wanted func(corev1.ContainerPort) bool) (container string, port int) {
	for _, c := range workload.RunningContainers(&pod.Spec) {
		if i := slices.IndexFunc(c.Ports, wanted); i >= 0 {
			return c.Name, int(c.Ports[i].ContainerPort)
		}
	}
	return "", 0
}

func containerOn(pod *corev1.Pod, port int) string {
	container, _ := declared(pod, func(p corev1.ContainerPort) bool { return int(p.ContainerPort) == port })
	return container
}

func partyOf(pod *corev1.Pod) record.Party {
	return record.Party{Namespace: pod.Namespace, Workload: endpoints.OwnerOf(pod)}
}

// atlas is the cluster's running pods and its Services, at one moment.
type atlas struct {
	pods      []*corev1.Pod
	byUID     map[string]*corev1.Pod
	byIP      map[netip.Addr][]*corev1.Pod // several share a node's
	frontends []Frontend                   // those of TCP
	byAddress map[netip.AddrPort]Frontend
}

func survey(ctx context.Context, client kubernetes.Interface) (*atlas, error) {
	pods, err := client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("list the pods: %w", err)
	}
	services, err := client.CoreV1().Services(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("list the Services: %w", err)
	}
	a := &atlas{byUID: map[string]*corev1.Pod{}, byIP: map[netip.Addr][]*corev1.Pod{}, byAddress: map[netip.AddrPort]Frontend{}}
	for i := range pods.Items {
		pod := &pods.Items[i]
		if pod.Status.Phase != corev1.PodRunning { // one that has ended still names an address that may be another's
			continue
		}
		a.pods, a.byUID[string(pod.UID)] = append(a.pods, pod), pod
		for _, address := range pod.Status.PodIPs {
			ip, _ := netip.ParseAddr(address.IP)
			a.byIP[ip] = append(a.byIP[ip], pod)
		}
	}
	for i := range services.Items {
		for _, port := range services.Items[i].Spec.Ports {
			// DNS has the same number and the same pods for UDP, so its TCP port stands for both.
			if f := (Frontend{&services.Items[i], port}); port.Protocol == corev1.ProtocolTCP || port.Protocol == "" {
				a.frontends, a.byAddress[f.Address()] = append(a.frontends, f), f
			}
		}
	}
	return a, nil
}

// IsDNS knows the Service of the cluster's DNS by the name that every distribution gives it.
func IsDNS(service *corev1.Service) bool {
	return service.Namespace == metav1.NamespaceSystem && service.Name == "kube-dns"
}

func (a *atlas) dns() Frontend {
	const port = 53
	for _, f := range a.frontends {
		if IsDNS(f.Service) && f.Port.Port == port {
			return f
		}
	}
	return Frontend{}
}

// callee returns the pod that serves an address, or nil. On a node's network, that takes a Service or a declared port to tell.
func (a *atlas) callee(address netip.AddrPort, through Frontend) *corev1.Pod {
	for _, pod := range a.byIP[address.Addr()] {
		if !pod.Spec.HostNetwork || through.selects(pod) || through.Service == nil && containerOn(pod, int(address.Port())) != "" && !isStatic(pod) {
			return pod
		}
	}
	return nil
}

func isStatic(pod *corev1.Pod) bool { return pod.Annotations[corev1.MirrorPodAnnotationKey] != "" }

// listing returns a Service from which a caller can have learnt of a pod's port, and a headless one if there is such.
func (a *atlas) listing(pod *corev1.Pod, port int) (found Frontend) {
	rank := func(f Frontend) (points int) {
		if f.portOn(pod) == port {
			points += 2
		}
		if !f.Address().IsValid() {
			points++
		}
		return points
	}
	for _, f := range a.frontends {
		if f.selects(pod) && (found.Service == nil || rank(f) > rank(found)) {
			found = f
		}
	}
	return found
}
