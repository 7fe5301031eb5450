package topology

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/record"
)

// System is the workloads that requests reach from an entry, those that the user named, and the cluster's DNS.
type System struct {
	Record record.System
	// Members are those of Record.Workloads whose kind of controller the lab knows. One that no Service selects has an empty Service.
	Members []*workload.Workload
	// Frontends are Record.Services.
	Frontends []Frontend
	// Addresses are those of every pod that ran when the system was found, in it or not, but for the nodes' own.
	Addresses []netip.Addr

	traced []*edge
}

// Discover finds the system from some traffic. With none, it finds what is known beforehand. The named workloads are members as they are.
func Discover(ctx context.Context, client kubernetes.Interface, entry Frontend, named []*workload.Workload, traffic Traffic) (*System, error) {
	a, err := survey(ctx, client)
	if err != nil {
		return nil, err
	}
	return a.build(ctx, client, entry, named, a.trace(entry, traffic), len(traffic.Requests))
}

// Again returns a system with the same hops, other named workloads, and the settings and addresses of now.
func (s *System) Again(ctx context.Context, client kubernetes.Interface, entry Frontend, named []*workload.Workload) (*System, error) {
	a, err := survey(ctx, client)
	if err != nil {
		return nil, err
	}
	edges := make([]*edge, len(s.traced))
	for i, old := range s.traced {
		e := &edge{Hop: old.Hop, through: old.through, callee: old.callee}
		if j := slices.IndexFunc(a.frontends, func(f Frontend) bool { return f.name() == e.through.name() && f.Port.Port == e.through.Port.Port }); j >= 0 {
			e.through = a.frontends[j]
		}
		if j := slices.IndexFunc(a.pods, func(pod *corev1.Pod) bool {
			return e.callee != nil && pod.DeletionTimestamp == nil && partyOf(pod) == partyOf(e.callee)
		}); j >= 0 {
			e.callee = a.pods[j]
		}
		edges[i] = e
	}
	return a.build(ctx, client, entry, named, edges, s.Record.Requests)
}

func (a *atlas) build(ctx context.Context, client kubernetes.Interface, entry Frontend, named []*workload.Workload, edges []*edge, requests int) (_ *System, err error) {
	b := builder{atlas: a, client: client, named: named, controllers: map[string][]*workload.Controller{}}
	b.Record.Entry, b.Record.Requests, b.traced = entry.name(), requests, edges
	for _, w := range named { // first, since a Service's endpoints are followed for one port
		b.addFrontend(Frontend{w.Service, w.Port})
	}
	b.addFrontend(entry)
	for _, e := range edges {
		b.Record.Hops = append(b.Record.Hops, e.Hop)
		if err := b.add(ctx, e.callee, e.Port, e.through); err != nil {
			return nil, err
		}
	}
	for _, w := range named {
		b.addMember(w, nil)
	}
	// Many callers look a name up only when they reconnect, which is just when it matters.
	if i := slices.IndexFunc(a.pods, a.dns().selects); i >= 0 {
		err = b.add(ctx, a.pods[i], 0, a.dns())
	}
	for ip, pods := range a.byIP {
		if !pods[0].Spec.HostNetwork {
			b.Addresses = append(b.Addresses, ip)
		}
	}
	slices.SortFunc(b.Addresses, netip.Addr.Compare)
	return &b.System, err
}

type builder struct {
	System
	*atlas
	client      kubernetes.Interface
	named       []*workload.Workload
	controllers map[string][]*workload.Controller // by namespace
}

func (b *builder) addFrontend(f Frontend) {
	if f.Service == nil || f.Service.Name == "" || slices.ContainsFunc(b.Frontends, func(known Frontend) bool { return known.name() == f.name() && known.Port.Port == f.Port.Port }) {
		return
	}
	spec := &f.Service.Spec
	b.Frontends = append(b.Frontends, f)
	b.Record.Services = append(b.Record.Services, record.Service{
		Namespace: f.Service.Namespace, Name: f.Service.Name, ClusterIP: strings.TrimPrefix(spec.ClusterIP, corev1.ClusterIPNone), Port: int(f.Port.Port),
		Local:            ptr.Deref(spec.InternalTrafficPolicy, "") == corev1.ServiceInternalTrafficPolicyLocal,
		PublishesUnready: spec.PublishNotReadyAddresses, DNS: f.name() == b.dns().name(),
	})
}

// add takes in the workload of a pod, which may be nil, and the Service through which it is reached, or else the port.
func (b *builder) add(ctx context.Context, pod *corev1.Pod, port int, through Frontend) (err error) {
	if b.addFrontend(through); pod == nil || b.has(partyOf(pod)) {
		return nil
	}
	party := partyOf(pod)
	if i := slices.IndexFunc(b.named, func(w *workload.Workload) bool { return w.Namespace == party.Namespace && w.Ref() == party.Workload }); i >= 0 {
		b.addMember(b.named[i], pod)
		return nil
	}
	if _, listed := b.controllers[pod.Namespace]; !listed {
		if b.controllers[pod.Namespace], err = workload.List(ctx, b.client, pod.Namespace); err != nil {
			return err
		}
	}
	w := &workload.Workload{Service: through.Service, Port: through.Port, Container: pod.Spec.Containers[0].Name}
	if w.Service == nil {
		w.Service, w.Port = &corev1.Service{}, corev1.ServicePort{Port: int32(port), TargetPort: intstr.FromInt(port)}
		w.Container = cmp.Or(containerOn(pod, port), w.Container)
	} else if serving := containerOn(pod, through.portOn(pod)); serving != "" {
		w.Container = serving
	}
	controllers := b.controllers[pod.Namespace]
	if i := slices.IndexFunc(controllers, func(c *workload.Controller) bool { return c.Ref() == party.Workload }); i >= 0 {
		w.Controller = *controllers[i]
		b.addMember(w, pod)
		return nil
	}
	// Of a Job, an operator's pods or a bare one, the pods themselves tell the settings.
	w.Controller = workload.Controller{Kind: workload.ReplicaSet, Namespace: pod.Namespace, Selector: maps.Clone(pod.Labels), Template: corev1.PodTemplateSpec{Spec: pod.Spec}}
	for _, other := range b.pods {
		if partyOf(other) == party {
			w.Replicas++
			maps.DeleteFunc(w.Selector, func(key, value string) bool { return other.Labels[key] != value || strings.HasSuffix(key, "-hash") })
		}
	}
	subject := w.Subject(pod)
	subject.Workload = party.Workload
	b.Record.Workloads = append(b.Record.Workloads, subject)
	return nil
}

func (b *builder) has(party record.Party) bool {
	return slices.ContainsFunc(b.Record.Workloads, func(s record.Subject) bool { return s.Namespace == party.Namespace && s.Workload == party.Workload })
}

func (b *builder) addMember(w *workload.Workload, sample *corev1.Pod) {
	if !b.has(record.Party{Namespace: w.Namespace, Workload: w.Ref()}) {
		b.Members, b.Record.Workloads = append(b.Members, w), append(b.Record.Workloads, w.Subject(sample))
	}
}

// Scopes are what the watcher must follow: the workloads' pods, the Services' endpoints, and any other pod that a Service selects.
func (s *System) Scopes() (scopes []wire.Scope) {
	for _, w := range s.Record.Workloads {
		scopes = append(scopes, wire.Scope{Namespace: w.Namespace, Selector: w.Selector})
	}
	for i, f := range s.Frontends {
		first := slices.IndexFunc(s.Frontends, func(other Frontend) bool { return other.name() == f.name() }) == i
		if selector := f.Service.Spec.Selector; first && len(selector) > 0 {
			scopes = append(scopes, wire.Scope{Namespace: f.Service.Namespace, Selector: selector, Service: f.Service.Name, PortName: f.Port.Name})
		}
	}
	return scopes
}

// Reaches reports whether any hop leads to a workload.
func (s *System) Reaches(w *workload.Workload) bool {
	return slices.ContainsFunc(s.Record.Hops, func(hop record.Hop) bool { return hop.To.Namespace == w.Namespace && hop.To.Workload == w.Ref() })
}
