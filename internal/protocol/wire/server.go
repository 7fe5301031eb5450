package wire

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// batchEvery is the longest that a line waits for company.
const batchEvery = 40 * time.Millisecond

// Server is labd's end: it carries out orders and sends its Log.
type Server struct {
	log      *Log
	handlers map[string]func(context.Context, json.RawMessage) (json.RawMessage, error)
	heard    atomic.Pointer[time.Time]
}

// NewServer returns a server that sends log and answers Now from now.
func NewServer(log *Log, now func() float64) *Server {
	s := &Server{log: log, handlers: map[string]func(context.Context, json.RawMessage) (json.RawMessage, error){}}
	s.heard.Store(&time.Time{})
	Handle(s, Now, func(context.Context, None) (float64, error) { return now(), nil })
	return s
}

// Handle registers an order, before Serve. Orders run concurrently, and their
// context ends when the plugin's connection does.
func Handle[A, R any](s *Server, method Method[A, R], handle func(context.Context, A) (R, error)) {
	s.handlers[method.name] = func(ctx context.Context, body json.RawMessage) (json.RawMessage, error) {
		var args A
		if err := json.Unmarshal(body, &args); err != nil {
			return nil, fmt.Errorf("read the order %q: %w", method.name, err)
		}
		result, err := handle(ctx, args)
		if err != nil {
			return nil, err
		}
		return json.Marshal(result)
	}
}

// Silence returns how long ago a plugin that follows the lines was last heard.
// A live one is heard twice a second.
func (s *Server) Silence() time.Duration { return time.Since(*s.heard.Load()) }

// ListenAndServe serves the Unix socket at path until ctx ends.
func (s *Server) ListenAndServe(ctx context.Context, path string) error {
	_ = os.Remove(path) // left by a killed predecessor
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", path)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	for {
		stream, err := listener.Accept()
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
		go s.Serve(ctx, stream)
	}
}

// Serve serves one connection until it or ctx ends, and closes it.
func (s *Server) Serve(ctx context.Context, stream io.ReadWriteCloser) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = stream.Close() })

	orders := json.NewDecoder(stream)
	out := &outbox{log: s.log, encoder: json.NewEncoder(stream)}
	if err := out.greet(orders); err != nil {
		return
	}
	if out.follows {
		go out.pump(ctx)
	}
	for {
		if out.follows {
			s.heard.Store(new(time.Now()))
		}
		var order message
		if orders.Decode(&order) != nil {
			return
		}
		go func() {
			body, err := s.carryOut(ctx, order, out.follows)
			out.reply(order.ID, body, err)
		}()
	}
}

func (s *Server) carryOut(ctx context.Context, order message, follows bool) (json.RawMessage, error) {
	if order.Op == ping.name {
		var received uint64
		if json.Unmarshal(order.Body, &received) == nil && follows {
			s.log.forget(received)
		}
		return nil, nil
	}
	handle, known := s.handlers[order.Op]
	if !known {
		return nil, fmt.Errorf("this labd does not know the order %q", order.Op)
	}
	return handle(ctx, order.Body)
}

// outbox writes one connection's replies and batches. A failed write needs no
// handling, since the read of that connection fails too and ends it.
type outbox struct {
	log     *Log
	follows bool

	mu      sync.Mutex
	encoder *json.Encoder
	sent    uint64
}

func (o *outbox) greet(orders *json.Decoder) error {
	var order message
	var asked greeting
	if err := errors.Join(orders.Decode(&order), json.Unmarshal(order.Body, &asked)); err != nil {
		return err
	}
	if order.Op != hello.name || asked.Protocol != Protocol {
		err := fmt.Errorf("labd speaks protocol %d and the plugin %d: use the labd that came with the plugin", Protocol, asked.Protocol)
		o.reply(order.ID, nil, err)
		return err
	}
	o.sent = o.log.latest()
	if asked.Epoch == o.log.epoch {
		o.sent = asked.After
	}
	identity, err := json.Marshal(Identity{Epoch: o.log.epoch, After: o.sent})
	o.reply(order.ID, identity, err)
	o.follows = asked.Follow
	return err
}

func (o *outbox) pump(ctx context.Context) {
	next := time.NewTimer(0)
	defer next.Stop()
	for {
		// This covers a wake-up taken by an older connection that is not yet known to be dead.
		next.Reset(pingEvery)
		select {
		case <-ctx.Done():
			return
		case <-o.log.grown:
			next.Reset(batchEvery)
			select {
			case <-ctx.Done():
			case <-next.C:
			}
		case <-next.C:
		}
		o.mu.Lock()
		o.flush()
		o.mu.Unlock()
	}
}

func (o *outbox) flush() {
	if !o.follows {
		return
	}
	if batch, last := o.log.since(o.sent); len(batch) > 0 {
		_ = o.encoder.Encode(message{Lines: batch, Last: last})
		o.sent = last
	}
}

func (o *outbox) reply(id uint64, body json.RawMessage, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.flush()
	reply := message{ID: id, Body: body, Last: o.sent}
	if err != nil {
		reply.Error = err.Error()
	}
	_ = o.encoder.Encode(reply)
}
