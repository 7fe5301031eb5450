package rules

import (
	"context"
	"net/netip"
	"time"

	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
)

// pollEvery is the uncertainty of a stamp where the dataplane announces no change.
const pollEvery = 20 * time.Millisecond

// polled makes a dataplane's follow from a function that reads the backends once.
func polled(read func(context.Context, netip.AddrPort) ([]netip.AddrPort, error)) func(context.Context, netip.AddrPort, *reporter) error {
	return func(ctx context.Context, service netip.AddrPort, to *reporter) error {
		once := func() error {
			began := clock.Now()
			backends, err := read(ctx, service)
			if err == nil {
				to.read(began, clock.Now(), backends)
			}
			return err
		}
		if err := once(); err != nil {
			return err
		}
		go func() {
			for tick := time.Tick(pollEvery); ctx.Err() == nil; {
				<-tick
				if err := once(); err != nil && ctx.Err() == nil {
					to.failed(clock.Now(), err)
				}
			}
		}()
		return nil
	}
}
