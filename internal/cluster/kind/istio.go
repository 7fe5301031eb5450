package kind

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/download"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/mesh"
)

// istioctl holds the charts of its own version, which name the images by that version's tag.
var istioctl = download.File{
	Title: "istioctl 1.31.3", Variable: "KUBECTL_LAB_ISTIOCTL",
	URL: "https://github.com/istio/istio/releases/download/1.31.3/istioctl-1.31.3-" + strings.Replace(platform, "darwin", "osx", 1) + ".tar.gz",
	SHA256: map[string]string{
		"linux-amd64":  "382c3004ce2e9c5ed3064b092ae0da7f6bbe30c766a1be282f45725add004860",
		"linux-arm64":  "7476801623dbb900073cb1dba6a23b6a15c564b7e92b208aed36829315fefff1",
		"darwin-arm64": "881c3b443d9e458e8f19feed6ffa187dcfcb03dc032cb56068f7d1d0cd976c82",
	}[platform],
}

var istioProfiles = map[string]string{mesh.Sidecar: "minimal", mesh.Ambient: "ambient"}

// The log format adds the attempts and the gRPC status to Istio's own fields, and leaves out
// paths and headers. istiod runs where no fault of a node hits it, and the requests fit a laptop.
const istioSettings = `apiVersion: install.istio.io/v1alpha1
kind: IstioOperator
spec:
  profile: %s
  meshConfig:
    accessLogEncoding: JSON
    accessLogFormat: '%s'
  values:
    pilot:
      autoscaleEnabled: false
      nodeSelector: {node-role.kubernetes.io/control-plane: ""}
      tolerations: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
      resources: {requests: {cpu: 100m, memory: 256Mi}}
    global:
      proxy:
        resources: {requests: {cpu: 20m, memory: 64Mi}}
`

const ztunnelSettings = `    ztunnel:
      resources: {requests: {cpu: 50m, memory: 64Mi}}
`

const accessLogFormat = `{"start_time": "%START_TIME%", "duration": "%DURATION%", "response_code": "%RESPONSE_CODE%", ` +
	`"response_flags": "%RESPONSE_FLAGS%", "response_code_details": "%RESPONSE_CODE_DETAILS%", "grpc_status": "%GRPC_STATUS_NUMBER%", ` +
	`"upstream_request_attempt_count": "%UPSTREAM_REQUEST_ATTEMPT_COUNT%", "upstream_host": "%UPSTREAM_HOST%", ` +
	`"upstream_cluster": "%UPSTREAM_CLUSTER_RAW%", "downstream_remote_address": "%DOWNSTREAM_REMOTE_ADDRESS%"}`

func (w workshop) istio(ctx context.Context, spec Spec) (addOn, error) {
	program, err := w.cache.Program(ctx, istioctl, "istioctl", w.dir)
	if err != nil {
		return addOn{}, err
	}
	text := fmt.Sprintf(istioSettings, istioProfiles[spec.Mesh], accessLogFormat)
	if spec.Mesh == mesh.Ambient {
		text += ztunnelSettings
	}
	settings, err := w.write("istio.yaml", text)
	if err != nil {
		return addOn{}, err
	}
	images, err := w.render(ctx, program, "manifest", "generate", "--filename", settings)
	// No manifest has a sidecar. Its image lies beside istiod's, under the same tag.
	if i := slices.IndexFunc(images, func(image string) bool { return strings.Contains(image, "/pilot:") }); i >= 0 {
		images = append(images, strings.Replace(images[i], "/pilot:", "/proxyv2:", 1))
	}
	install := []string{program, "install", "--filename", settings, "--skip-confirmation", "--readiness-timeout", installLimit}
	return addOn{namespace: "istio-system", images: images, install: install}, err
}
