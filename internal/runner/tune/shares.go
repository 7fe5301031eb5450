package tune

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
)

// configuration is what a pod's spec refers to.
type configuration struct {
	// text is every value in which an address can stand. It is searched and never shown.
	text                []string
	secrets, configMaps []string
	volumes             []string
}

func configurationOf(spec *corev1.PodSpec) (c configuration) {
	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		c.text = slices.Concat(c.text, container.Command, container.Args)
		for _, variable := range container.Env {
			c.text = append(c.text, variable.Value)
			if from := variable.ValueFrom; from != nil && from.SecretKeyRef != nil {
				c.secrets = append(c.secrets, from.SecretKeyRef.Name)
			} else if from != nil && from.ConfigMapKeyRef != nil {
				c.configMaps = append(c.configMaps, from.ConfigMapKeyRef.Name)
			}
		}
		for _, from := range container.EnvFrom {
			if from.SecretRef != nil {
				c.secrets = append(c.secrets, from.SecretRef.Name)
			} else if from.ConfigMapRef != nil {
				c.configMaps = append(c.configMaps, from.ConfigMapRef.Name)
			}
		}
	}
	for _, volume := range spec.Volumes {
		switch {
		case volume.Secret != nil:
			c.secrets = append(c.secrets, volume.Secret.SecretName)
		case volume.ConfigMap != nil:
			c.configMaps = append(c.configMaps, volume.ConfigMap.Name)
		case volume.PersistentVolumeClaim != nil:
			c.volumes = append(c.volumes, "pvc/"+volume.PersistentVolumeClaim.ClaimName)
		case volume.HostPath != nil:
			c.volumes = append(c.volumes, "the node's "+volume.HostPath.Path)
		case volume.NFS != nil:
			c.volumes = append(c.volumes, "the NFS volume "+volume.Name)
		}
	}
	c.secrets, c.configMaps = slices.Compact(slices.Sorted(slices.Values(c.secrets))), slices.Compact(slices.Sorted(slices.Values(c.configMaps)))
	return c
}

// mentions reports whether a Service's name stands in the text as a host would.
func (c configuration) mentions(service *corev1.Service, from string) bool {
	host := service.Name
	if service.Namespace != from {
		host += "." + service.Namespace
	}
	asHost := regexp.MustCompile(`(^|[^\w.-])` + regexp.QuoteMeta(host) + `($|[^\w-])`)
	return slices.ContainsFunc(c.text, asHost.MatchString)
}

// shares says what a copy has in common with the original, since it runs the same code with the same settings.
func shares(ctx context.Context, client kubernetes.Interface, w *workload.Workload) string {
	c, core := configurationOf(&w.Template.Spec), client.CoreV1()
	// What cannot be read only goes unnamed.
	for _, name := range c.secrets {
		if secret, err := core.Secrets(w.Namespace).Get(ctx, name, metav1.GetOptions{}); err == nil {
			for _, value := range secret.Data {
				c.text = append(c.text, string(value))
			}
		}
	}
	for _, name := range c.configMaps {
		if configMap, err := core.ConfigMaps(w.Namespace).Get(ctx, name, metav1.GetOptions{}); err == nil {
			c.text = slices.AppendSeq(c.text, maps.Values(configMap.Data))
		}
	}
	var shared []string
	if services, err := core.Services(metav1.NamespaceAll).List(ctx, metav1.ListOptions{}); err == nil {
		for i := range services.Items {
			service := &services.Items[i]
			own := service.Namespace == w.Namespace && len(service.Spec.Selector) > 0 && labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(w.Template.Labels))
			if !own && c.mentions(service, w.Namespace) {
				shared = append(shared, "svc/"+service.Name)
			}
		}
	}
	shared = append(shared, c.volumes...)
	for _, name := range c.secrets {
		shared = append(shared, "secret/"+name)
	}
	text := fmt.Sprintf("The copies take none of the traffic of %s, but they run with its settings, so they use the same databases and queues", w.Ref())
	if len(shared) > 0 {
		text += ". They share " + strings.Join(shared, ", ")
	}
	return text + ". With --in-place there are no copies."
}
