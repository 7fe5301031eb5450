package workload

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

// Controller is what the kinds of controller have in common.
type Controller struct {
	Kind            Kind
	Namespace, Name string
	// Selector picks the controller's pods.
	Selector map[string]string
	Replicas int
	Template corev1.PodTemplateSpec
	// MinReady is its minReadySeconds.
	MinReady cell.Duration
	// Held says why a new template would not replace every pod, and what to do. It is empty if it would.
	Held string
	// DeletesClaims says that scaling it down deletes volume claims.
	DeletesClaims bool
	// Settled says that every pod is ready, and that none awaits an update to the latest spec.
	Settled bool
	// Object is the controller as it was read.
	Object runtime.Object
}

// Ref returns the controller's name as kubectl takes it, such as deploy/shop.
func (c *Controller) Ref() string { return aliases[c.Kind][0] + "/" + c.Name }

// Differs reports whether the controller wants other pods, or more or fewer, than it did before.
func (c *Controller) Differs(before *Controller) bool {
	return c.Replicas != before.Replicas || c.Held != before.Held || !equality.Semantic.DeepEqual(c.Template, before.Template)
}

// Describe returns nil unless the object is a controller.
func Describe(object runtime.Object) *Controller {
	c := &Controller{Object: object}
	fill := func(kind Kind, of metav1.ObjectMeta, selector *metav1.LabelSelector, template corev1.PodTemplateSpec, replicas *int32, minReady int32) {
		c.Kind, c.Namespace, c.Name, c.Template = kind, of.Namespace, of.Name, template
		c.Selector, c.Replicas, c.MinReady = Flatten(selector, template.Labels), int(ptr.Deref(replicas, 1)), cell.Duration(minReady)*cell.Second
		if !kind.RollsOut() {
			c.Held = "a new template replaces no pod of " + c.Ref() + ": try pod-deletion"
		}
	}
	settle := func(observed bool, ready, updated, pods int32) {
		c.Settled = observed && int(ready) == c.Replicas && (c.Held != "" || int(updated) == c.Replicas && int(pods) == c.Replicas)
	}
	const onDelete = " updates only OnDelete, so a new template replaces no pod: try pod-deletion"
	switch o := object.(type) {
	case *appsv1.Deployment:
		fill(Deployment, o.ObjectMeta, o.Spec.Selector, o.Spec.Template, o.Spec.Replicas, o.Spec.MinReadySeconds)
		if o.Spec.Paused {
			c.Held = fmt.Sprintf(`%s is paused: run "kubectl rollout resume %[1]s" first`, c.Ref())
		}
		settle(o.Status.ObservedGeneration >= o.Generation, o.Status.ReadyReplicas, o.Status.UpdatedReplicas, o.Status.Replicas)
	case *appsv1.StatefulSet:
		fill(StatefulSet, o.ObjectMeta, o.Spec.Selector, o.Spec.Template, o.Spec.Replicas, o.Spec.MinReadySeconds)
		if strategy := o.Spec.UpdateStrategy; strategy.Type == appsv1.OnDeleteStatefulSetStrategyType {
			c.Held = c.Ref() + onDelete
		} else if rolling := strategy.RollingUpdate; rolling != nil && ptr.Deref(rolling.Partition, 0) > 0 {
			c.Held = fmt.Sprintf("%s has a partition of %d, which holds back that many pods: set it to 0 first", c.Ref(), *rolling.Partition)
		}
		policy := o.Spec.PersistentVolumeClaimRetentionPolicy
		c.DeletesClaims = len(o.Spec.VolumeClaimTemplates) > 0 && policy != nil && policy.WhenScaled == appsv1.DeletePersistentVolumeClaimRetentionPolicyType
		settle(o.Status.ObservedGeneration >= o.Generation, o.Status.ReadyReplicas, o.Status.UpdatedReplicas, o.Status.UpdatedReplicas)
	case *appsv1.DaemonSet:
		fill(DaemonSet, o.ObjectMeta, o.Spec.Selector, o.Spec.Template, &o.Status.DesiredNumberScheduled, o.Spec.MinReadySeconds)
		if o.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType {
			c.Held = c.Ref() + onDelete
		}
		settle(o.Status.ObservedGeneration >= o.Generation, o.Status.NumberReady, o.Status.UpdatedNumberScheduled, o.Status.UpdatedNumberScheduled)
	case *appsv1.ReplicaSet:
		fill(ReplicaSet, o.ObjectMeta, o.Spec.Selector, o.Spec.Template, o.Spec.Replicas, o.Spec.MinReadySeconds)
		settle(o.Status.ObservedGeneration >= o.Generation, o.Status.ReadyReplicas, 0, 0)
	case *corev1.ReplicationController:
		fill(ReplicationController, o.ObjectMeta, metav1.SetAsLabelSelector(o.Spec.Selector), ptr.Deref(o.Spec.Template, corev1.PodTemplateSpec{}), o.Spec.Replicas, o.Spec.MinReadySeconds)
		settle(o.Status.ObservedGeneration >= o.Generation, o.Status.ReadyReplicas, 0, 0)
	default:
		return nil
	}
	return c
}

// Read returns the controller as it is now.
func (c *Controller) Read(ctx context.Context, client kubernetes.Interface) (*Controller, error) {
	var object runtime.Object
	var err error
	switch apps, now := client.AppsV1(), (metav1.GetOptions{}); c.Kind {
	case StatefulSet:
		object, err = apps.StatefulSets(c.Namespace).Get(ctx, c.Name, now)
	case DaemonSet:
		object, err = apps.DaemonSets(c.Namespace).Get(ctx, c.Name, now)
	case ReplicaSet:
		object, err = apps.ReplicaSets(c.Namespace).Get(ctx, c.Name, now)
	case ReplicationController:
		object, err = client.CoreV1().ReplicationControllers(c.Namespace).Get(ctx, c.Name, now)
	default:
		object, err = apps.Deployments(c.Namespace).Get(ctx, c.Name, now)
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", c.Ref(), err)
	}
	return Describe(object), nil
}

// List returns the controllers of a namespace, or of all. A Deployment's ReplicaSets are
// not among them, since their owner would undo any change.
func List(ctx context.Context, client kubernetes.Interface, namespace string) (all []*Controller, err error) {
	add := func(list runtime.Object, listErr error) {
		if listErr != nil {
			err = fmt.Errorf("list the workloads of namespace %q: %w", namespace, listErr)
			return
		}
		items, _ := meta.ExtractList(list) // it is a list
		for _, item := range items {
			if set, is := item.(*appsv1.ReplicaSet); !is || metav1.GetControllerOf(set) == nil {
				all = append(all, Describe(item))
			}
		}
	}
	apps, every := client.AppsV1(), metav1.ListOptions{}
	add(apps.Deployments(namespace).List(ctx, every))
	add(apps.StatefulSets(namespace).List(ctx, every))
	add(apps.DaemonSets(namespace).List(ctx, every))
	add(apps.ReplicaSets(namespace).List(ctx, every))
	add(client.CoreV1().ReplicationControllers(namespace).List(ctx, every))
	return all, err
}
