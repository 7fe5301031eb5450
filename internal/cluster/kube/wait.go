package kube

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-lab/kubectl-lab/internal/wait"
)

const pollEvery = 100 * time.Millisecond

// Await polls until pending returns nothing to wait for. After limit, the error
// says what it was still waiting for.
func Await(ctx context.Context, limit time.Duration, pending func(context.Context) (string, error)) error {
	deadline := time.Now().Add(limit)
	waiting := wait.Begin(ctx, limit, "the API server has not answered")
	defer waiting.End()
	for {
		what, err := pending(ctx)
		waiting.Because(what)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil || what == "":
			return err
		case time.Now().After(deadline):
			return wait.GaveUp(fmt.Sprintf("gave up after %s: %s", limit, what))
		}
		_ = wait.For(ctx, pollEvery) // the next round sees that ctx has ended
	}
}

// narratedTransport makes a wait of each request, so that a slow API server is never a silence.
type narratedTransport struct{ next http.RoundTripper }

func (t narratedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	defer wait.Begin(request.Context(), wait.NoLimit, "the API server has not answered "+request.Method+" "+request.URL.Path).End()
	return t.next.RoundTrip(request)
}

// WrappedRoundTripper lets client-go cancel a request.
func (t narratedTransport) WrappedRoundTripper() http.RoundTripper { return t.next }

// PodReady reports whether a pod is ready and not being deleted.
func PodReady(pod *corev1.Pod) bool {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			return condition.Status == corev1.ConditionTrue && pod.DeletionTimestamp == nil
		}
	}
	return false
}

// PodState says in a few words why a pod is not ready.
func PodState(pod *corev1.Pod) string {
	for _, status := range pod.Status.ContainerStatuses {
		if exit := status.LastTerminationState.Terminated; exit != nil && !status.Ready {
			return fmt.Sprintf("exit status %d: %s", exit.ExitCode, strings.TrimSpace(exit.Message))
		}
		if waiting := status.State.Waiting; waiting != nil {
			return strings.TrimSpace(waiting.Reason + " " + waiting.Message)
		}
	}
	return strings.TrimSpace(string(pod.Status.Phase) + " " + pod.Status.Message)
}
