package workload

import (
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/servers"
)

func TestASubjectHasWhatLintKnowsOfItsOwnService(t *testing.T) {
	labels := map[string]string{"app": "shop"}
	named := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name, Namespace: "store"} }
	serviceCalled := func(name string) *corev1.Service {
		return &corev1.Service{ObjectMeta: named(name), Spec: corev1.ServiceSpec{
			Selector: labels, ClusterIP: "10.0.0.1", Ports: []corev1.ServicePort{{Port: 80, TargetPort: intstr.FromInt32(80), Protocol: corev1.ProtocolTCP}}, PublishNotReadyAddresses: name == "peers",
		}}
	}
	shop := &appsv1.StatefulSet{ObjectMeta: named("shop"), Spec: appsv1.StatefulSetSpec{
		Replicas: new(int32(2)), Selector: &metav1.LabelSelector{MatchLabels: labels}, VolumeClaimTemplates: []corev1.PersistentVolumeClaim{{}},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "nginx"}}}},
	}}
	client := fake.NewClientset(shop, serviceCalled("web"), serviceCalled("peers"))
	for service, want := range map[string]bool{"web": false, "peers": true} {
		w, err := Resolve(t.Context(), client, "store", cell.Workload{Ref: "sts/shop", Service: service})
		if err == nil {
			err = w.Lint(t.Context(), client)
		}
		if err != nil {
			t.Fatal(err)
		}
		subject := w.Subject(nil)
		if found := slices.ContainsFunc(subject.Findings, func(f record.Finding) bool { return f.Rule == "routes-to-unready" }); found != want || subject.Stateful == "" || subject.Containers[0].Server != servers.Nginx {
			t.Errorf("through %s: got %+v", service, subject)
		}
	}
}
