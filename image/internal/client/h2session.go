package client

import (
	"bufio"
	"bytes"
	"math"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

const (
	// What RFC 9113 lets either side assume before it has the other's settings.
	initialWindow  = 65535
	frameSize      = 16384
	hpackTableSize = 4096

	// receiveWindow is large so that flow control never slows an answer.
	receiveWindow = 1 << 30
)

// errNotTaken says that the server did not process a stream, which makes it safe to send again.
var errNotTaken = failure{lines.Reset, "the server did not take the stream"}

// session is one HTTP/2 connection.
//
// It stands on the framer rather than on a transport, which would hide which
// streams a GOAWAY spared, send PINGs of its own after a timeout, and give no
// control of the window.
type session struct {
	*socket
	to     *target
	framer *http2.Framer
	queued chan struct{} // wakes the writer
	done   chan struct{}

	mu         sync.Mutex
	out        bytes.Buffer // frames wait here, so that a full socket blocks no call
	block      bytes.Buffer
	encoder    *hpack.Encoder
	streams    map[uint32]*stream
	nextID     uint32
	goingAway  bool
	heard      time.Time     // the last frame, or the first of the streams now open if that is later
	roomier    chan struct{} // closed when a blocked call may go on; nil while none waits
	maxStreams int
	// The server's windows: the session's, and the one with which a stream starts.
	window, streamWindow int
	unacknowledged       int // bytes received since the last window update
}

type stream struct {
	id     uint32
	call   *call
	window int
	ended  chan error // takes one value: nil for a whole answer
	// grpcStatus is the trailer of that name, if there was one.
	grpcStatus string
}

// newSession starts HTTP/2 on a socket. Each answer may be window bytes long until it is granted more.
func newSession(t *target, on *socket, window uint32) *session {
	s := &session{
		socket: on, to: t, queued: make(chan struct{}, 1), done: make(chan struct{}),
		streams: map[uint32]*stream{}, nextID: 1, maxStreams: math.MaxInt,
		window: initialWindow, streamWindow: initialWindow,
	}
	s.encoder = hpack.NewEncoder(&s.block)
	s.framer = http2.NewFramer(&s.out, bufio.NewReader(on))
	s.framer.ReadMetaHeaders = hpack.NewDecoder(hpackTableSize, nil)
	s.framer.MaxHeaderListSize = headLimit
	s.framer.SetMaxReadFrameSize(frameSize)

	// Writes to the buffer cannot fail, here or below.
	s.out.WriteString(http2.ClientPreface)
	_ = s.framer.WriteSettings(http2.Setting{ID: http2.SettingEnablePush}, http2.Setting{ID: http2.SettingInitialWindowSize, Val: window})
	_ = s.framer.WriteWindowUpdate(0, receiveWindow)
	go s.writeFrames()
	go s.readFrames()
	return s
}

// unlock releases the session and sends what was written under the lock.
func (s *session) unlock() {
	if s.out.Len() > 0 {
		select {
		case s.queued <- struct{}{}:
		default:
		}
	}
	s.mu.Unlock()
}

func (s *session) writeFrames() {
	var batch []byte
	for {
		select {
		case <-s.done:
			return
		case <-s.queued:
		}
		s.mu.Lock()
		batch = append(batch[:0], s.out.Bytes()...)
		s.out.Reset()
		s.mu.Unlock()
		if _, err := s.Write(batch); err != nil {
			return // the reader ends the session, after any GOAWAY that it has yet to read
		}
	}
}

func (s *session) usable() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.goingAway
}

// close ends the session, and its open streams with cause.
func (s *session) close(cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closeLocked(cause)
}

func (s *session) closeLocked(cause error) {
	if s.ended.Load() {
		return
	}
	s.goingAway = true
	s.end(cause)
	close(s.done)
	if cause == nil {
		cause = failure{lines.Error, "closed by the client"}
	}
	for _, open := range s.streams {
		s.finish(open, cause)
	}
	s.makeRoom()
}

func (s *session) finish(st *stream, err error) {
	delete(s.streams, st.id)
	st.ended <- err
	s.makeRoom()
	if s.goingAway && len(s.streams) == 0 {
		s.closeLocked(nil)
	}
}

func (s *session) makeRoom() {
	if s.roomier != nil {
		close(s.roomier)
		s.roomier = nil
	}
}

// awaitRoom releases the lock until a limit may have moved. It reports false at the call's deadline.
func (s *session) awaitRoom(c *call) bool {
	if s.roomier == nil {
		s.roomier = make(chan struct{})
	}
	roomier := s.roomier
	s.unlock()
	defer s.mu.Lock()
	select {
	case <-roomier:
		return true
	case <-c.expiry():
		return false
	}
}

// open sends the head of a request. Its body, if it has one, is for upload.
func (s *session) open(c *call, r *request) (*stream, error) {
	s.mu.Lock()
	defer s.unlock()
	for !s.goingAway && len(s.streams) >= s.maxStreams {
		if !s.awaitRoom(c) {
			return nil, failure{lines.Timeout, "timed out at the server's limit of streams"}
		}
	}
	if s.goingAway {
		return nil, errNotTaken
	}
	st := &stream{id: s.nextID, call: c, window: s.streamWindow, ended: make(chan error, 1)}
	if len(s.streams) == 0 {
		s.heard = time.Now()
	}
	s.streams[st.id] = st
	s.nextID += 2
	s.goingAway = s.nextID > math.MaxInt32

	block := s.encode(r)
	part := min(len(block), frameSize)
	_ = s.framer.WriteHeaders(http2.HeadersFrameParam{
		StreamID: st.id, BlockFragment: block[:part], EndHeaders: part == len(block), EndStream: len(r.body) == 0,
	})
	for block = block[part:]; len(block) > 0; block = block[part:] {
		part = min(len(block), frameSize)
		_ = s.framer.WriteContinuation(st.id, part == len(block), block[:part])
	}
	return st, nil
}

func (s *session) encode(r *request) []byte {
	s.block.Reset()
	field := func(name, value string) { _ = s.encoder.WriteField(hpack.HeaderField{Name: name, Value: value}) }
	scheme := "http"
	if s.to.tls != nil {
		scheme = "https"
	}
	field(":method", r.method)
	field(":scheme", scheme)
	field(":authority", r.host)
	field(":path", r.path)
	for name, values := range r.header {
		if connectionHeaders[name] {
			continue
		}
		for _, value := range values {
			field(strings.ToLower(name), value)
		}
	}
	if r.statesLength() {
		field("content-length", strconv.Itoa(len(r.body)))
	}
	return s.block.Bytes()
}

// upload sends part of a request's body. It gives up when the stream ends or the call expires, which await reports.
func (s *session) upload(st *stream, data []byte, last bool) {
	s.mu.Lock()
	defer s.unlock()
	for len(data) > 0 && s.streams[st.id] != nil {
		part := min(len(data), frameSize, s.window, st.window)
		if part <= 0 {
			if !s.awaitRoom(st.call) {
				return
			}
			continue
		}
		_ = s.framer.WriteData(st.id, last && part == len(data), data[:part])
		data, s.window, st.window = data[part:], s.window-part, st.window-part
	}
	if last && len(data) > 0 && !s.ended.Load() {
		_ = s.framer.WriteRSTStream(st.id, http2.ErrCodeCancel) // the answer came first
	}
}

// grant lets the server send the body of an answer.
func (s *session) grant(st *stream) {
	s.mu.Lock()
	defer s.unlock()
	_ = s.framer.WriteWindowUpdate(st.id, receiveWindow)
}

// await returns once the stream has ended, and cancels it at the call's deadline.
func (s *session) await(st *stream) error {
	select {
	case err := <-st.ended:
		return err
	case <-st.call.expiry():
	}
	s.mu.Lock()
	defer s.unlock()
	if s.streams[st.id] != nil {
		_ = s.framer.WriteRSTStream(st.id, http2.ErrCodeCancel)
		s.finish(st, errTimedOut)
	}
	return <-st.ended
}
