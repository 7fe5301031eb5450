// Package wait sleeps for as long as a context lives.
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
