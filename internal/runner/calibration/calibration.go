// Package calibration keeps a cluster's measured propagation in the cluster
// itself, so that it goes when the cluster does and every user finds it.
package calibration

import (
	"context"
	"encoding/json"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kube"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/labparts"
	"github.com/kubectl-lab/kubectl-lab/internal/predict"
)

const (
	configMap = "calibration"
	key       = "v1.json"
)

// Load returns the cluster's calibration, or nil if it has none.
func Load(ctx context.Context, client kubernetes.Interface) (*predict.Calibration, error) {
	stored, err := client.CoreV1().ConfigMaps(labparts.Namespace).Get(ctx, configMap, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading the calibration: %w", err)
	}
	var c predict.Calibration
	if err := json.Unmarshal([]byte(stored.Data[key]), &c); err != nil {
		return nil, fmt.Errorf("the stored calibration is damaged (%w): remove it with `kubectl lab calibrate --forget`", err)
	}
	return &c, nil
}

// Save replaces the cluster's calibration. The lab's namespace must exist.
func Save(ctx context.Context, client kubernetes.Interface, c predict.Calibration) error {
	text, err := json.Marshal(c)
	if err != nil {
		return err
	}
	stored := applycorev1.ConfigMap(configMap, labparts.Namespace).WithData(map[string]string{key: string(text)})
	_, err = client.CoreV1().ConfigMaps(labparts.Namespace).Apply(ctx, stored, metav1.ApplyOptions{FieldManager: kube.FieldManager, Force: true})
	if err != nil {
		return fmt.Errorf("storing the calibration: %w", err)
	}
	return nil
}

// Forget removes the cluster's calibration, if it has one.
func Forget(ctx context.Context, client kubernetes.Interface) error {
	err := client.CoreV1().ConfigMaps(labparts.Namespace).Delete(ctx, configMap, metav1.DeleteOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("removing the calibration: %w", err)
	}
	return nil
}
