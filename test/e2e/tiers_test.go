//go:build e2e

package e2e

import (
	"context"
	"crypto/rand"
	_ "embed"
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

//go:embed testdata/tiers.yaml
var tiersManifest string

// tiers is a user's workload with a dependency, in a namespace of its own.
type tiers struct{ namespace, kind string }

func deployTiers(t *testing.T, kind string) tiers {
	t.Helper()
	w := tiers{namespace: "tiers-" + strings.ToLower(rand.Text()[:5]), kind: kind}
	kubectl(t, "", "create", "namespace", w.namespace)
	t.Cleanup(func() {
		_ = kube.CoreV1().Namespaces().Delete(context.Background(), w.namespace, metav1.DeleteOptions{})
		// Pods that end later would be noise in the next test.
		kubectl(t, "", "wait", "-n", w.namespace, "--for=delete", "pods", "--all", "--timeout=1m")
	})
	w.apply(t, 2)
	w.awaitReady(t)
	return w
}

// apply is a server-side apply, as Helm's is. It fails on a conflict.
func (w tiers) apply(t *testing.T, replicas int) {
	t.Helper()
	count := fmt.Sprintf("replicas: %d", replicas)
	if w.kind == "DaemonSet" {
		count = ""
	}
	manifest := strings.NewReplacer("KIND", w.kind, "REPLICAS", count).Replace(tiersManifest)
	kubectl(t, manifest, "apply", "-n", w.namespace, "--server-side", "--field-manager=helm", "-f", "-")
}

func (w tiers) front() string { return strings.ToLower(w.kind) + "/front" }

func (w tiers) awaitReady(t *testing.T) {
	t.Helper()
	for _, ref := range []string{"deployment/back", w.front()} {
		kubectl(t, "", "rollout", "status", "-n", w.namespace, ref, "--timeout=2m")
	}
	eventually(t, time.Minute, func() string {
		return kubectl(t, "", "get", "pods", "-n", w.namespace, "-o", "jsonpath={.items[?(@.metadata.deletionTimestamp)].metadata.name}")
	})
}

// args completes "KIND FLAGS..." for one run on the front tier.
func (w tiers) args(command string) []string {
	return append(strings.Fields(command), w.front(), "-n", w.namespace, "--runs", "1", "--rate", "20")
}
