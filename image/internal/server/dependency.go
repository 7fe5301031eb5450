package server

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

const (
	redisConnectTimeout = time.Second
	// redisPool is large so that a slow Redis shows as service time, not as a queue for connections.
	redisPool = 512
)

// dependency is the Redis that each request reads.
type dependency struct {
	client  *redis.Client
	timeout time.Duration
}

func newDependency(address string, timeout time.Duration) *dependency {
	return &dependency{timeout: timeout, client: redis.NewClient(&redis.Options{
		Addr:                  address,
		DialTimeout:           redisConnectTimeout,
		ReadTimeout:           timeout,
		WriteTimeout:          timeout,
		ContextTimeoutEnabled: true,
		PoolSize:              redisPool,
		// One try for each command, and the shortest handshake.
		MaxRetries:               -1,
		DialerRetries:            1,
		Protocol:                 2,
		DisableIdentity:          true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	})}
}

func (d *dependency) get(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, d.timeout)
	defer cancel()
	if err := d.client.Get(ctx, "lab").Err(); !errors.Is(err, redis.Nil) {
		return err
	}
	return nil
}

func (d *dependency) close() { _ = d.client.Close() }
