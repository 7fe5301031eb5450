package manifest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/restmapper"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kube"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
)

// fieldManager is that of "kubectl apply --server-side", so that the user can go on with kubectl.
const fieldManager = "kubectl"

// definitionLimit is how long a new CustomResourceDefinition may take to be served.
const definitionLimit = 10 * time.Second

// Apply applies the set and waits until its workloads are ready. Objects that name no
// namespace go into the given one, which is created if need be. They are the user's, and stay.
func (s Set) Apply(ctx context.Context, cluster *kube.Cluster, namespace string, limit time.Duration, progress func(string)) error {
	if len(s) == 0 {
		return nil
	}
	progress(fmt.Sprintf("applying %s, which will stay in the cluster", words.Plural(len(s), "object")))
	client, err := dynamic.NewForConfig(cluster.Config)
	if err != nil {
		return err
	}
	a := applier{
		cluster: cluster, client: client, namespace: namespace,
		mapper: restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(cluster.Client.Discovery())),
	}
	for _, o := range s {
		if err := a.apply(ctx, o); err != nil {
			return fmt.Errorf("%s: apply %s: %w", o.origin, o, err)
		}
	}
	controllers := s.Controllers()
	for i := range controllers {
		controllers[i].Namespace = cmp.Or(controllers[i].Namespace, namespace)
	}
	return workload.AwaitAll(ctx, cluster.Client, controllers, limit)
}

type applier struct {
	cluster   *kube.Cluster
	client    dynamic.Interface
	mapper    *restmapper.DeferredDiscoveryRESTMapper
	namespace string
	// defines says that a CustomResourceDefinition has been applied.
	defines bool
}

func (a *applier) apply(ctx context.Context, o object) error {
	mapping, err := a.mappingOf(ctx, o)
	if err != nil {
		return err
	}
	a.defines = a.defines || o.GetKind() == "CustomResourceDefinition"
	applied := o.DeepCopy()
	// The output of "kubectl get" has these, and they would make the apply fail.
	applied.SetManagedFields(nil)
	applied.SetResourceVersion("")
	applied.SetUID("")
	applied.SetNamespace("")
	if mapping.Scope.Name() == meta.RESTScopeNameNamespace {
		applied.SetNamespace(cmp.Or(o.GetNamespace(), a.namespace))
		if err := a.ensureNamespace(ctx, applied.GetNamespace()); err != nil {
			return err
		}
	}
	_, err = a.client.Resource(mapping.Resource).Namespace(applied.GetNamespace()).
		Apply(ctx, applied.GetName(), applied, metav1.ApplyOptions{FieldManager: fieldManager, Force: true})
	return err
}

func (a *applier) mappingOf(ctx context.Context, o object) (mapping *meta.RESTMapping, err error) {
	kind := o.GroupVersionKind()
	err = kube.Await(ctx, definitionLimit, func(context.Context) (string, error) {
		if mapping, err = a.mapper.RESTMapping(kind.GroupKind(), kind.Version); !meta.IsNoMatchError(err) {
			return "", err
		}
		unknown := fmt.Sprintf("the cluster has no kind %s in %s: install its CustomResourceDefinition, or leave the object out", kind.Kind, kind.GroupVersion())
		if !a.defines {
			return "", errors.New(unknown)
		}
		a.mapper.Reset()
		return unknown, nil
	})
	return mapping, err
}

func (a *applier) ensureNamespace(ctx context.Context, name string) error {
	namespaces := a.cluster.Client.CoreV1().Namespaces()
	_, err := namespaces.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		_, err = namespaces.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{FieldManager: fieldManager})
	}
	return err
}
