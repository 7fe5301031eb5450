package tune

import (
	"context"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
)

// shares says what a copy has in common with the original, since it runs the same code with the same settings.
func shares(ctx context.Context, client kubernetes.Interface, w *workload.Workload) string {
	c := workload.ConfigurationOf(&w.Template.Spec)
	c.Load(ctx, client, w.Namespace)
	var shared []string
	if services, err := client.CoreV1().Services(metav1.NamespaceAll).List(ctx, metav1.ListOptions{}); err == nil {
		for i := range services.Items {
			service := &services.Items[i]
			if !w.SelectedBy(service) && c.Mentions(service, w.Namespace) {
				shared = append(shared, "svc/"+service.Name)
			}
		}
	}
	shared = append(shared, c.Volumes...)
	for _, name := range c.Secrets {
		shared = append(shared, "secret/"+name)
	}
	text := fmt.Sprintf("The copies take none of the traffic of %s, but they run with its settings, so they use the same databases and queues", w.Ref())
	if len(shared) > 0 {
		text += ". They share " + strings.Join(shared, ", ")
	}
	return text + ". With --in-place there are no copies."
}
