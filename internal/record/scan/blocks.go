package scan

import (
	"bytes"
	"io"
	"runtime"
	"sync"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// Nearly all of a record is requests and connections, so those are decoded on
// every core before the structure around them is known. The input is cut into
// blocks at arbitrary bytes, and a worker decodes whatever in its block looks
// like such a line. The scanner, which alone knows where a line really starts,
// adopts a span of decoded lines only if it starts exactly there. A wrong guess
// is thus never used, and anything unusual takes the general path.

// blockSize keeps a block and its decoded lines in a core's cache.
const blockSize = 128 << 10

type block struct {
	data []byte
	// err is why no block follows: io.EOF at the proper end.
	err     error
	decoded chan struct{}

	// newlines and the spans let the scanner pass a block without fetching its text from another core's cache.
	newlines int
	spans    []span
	requests []lines.Request
	others   []lines.Line
}

// span is a stretch of a block that holds only lines of one kind.
type span struct {
	start, end int
	kind       fastKind
	// from and to select the lines among the block's requests or others.
	from, to int
	// separator is ',' between the items of a list, and 0 between JSON Lines or for a single line.
	separator byte
	// adjoins says that only white space lies between the span before and this one.
	adjoins bool
}

var blockPool = sync.Pool{New: func() any { return &block{data: make([]byte, blockSize)} }}

// blocks delivers the input in order, decoded ahead by a few workers.
type blocks struct {
	queue chan *block
	stop  chan struct{}

	mu    sync.Mutex
	input io.Reader
	ended bool
}

// readBlocks starts the workers. When they have all ended, it calls release.
func readBlocks(input io.Reader, release func()) *blocks {
	workers := min(runtime.GOMAXPROCS(0), 8) // past that, the scanner is what limits
	b := &blocks{queue: make(chan *block, 24+workers), stop: make(chan struct{}), input: input}
	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			decoder := new(FastDecoder)
			for next := b.read(); next != nil; next = b.read() {
				next.decode(decoder)
				next.decoded <- struct{}{}
			}
		})
	}
	go func() {
		running.Wait()
		release()
	}()
	return b
}

// read fills the next block and queues it, so that the queue is in the input's order.
func (b *blocks) read() *block {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ended {
		return nil
	}
	next, size := blockPool.Get().(*block), 0
	next.decoded = make(chan struct{}, 1) // not pooled, since a channel may not pass from one synctest bubble to another
	for next.err = nil; size < blockSize && next.err == nil; {
		var n int
		n, next.err = b.input.Read(next.data[size:blockSize])
		size += n
	}
	next.data, b.ended = next.data[:size], next.err != nil
	select {
	case b.queue <- next:
		return next
	case <-b.stop:
		b.ended = true
		return nil
	}
}

func (b *blocks) next() *block {
	next := <-b.queue
	<-next.decoded
	return next
}

func (b *blocks) close() { close(b.stop) }

func (b *block) decode(d *FastDecoder) {
	b.spans, b.requests, b.others = b.spans[:0], b.requests[:0], b.others[:0]
	b.newlines = bytes.Count(b.data, []byte{'\n'})
	for at := 0; at < len(b.data); {
		if b.data[at] != '{' {
			skip := bytes.IndexByte(b.data[at:], '{')
			if skip < 0 {
				return
			}
			at += skip
		}
		index := len(b.requests)
		b.requests = append(b.requests, lines.Request{})
		line, end := d.line(b.data, at, &b.requests[index])
		kind := fastRequest
		if _, is := line.(*lines.Request); !is {
			if b.requests = b.requests[:index]; line == nil {
				at++
				continue
			}
			kind, index, b.others = fastOther, len(b.others), append(b.others, line)
		}
		b.extend(span{start: at, end: end, kind: kind, from: index, to: index + 1})
		at = end + 1 // nearly always past the separator
	}
}

// extend adds one line to the last span if only a separator lies between them.
func (b *block) extend(line span) {
	if len(b.spans) > 0 {
		last := &b.spans[len(b.spans)-1]
		at, separator := skipSpace(b.data, last.end), byte(0)
		if b.data[at] == ',' {
			at, separator = skipSpace(b.data, at+1), ','
		}
		if at == line.start && last.kind == line.kind && (last.separator == separator || last.to-last.from == 1) {
			last.end, last.to, last.separator = line.end, line.to, separator
			return
		}
		line.adjoins = at == line.start && separator == 0
	}
	b.spans = append(b.spans, line)
}
