package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/gorilla/websocket"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

func openWebSocket(ctx context.Context, t *target, c *call) func() ending {
	s, release := t.hook(ctx, c)
	if s == nil {
		return nil
	}
	conn := upgrade(t.request, c, s)
	if conn == nil {
		release()
		return nil
	}
	_ = s.SetDeadline(time.Time{})
	return func() ending {
		defer release()
		for { // reading also answers pings and a close
			_, message, err := conn.NextReader()
			if err == nil {
				_, err = io.Copy(io.Discard, message)
			}
			if err != nil {
				return webSocketEnding(err)
			}
		}
	}
}

// upgrade shakes hands, and sends the request's body as the first message.
func upgrade(r *request, c *call, s *socket) *websocket.Conn {
	header := r.header.Clone()
	header.Set("Host", r.host)
	for name := range connectionHeaders {
		header.Del(name)
	}
	// The socket has any TLS already.
	dialer := websocket.Dialer{NetDial: func(string, string) (net.Conn, error) { return s, nil }}
	conn, response, err := dialer.Dial("ws://"+r.host+r.path, header) //nolint:bodyclose // the library has copied it
	switch {
	case errors.Is(err, websocket.ErrBadHandshake) && response != nil:
		c.turnedDown(response, "the server did not switch to WebSocket")
		return nil
	case err != nil:
		c.fail(stageRead, err)
		return nil
	case len(r.body) == 0:
		return conn
	}
	_ = conn.SetWriteDeadline(c.deadline)
	if err := conn.WriteMessage(websocket.TextMessage, r.body); err != nil {
		c.fail(stageWrite, err)
		return nil
	}
	return conn
}

func webSocketEnding(err error) ending {
	closed, is := errors.AsType[*websocket.CloseError](err)
	if !is {
		return cutBy(err)
	}
	how := fmt.Sprint("close ", closed.Code)
	switch closed.Code {
	case websocket.CloseNormalClosure, websocket.CloseGoingAway, websocket.CloseNoStatusReceived, websocket.CloseServiceRestart:
		return ending{kind: lines.StreamClosed, how: how}
	case websocket.CloseAbnormalClosure:
		return ending{lines.StreamCut, "no close frame (1006)", lines.Reset}
	}
	return ending{lines.StreamCut, how, lines.Outcome(fmt.Sprint("close-", closed.Code))}
}
