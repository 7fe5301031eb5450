package check

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kube"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/perform"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/search"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
)

const undoLimit = time.Minute

// restore undoes every change at once, so that the workloads roll back side by side.
func (c *checker) restore(ctx context.Context, found []*analysis.Result) error {
	cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoLimit)
	defer cancel()
	dismissErr := c.session.Dismiss(cleanup)
	undone, err := c.session.Claim().UndoAll(cleanup)
	if err = errors.Join(dismissErr, err); err != nil || len(undone) == 0 {
		return err
	}
	if ctx.Err() != nil {
		c.Say("the workloads have their own specs again, and roll back by themselves")
		return nil
	}
	c.Say("putting the system back as it was")
	err = c.awaitMembers(ctx)
	// A workload that could not roll out cannot roll back either. That is the finding, and no error of the check.
	if broken, is := errors.AsType[search.Broken](err); is && ctx.Err() == nil && slices.ContainsFunc(found, func(r *analysis.Result) bool {
		return r.Unrecovered() && r.Header.Check.This.Hits(broken.Owned)
	}) {
		c.Warn(fmt.Sprintf("%s has its own spec again, and with that its rollout is stuck: %v", broken.Workload, broken.Err))
		return nil
	}
	return err
}

// awaitMembers waits until each has rolled out, and its old pods have gone.
func (c *checker) awaitMembers(ctx context.Context) error {
	client := c.session.Cluster().Client
	for _, m := range c.members {
		if m.Untested != "" {
			continue
		}
		now, err := m.controller.Read(ctx, client)
		if err == nil {
			err = c.unstick(ctx, now)
		}
		if err != nil {
			return err
		}
		if err := now.AwaitStopped(ctx, client, c.readyTimeout()); err != nil {
			c.broke = true
			return search.Broken{Owned: m.Owned, Err: err}
		}
	}
	return nil
}

// unstick deletes the pod on which a StatefulSet waits for ever: one of a template that did not work, and has been taken back.
func (c *checker) unstick(ctx context.Context, w *workload.Controller) error {
	set, is := w.Object.(*appsv1.StatefulSet)
	if !is || !c.broke {
		return nil
	}
	pods, err := w.Pods(ctx, c.session.Cluster().Client)
	for _, pod := range pods {
		if !kube.PodReady(&pod) && pod.Labels[appsv1.StatefulSetRevisionLabel] != set.Status.CurrentRevision {
			return c.session.Cluster().Client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{})
		}
	}
	return err
}

// revive restarts the callers of a workload that came back and was never called again, as its operator would.
// It leaves the stores alone.
func (c *checker) revive(ctx context.Context) error {
	for _, m := range slices.Backward(c.members) {
		if m.Untested != "" || m.controller.IsStore() || m.controller.Held != "" || slices.Contains(c.Skip, Selector{Target: m.Workload}) {
			continue
		}
		c.Say(fmt.Sprintf("restarting %s, since the system has not recovered", m.Workload))
		if err := perform.Roll(ctx, c.session.Claim(), m.controller); err != nil {
			return err
		}
		if err := c.awaitMembers(ctx); err != nil {
			return err
		}
	}
	return nil
}
