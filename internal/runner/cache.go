package runner

import (
	"context"
	"fmt"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// keysCounted is the evidence that the cache was asked for every key after the fault.
const keysCounted = "keys-counted"

// keysLimit bounds a pass over every key on every pod.
const keysLimit = 2 * time.Minute

func (e *Experiment) caches() bool { return e.cell.Spec.Clients.Protocol == cell.Memcached }

// orderKeys gives an order to one client, which acts for them all.
func (e *Experiment) orderKeys(ctx context.Context, limit time.Duration, order wire.Method[wire.None, wire.None]) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	_, err := wire.Call(ctx, e.clients[0].conn, order, wire.None{})
	return err
}

func (e *Experiment) fillKeys(ctx context.Context) error {
	if !e.caches() {
		return nil
	}
	if err := e.orderKeys(ctx, keysLimit, wire.Fill); err != nil {
		return fmt.Errorf("fill the cache: %w", err)
	}
	return nil
}

func (e *Experiment) countKeys(ctx context.Context, closing record.Closing) {
	if !e.caches() {
		return
	}
	evidence := &lines.Evidence{Head: lines.Head{T: closing.End}, What: keysCounted, Seen: true}
	if err := e.orderKeys(ctx, keysLimit, wire.CountKeys); err != nil {
		evidence.Seen, evidence.Detail = false, err.Error()
	}
	e.feed.emit(evidence)
}

// clearKeys takes the lab's keys out of the user's cache. Any that it misses expire.
func (e *Experiment) clearKeys(ctx context.Context) {
	if !e.caches() {
		return
	}
	const limit = 10 * time.Second
	_, _ = callEach(ctx, limit, e.clientConns(), wire.Pause, func(string) wire.None { return wire.None{} })
	_ = e.orderKeys(ctx, limit, wire.Clear)
}
