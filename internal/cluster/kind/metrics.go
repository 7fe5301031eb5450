package kind

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/yaml"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kube"
)

// The metrics-server that Up installs.
const (
	MetricsVersion = "v0.8.1"
	MetricsImage   = "registry.k8s.io/metrics-server/metrics-server:" + MetricsVersion
)

//go:embed metrics-server.yaml
var metricsManifests string

var errNoMetrics = errors.New("the cluster has none")

// CheckMetrics returns nil if the cluster serves the resource metrics API, and else a clause that says what it does.
func CheckMetrics(ctx context.Context, client kubernetes.Interface) error {
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	err := client.Discovery().RESTClient().Get().AbsPath("/apis/metrics.k8s.io/v1beta1/nodes").MaxRetries(0).Do(ctx).Error()
	switch {
	case apierrors.IsNotFound(err):
		return errNoMetrics
	case err != nil:
		return fmt.Errorf("the cluster's metrics API does not answer (%w)", err)
	}
	return nil
}

// pullMetrics makes sure that the engine has the image.
func (m Manager) pullMetrics(ctx context.Context, engine Engine) error {
	if _, err := m.pullAndTag(ctx, engine, MetricsImage); err != nil && ctx.Err() == nil {
		return fmt.Errorf("%w metrics-server: %w", ErrUnavailable, err)
	}
	return context.Cause(ctx)
}

// addMetrics installs metrics-server and waits for it. If the cluster has a metrics API, it only waits.
func (m Manager) addMetrics(ctx context.Context, engine Engine, client kubernetes.Interface) error {
	if errors.Is(CheckMetrics(ctx, client), errNoMetrics) {
		if err := m.pullMetrics(ctx, engine); err != nil {
			return err
		}
		m.Progress("Installing metrics-server")
		if err := installMetrics(ctx, client); err != nil {
			return fmt.Errorf("install metrics-server: %w", err)
		}
	}
	err := kube.Await(ctx, readyLimit, func(ctx context.Context) (string, error) {
		if err := CheckMetrics(ctx, client); err != nil {
			return err.Error(), nil
		}
		return "", nil
	})
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("wait for the metrics API: %w\n%s", err, autopsy(ctx, client, metav1.NamespaceSystem))
	}
	return err
}

func installMetrics(ctx context.Context, client kubernetes.Interface) error {
	if err := loadAll(ctx, client, []string{MetricsImage}); err != nil {
		return err
	}
	for document := range strings.SplitSeq(strings.ReplaceAll(metricsManifests, "IMAGE", MetricsImage), "\n---\n") {
		var object unstructured.Unstructured
		if err := yaml.Unmarshal([]byte(document), &object); err != nil {
			return err
		}
		if err := (&kube.Cluster{Client: client}).Apply(ctx, &object); err != nil {
			return err
		}
	}
	return nil
}
