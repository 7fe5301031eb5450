// Command streamer is a user's server with streams, for the cluster tests: WebSocket
// and server-sent events on port 8080, and gRPC's health service on 9090, and on 9091 without reflection.
//
// Its argument says what it does at SIGTERM. "close" ends each stream in good order,
// "exit" exits at once, and "wait" stops gracefully without telling its streams.
package main

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/gorilla/websocket"
	"google.golang.org/grpc"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"
)

type server struct {
	healthpb.UnimplementedHealthServer
	closing context.Context
	// sockets counts the WebSockets, which http.Server has let go of.
	sockets sync.WaitGroup
}

func main() {
	stopping, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	s := &server{closing: context.Background()}
	if os.Args[1] == "close" {
		s.closing = stopping
	}
	http.HandleFunc("/socket", s.socket)
	http.HandleFunc("/events", s.events)
	web, rpc, mute := new(http.Server), grpc.NewServer(), grpc.NewServer()
	healthpb.RegisterHealthServer(rpc, s)
	healthpb.RegisterHealthServer(mute, s)
	reflection.Register(rpc)
	go rpc.Serve(listen(":9090"))  //nolint:errcheck // it ends with the stop
	go mute.Serve(listen(":9091")) //nolint:errcheck // as above
	go web.Serve(listen(":8080"))  //nolint:errcheck // as above

	<-stopping.Done()
	if os.Args[1] != "exit" {
		_ = web.Shutdown(context.Background())
		rpc.GracefulStop()
		mute.GracefulStop()
		s.sockets.Wait()
	}
}

func listen(address string) net.Listener {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		log.Fatal(err)
	}
	return listener
}

func (s *server) await(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-s.closing.Done():
	}
}

func (s *server) socket(w http.ResponseWriter, r *http.Request) {
	s.sockets.Add(1)
	defer s.sockets.Done()
	conn, err := new(websocket.Upgrader).Upgrade(w, r, nil)
	if err != nil {
		return
	}
	defer conn.Close()
	defer context.AfterFunc(s.closing, func() {
		_ = conn.WriteMessage(websocket.CloseMessage, websocket.FormatCloseMessage(websocket.CloseGoingAway, ""))
	})()
	for err == nil {
		_, _, err = conn.ReadMessage()
	}
}

func (s *server) events(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	_, _ = io.WriteString(w, "data: hello\n\n")
	_ = http.NewResponseController(w).Flush()
	s.await(r.Context())
}

func (s *server) Check(context.Context, *healthpb.HealthCheckRequest) (*healthpb.HealthCheckResponse, error) {
	return new(healthpb.HealthCheckResponse), nil
}

func (s *server) Watch(_ *healthpb.HealthCheckRequest, stream healthpb.Health_WatchServer) error {
	if err := stream.Send(new(healthpb.HealthCheckResponse)); err != nil {
		return err
	}
	s.await(stream.Context())
	return nil
}
