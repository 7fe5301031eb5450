package client

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

type healthFunc struct {
	healthpb.UnimplementedHealthServer
	check func(context.Context) error
}

func (h healthFunc) Check(ctx context.Context, _ *healthpb.HealthCheckRequest) (*healthpb.HealthCheckResponse, error) {
	return new(healthpb.HealthCheckResponse), h.check(ctx)
}

func serveGRPC(t testing.TB, check func(context.Context) error) (*grpc.Server, string) {
	listener, server := listen(t), grpc.NewServer()
	healthpb.RegisterHealthServer(server, healthFunc{check: check})
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return server, listener.Addr().String()
}

func TestGRPCStatusesStayApart(t *testing.T) {
	for code, want := range map[codes.Code]lines.Outcome{
		codes.OK: lines.OK, codes.Unavailable: "grpc-Unavailable", codes.PermissionDenied: lines.Denied,
		codes.DeadlineExceeded: "grpc-DeadlineExceeded",
	} {
		_, address := serveGRPC(t, func(ctx context.Context) error {
			_ = grpc.SetHeader(ctx, metadata.Pairs("x-pod", metadata.ValueFromIncomingContext(ctx, "name")[0]))
			return status.Error(code, "secret")
		})
		spec := trafficTo(address, cell.GRPC, 0)
		spec.BuiltIn, spec.Clients.Headers = true, []string{"Name: pod-a"}
		send := newRig(t).lane(spec)
		first, second := send(long), send(long)
		expect(t, second, want)
		if first.Reused || !second.Reused || second.Backend != "pod-a" || second.Error != "" {
			t.Errorf("got %+v and %+v", first.Request, second.Request)
		}
	}
}

func TestGRPCTellsABrokenConnectionFromAStatus(t *testing.T) {
	arrived := make(chan struct{}, 1)
	server, address := serveGRPC(t, func(ctx context.Context) error {
		arrived <- struct{}{}
		<-ctx.Done()
		return ctx.Err()
	})
	r := newRig(t)
	send := r.lane(trafficTo(address, cell.GRPC, 0))
	go func() {
		<-arrived
		server.Stop()
	}()
	expect(t, send(long), lines.Reset)
	r.awaitCloses(1)
	expect(t, send(long), lines.Refused)
	if c := send(long); c.Outcome != lines.Refused || !strings.Contains(c.Error, "backing off") {
		t.Errorf("got %+v", c.Request)
	}
}

func TestGRPCTimesOut(t *testing.T) {
	_, address := serveGRPC(t, func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() })
	expect(t, newRig(t).lane(trafficTo(address, cell.GRPC, 0))(short), lines.Timeout)
}

func TestGRPCNamesAProxysHTTPStatus(t *testing.T) {
	spec := trafficTo(serveTLS(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/shop.Cart/List" {
			http.Error(w, "secret", http.StatusBadGateway)
		}
	}, true), cell.GRPC, 0)
	spec.Clients.TLS, spec.Clients.Path = true, "/shop.Cart/List"
	expect(t, newRig(t).lane(spec)(long), "status-502")
}
