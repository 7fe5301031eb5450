package runner

import (
	"context"
	"fmt"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/wait"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// keysCounted is the evidence that the cache was asked for every key after the fault.
const keysCounted = "keys-counted"

// keysLimit bounds a pass over every key on every pod.
const keysLimit = 2 * time.Minute

// toCache ends another way in a cache, whose keys a pod can lose.
type toCache struct {
	way
	*stage
}

func newToCache(s *stage) way {
	s.course.needs, s.course.unheld = append(s.course.needs, keysCounted), true
	return toCache{s.way, s}
}

// orderKeys gives an order to one client, which acts for them all.
func (w toCache) orderKeys(ctx context.Context, limit time.Duration, order wire.Method[wire.None, wire.None]) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	defer wait.Begin(ctx, limit, "a client is going through the cache's keys").End()
	_, err := wire.Call(ctx, w.clients[0].conn, order, wire.None{})
	return err
}

func (w toCache) ready(ctx context.Context) error {
	if err := w.way.ready(ctx); err != nil {
		return err
	}
	if err := w.orderKeys(ctx, keysLimit, wire.Fill); err != nil {
		return fmt.Errorf("fill the cache: %w", err)
	}
	return nil
}

func (w toCache) conclude(ctx context.Context, closing record.Closing) error {
	evidence := &lines.Evidence{Head: lines.Head{T: closing.End}, What: keysCounted, Seen: true}
	if err := w.orderKeys(ctx, keysLimit, wire.CountKeys); err != nil {
		evidence.Seen, evidence.Detail = false, err.Error()
	}
	w.feed.emit(evidence)
	return w.way.conclude(ctx, closing)
}

// leave takes the lab's keys out of the user's cache. Any that it misses expire.
func (w toCache) leave(ctx context.Context) {
	const limit = 10 * time.Second
	_, _ = callEach(ctx, limit, w.clients.conns(), wire.Pause, func(string) wire.None { return wire.None{} })
	_ = w.orderKeys(ctx, limit, wire.Clear)
}
