package client

import (
	"encoding/binary"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
)

// The rates that a pacer accepts, in requests a second.
const (
	minRate = 0.001
	maxRate = 1e6
)

// wakeEvery is the least time between two wake-ups. They cost more than requests
// do, so at higher rates ticks share one, and the earlier ones record their wait.
const wakeEvery = time.Millisecond

// pacer ticks on a fixed grid of the shared clock, so it cannot drift, and
// clients with different phases interleave whenever each was started.
//
// It is a timerfd because the runtime sleeps in whole milliseconds, which makes
// Go's own timers up to a millisecond late.
type pacer struct {
	timer  *os.File
	period time.Duration
	phase  float64
	batch  uint64        // ticks for each wake-up
	next   time.Duration // the next tick, on the shared clock
}

func newPacer(rate, phase float64) (*pacer, error) {
	if rate < minRate || rate > maxRate {
		return nil, fmt.Errorf("the rate is %g: give from %g to %.0f requests a second", rate, minRate, maxRate)
	}
	p := &pacer{period: time.Duration(float64(time.Second) / rate), phase: phase}
	now := time.Duration(clock.Now() * float64(time.Millisecond))
	offset := time.Duration(phase * float64(p.period))
	p.next = now + ((offset-now)%p.period+p.period)%p.period

	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("create the client's timer: %w", err)
	}
	p.timer = os.NewFile(uintptr(fd), "timerfd")
	p.batch = uint64((wakeEvery + p.period - 1) / p.period)
	interval := time.Duration(p.batch) * p.period
	schedule := unix.ItimerSpec{
		Value:    unix.NsecToTimespec(int64(p.next + interval - p.period)),
		Interval: unix.NsecToTimespec(int64(interval)),
	}
	if err := unix.TimerfdSettime(fd, unix.TFD_TIMER_ABSTIME, &schedule, nil); err != nil {
		p.stop()
		return nil, fmt.Errorf("set the client's timer: %w", err)
	}
	return p, nil
}

// ticks yields the due time of every tick until stop, late ones included.
func (p *pacer) ticks(yield func(due float64) bool) {
	var count [8]byte
	for {
		if _, err := p.timer.Read(count[:]); err != nil {
			return
		}
		for range p.batch * binary.NativeEndian.Uint64(count[:]) {
			if !yield(clock.Millis(p.next)) {
				return
			}
			p.next += p.period
		}
	}
}

func (p *pacer) stop() { _ = p.timer.Close() }
