package perform

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
	"github.com/kubectl-lab/kubectl-lab/internal/wait"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// loadWaits are the steps whose length the schedule and the prediction bound, and not the scene's patience.
var loadWaits = map[faults.Op]func(*Run, context.Context, faults.Step) (outcome, error){
	faults.OpAwaitAutoscaler: (*Run).awaitAutoscaler,
	faults.OpAwaitReplicas:   (*Run).awaitReplicas,
	faults.OpHoldLoad:        (*Run).holdLoad,
}

// load sets one step of the schedule, or drops the load.
func (r *Run) load(ctx context.Context, step faults.Step) (outcome, error) {
	spec := r.scene.Spec
	loads := append(spec.Loads(), faults.Load{})
	if step.Undo {
		step.Count = len(loads)
	}
	load, nodes := loads[step.Count-1], slices.Sorted(maps.Keys(r.scene.Clients))
	result, err := r.stamped(ctx, r.scene.Workload.Ref(), "", func() error {
		return eachAtOnce(nodes, func(i int, node string) error {
			client := r.scene.Clients[node].Conn
			_, err := insist(ctx, client, wire.Pace, cmp.Or(load.Rate, spec.Clients.Rate))
			if err == nil && i == 0 && spec.Server != nil {
				service := net.JoinHostPort(r.scene.Workload.Service.Spec.ClusterIP, strconv.Itoa(cell.LoadPort))
				_, err = insist(ctx, client, wire.Consume, wire.Consumption{Address: service, Load: load})
			}
			return err
		})
	})
	if err == nil {
		r.loaded = result.acts[0].T
		r.scene.Emit(&lines.Load{
			Head: lines.Head{T: r.loaded}, Step: step.Count,
			Millicores: int(load.CPU), Mebibytes: int(load.Memory), Metric: load.Metric, Rate: load.Rate,
		})
	}
	return result, err
}

// soFar returns the time, and what the run shows by then.
func (r *Run) soFar(ctx context.Context) (float64, *judge.Search, error) {
	now, err := r.scene.Now(ctx)
	if err != nil {
		return 0, nil, err
	}
	return now, judge.NewSearch(history.New(r.scene.SoFar(now))), nil
}

// awaitReplicas lasts until the prediction can have nothing more to say of a step.
func (r *Run) awaitReplicas(ctx context.Context, step faults.Step) (outcome, error) {
	waiting := wait.Begin(ctx, wait.NoLimit, "the autoscaler has yet to follow the load")
	defer waiting.End()
	for {
		now, search, err := r.soFar(ctx)
		if err != nil {
			return outcome{}, err
		}
		_, decided := search.Followed(step.Count)
		if decided <= now {
			return outcome{}, nil
		} else if !math.IsInf(decided, 1) {
			waiting.EndsIn(time.Duration((decided - now) * float64(time.Millisecond)))
		}
		if err := wait.For(ctx, time.Second/2); err != nil {
			return outcome{}, err
		}
	}
}

func (r *Run) holdLoad(ctx context.Context, step faults.Step) (outcome, error) {
	now, search, err := r.soFar(ctx)
	if err != nil {
		return outcome{}, err
	}
	followed, _ := search.Followed(step.Count)
	if err := wait.Out(ctx, step.For.Std()-time.Duration((now-followed)*float64(time.Millisecond)), "the load is being held"); err != nil {
		return outcome{}, err
	}
	if now, err = r.scene.Now(ctx); err != nil {
		return outcome{}, err
	}
	_, run := r.scene.SoFar(now)
	return weighLoad(r.scene.Spec.Loads()[step.Count-1], record.Of[*lines.Usage](run), r.loaded+rampTime, now-reportTime), nil
}

const (
	// In milliseconds: how long the portions of a load take to replace those of the
	// last, and how long the agents may take to report a cgroup.
	rampTime, reportTime = 2200, 1300
	// loadTolerance is the share by which the load may miss what was asked.
	loadTolerance = 0.1
)

// weighLoad holds the cgroups' mean between two stamps against what was asked.
func weighLoad(asked faults.Load, usages []*lines.Usage, from, to float64) outcome {
	var millicores, mebibytes float64
	for _, usage := range usages {
		share := max(0, min(usage.T, to)-max(usage.T-usage.Duration, from)) / (to - from)
		millicores, mebibytes = millicores+share*usage.Millicores, mebibytes+share*usage.Mebibytes
	}
	result := outcome{detail: fmt.Sprintf("under %s the replicas used %.0fm of CPU and %.0fMi of memory", asked, millicores, mebibytes)}
	switch cpu := float64(asked.CPU); {
	case millicores < cpu*(1-loadTolerance):
		result.missing, result.detail = true, result.detail+": the host may be short of CPU"
	case cpu > 0 && millicores > cpu*(1+loadTolerance):
		result.missing, result.detail = true, result.detail+": their requests alone take more, so ask for more or lower the rate"
	case mebibytes < float64(asked.Memory)*(1-loadTolerance):
		result.missing = true
	}
	return result
}
