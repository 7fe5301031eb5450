package client

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/stats"
	"google.golang.org/grpc/status"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// grpcMethod returns the method that a request calls: its path, or the health check that most servers have.
func (r *request) grpcMethod() string {
	if r.path == "/" {
		return "/grpc.health.v1.Health/Check"
	}
	return r.path
}

// grpcLane is one grpc-go channel, with that library's own reconnects and backoff.
type grpcLane struct {
	to       *target
	channel  *grpc.ClientConn
	unusable error
	metadata metadata.MD
	// dialing is the channel's latest dial, and dialed the latest that has ended.
	dialing, dialed atomic.Pointer[call]
}

func newGRPCLane(t *target) lane {
	if t.grpc != nil && t.grpc.ServerStreams {
		return streamsOf(openGRPCStream)(t)
	}
	return newGRPCChannel(t)
}

func newGRPCChannel(t *target) *grpcLane {
	l := &grpcLane{to: t, metadata: metadata.MD{}}
	for name, values := range t.request.header {
		if !connectionHeaders[name] {
			l.metadata.Append(name, values...)
		}
	}
	name, options := "passthrough:///"+t.address.String(), []grpc.DialOption{
		grpc.WithContextDialer(l.dial),
		grpc.WithTransportCredentials(insecure.NewCredentials()), // dial adds any TLS
		grpc.WithAuthority(t.request.host),
		grpc.WithUserAgent(t.request.header.Get("User-Agent")),
		grpc.WithDisableRetry(),
		grpc.WithStatsHandler(progressHandler{}),
		grpc.WithDefaultCallOptions(grpc.ForceCodec(rawCodec{}), grpc.MaxCallRecvMsgSize(math.MaxInt32)),
	}
	if t.discovery != nil {
		name = "dns:///" + t.discovery.DNS
		options = append(options, grpc.WithResolvers(watchedDNS{resolver.Get("dns"), t.discovery}),
			grpc.WithDisableServiceConfig(), grpc.WithDefaultServiceConfig(`{"loadBalancingConfig": [{"round_robin": {}}]}`))
	}
	l.channel, l.unusable = grpc.NewClient(name, options...)
	return l
}

func (l *grpcLane) dial(ctx context.Context, address string) (net.Conn, error) {
	to, err := l.to.at(address)
	if err != nil {
		return nil, err
	}
	attempt := newCall(0)
	attempt.deadline, _ = ctx.Deadline()
	l.dialing.Store(attempt)
	s := to.keep(attempt)
	l.dialed.Store(attempt)
	if s == nil {
		l.to.ports.rest(int(attempt.port.Load()))
		return nil, errors.New(attempt.Error)
	}
	return lentSocket{s}, nil
}

func (l *grpcLane) send(c *call) {
	if l.unusable != nil {
		c.fail(stageConnect, failure{lines.Error, "the channel could not be made"})
		return
	}
	seen := new(progress)
	ctx := l.callContext(context.Background(), seen)
	if !c.deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, c.deadline)
		defer cancel()
	}
	if latest := l.dialing.Load(); latest != nil {
		c.port.Store(latest.port.Load())
	}
	var header metadata.MD
	err := l.channel.Invoke(ctx, l.to.request.grpcMethod(), l.to.request.body, nil, grpc.Header(&header))

	c.Resent = int(seen.resent.Load())
	if pods := header.Get(wire.PodHeader); len(pods) > 0 {
		l.to.answered(c, http.StatusOK, pods[0])
	}
	l.noteConnection(c, seen)
	l.conclude(c, seen, status.Convert(err))
}

func (l *grpcLane) callContext(ctx context.Context, seen *progress) context.Context {
	return metadata.NewOutgoingContext(context.WithValue(ctx, progressKey{}, seen), l.metadata)
}

func (l *grpcLane) noteConnection(c *call, seen *progress) {
	port := seen.port.Load()
	c.Reused = port != 0
	if latest := l.dialing.Load(); port == 0 && latest != nil {
		port = latest.port.Load()
	}
	c.port.Store(port)
	if remote := seen.remote.Load(); l.to.discovery != nil && remote != nil && seen.port.Load() != 0 {
		c.To = remote.String()
	}
	if d := l.dialed.Load(); d != nil && d.port.Load() == port && d.T+d.Connect > c.T {
		c.Reused, c.Connect = false, between(c.T, d.T+d.Connect)
	}
}

// proxyStatus finds the HTTP status in grpc-go's message for an answer that is not gRPC.
var proxyStatus = regexp.MustCompile(`unexpected HTTP status code received from server: (\d{3})`)

// conclude keeps the server's statuses apart from those that grpc-go makes up for a broken connection.
func (l *grpcLane) conclude(c *call, seen *progress, result *status.Status) {
	dialed := l.dialed.Load()
	switch {
	case result.Code() == codes.OK:
		c.Outcome = lines.OK
	case c.expired() && seen.port.Load() == 0:
		c.fail(stageConnect, errTimedOut)
	case c.expired():
		c.fail(stageRead, errTimedOut)
	case seen.trailer.Load():
		c.status, c.Outcome = http.StatusOK, grpcOutcome(result.Code())
		_, _ = io.WriteString(c.body(), result.Message())
	case seen.port.Load() == 0 && dialed != nil && dialed.Outcome != "":
		c.Outcome, c.Error = dialed.Outcome, dialed.Error
		if c.Connect == 0 {
			c.Error += ", and the channel is backing off"
		}
	case seen.port.Load() == 0 && dialed == nil && l.to.discovery != nil:
		c.fail(stageConnect, failure{lines.Unreachable, "DNS gave no address"})
	case seen.header.Load():
		c.fail(stageBody, io.ErrUnexpectedEOF)
	default:
		concludeWithoutAnswer(c, result)
	}
}

func concludeWithoutAnswer(c *call, result *status.Status) {
	if match := proxyStatus.FindStringSubmatch(result.Message()); match != nil {
		c.status, _ = strconv.Atoi(match[1])
		c.Outcome = statusOutcome(c.status)
		return
	}
	_, _ = io.WriteString(c.body(), result.Message())
	if result.Code() == codes.Unavailable {
		c.fail(stageRead, failure{lines.Reset, "the channel lost its connection"})
	} else {
		c.fail(stageRead, failure{lines.Error, "grpc-go ended the call with " + result.Code().String()})
	}
}

func grpcOutcome(code codes.Code) lines.Outcome {
	switch code {
	case codes.OK:
		return lines.OK
	case codes.PermissionDenied:
		return lines.Denied
	default:
		return lines.Outcome("grpc-" + code.String())
	}
}

func (l *grpcLane) close() {
	if l.unusable == nil {
		_ = l.channel.Close()
	}
}

// lentSocket records the end of a connection that a library owns.
type lentSocket struct{ *socket }

func (s lentSocket) Read(p []byte) (int, error) {
	n, err := s.socket.Read(p)
	if err != nil {
		s.end(err)
	}
	return n, err
}

func (s lentSocket) Close() error {
	s.end(nil)
	return nil
}

// rawCodec sends a message that is already encoded, so no schema is needed. It drops a reply that has no place to go.
type rawCodec struct{}

func (rawCodec) Marshal(message any) ([]byte, error) { return message.([]byte), nil }
func (rawCodec) Name() string                        { return "proto" }

func (rawCodec) Unmarshal(data []byte, into any) error {
	if reply, wanted := into.(*[]byte); wanted {
		*reply = bytes.Clone(data)
	}
	return nil
}

// progress is how far a call got. The channel's goroutines write it.
type progress struct {
	port, resent    atomic.Int32
	header, trailer atomic.Bool
	remote          atomic.Pointer[net.TCPAddr]
}

type progressKey struct{}

type progressHandler struct{}

func (progressHandler) HandleRPC(ctx context.Context, event stats.RPCStats) {
	seen := ctx.Value(progressKey{}).(*progress)
	switch e := event.(type) {
	case *stats.Begin:
		if e.IsTransparentRetryAttempt { // these cannot be turned off
			seen.resent.Add(1)
			seen.port.Store(0)
		}
	case *stats.OutHeader:
		seen.remote.Store(e.RemoteAddr.(*net.TCPAddr))
		seen.port.Store(int32(e.LocalAddr.(*net.TCPAddr).Port))
	case *stats.InHeader:
		seen.header.Store(true)
	case *stats.InTrailer:
		seen.trailer.Store(true)
	}
}

func (progressHandler) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context { return ctx }
func (progressHandler) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context {
	return ctx
}
func (progressHandler) HandleConn(context.Context, stats.ConnStats) {}
