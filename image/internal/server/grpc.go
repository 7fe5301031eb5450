package server

import (
	"context"
	"net/http"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	grpcstatus "google.golang.org/grpc/status"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

type grpcFrontend struct {
	*grpc.Server
	app *app
}

func (a *app) grpcFrontends() (traffic, probes frontend) {
	calls, kubelet := grpc.NewServer(), grpc.NewServer()
	healthpb.RegisterHealthServer(calls, callService{app: a})
	healthpb.RegisterHealthServer(kubelet, probeService{app: a})
	return grpcFrontend{calls, a}, grpcFrontend{kubelet, a}
}

func (f grpcFrontend) drain(ctx context.Context) {
	f.app.emit(&lines.Stopping{Head: stamp(), Pod: f.app.pod})
	defer context.AfterFunc(ctx, f.Stop)()
	f.GracefulStop()
}

func (f grpcFrontend) abort() { f.Stop() }

// callService makes Health/Check the unit of work, since any client can call it.
type callService struct {
	healthpb.UnimplementedHealthServer
	app *app
}

func (s callService) Check(ctx context.Context, _ *healthpb.HealthCheckRequest) (*healthpb.HealthCheckResponse, error) {
	if err := grpc.SetHeader(ctx, metadata.Pairs(wire.PodHeader, s.app.pod)); err != nil {
		return nil, err
	}
	if !s.app.serve(ctx) {
		return nil, grpcstatus.Error(codes.Unavailable, "the server cannot serve")
	}
	return &healthpb.HealthCheckResponse{Status: healthpb.HealthCheckResponse_SERVING}, nil
}

// probeService answers the kubelet's native gRPC probes, whose service names the probe.
type probeService struct {
	healthpb.UnimplementedHealthServer
	app *app
}

func (s probeService) Check(_ context.Context, request *healthpb.HealthCheckRequest) (*healthpb.HealthCheckResponse, error) {
	switch s.app.probe(request.GetService()) {
	case http.StatusOK:
		return &healthpb.HealthCheckResponse{Status: healthpb.HealthCheckResponse_SERVING}, nil
	case http.StatusNotFound:
		return nil, grpcstatus.Error(codes.NotFound, "the services are startup, readiness and liveness")
	default:
		return &healthpb.HealthCheckResponse{Status: healthpb.HealthCheckResponse_NOT_SERVING}, nil
	}
}
