package workload

import (
	"cmp"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

// usualWorkers is how many pods a DaemonSet has on a cluster with the default settings.
const usualWorkers = 2

// Preview finds a cell's workload among the objects of one namespace, as a cluster will have it once
// they are applied. The autoscaler is nil unless the fault has one.
func Preview(objects []runtime.Object, spec cell.Spec) (*Workload, *cell.Autoscaler, error) {
	var controllers []*Controller
	var services []corev1.Service
	var autoscalers []autoscalingv2.HorizontalPodAutoscaler
	for _, object := range objects {
		switch object := object.(type) {
		case *corev1.Service:
			services = append(services, withDefaults(*object.DeepCopy()))
		case *autoscalingv2.HorizontalPodAutoscaler:
			autoscalers = append(autoscalers, *object)
		default:
			if c := Describe(object); c != nil && len(c.Template.Spec.Containers) > 0 {
				if c.Kind == DaemonSet {
					c.Replicas = usualWorkers
				}
				controllers = append(controllers, c)
			}
		}
	}
	want := *spec.Workload
	found, err := resolveAmong(controllers, services, "of the manifests", want, spec.Clients)
	if kind, name, _ := ParseRef(want.Ref); err != nil && kind != service {
		// Its Service may be in the cluster already, and no plan depends on that.
		c, _ := controllerNamed(kind, name, "", controllers)
		if c != nil && !slices.ContainsFunc(services, func(s corev1.Service) bool { return selects(&s, c) }) {
			found, err = &Workload{Controller: *c, Service: &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: want.Service}}}, nil
			found.Container = cmp.Or(want.Container, c.Template.Spec.Containers[0].Name)
		}
	}
	if err != nil || !spec.Autoscales() {
		return found, nil, err
	}
	autoscaler, _, err := found.autoscalerAmong(autoscalers, spec.Fault)
	return found, &autoscaler, err
}

// withDefaults fills in what the API server would.
func withDefaults(s corev1.Service) corev1.Service {
	if s.Spec.Type != corev1.ServiceTypeExternalName {
		s.Spec.ClusterIP = cmp.Or(s.Spec.ClusterIP, "0.0.0.0")
	}
	for i, port := range s.Spec.Ports {
		s.Spec.Ports[i].TargetPort = cmp.Or(port.TargetPort, intstr.FromInt32(port.Port))
	}
	return s
}
