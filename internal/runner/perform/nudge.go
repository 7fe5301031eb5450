package perform

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/undo"
	"github.com/kubectl-lab/kubectl-lab/internal/wait"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

// syncBeginsIn is the time that kube-proxy gets to hear of a change and begin its
// sync. A fault that came sooner could ride along with that sync.
const syncBeginsIn = 50 * time.Millisecond

var nudgeService = undo.Object{Kind: undo.Service, Namespace: undo.Namespace, Name: "busy-proxy"}

// nudge makes kube-proxy sync, by way of a Service that has no pods.
func (r *Run) nudge(ctx context.Context, step faults.Step) (outcome, error) {
	if step.Undo {
		_, err := r.scene.Claim.Undo(ctx, nudgeService)
		return outcome{}, err
	}
	if err := r.scene.Claim.Creating(ctx, nudgeService); err != nil {
		return outcome{}, err
	}
	services := r.scene.Client.CoreV1().Services(nudgeService.Namespace)
	return r.stamped(ctx, "svc/"+nudgeService.Name, "", func() error {
		service, err := services.Create(ctx, &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Name: nudgeService.Name},
			Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 1}}},
		}, metav1.CreateOptions{})
		for left := r.nudges - 1; err == nil; left-- {
			if err := wait.For(ctx, syncBeginsIn); err != nil || left == 0 {
				return err
			}
			service.Spec.Ports[0].Port++
			service, err = services.Update(ctx, service, metav1.UpdateOptions{})
		}
		return err
	})
}
