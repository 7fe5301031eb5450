package client

import (
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// quietOpen is how long a stream with no answer must last to count as open. Many
// servers send no header until they have a message, and a refusal comes at once.
const quietOpen = 500 * time.Millisecond

// openGRPCStream gives each stream a channel of its own, so that no backoff lengthens a gap.
func openGRPCStream(ctx context.Context, t *target, c *call) func() ending {
	l := newGRPCChannel(t)
	if l.unusable != nil {
		l.send(c) // which says so
		return nil
	}
	seen := new(progress)
	ctx, cancel := context.WithCancel(l.callContext(ctx, seen))
	release := func() {
		cancel()
		l.close()
	}
	late := time.AfterFunc(time.Until(c.deadline), cancel)
	stream, err := l.beginStream(ctx)
	if late.Stop(); err == nil {
		err = awaitHeader(stream, min(quietOpen, t.patience()/2))
	}
	l.noteConnection(c, seen)
	if err != nil && !errors.Is(err, io.EOF) {
		l.conclude(c, seen, status.Convert(err))
		release()
		return nil
	}
	return func() ending {
		defer release()
		for err == nil {
			err = stream.RecvMsg(nil)
		}
		return grpcEnding(err, seen)
	}
}

func (l *grpcLane) beginStream(ctx context.Context) (grpc.ClientStream, error) {
	method := l.to.grpc
	stream, err := l.channel.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true, ClientStreams: method.ClientStreams}, method.Path)
	if err != nil {
		return nil, err
	}
	// Unless the client streams, this also ends its side. Why a send failed comes with the next receive.
	_ = stream.SendMsg(l.to.request.body)
	return stream, nil
}

// awaitHeader returns the error of a stream that ends before the server has taken it.
func awaitHeader(stream grpc.ClientStream, patience time.Duration) error {
	taken := make(chan bool, 1)
	go func() {
		header, _ := stream.Header()
		taken <- header != nil
	}()
	select {
	case ok := <-taken:
		if !ok {
			return stream.RecvMsg(nil)
		}
	case <-time.After(patience):
	}
	return nil
}

func grpcEnding(err error, seen *progress) ending {
	result := status.Convert(err)
	switch how := "status " + result.Code().String(); {
	case errors.Is(err, io.EOF):
		return ending{kind: lines.StreamClosed, how: "status OK"}
	case seen.trailer.Load() && result.Code() == codes.Unavailable: // a proxy says the same of a pod that it lost
		return ending{kind: lines.StreamAnnounced, how: how}
	case seen.trailer.Load():
		return ending{lines.StreamCut, how, grpcOutcome(result.Code())}
	case strings.Contains(result.Message(), "received prior goaway: code: NO_ERROR"): // grpc-go tells it in no other way
		return ending{kind: lines.StreamAnnounced, how: "GOAWAY"}
	}
	return ending{lines.StreamCut, "no status and no GOAWAY", lines.Reset}
}
