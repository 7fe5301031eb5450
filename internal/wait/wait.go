// Package wait sleeps for as long as a context lives, and tells the user of every wait that lasts.
package wait

import (
	"context"
	"time"
)

// For returns after d, or sooner with the cause of ctx's end.
func For(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}

// Out is For, for a wait whose length may call for a word.
func Out(ctx context.Context, d time.Duration, why string) error {
	defer Begin(ctx, d, why).End()
	return For(ctx, d)
}

// GaveUp is the error of a wait for something that did not come.
type GaveUp string

func (g GaveUp) Error() string { return string(g) }
