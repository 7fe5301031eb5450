package counters

import (
	"fmt"

	"github.com/prometheus/procfs"

	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// load is the host's CPU accounts at one time.
type load struct {
	at          float64
	idle, total float64  // seconds, over all CPUs
	waiting     *float64 // milliseconds; nil without PSI
}

// Waiting says why the kernel cannot tell how long tasks wait for a CPU, or gives nil.
func Waiting() error {
	_, err := readWaiting()
	return err
}

func readWaiting() (*float64, error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return nil, err
	}
	stalls, err := proc.PSIStatsForResource("cpu")
	if err != nil {
		return nil, fmt.Errorf("needs a kernel built with CONFIG_PSI and not booted with psi=0: %w", err)
	}
	return new(float64(stalls.Some.Total) / 1000), nil
}

// readLoad leaves at zero what it cannot read.
func readLoad() load {
	now := load{at: clock.Now()}
	now.waiting, _ = readWaiting()
	if proc, err := procfs.NewDefaultFS(); err == nil {
		stat, _ := proc.Stat()
		cpu := stat.CPUTotal
		now.idle = cpu.Idle + cpu.Iowait
		now.total = now.idle + cpu.User + cpu.Nice + cpu.System + cpu.IRQ + cpu.SoftIRQ + cpu.Steal
	}
	return now
}

// since returns nil unless both readings are whole.
func (now load) since(before load) *lines.Pressure {
	if before.total == 0 || now.total <= before.total {
		return nil
	}
	line := &lines.Pressure{Head: lines.Head{T: now.at}, Idle: share(now.idle-before.idle, now.total-before.total)}
	if now.waiting != nil && before.waiting != nil {
		line.Waiting = new(share(*now.waiting-*before.waiting, now.at-before.at))
	}
	return line
}

// share is cut to thousandths, to keep lines short.
func share(part, whole float64) float64 {
	return float64(int(1000*min(max(part/whole, 0), 1))) / 1000
}
