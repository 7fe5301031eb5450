package wire

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"
)

const (
	// deadAfter is the silence after which a stream is replaced. A cut-off node
	// sends no reset, and TCP's own backoff would delay its lines long past the heal.
	deadAfter   = 5 * time.Second
	redialEvery = 250 * time.Millisecond
	// DialLimit bounds the start of a stream. Starting "labd attach" takes a while on a busy node.
	DialLimit = 3 * deadAfter
)

// ErrCut says that the stream broke with an order under way, which may or may not have been carried out.
var ErrCut = errors.New("the connection to labd was cut")

// Dialer opens a stream to one labd. The context bounds the stream's life.
type Dialer func(context.Context) (io.ReadWriteCloser, error)

// Conn is the plugin's end. It replaces a broken stream by itself, and resumes
// the lines where they stopped.
type Conn struct {
	dial    Dialer
	onLines func([]json.RawMessage)
	ctx     context.Context
	cancel  context.CancelFunc
	done    chan struct{}

	mu       sync.Mutex
	encoder  *json.Encoder // nil between streams
	up       chan struct{} // closed once there is an encoder
	pending  map[uint64]chan message
	nextID   uint64
	epoch    string
	received uint64
	health   Health

	writing sync.Mutex
}

// Health says whether a labd can be relied on.
type Health struct {
	// DownSince is zero while there is a stream.
	DownSince time.Time
	// Restarted says that another process now answers, which has none of the earlier orders.
	// Skipped says that some lines never came. Both stay until Forgive.
	Restarted, Skipped bool
}

// Health returns the state of the connection.
func (c *Conn) Health() Health {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.health
}

// Forgive forgets a restart or skipped lines, for a caller that will give its orders anew.
func (c *Conn) Forgive() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.health.Restarted, c.health.Skipped = false, false
}

// Dial connects to a labd; ctx bounds only that. If onLines is not nil it gets
// every line from now on, in order and from one goroutine.
func Dial(ctx context.Context, dial Dialer, onLines func([]json.RawMessage)) (*Conn, error) {
	c := &Conn{
		dial: dial, onLines: onLines,
		done: make(chan struct{}), up: make(chan struct{}), pending: map[uint64]chan message{},
	}
	c.ctx, c.cancel = context.WithCancel(context.WithoutCancel(ctx))
	first := make(chan error, 1)
	up := c.up
	go c.maintain(first)
	select {
	case <-up:
		return c, nil
	case err := <-first:
		c.Close()
		return nil, err
	case <-ctx.Done():
		c.Close()
		return nil, context.Cause(ctx)
	}
}

// Close ends the connection. After it returns, onLines is not called again.
func (c *Conn) Close() {
	c.cancel()
	<-c.done
}

func (c *Conn) maintain(first chan<- error) {
	defer close(c.done)
	first <- c.runStream()
	for {
		select {
		case <-c.ctx.Done():
			return
		case <-time.After(redialEvery):
			_ = c.runStream() // callers learn of it from their own deadlines
		}
	}
}

// runStream dials, greets and reads until the stream breaks.
func (c *Conn) runStream() error {
	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	silence := time.AfterFunc(DialLimit, cancel)
	defer silence.Stop()

	stream, err := c.dial(ctx)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = stream.Close() })
	encoder, decoder := json.NewEncoder(stream), json.NewDecoder(stream)
	if err := c.greet(encoder, decoder); err != nil && !silence.Stop() {
		return fmt.Errorf("labd did not answer within %s: its node may be short of CPU", DialLimit)
	} else if err != nil {
		return err
	}
	defer c.disconnect()
	go c.keepAlive(ctx)
	for {
		silence.Reset(deadAfter)
		var m message
		if err := decoder.Decode(&m); err != nil {
			return err
		}
		c.deliver(m)
	}
}

func (c *Conn) greet(encoder *json.Encoder, decoder *json.Decoder) error {
	body, err := json.Marshal(greeting{Protocol: Protocol, Follow: c.onLines != nil, Epoch: c.epoch, After: c.received})
	if err != nil {
		return err
	}
	// A failed write shows in the read, which has the better reason.
	_ = encoder.Encode(message{ID: 1, Op: hello.name, Body: body})
	var reply message
	if err := decoder.Decode(&reply); err != nil {
		return fmt.Errorf("labd did not answer: %w", err)
	}
	identity, err := resultOf[Identity](reply)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.health.DownSince, c.health.Restarted = time.Time{}, c.health.Restarted || c.epoch != "" && c.epoch != identity.Epoch
	c.epoch, c.received, c.encoder = identity.Epoch, identity.After, encoder
	close(c.up)
	return nil
}

func (c *Conn) disconnect() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.encoder, c.up, c.health.DownSince = nil, make(chan struct{}), time.Now()
	for id, waiter := range c.pending {
		close(waiter)
		delete(c.pending, id)
	}
}

func (c *Conn) keepAlive(ctx context.Context) {
	ticker := time.NewTicker(pingEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			c.mu.Lock()
			received := c.received
			c.mu.Unlock()
			_, _ = Call(ctx, c, ping, received) // silence ends the stream
		}
	}
}

func (c *Conn) deliver(m message) {
	// Only this goroutine changes received.
	due, came := m.Last-min(c.received, m.Last), uint64(len(m.Lines))
	if fresh := m.Lines[came-min(came, due):]; len(fresh) > 0 && c.onLines != nil {
		c.onLines(fresh)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.health.Skipped = c.health.Skipped || came < due
	c.received = max(c.received, m.Last)
	if waiter, waiting := c.pending[m.ID]; waiting {
		waiter <- m
		delete(c.pending, m.ID)
	}
}

// send writes an order once there is a stream, and returns where its reply will come.
func (c *Conn) send(ctx context.Context, op string, body json.RawMessage) (<-chan message, error) {
	for {
		c.mu.Lock()
		encoder, up := c.encoder, c.up
		if encoder != nil {
			c.nextID++
			id, reply := c.nextID, make(chan message, 1)
			c.pending[id] = reply
			c.mu.Unlock()
			c.writing.Lock()
			defer c.writing.Unlock()
			_ = encoder.Encode(message{ID: id, Op: op, Body: body}) // a broken stream closes reply
			return reply, nil
		}
		c.mu.Unlock()
		select {
		case <-up:
		case <-c.done:
			return nil, ErrCut
		case <-ctx.Done():
			return nil, fmt.Errorf("labd cannot be reached: %w", context.Cause(ctx))
		}
	}
}

// Call sends an order and waits for its reply. Between streams it waits for the next.
func Call[A, R any](ctx context.Context, c *Conn, method Method[A, R], args A) (R, error) {
	var zero R
	body, err := json.Marshal(args)
	if err != nil {
		return zero, err
	}
	replies, err := c.send(ctx, method.name, body)
	if err != nil {
		return zero, err
	}
	select {
	case reply, answered := <-replies:
		if !answered {
			return zero, ErrCut
		}
		return resultOf[R](reply)
	case <-ctx.Done():
		return zero, context.Cause(ctx)
	}
}

func resultOf[R any](reply message) (R, error) {
	var result R
	switch {
	case reply.Error != "":
		return result, errors.New(reply.Error)
	case len(reply.Body) == 0:
		return result, nil
	}
	err := json.Unmarshal(reply.Body, &result)
	return result, err
}
