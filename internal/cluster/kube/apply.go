package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
)

// Apply creates or updates the lab's own objects, in order, by server-side apply.
// They are of built-in types, so it needs no discovery.
func (c *Cluster) Apply(ctx context.Context, objects ...runtime.Object) error {
	for _, object := range objects {
		kinds, _, err := scheme.Scheme.ObjectKinds(object)
		if err != nil {
			return err
		}
		kind := kinds[0]
		object.GetObjectKind().SetGroupVersionKind(kind)
		metadata, err := meta.Accessor(object)
		if err != nil {
			return err
		}
		body, err := json.Marshal(object)
		if err != nil {
			return err
		}
		root := "/apis/" + kind.GroupVersion().String()
		if kind.Group == "" {
			root = "/api/" + kind.Version
		}
		resource, _ := meta.UnsafeGuessKindToResource(kind)
		err = c.Client.Discovery().RESTClient().Verb(http.MethodPatch).SetHeader("Content-Type", string(types.ApplyPatchType)).
			AbsPath(root).NamespaceIfScoped(metadata.GetNamespace(), metadata.GetNamespace() != "").
			Resource(resource.Resource).Name(metadata.GetName()).
			Param("fieldManager", FieldManager).Param("force", "true").
			Body(body).Do(ctx).Error()
		if err != nil {
			return fmt.Errorf("apply %s %s: %w", strings.ToLower(kind.Kind), metadata.GetName(), err)
		}
	}
	return nil
}
