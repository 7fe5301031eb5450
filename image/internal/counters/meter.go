package counters

import (
	"context"
	"math"

	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
	"github.com/kubectl-lab/kubectl-lab/image/internal/container"
	"github.com/kubectl-lab/kubectl-lab/internal/wait"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// Meter emits a container's lines.Usage each second, until ctx ends or the container does.
func Meter(ctx context.Context, node container.Node, c container.Container, emit func(lines.Line)) {
	before, err := node.Usage(c)
	for since := clock.Now(); err == nil && wait.For(ctx, sampleEvery) == nil; {
		var usage container.Usage
		if usage, err = node.Usage(c); err != nil {
			return
		}
		now := clock.Now()
		emit(&lines.Usage{
			Head: lines.Head{T: now}, Process: lines.Process{Pod: c.Pod, Container: c.Name}, Duration: tenths(now - since),
			Millicores: tenths(1000 * clock.Millis(usage.CPU-before.CPU) / (now - since)), Mebibytes: tenths(float64(usage.Memory) / (1 << 20)),
		})
		before, since = usage, now
	}
}

func tenths(x float64) float64 { return math.Round(10*x) / 10 }
