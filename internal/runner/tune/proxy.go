package tune

import (
	"context"
	"errors"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/runner"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
)

// proxyRuns bounds the runs that time a proxy. One that batches its updates is slow on only some deletions.
const proxyRuns = 3

// timeProxy measures how long the proxy goes on sending to a deleted pod, in runs of
// the workload as it is. The first has been done. The built-in server has no route.
func (t *tuner) timeProxy(ctx context.Context, before *runner.Experiment) error {
	seen := false
	for run := 1; ; run++ {
		if last := before.LastRun(); last != nil {
			if lag := history.New(before.Header(), last).ProxyLag(); lag != nil {
				t.Proxy, seen = max(t.Proxy, time.Duration(*lag*float64(time.Millisecond))), true
			}
		}
		if run == proxyRuns || before.Done() {
			break
		}
		if err := before.Step(ctx); err != nil {
			return err
		}
	}
	if !seen && !before.Header().Subject.Streams { // those may not have connected at all
		return errors.New("the proxy sent nothing to a pod that was deleted, so its propagation is unknown: check the Host and the path")
	}
	return nil
}
