package tune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/kubernetes"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/labparts"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/undo"
	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/runner"
)

const copyLabel = record.CopyLabel

// relabelling gives a copy's pods labels that nothing of the original selects.
type relabelling struct {
	// name is the copy's, and the new value of each changed label.
	name     string
	original map[string]string
	changed  []string
}

// relabel changes the fewest labels that take a pod out of every selector. It spares,
// where it can, the labels by which NetworkPolicies let the pod reach its database.
func relabel(name string, original map[string]string, selectors []map[string]string, precious map[string]bool) relabelling {
	r := relabelling{name: name, original: original}
	for _, selector := range selectors {
		if len(selector) == 0 || !labels.SelectorFromSet(selector).Matches(labels.Set(r.labels())) {
			continue
		}
		keys := slices.Sorted(maps.Keys(selector))
		spare := slices.IndexFunc(keys, func(key string) bool { return !precious[key] })
		r.changed = append(r.changed, keys[max(spare, 0)])
	}
	return r
}

func (r relabelling) labels() map[string]string {
	all := map[string]string{}
	maps.Copy(all, r.original)
	all[copyLabel] = r.name
	for _, key := range r.changed {
		all[key] = r.name
	}
	return all
}

// follow makes a selector that meant the original's pods mean the copy's.
func (r relabelling) follow(selector *metav1.LabelSelector) {
	if parsed, err := metav1.LabelSelectorAsSelector(selector); err == nil && !parsed.Empty() && parsed.Matches(labels.Set(r.original)) {
		*selector = metav1.LabelSelector{MatchLabels: map[string]string{copyLabel: r.name}}
	}
}

// template returns the copy's pods. They spread as the original's do, among themselves.
func (r relabelling) template(original *corev1.PodTemplateSpec, setting Setting) corev1.PodTemplateSpec {
	template := original.DeepCopy()
	template.Labels = r.labels()
	spec := &template.Spec
	setting.applyTo(spec)
	spec.Subdomain = "" // it would give the pods names under the original's headless Service
	for i := range spec.TopologySpreadConstraints {
		r.follow(spec.TopologySpreadConstraints[i].LabelSelector)
	}
	if spec.Affinity != nil && spec.Affinity.PodAntiAffinity != nil {
		apart := spec.Affinity.PodAntiAffinity
		for i := range apart.RequiredDuringSchedulingIgnoredDuringExecution {
			r.follow(apart.RequiredDuringSchedulingIgnoredDuringExecution[i].LabelSelector)
		}
		for i := range apart.PreferredDuringSchedulingIgnoredDuringExecution {
			r.follow(apart.PreferredDuringSchedulingIgnoredDuringExecution[i].PodAffinityTerm.LabelSelector)
		}
	}
	return *template
}

// copyable says why a workload cannot run beside itself.
func copyable(w *workload.Workload) error {
	spec := &w.Template.Spec
	for _, container := range spec.Containers {
		if spec.HostNetwork || slices.ContainsFunc(container.Ports, func(p corev1.ContainerPort) bool { return p.HostPort != 0 }) {
			return fmt.Errorf("%s holds a port of its node, so a copy cannot run beside it: use --in-place", w.Ref())
		}
	}
	return nil
}

// copies tries each side on a copy of the workload, with a Service of its own.
type copies struct {
	session  *runner.Session
	original *workload.Workload
	created  []undo.Object
}

func (c *copies) prepare(ctx context.Context, side string, setting Setting) (ref, service string, err error) {
	w, client := c.original, c.session.Cluster().Client
	// A StatefulSet's name must leave room for its revision hash in a label.
	name := fmt.Sprintf("%.32s-%s-%s", strings.ReplaceAll(w.Name, ".", "-"), side, rand.String(4))
	if name[0] <= '9' {
		name = "lab-" + name // a Service's name begins with a letter
	}
	selectors, precious, err := selectorsAround(ctx, client, w)
	if err != nil {
		return "", "", err
	}
	r := relabel(name, w.Template.Labels, selectors, precious)
	controller := copyController(w, r, r.template(&w.Template, setting))
	port := w.Port
	port.NodePort = 0
	frontend := &corev1.Service{ObjectMeta: labparts.Meta(w.Namespace, name), Spec: corev1.ServiceSpec{
		Selector: map[string]string{copyLabel: name}, Ports: []corev1.ServicePort{port},
		SessionAffinity: w.Service.Spec.SessionAffinity, PublishNotReadyAddresses: w.Service.Spec.PublishNotReadyAddresses,
	}}
	for _, kind := range []undo.Kind{undo.Service, undo.Kind(w.Kind)} {
		object := undo.Object{Kind: kind, Namespace: w.Namespace, Name: name}
		if err := c.session.Claim().Creating(ctx, object); err != nil {
			return "", "", err
		}
		c.created = append(c.created, object)
	}
	copied := workload.Controller{Kind: w.Kind, Name: name}
	return copied.Ref(), name, c.session.Cluster().Apply(ctx, frontend, controller)
}

func (c *copies) activate(context.Context, Setting) error { return nil }

func (c *copies) remove(ctx context.Context) error {
	var all error
	for _, object := range c.created {
		_, err := c.session.Claim().Undo(ctx, object)
		all = errors.Join(all, err)
	}
	return all
}

// selectorsAround returns the selectors that a copy must escape, and the label keys that NetworkPolicies use.
func selectorsAround(ctx context.Context, client kubernetes.Interface, w *workload.Workload) ([]map[string]string, map[string]bool, error) {
	services, servicesErr := client.CoreV1().Services(w.Namespace).List(ctx, metav1.ListOptions{})
	budgets, budgetsErr := client.PolicyV1().PodDisruptionBudgets(w.Namespace).List(ctx, metav1.ListOptions{})
	policies, policiesErr := client.NetworkingV1().NetworkPolicies(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err := cmp.Or(servicesErr, budgetsErr, policiesErr); err != nil {
		return nil, nil, fmt.Errorf("list what selects the pods of %s: %w", w.Ref(), err)
	}
	selectors := []map[string]string{w.Selector}
	add := func(selector *metav1.LabelSelector) {
		if selector != nil {
			selectors = append(selectors, workload.Flatten(selector, w.Template.Labels))
		}
	}
	for _, service := range services.Items {
		selectors = append(selectors, service.Spec.Selector)
	}
	for _, budget := range budgets.Items {
		add(budget.Spec.Selector)
	}
	// The original's pods repel every pod that their anti-affinity selects.
	if affinity := w.Template.Spec.Affinity; affinity != nil && affinity.PodAntiAffinity != nil {
		for _, term := range affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
			add(term.LabelSelector)
		}
	}
	precious := map[string]bool{}
	keep := func(selector *metav1.LabelSelector) {
		if selector != nil {
			for key := range selector.MatchLabels {
				precious[key] = true
			}
		}
	}
	for _, policy := range policies.Items {
		keep(&policy.Spec.PodSelector)
		for _, rule := range policy.Spec.Ingress {
			for _, peer := range rule.From {
				keep(peer.PodSelector)
			}
		}
	}
	return selectors, precious, nil
}

// copyController returns the controller with its strategy and its count, around other pods.
func copyController(w *workload.Workload, r relabelling, template corev1.PodTemplateSpec) runtime.Object {
	meta := labparts.Meta(w.Namespace, r.name)
	selector := &metav1.LabelSelector{MatchLabels: map[string]string{copyLabel: r.name}}
	switch original := w.Object.DeepCopyObject().(type) {
	case *appsv1.StatefulSet:
		spec := original.Spec
		spec.Selector, spec.Template, spec.ServiceName = selector, template, r.name
		// The copy's claims are new and empty, and go with it.
		spec.PersistentVolumeClaimRetentionPolicy = &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{
			WhenDeleted: appsv1.DeletePersistentVolumeClaimRetentionPolicyType, WhenScaled: appsv1.RetainPersistentVolumeClaimRetentionPolicyType,
		}
		return &appsv1.StatefulSet{ObjectMeta: meta, Spec: spec}
	case *appsv1.DaemonSet:
		original.Spec.Selector, original.Spec.Template = selector, template
		return &appsv1.DaemonSet{ObjectMeta: meta, Spec: original.Spec}
	}
	spec := w.Object.(*appsv1.Deployment).Spec // obstacleOf has refused the other kinds
	spec.Selector, spec.Template, spec.Paused = selector, template, false
	return &appsv1.Deployment{ObjectMeta: meta, Spec: spec}
}
