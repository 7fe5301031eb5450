package client

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gorilla/websocket"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/reflection/grpc_reflection_v1alpha"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

type wanted struct {
	ending  lines.StreamEnding
	how     string
	outcome lines.Outcome
}

// expectEnd opens a stream, has the server end it, and checks the lines of that end.
func expectEnd(t *testing.T, spec wire.Traffic, end func(), want wanted) *rig {
	t.Helper()
	r := newRig(t)
	expect(t, r.lane(spec)(long), lines.OK)
	end()
	eventually(t, "the stream's end", func() bool { return len(emitted[*lines.Stream](r)) > 1 })
	if got := emitted[*lines.Stream](r)[1]; got.Ending != want.ending || !strings.Contains(got.How, want.how) || got.LocalPort == 0 {
		t.Fatalf("got %+v, want %+v", got, want)
	}
	if want.outcome == "" {
		if failed := emitted[*lines.Request](r); len(failed) > 0 {
			t.Errorf("a clean end failed %+v", failed[0])
		}
	} else if failed := r.requests(1)[0]; failed.Outcome != want.outcome || strings.Contains(failed.Error, "secret") {
		t.Errorf("got %+v, want %+v", failed, want)
	}
	return r
}

func TestAWebSocketIsJudgedByItsCloseFrame(t *testing.T) {
	for code, want := range map[int]wanted{
		1000: {lines.StreamClosed, "close 1000", ""},
		1001: {lines.StreamClosed, "close 1001", ""},
		1006: {lines.StreamCut, "1006", lines.Reset},
		1011: {lines.StreamCut, "close 1011", "close-1011"},
	} {
		end := make(chan struct{}, 1)
		_, address := serveHTTP(t, func(w http.ResponseWriter, r *http.Request) {
			conn, err := new(websocket.Upgrader).Upgrade(w, r, nil)
			if err != nil {
				return
			}
			defer conn.Close()
			if _, hello, _ := conn.ReadMessage(); fmt.Sprint(r.Host, r.URL, " ", string(hello)) != "shop/feed?a=b subscribe" {
				t.Errorf("got %s%s and %q", r.Host, r.URL, hello)
			}
			_ = conn.WriteMessage(websocket.TextMessage, []byte("news"))
			select {
			case <-end:
			case <-t.Context().Done():
			}
			if code != websocket.CloseAbnormalClosure {
				_ = conn.WriteMessage(websocket.CloseMessage, websocket.FormatCloseMessage(code, "secret"))
			}
		})
		spec := trafficTo(address, cell.WebSocket, 0)
		spec.Clients.Path, spec.Clients.Body = "/feed?a=b", "subscribe"
		r := expectEnd(t, spec, func() { end <- struct{}{} }, want)
		eventually(t, "the next stream", func() bool { return len(emitted[*lines.Stream](r)) > 2 })
		if all := emitted[*lines.Stream](r); all[2].Ending != "" || all[2].Gap != between(all[1].T, all[2].T) {
			t.Errorf("%+v follows %+v", all[2], all[1])
		}
	}
}

func TestAnEventStreamIsJudgedByItsLastChunk(t *testing.T) {
	const head, chunked = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream; charset=utf-8\r\n", "Transfer-Encoding: chunked\r\n\r\n6\r\n:ping\n\r\n"
	for answer, want := range map[string]wanted{
		head + chunked + "0\r\n\r\n": {lines.StreamClosed, "end of the body", ""},
		head + chunked:               {lines.StreamCut, "closed by the server", lines.Reset},
		head + "\r\n:ping\n":         {lines.StreamAnnounced, "a close", ""},
	} {
		address := serveRaw(t, func(_ int, conn net.Conn) {
			if awaitRequest(conn) {
				_, _ = io.WriteString(conn, answer)
			}
		})
		expectEnd(t, trafficTo(address, cell.SSE, 0), func() {}, want)
	}
}

func TestAGapFailsOnlyIfItOutlastsTheTimeout(t *testing.T) {
	var back atomic.Bool
	_, address := serveHTTP(t, func(w http.ResponseWriter, r *http.Request) {
		if !back.Load() {
			http.Error(w, "wait", http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", eventStream)
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	send := newRig(t).lane(trafficTo(address, cell.SSE, 0))
	eventually(t, "the refusal", func() bool { return send(short).Outcome == "503" })
	back.Store(true)
	expect(t, send(long), lines.OK)
}

func TestAnOrdinaryAnswerIsNoStream(t *testing.T) {
	_, address := serveHTTP(t, sayOK)
	for _, protocol := range []cell.Protocol{cell.SSE, cell.WebSocket} {
		send := newRig(t).lane(trafficTo(address, protocol, 0))
		eventually(t, "the refusal", func() bool { return send(short).Outcome == lines.Error })
	}
}

type watchFunc struct {
	healthpb.UnimplementedHealthServer
	watch func(*healthpb.HealthCheckRequest, healthpb.Health_WatchServer) error
}

func (w watchFunc) Watch(r *healthpb.HealthCheckRequest, s healthpb.Health_WatchServer) error {
	return w.watch(r, s)
}

func (watchFunc) Check(_ context.Context, r *healthpb.HealthCheckRequest) (*healthpb.HealthCheckResponse, error) {
	if r.GetService() != "cart" {
		return nil, status.Error(codes.NotFound, "")
	}
	return new(healthpb.HealthCheckResponse), nil
}

func serveWatch(t *testing.T, describe func(*grpc.Server), w watchFunc) (*grpc.Server, wire.Traffic) {
	listener, server := listen(t), grpc.NewServer()
	healthpb.RegisterHealthServer(server, w)
	describe(server)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	spec := trafficTo(listener.Addr().String(), cell.GRPC, 0)
	spec.Clients.GRPCMethod, spec.Clients.Body = "grpc.health.v1.Health/Watch", `{"service": "cart"}`
	return server, spec
}

func reflecting(server *grpc.Server) { reflection.RegisterV1(server) }

func lookedUp(t *testing.T, spec wire.Traffic) wire.Traffic {
	t.Helper()
	found, err := newRig(t).lookUp(t.Context(), wire.MethodQuery{Traffic: spec})
	must(t, err)
	spec.GRPC = &found
	return spec
}

func TestAGRPCStreamIsJudgedByItsStatus(t *testing.T) {
	for name, c := range map[string]struct {
		status error
		stop   func(*grpc.Server)
		want   wanted
	}{
		"OK":          {want: wanted{lines.StreamClosed, "status OK", ""}},
		"Unavailable": {status: status.Error(codes.Unavailable, "secret"), want: wanted{lines.StreamAnnounced, "Unavailable", ""}},
		"Internal":    {status: status.Error(codes.Internal, "secret"), want: wanted{lines.StreamCut, "Internal", "grpc-Internal"}},
		"a hard stop": {stop: (*grpc.Server).Stop, want: wanted{lines.StreamCut, "no status", lines.Reset}},
	} {
		t.Run(name, func(t *testing.T) {
			end := make(chan error, 1)
			server, spec := serveWatch(t, reflecting, watchFunc{watch: func(r *healthpb.HealthCheckRequest, s healthpb.Health_WatchServer) error {
				if r.GetService() != "cart" {
					t.Errorf("the request is %v", r)
				}
				_ = s.Send(new(healthpb.HealthCheckResponse))
				select {
				case err := <-end:
					return err
				case <-s.Context().Done():
					return nil
				}
			}})
			expectEnd(t, lookedUp(t, spec), func() {
				if c.stop != nil {
					c.stop(server)
				} else {
					end <- c.status
				}
			}, c.want)
		})
	}
}

// The server sends no header, and a relay cuts the connection once the GOAWAY has passed.
func TestASilentGRPCStreamThatIsClosedAfterGoAwayWasAnnounced(t *testing.T) {
	arrived := make(chan struct{}, 1)
	server, spec := serveWatch(t, reflecting, watchFunc{watch: func(_ *healthpb.HealthCheckRequest, s healthpb.Health_WatchServer) error {
		arrived <- struct{}{}
		<-s.Context().Done()
		return nil
	}})
	spec = lookedUp(t, spec)
	behind := spec.Address
	spec.Address = serveRaw(t, func(_ int, near net.Conn) {
		far, err := net.Dial("tcp", behind)
		if err != nil {
			return
		}
		defer far.Close()
		go func() { _, _ = io.Copy(far, near) }()
		for seen := new(strings.Builder); !strings.Contains(seen.String(), "graceful_stop"); {
			if _, err := io.CopyN(io.MultiWriter(near, seen), far, 1); err != nil {
				return
			}
		}
	})
	expectEnd(t, spec, func() { <-arrived; go server.GracefulStop() }, wanted{lines.StreamAnnounced, "GOAWAY", ""})
}

func TestAGRPCStreamThatIsRefusedNeverOpens(t *testing.T) {
	_, spec := serveWatch(t, reflecting, watchFunc{watch: func(*healthpb.HealthCheckRequest, healthpb.Health_WatchServer) error {
		return status.Error(codes.Unavailable, "no backend")
	}})
	send := newRig(t).lane(lookedUp(t, spec))
	eventually(t, "the refusal", func() bool { return send(short).Outcome == "grpc-Unavailable" })
}

func TestAMethodIsFoundByReflectionOrInAProtoset(t *testing.T) {
	protoset, err := proto.Marshal(&descriptorpb.FileDescriptorSet{File: []*descriptorpb.FileDescriptorProto{protodesc.ToFileDescriptorProto(healthpb.File_grpc_health_v1_health_proto)}})
	must(t, err)
	mute := func(*grpc.Server) {}
	old := func(s *grpc.Server) {
		grpc_reflection_v1alpha.RegisterServerReflectionServer(s, reflection.NewServer(reflection.ServerOptions{Services: s}))
	}
	echoing := func(s *grpc.Server) {
		s.RegisterService(&grpc.ServiceDesc{ServiceName: "grpc.reflection.v1.ServerReflection", Streams: []grpc.StreamDesc{{
			StreamName: "ServerReflectionInfo",
			Handler: func(_ any, stream grpc.ServerStream) error {
				return status.Errorf(codes.Unauthenticated, "%s has expired", metadata.ValueFromIncomingContext(stream.Context(), "authorization")[0])
			},
		}}}, nil)
	}
	const check, cart = "grpc.health.v1.Health/Check", `{"service": "cart"}`
	for _, c := range []struct {
		describe     func(*grpc.Server)
		protoset     []byte
		method, data string
		problem      string
	}{
		{reflecting, nil, check, cart, ""},
		{old, nil, "grpc.health.v1.Health.Check", cart, ""},
		{mute, protoset, "/" + check, cart, ""},
		{mute, nil, check, cart, "no reflection: give --protoset"},
		{mute, []byte(`syntax = "proto3";`), check, cart, "not a descriptor set"},
		{mute, protoset, "Health/Check", cart, "no service Health"},
		{reflecting, nil, "shop.Cart/List", cart, "does not know shop.Cart"},
		{reflecting, nil, "grpc.health.v1.Health/Chek", cart, "it has Check, List, Watch"},
		{reflecting, nil, check, `{"servise": 1}`, "not the JSON of a grpc.health.v1.HealthCheckRequest"},
		{reflecting, nil, check, `{"servise": "planted"}`, `unknown field "servise"`},
		{reflecting, nil, check, `{"service": planted}`, "invalid value ***"},
		{echoing, nil, check, cart, "*** has expired"},
	} {
		_, spec := serveWatch(t, c.describe, watchFunc{})
		spec.Clients.GRPCMethod, spec.Clients.Body, spec.Clients.Headers = c.method, c.data, []string{"Authorization: Bearer planted"}
		r := newRig(t)
		found, err := r.lookUp(t.Context(), wire.MethodQuery{Traffic: spec, Descriptors: c.protoset})
		if c.problem != "" {
			if !strings.Contains(fmt.Sprint(err), c.problem) || strings.Contains(fmt.Sprint(err), "planted") {
				t.Errorf("%s: got %v, want %q", c.method, err, c.problem)
			}
			continue
		}
		must(t, err)
		spec.GRPC = &found
		expect(t, r.lane(spec)(long), lines.OK)
		if len(emitted[*lines.Stream](r)) > 0 {
			t.Error("a unary call was taken for a stream")
		}
	}
}
