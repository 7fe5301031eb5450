package client

import (
	"errors"
	"net/http"
	"strconv"
	"time"

	"golang.org/x/net/http2"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

var errNotHTTP2 = failure{lines.Error, "the answer does not follow HTTP/2"}

// readFrames applies what the server sends until the session ends.
func (s *session) readFrames() {
	for {
		frame, err := s.framer.ReadFrame()
		if errors.Is(err, http2.ErrFrameTooLarge) { // which is how an HTTP/1 status line reads
			err = errNotHTTP2
		}
		if err != nil {
			s.close(err)
			return
		}
		s.mu.Lock()
		s.heard = time.Now()
		s.apply(frame)
		s.unlock()
	}
}

func (s *session) apply(frame http2.Frame) {
	st := s.streams[frame.Header().StreamID] // nil for the session's own frames, and after a timeout
	switch f := frame.(type) {
	case *http2.MetaHeadersFrame:
		if st != nil {
			s.applyHeaders(st, f)
		}
	case *http2.DataFrame:
		s.applyData(st, f)
	case *http2.RSTStreamFrame:
		if st != nil && f.ErrCode == http2.ErrCodeRefusedStream {
			s.finish(st, errNotTaken)
		} else if st != nil {
			s.finish(st, failure{lines.Reset, "the server reset the stream with " + f.ErrCode.String()})
		}
	case *http2.GoAwayFrame:
		s.applyGoAway(f)
	case *http2.SettingsFrame:
		if !f.IsAck() {
			s.applySettings(f)
		}
	case *http2.WindowUpdateFrame:
		if f.StreamID == 0 {
			s.window += int(f.Increment)
		} else if st != nil {
			st.window += int(f.Increment)
		}
		s.makeRoom()
	case *http2.PingFrame:
		if !f.IsAck() {
			_ = s.framer.WritePing(true, f.Data)
		}
	}
}

func (s *session) applyHeaders(st *stream, f *http2.MetaHeadersFrame) {
	var pod string
	for _, field := range f.RegularFields() {
		if st.call.header != nil {
			st.call.header.Add(field.Name, field.Value)
		}
		switch http.CanonicalHeaderKey(field.Name) {
		case wire.PodHeader:
			pod = field.Value
		case "Grpc-Status":
			st.grpcStatus = field.Value
		}
	}
	if status, err := strconv.Atoi(f.PseudoValue("status")); err == nil && status >= http.StatusOK && status < 1000 {
		s.to.answered(st.call, status, pod)
	}
	if f.StreamEnded() {
		s.finishAnswer(st)
	}
}

func (s *session) applyData(st *stream, f *http2.DataFrame) {
	if s.unacknowledged += int(f.Length); s.unacknowledged >= receiveWindow/2 {
		_ = s.framer.WriteWindowUpdate(0, uint32(s.unacknowledged))
		s.unacknowledged = 0
	}
	if st == nil {
		return
	}
	_, _ = st.call.body().Write(f.Data())
	if f.StreamEnded() {
		s.finishAnswer(st)
	}
}

func (s *session) finishAnswer(st *stream) {
	if st.call.status == 0 {
		s.finish(st, errNotHTTP2)
	} else {
		s.finish(st, nil)
	}
}

func (s *session) applyGoAway(f *http2.GoAwayFrame) {
	s.goingAway = true
	for id, st := range s.streams {
		if id > f.LastStreamID {
			s.finish(st, errNotTaken)
		}
	}
	s.makeRoom()
	if len(s.streams) == 0 {
		s.closeLocked(nil)
	}
}

func (s *session) applySettings(f *http2.SettingsFrame) {
	if limit, set := f.Value(http2.SettingMaxConcurrentStreams); set {
		s.maxStreams = int(limit)
	}
	if size, set := f.Value(http2.SettingHeaderTableSize); set {
		s.encoder.SetMaxDynamicTableSize(size)
	}
	if window, set := f.Value(http2.SettingInitialWindowSize); set {
		for _, st := range s.streams {
			st.window += int(window) - s.streamWindow
		}
		s.streamWindow = int(window)
	}
	_ = s.framer.WriteSettingsAck()
	s.makeRoom()
}
