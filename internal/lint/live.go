package lint

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// Live reads the workloads of a namespace, or of all if it is empty, with the
// objects around them. Each ref, as TYPE/NAME, narrows it to one workload or to
// those behind one Service. It writes nothing.
func Live(ctx context.Context, client kubernetes.Interface, namespace string, refs []string) (*Manifests, error) {
	m := &Manifests{live: true}
	if err := m.list(ctx, client, namespace); err != nil {
		return nil, fmt.Errorf("reading the cluster: %w", err)
	}
	if len(refs) == 0 {
		return m, nil
	}
	m.link()
	for _, ref := range refs {
		named, err := m.named(ref)
		if err != nil {
			return nil, err
		}
		if len(named) == 0 {
			return nil, fmt.Errorf("there is no workload for %s in namespace %q: check the name, or choose a namespace with -n", ref, namespace)
		}
		m.chosen = append(m.chosen, named...)
	}
	return m, nil
}

// Target is a live workload. Its Ref is such as deploy/shop.
type Target struct{ Namespace, Ref string }

// CheckLive checks some workloads of a cluster. It reads each of their namespaces once.
func CheckLive(ctx context.Context, client kubernetes.Interface, targets []Target, options Options) (Report, error) {
	var all Report
	for _, together := range grouped(targets, func(t Target) string { return t.Namespace }) {
		var refs []string
		for _, target := range together {
			refs = append(refs, target.Ref)
		}
		m, err := Live(ctx, client, together[0].Namespace, refs)
		if err != nil {
			return all, err
		}
		report, err := m.Check(options)
		all.Workloads, all.Facts = all.Workloads+report.Workloads, append(all.Facts, report.Facts...)
		all.Findings, all.Notes = append(all.Findings, report.Findings...), append(all.Notes, report.Notes...)
		if all.Unchecked = append(all.Unchecked, report.Unchecked...); err != nil {
			return all, err
		}
	}
	return all, nil
}

func (m *Manifests) named(ref string) ([]*workload, error) {
	typ, name, _ := strings.Cut(ref, "/")
	typ, _, _ = strings.Cut(strings.ToLower(typ), ".")
	known := []string{"Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "Rollout", "Service"}
	i := slices.IndexFunc(known, func(kind string) bool {
		return typ != "" && typ == shortKinds[kind] || strings.TrimSuffix(typ, "s") == strings.ToLower(kind)
	})
	if i < 0 || name == "" {
		return nil, fmt.Errorf("%q is not deploy/NAME, sts/NAME, ds/NAME, rollout/NAME or svc/NAME: to check a file, use -f", ref)
	}
	return slices.DeleteFunc(slices.Clone(m.workloads), func(w *workload) bool {
		behind := known[i] == "Service" && slices.ContainsFunc(w.services, func(s *service) bool { return s.Name == name })
		return !behind && (w.Kind != known[i] || w.Name != name)
	}), nil
}

// list reads each kind as it would be read from a file.
func (m *Manifests) list(ctx context.Context, client kubernetes.Interface, namespace string) error {
	all := metav1.ListOptions{}
	apps, core, batch := client.AppsV1(), client.CoreV1(), client.BatchV1()
	for _, l := range []struct {
		kind string
		// A reader who may not see the kinds that are not needed still gets the other findings.
		needed bool
		list   func() (any, error)
	}{
		{"Deployment", true, func() (any, error) { return apps.Deployments(namespace).List(ctx, all) }},
		{"StatefulSet", true, func() (any, error) { return apps.StatefulSets(namespace).List(ctx, all) }},
		{"DaemonSet", true, func() (any, error) { return apps.DaemonSets(namespace).List(ctx, all) }},
		{"Service", true, func() (any, error) { return core.Services(namespace).List(ctx, all) }},
		{"ReplicaSet", false, func() (any, error) { return apps.ReplicaSets(namespace).List(ctx, all) }},
		{"ReplicationController", false, func() (any, error) { return core.ReplicationControllers(namespace).List(ctx, all) }},
		{"Job", false, func() (any, error) { return batch.Jobs(namespace).List(ctx, all) }},
		{"CronJob", false, func() (any, error) { return batch.CronJobs(namespace).List(ctx, all) }},
		{"PersistentVolumeClaim", false, func() (any, error) { return core.PersistentVolumeClaims(namespace).List(ctx, all) }},
		{"PodDisruptionBudget", false, func() (any, error) { return client.PolicyV1().PodDisruptionBudgets(namespace).List(ctx, all) }},
		{"HorizontalPodAutoscaler", false, func() (any, error) { return client.AutoscalingV1().HorizontalPodAutoscalers(namespace).List(ctx, all) }},
		{"Rollout", false, func() (any, error) { return listCustom(ctx, client, "Rollout", namespace) }},
		{"ServiceMonitor", false, func() (any, error) { return listCustom(ctx, client, "ServiceMonitor", namespace) }},
	} {
		list, err := l.list()
		if !l.needed && (apierrors.IsForbidden(err) || apierrors.IsNotFound(err)) {
			m.budgetsHidden = m.budgetsHidden || l.kind == "PodDisruptionBudget"
			continue
		}
		if err == nil {
			err = m.addList(l.kind, list)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func listCustom(ctx context.Context, client kubernetes.Interface, kind, namespace string) (json.RawMessage, error) {
	raw := client.Discovery().RESTClient()
	if raw == nil { // a fake client has none
		return nil, nil
	}
	return raw.Get().AbsPath("apis", kinds[kind].versions[0]).NamespaceIfScoped(namespace, namespace != "").Resource(strings.ToLower(kind) + "s").DoRaw(ctx)
}

func (m *Manifests) addList(kind string, list any) error {
	data, err := json.Marshal(list)
	if err != nil {
		return err
	}
	var decoded struct {
		Items []json.RawMessage `json:"items"`
	}
	if err := json.Unmarshal(data, &decoded); err != nil {
		return err
	}
	for _, item := range decoded.Items {
		// The items of a built-in list name no kind.
		if err := kinds[kind].add(m, origin{}, fmt.Appendf(nil, `{"kind": %q, %s`, kind, item[1:])); err != nil {
			return err
		}
	}
	return nil
}
