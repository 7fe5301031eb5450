package workload

import (
	"context"
	"maps"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// Configuration is what a pod's spec refers to.
type Configuration struct {
	// Text is every value in which an address can stand. It is searched and never shown.
	Text                []string
	Secrets, ConfigMaps []string
	// Volumes are those that outlast the pod.
	Volumes []string
}

// ConfigurationOf reads a pod's spec. Load adds the values of its Secrets and ConfigMaps.
func ConfigurationOf(spec *corev1.PodSpec) (c Configuration) {
	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		c.Text = slices.Concat(c.Text, container.Command, container.Args)
		for _, variable := range container.Env {
			c.Text = append(c.Text, variable.Value)
			if from := variable.ValueFrom; from != nil && from.SecretKeyRef != nil {
				c.Secrets = append(c.Secrets, from.SecretKeyRef.Name)
			} else if from != nil && from.ConfigMapKeyRef != nil {
				c.ConfigMaps = append(c.ConfigMaps, from.ConfigMapKeyRef.Name)
			}
		}
		for _, from := range container.EnvFrom {
			if from.SecretRef != nil {
				c.Secrets = append(c.Secrets, from.SecretRef.Name)
			} else if from.ConfigMapRef != nil {
				c.ConfigMaps = append(c.ConfigMaps, from.ConfigMapRef.Name)
			}
		}
	}
	for _, volume := range spec.Volumes {
		switch {
		case volume.Secret != nil:
			c.Secrets = append(c.Secrets, volume.Secret.SecretName)
		case volume.ConfigMap != nil:
			c.ConfigMaps = append(c.ConfigMaps, volume.ConfigMap.Name)
		case volume.PersistentVolumeClaim != nil:
			c.Volumes = append(c.Volumes, "pvc/"+volume.PersistentVolumeClaim.ClaimName)
		case volume.HostPath != nil:
			c.Volumes = append(c.Volumes, "the node's "+volume.HostPath.Path)
		case volume.NFS != nil:
			c.Volumes = append(c.Volumes, "the NFS volume "+volume.Name)
		}
	}
	c.Secrets, c.ConfigMaps = slices.Compact(slices.Sorted(slices.Values(c.Secrets))), slices.Compact(slices.Sorted(slices.Values(c.ConfigMaps)))
	return c
}

// Load adds the values of the Secrets and ConfigMaps to the text. What cannot be read is left out.
func (c *Configuration) Load(ctx context.Context, client kubernetes.Interface, namespace string) {
	for _, name := range c.Secrets {
		if secret, err := client.CoreV1().Secrets(namespace).Get(ctx, name, metav1.GetOptions{}); err == nil {
			for _, value := range secret.Data {
				c.Text = append(c.Text, string(value))
			}
		}
	}
	for _, name := range c.ConfigMaps {
		if configMap, err := client.CoreV1().ConfigMaps(namespace).Get(ctx, name, metav1.GetOptions{}); err == nil {
			c.Text = slices.AppendSeq(c.Text, maps.Values(configMap.Data))
		}
	}
}

// Mentions reports whether a Service's name stands in the text as a host would, seen from a namespace.
func (c Configuration) Mentions(service *corev1.Service, from string) bool {
	host := service.Name
	if service.Namespace != from {
		host += "." + service.Namespace
	}
	asHost := regexp.MustCompile(`(^|[^\w./-]|//)` + regexp.QuoteMeta(host) + `($|[^\w-])`)
	return slices.ContainsFunc(c.Text, asHost.MatchString)
}

// SelectedBy reports whether a Service of its namespace selects the controller's pods.
func (c *Controller) SelectedBy(service *corev1.Service) bool {
	return service.Namespace == c.Namespace && selects(service, c)
}
