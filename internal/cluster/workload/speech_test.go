package workload

import (
	"fmt"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

func TestAnyWorkloadBehindAnEntryResolvesAndSaysWhatItSpeaks(t *testing.T) {
	for _, c := range []struct{ container, clusterIP, ports, want string }{
		{"image: shop", "10.96.0.1", "{port: 80, targetPort: 8080}", "8080  false"},
		{"image: redis-counter", "10.96.0.1", "{port: 80, targetPort: 8080}", "8080  false"},
		{"image: shop, readinessProbe: {httpGet: {port: 8080, scheme: HTTPS}}", "None", "{port: 80, targetPort: 8080}", "8080 http1 true"},
		{"image: shop", "10.96.0.1", "{name: grpc-api, port: 80, targetPort: 8080}", "8080 grpc false"},
		{"image: shop", "10.96.0.1", "{appProtocol: kubernetes.io/h2c, port: 80, targetPort: 8080}", "8080 h2c false"},
		{"image: shop", "10.96.0.1", "{appProtocol: tcp, port: 80, targetPort: 8080}", "8080 tcp false"},
		{"image: 'library/redis:7'", "None", "{port: 7000, targetPort: 7000}", "7000 tcp false"},
		{"image: tools, command: [/usr/bin/redis-server]", "None", "{port: 7000, targetPort: 7000}", "7000 tcp false"},
		{"image: db", "None", "{name: metrics, port: 9187, targetPort: 9187}, {name: main, port: 5432, targetPort: 5432}", "5432 tcp false"},
		{"image: dns, readinessProbe: {httpGet: {port: 8181}}", "10.96.0.10", "{name: a, port: 53, protocol: UDP}, {name: b, port: 53, targetPort: 53}, {name: metrics, port: 9153, targetPort: 9153}", "53 tcp false"},
		{"image: shop, ports: [{name: web, containerPort: 3000}]", "", "", "3000 http1 false"},
	} {
		manifests := []string{fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: a, namespace: prod}, spec: {selector: {matchLabels: {app: a}},
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: app, %s}]}}}}`, c.container)}
		if c.ports != "" {
			manifests = append(manifests, serviceYAML("a", c.clusterIP, "{app: a}", c.ports))
		}
		w, err := Resolve(t.Context(), clusterOf(t, manifests...), "prod", cell.Workload{Ref: "deploy/a", Via: "svc/front"})
		if err != nil {
			t.Errorf("%+v: %v", c, err)
			continue
		}
		if protocol, tls := w.Speaks(); fmt.Sprintf("%d %s %t", w.TargetPort(), protocol, tls) != c.want {
			t.Errorf("%+v: got %d %s %t", c, w.TargetPort(), protocol, tls)
		}
	}
}
