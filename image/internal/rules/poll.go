package rules

import (
	"context"
	"time"

	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
)

// pollEvery is the uncertainty of a stamp where the dataplane announces no change.
const pollEvery = 20 * time.Millisecond

// polled makes a dataplane's follow from a function that reads the rules of an address family once.
func polled(read func(ctx context.Context, family uint8) (reading, error)) func(context.Context, reporters) error {
	return func(ctx context.Context, to reporters) error {
		once := func() error {
			began := clock.Now()
			found, err := read(ctx, to.family())
			if err != nil {
				return err
			}
			return to.read(began, clock.Now(), found)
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
