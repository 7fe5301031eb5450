package client

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/bradfitz/gomemcache/memcache"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/pools"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// keyLife, in seconds, outlasts any run, and clears up after a lab that was killed.
const keyLife = 6 * 3600

type verb int

const (
	verbGet verb = iota
	verbSet
	verbDelete
)

// command is what one call does to a cache. Every call of another protocol is a read.
type command struct {
	verb verb
	key  string
}

// scratchKeys are those that the traffic writes. They lie behind the keys that are counted,
// so that nothing brings a lost key back.
const scratchKeys = 30

// nextCommand takes the keys in turn. Of ten memcached calls, eight are reads, one a write and one a delete.
func (t *target) nextCommand() command {
	n, keys := int(t.sent.Add(1)), t.clients.KeyCount()
	switch round, place := n/10, n%10; {
	case t.clients.Protocol != cell.Memcached:
		return command{verbGet, pools.Key(n % keys)}
	case place == 4:
		return command{verbSet, pools.Key(keys + round%scratchKeys)}
	case place == 9:
		return command{verbDelete, pools.Key(keys + round%scratchKeys)}
	default:
		return command{verbGet, pools.Key((8*round + place - place/5) % keys)}
	}
}

// memcachedLane is one kept connection, with one command at a time on it.
type memcachedLane struct {
	to     *target
	turn   turnstile
	client *memcache.Client

	// The call whose turn it is owns these.
	call   *call
	socket *socket
}

func newMemcachedLane(t *target) lane {
	l := &memcachedLane{to: t, turn: newTurnstile(), client: memcache.New(t.address.String())}
	l.client.DialContext = l.dial
	return l
}

var errNotDialed = errors.New("the call has its outcome")

func (l *memcachedLane) dial(context.Context, string, string) (net.Conn, error) {
	if l.socket = l.to.keep(l.call); l.socket == nil {
		return nil, errNotDialed
	}
	return lentSocket{l.socket}, nil
}

func (l *memcachedLane) send(c *call) {
	if c.command.key == "" {
		c.command = l.to.nextCommand()
	}
	if !l.turn.enter(c) {
		return
	}
	defer l.turn.leave()
	if l.call = c; l.socket != nil && !l.socket.ended.Load() {
		l.socket.reuse(c)
	}
	// The library starts its timeout again after a dial, so an answer may come that is too late.
	l.client.Timeout = max(time.Until(c.deadline), time.Microsecond)
	result, err := l.exchange(c.command)
	switch {
	case errors.Is(err, errNotDialed):
	case c.expired():
		c.fail(stageRead, errTimedOut)
	case err != nil:
		c.fail(stageRead, err)
	default:
		c.Outcome, c.Cache = lines.OK, result
	}
}

func (l *memcachedLane) exchange(cmd command) (lines.CacheResult, error) {
	switch cmd.verb {
	case verbSet:
		return lines.CacheStored, l.client.Set(&memcache.Item{Key: cmd.key, Value: []byte(cmd.key), Expiration: keyLife})
	case verbDelete:
		if err := l.client.Delete(cmd.key); !errors.Is(err, memcache.ErrCacheMiss) {
			return lines.CacheDeleted, err
		}
		return lines.CacheDeleted, nil
	}
	if _, err := l.client.Get(cmd.key); !errors.Is(err, memcache.ErrCacheMiss) {
		return lines.CacheHit, err
	}
	return lines.CacheMiss, nil
}

func (l *memcachedLane) close() { _ = l.client.Close() }
