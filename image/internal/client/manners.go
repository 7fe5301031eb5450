package client

import (
	"context"
	"encoding/binary"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// manner is a way to make a request slow.
type manner int

const (
	// asIs sends the whole request: it is the witness's manner, and a slow path's.
	asIs manner = iota
	// withoutBody keeps back the body's last byte. It holds a server that reads
	// the body before it answers, as Go's and most proxies do.
	withoutBody
	// withoutHeadEnd keeps back the empty line that ends the head. It holds any
	// HTTP/1 server, but not every one counts that as a request in flight.
	withoutHeadEnd
	// withoutWindow gives an HTTP/2 answer no room for its body.
	withoutWindow
)

// manners lists what to try for each protocol, the most telling first.
var manners = map[cell.Protocol][]manner{
	cell.HTTP1: {withoutBody, withoutHeadEnd},
	cell.H2C:   {withoutBody, withoutWindow},
	cell.GRPC:  {withoutBody},
}

// drainsUnfinishedHeads reports whether a server, by its Server header, is known
// to treat one like any request in flight. Python's http.server, which has the
// last two names, reads the head in the handler's own thread.
func drainsUnfinishedHeads(server string) bool {
	product, _, _ := strings.Cut(server, "/")
	return slices.Contains([]string{"nginx", "openresty", "BaseHTTP", "SimpleHTTP"}, product)
}

// sendHeld sends a request on a connection of its own, and keeps back what the
// manner says until the attempt is due. It returns once the call has its outcome.
func (t *target) sendHeld(ctx context.Context, a *attempt, r request, how manner) {
	on := t.keep(a.call)
	if on == nil {
		return
	}
	defer on.Close()
	defer context.AfterFunc(ctx, func() { _ = on.Close() })()
	_ = on.SetDeadline(a.deadline)

	if t.clients.Protocol == cell.GRPC {
		r = r.asGRPC()
	} else if how == withoutBody && len(r.body) == 0 {
		r = r.withJSONBody()
	}
	if t.clients.Protocol == cell.HTTP1 {
		t.holdHTTP1(a, on, &r, how)
	} else {
		t.holdH2(a, on, &r, how)
	}
}

func (t *target) holdHTTP1(a *attempt, on *socket, r *request, how manner) {
	// No "Connection: close", with which Go's server would answer without the body.
	message := r.http1(false)
	first := len(message)
	switch how {
	case withoutBody:
		first--
	case withoutHeadEnd:
		first -= len("\r\n") + len(r.body)
	}
	if _, err := on.Write(message[:first]); err != nil {
		a.fail(stageWrite, err)
		return
	}
	a.whenDue(func() { _, _ = on.Write(message[first:]) })
	a.server = newAnswerReader(on).read(t, a.call).server
}

func (t *target) holdH2(a *attempt, on *socket, r *request, how manner) {
	window, first := uint32(receiveWindow), len(r.body)
	switch how {
	case withoutBody:
		first--
	case withoutWindow:
		window = 0
	}
	s := newSession(t, on, window)
	defer s.close(nil)
	st, err := s.open(a.call, r)
	if err != nil {
		a.fail(stageWrite, err)
		return
	}
	s.upload(st, r.body[:first], first == len(r.body))
	a.whenDue(func() {
		s.upload(st, r.body[first:], true)
		if how == withoutWindow {
			s.grant(st)
		}
	})
	err = s.await(st)
	t.conclude(a.call, err)
	if err != nil || t.clients.Protocol != cell.GRPC {
		return
	}
	if code, err := strconv.ParseUint(st.grpcStatus, 10, 8); err == nil {
		a.Outcome = grpcOutcome(codes.Code(code))
	} else if a.Outcome == lines.OK {
		a.fail(stageRead, failure{lines.Error, "the answer has no gRPC status"})
	}
}

// withJSONBody gives a request a body to keep back. It is JSON because frameworks wait for that before they route.
func (r request) withJSONBody() request {
	r.body, r.header = []byte("{}"), r.header.Clone()
	if r.header.Get("Content-Type") == "" {
		r.header.Set("Content-Type", "application/json")
	}
	return r
}

// asGRPC returns the HTTP/2 request of a unary call.
func (r request) asGRPC() request {
	r.method, r.path, r.header = http.MethodPost, r.grpcMethod(), r.header.Clone()
	r.header.Set("Content-Type", "application/grpc")
	r.header.Set("Te", "trailers")
	r.body = append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(r.body))), r.body...)
	return r
}
