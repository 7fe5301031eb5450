package lint

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// Live reads the workloads of a namespace, or of all if it is empty, with the
// objects around them. Each ref, as TYPE/NAME, narrows it to one workload or to
// those behind one Service. It writes nothing.
func Live(ctx context.Context, client kubernetes.Interface, namespace string, refs []string) (*Manifests, error) {
	m := &Manifests{live: true}
	for _, read := range []func(context.Context, kubernetes.Interface, string) error{m.listWorkloads, m.listSurroundings} {
		if err := read(ctx, client, namespace); err != nil {
			return nil, fmt.Errorf("reading the cluster: %w", err)
		}
	}
	if len(refs) == 0 {
		return m, nil
	}
	var chosen []*workload
	for _, ref := range refs {
		named, err := m.named(ref)
		if err != nil {
			return nil, err
		}
		if len(named) == 0 {
			return nil, fmt.Errorf("there is no workload for %s in namespace %q: check the name, or choose a namespace with -n", ref, namespace)
		}
		chosen = append(chosen, named...)
	}
	m.workloads = slices.DeleteFunc(m.workloads, func(w *workload) bool { return !slices.Contains(chosen, w) })
	return m, nil
}

var kindsByType = map[string]string{
	"deploy": "Deployment", "deployment": "Deployment", "deployments": "Deployment",
	"sts": "StatefulSet", "statefulset": "StatefulSet", "statefulsets": "StatefulSet",
	"ds": "DaemonSet", "daemonset": "DaemonSet", "daemonsets": "DaemonSet",
	"svc": "Service", "service": "Service", "services": "Service",
}

func (m *Manifests) named(ref string) ([]*workload, error) {
	typ, name, _ := strings.Cut(ref, "/")
	kind := kindsByType[strings.TrimSuffix(strings.ToLower(typ), ".apps")]
	if kind == "" || name == "" {
		return nil, fmt.Errorf("%q is not deploy/NAME, sts/NAME, ds/NAME or svc/NAME: to check a file, use -f", ref)
	}
	var named []*workload
	for _, w := range m.workloads {
		behind := slices.ContainsFunc(m.services, func(s *service) bool { return s.Name == name && s.selects(w) })
		if w.Kind == kind && w.Name == name || kind == "Service" && behind {
			named = append(named, w)
		}
	}
	return named, nil
}

func (m *Manifests) listWorkloads(ctx context.Context, client kubernetes.Interface, namespace string) error {
	add := func(kind string, meta metav1.ObjectMeta, replicas *int32, strategy appsv1.DeploymentStrategy, template corev1.PodTemplateSpec) {
		w := &workload{Kind: kind, ObjectMeta: meta}
		w.Spec.Replicas, w.Spec.Strategy, w.Spec.Template = replicas, strategy, template
		m.workloads = append(m.workloads, w)
	}
	deployments, err := client.AppsV1().Deployments(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, d := range deployments.Items {
		add("Deployment", d.ObjectMeta, d.Spec.Replicas, d.Spec.Strategy, d.Spec.Template)
	}
	statefulSets, err := client.AppsV1().StatefulSets(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, s := range statefulSets.Items {
		add("StatefulSet", s.ObjectMeta, s.Spec.Replicas, appsv1.DeploymentStrategy{}, s.Spec.Template)
	}
	daemonSets, err := client.AppsV1().DaemonSets(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, d := range daemonSets.Items {
		add("DaemonSet", d.ObjectMeta, nil, appsv1.DeploymentStrategy{}, d.Spec.Template)
	}
	return nil
}

func (m *Manifests) listSurroundings(ctx context.Context, client kubernetes.Interface, namespace string) error {
	services, err := client.CoreV1().Services(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, s := range services.Items {
		m.services = append(m.services, &service{Service: s})
	}
	// The rest only add findings, so a reader who may not see them still gets the others.
	if budgets, err := client.PolicyV1().PodDisruptionBudgets(namespace).List(ctx, metav1.ListOptions{}); err == nil {
		for _, b := range budgets.Items {
			m.budgets = append(m.budgets, &budget{PodDisruptionBudget: b})
		}
	} else if !apierrors.IsForbidden(err) {
		return err
	}
	if autoscalers, err := client.AutoscalingV1().HorizontalPodAutoscalers(namespace).List(ctx, metav1.ListOptions{}); err == nil {
		for _, a := range autoscalers.Items {
			m.autoscalers = append(m.autoscalers, &autoscaler{HorizontalPodAutoscaler: a})
		}
	} else if !apierrors.IsForbidden(err) {
		return err
	}
	return nil
}
