//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// deployStreamer starts the program in streamer/, which "hack/setup streamer" makes an image of.
func deployStreamer(t *testing.T, namespace, atSIGTERM string) {
	t.Helper()
	kubectl(t, fmt.Sprintf(`
{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s}, spec: {replicas: 2, selector: {matchLabels: {app: %[1]s}},
  template: {metadata: {labels: {app: %[1]s}}, spec: {terminationGracePeriodSeconds: 5, containers: [{name: app, image: "lab-streamer:test",
    command: [/streamer, %[1]s], lifecycle: {preStop: {sleep: {seconds: 2}}}, readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}}]}}}}
---
{apiVersion: v1, kind: Service, metadata: {name: %[1]s}, spec: {selector: {app: %[1]s}, ports: [{name: http, port: 8080}, {name: grpc, port: 9090}, {name: grpc-mute, port: 9091}]}}
`, atSIGTERM), "apply", "-n", namespace, "-f", "-")
}

func healthProtoset(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "health.protoset")
	data, err := proto.Marshal(&descriptorpb.FileDescriptorSet{File: []*descriptorpb.FileDescriptorProto{protodesc.ToFileDescriptorProto(healthpb.File_grpc_health_v1_health_proto)}})
	if err := errors.Join(err, os.WriteFile(path, data, 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestStreams(t *testing.T) {
	slow(t)
	lab(t, "load", "lab-streamer:test").wantStatus(t, 0)
	namespace := ownNamespace(t, "streams")
	kubectl(t, "", "create", "namespace", namespace)
	for _, atSIGTERM := range []string{"close", "exit", "wait"} {
		deployStreamer(t, namespace, atSIGTERM)
	}
	kubectl(t, "", "apply", "-n", namespace, "-f", testdata(t, "stream-proxy.yaml"))
	kubectl(t, "", "rollout", "status", "-n", namespace, "deploy/proxy", "--timeout=1m")
	clients := map[string]string{
		"websocket": "--port http --protocol websocket --path /socket --data hello",
		"sse":       "--port http --protocol sse --path /events",
		"grpc":      `--port grpc --grpc-method grpc.health.v1.Health/Watch --data {"service":"shop"}`,
		"unary":     "--port grpc --grpc-method grpc.health.v1.Health/Check",
		"both-ways": `--port grpc --grpc-method grpc.reflection.v1.ServerReflection/ServerReflectionInfo --data {"listServices":""}`,
		"protoset":  "--port grpc-mute --grpc-method grpc.health.v1.Health/Watch --protoset " + healthProtoset(t),
	}
	for name, port := range map[string]string{"websocket": "8080", "sse": "8080", "grpc": "9090"} {
		clients["proxied-"+name] = clients[name] + " -H Host:SERVER --via svc/proxy:" + port
	}
	for _, c := range []struct{ clients, server, how, cause string }{
		{"websocket", "close", "close 1001", ""},
		{"websocket", "exit", "1006", "stream-cut-at-stop"},
		{"grpc", "close", "status OK", ""},
		{"grpc", "exit", "no status", "stream-cut-at-stop"},
		{"grpc", "wait", "GOAWAY", "streams-held-until-kill"},
		{"sse", "close", "end of the body", ""},
		{"sse", "wait", "closed by the server", "streams-held-until-kill"},
		{"unary", "close", "", ""},
		{"both-ways", "exit", "no status", "stream-cut-at-stop"},
		{"protoset", "close", "status OK", ""},
		{"proxied-websocket", "close", "close 1001", ""},
		{"proxied-websocket", "exit", "1006", "stream-cut-at-stop"},
		{"proxied-sse", "exit", "closed by the server", "stream-cut-at-stop"},
		{"proxied-grpc", "close", "status OK", ""},
		{"proxied-grpc", "exit", "", "stream-cut-at-stop"},
	} {
		t.Run(c.clients+"-"+c.server, func(t *testing.T) {
			m := fault(t, append(strings.Fields("pod-deletion --runs 1 --gate "+strings.ReplaceAll(clients[c.clients], "SERVER", c.server)), "-n", namespace, "deploy/"+c.server)...)
			if c.cause == "" {
				m.wantStatus(t, 0)
			} else if m.wantStatus(t, 1); len(m.Causes) != 1 || m.Causes[0].Name != c.cause {
				t.Errorf("the causes are %+v", m.Causes)
			}
			if c.how == "" {
				return
			}
			streams := record.Of[*lines.Stream](m.Runs[0])
			ended := slices.DeleteFunc(slices.Clone(streams), func(s *lines.Stream) bool { return s.Ending == "" })
			back := slices.DeleteFunc(streams, func(s *lines.Stream) bool { return s.Gap == 0 })
			if len(ended) == 0 || len(back) != len(ended) || c.cause != "" && m.Failures != len(ended) {
				t.Errorf("%d streams ended, %d came back and %d requests failed", len(ended), len(back), m.Failures)
			}
			for _, stream := range ended {
				wantText(t, stream.How, c.how)
			}
		})
	}
}
