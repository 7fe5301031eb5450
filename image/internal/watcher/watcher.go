// Package watcher stamps changes in the Kubernetes API as they arrive.
package watcher

import (
	"context"
	"errors"
	"sync"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// Watcher follows one set of scopes at a time.
type Watcher struct {
	API
	emit func(lines.Line)

	mu   sync.Mutex
	stop func()
}

// API holds the REST client of each group that is watched.
type API struct{ Core, Discovery, Autoscaling rest.Interface }

// New returns a watcher that follows nothing yet.
func New(api API, emit func(lines.Line)) *Watcher {
	return &Watcher{API: api, emit: emit, stop: func() {}}
}

// Watch carries out wire.Watch. The watches outlive ctx, which bounds only the first listing.
func (w *Watcher) Watch(ctx context.Context, scopes []wire.Scope) (wire.None, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stop()
	if len(scopes) == 0 {
		return wire.None{}, nil
	}
	life, cancel := context.WithCancel(context.Background())
	group := &informers{life: life, emit: w.emit}
	w.stop = func() {
		cancel()
		group.running.Wait()
	}

	follow(group, source{client: w.Core, resource: "nodes"}, &corev1.Node{}, nodeChanges(w.emit))
	byNamespace := map[string]selectors{}
	for _, scope := range scopes {
		if scope.Ztunnel {
			followZtunnel(group, source{w.Core, "pods", scope.Namespace, labels.Set(scope.Selector).String(), ""})
			continue
		}
		byNamespace[scope.Namespace] = append(byNamespace[scope.Namespace], scope.Selector)
		if scope.Service != "" {
			w.followSlices(group, scope)
		}
		if scope.Autoscaled != "" {
			follow(group, source{client: w.Autoscaling, resource: "horizontalpodautoscalers", namespace: scope.Namespace},
				&autoscalingv2.HorizontalPodAutoscaler{}, autoscalerChanges(scope.Autoscaled, w.emit))
		}
	}
	for namespace, wanted := range byNamespace {
		w.followPods(group, namespace, wanted)
	}
	return wire.None{}, group.awaitListing(ctx)
}

// followPods takes one watch for a namespace, so that a pod which several selectors pick has each line once.
func (w *Watcher) followPods(group *informers, namespace string, wanted selectors) {
	pods := follow(group, source{client: w.Core, resource: "pods", namespace: namespace}, &corev1.Pod{}, podChanges(wanted, w.emit))
	follow(group, source{w.Core, "events", namespace, "", "involvedObject.kind=Pod"},
		&corev1.Event{}, func(c change[*corev1.Event]) {
			pod, exists, _ := pods.GetByKey(namespace + "/" + c.object.InvolvedObject.Name)
			if exists && wanted.pick(pod.(*corev1.Pod)) && !c.initial && c.kind != watch.Deleted {
				w.emit(eventLine(c))
			}
		})
}

// FollowEndpoints emits the endpoints of some Services until life ends, for a client that
// routes by them. It returns once they have been listed.
func (a API) FollowEndpoints(life context.Context, scopes []wire.Scope, emit func(lines.Line)) error {
	group := &informers{life: life, emit: emit}
	for _, scope := range scopes {
		a.followSlices(group, scope)
	}
	if group.awaitListing(life) != nil {
		return errors.New("the client could not list the EndpointSlices: see its log")
	}
	return nil
}

func (a API) followSlices(group *informers, scope wire.Scope) {
	follow(group, source{a.Discovery, "endpointslices", scope.Namespace, discoveryv1.LabelServiceName + "=" + scope.Service, ""},
		&discoveryv1.EndpointSlice{}, sliceChanges(scope, group.emit))
}

// source selects the objects of one watch.
type source struct {
	client                              rest.Interface
	resource, namespace, labels, fields string
}

// change is one event of a watch.
type change[T any] struct {
	at      float64
	kind    watch.EventType
	object  T
	initial bool // it comes from the first listing
}

// informers are the watches of one order. An informer resumes a cut watch, and
// lists again when the API server answers 410.
type informers struct {
	life    context.Context
	emit    func(lines.Line)
	running sync.WaitGroup
	listed  []cache.InformerSynced
}

func follow[T runtime.Object](group *informers, from source, example T, handle func(change[T])) cache.Store {
	list := cache.NewFilteredListWatchFromClient(from.client, from.resource, from.namespace, func(options *metav1.ListOptions) {
		options.LabelSelector, options.FieldSelector = from.labels, from.fields
	})
	informer := cache.NewSharedInformer(list, example, 0)
	deliver := func(kind watch.EventType, object any, initial bool) {
		if missed, ok := object.(cache.DeletedFinalStateUnknown); ok {
			object = missed.Obj
		}
		if typed, ok := object.(T); ok {
			handle(change[T]{at: clock.Now(), kind: kind, object: typed, initial: initial})
		}
	}
	// Both calls fail only on an informer that has started.
	_ = informer.SetWatchErrorHandler(func(_ *cache.Reflector, err error) {
		if group.life.Err() == nil {
			group.emit(&lines.WatchFailure{Head: lines.Head{T: clock.Now()}, Resource: from.resource, Why: err.Error()})
		}
	})
	registration, _ := informer.AddEventHandler(cache.ResourceEventHandlerDetailedFuncs{
		AddFunc:    func(object any, initial bool) { deliver(watch.Added, object, initial) },
		UpdateFunc: func(_, object any) { deliver(watch.Modified, object, false) },
		DeleteFunc: func(object any) { deliver(watch.Deleted, object, false) },
	})
	group.listed = append(group.listed, registration.HasSynced)
	group.running.Go(func() { informer.RunWithContext(group.life) })
	return informer.GetStore()
}

func (g *informers) awaitListing(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	if !cache.WaitForCacheSync(ctx.Done(), g.listed...) {
		return errors.New("the watcher could not list the pods, endpoints and nodes: see its log")
	}
	return nil
}
