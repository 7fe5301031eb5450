//go:build e2e

package clusters

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kind"
)

// standInIstioctl names an image when it is asked for manifests, and fails to install.
func standInIstioctl(t *testing.T, image string) {
	path := filepath.Join(t.TempDir(), "istioctl")
	script := "#!/bin/sh\nif [ $1 = install ]; then echo 'istiod never became ready' >&2; exit 1; fi\necho '  image: " + image + "'\n"
	if err := os.WriteFile(path, []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("KUBECTL_LAB_ISTIOCTL", path)
}

func TestUpWithNoRegistryMakesNoCluster(t *testing.T) {
	kubeconfig := prepare(t)
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	refuser := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	defer refuser.Close()
	t.Setenv("HTTPS_PROXY", refuser.URL)
	t.Setenv("NO_PROXY", "localhost")
	image := refuser.Listener.Addr().String() + "/istio/pilot:1"
	for _, want := range []string{"download istioctl", "pull " + image} {
		_, said := lab(t, 2, "up", "--name", name, "--mesh", "sidecar")
		if t.Log(said); !strings.Contains(said, want) || !strings.Contains(said, "no cluster was made") || strings.Contains(said, "Creating") {
			t.Errorf("want %q, and no attempt to create", want)
		}
		wantGone(t, kubeconfig)
		standInIstioctl(t, image)
	}
}

func TestAFailedInstallLeavesNoCluster(t *testing.T) {
	slow(t)
	kubeconfig := prepare(t)
	// An image made of an empty archive needs no registry.
	const image = "localhost/lab-e2e/addon:1"
	engine, err := kind.DetectEngine(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	build := exec.Command(string(engine), "import", "-", image)
	build.Stdin = bytes.NewReader(make([]byte, 1024))
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	t.Cleanup(func() { _ = exec.Command(string(engine), "rmi", image).Run() })
	standInIstioctl(t, image)
	_, said := lab(t, 2, "up", "--name", name, "--workers", "0", "--mesh", "sidecar")
	for _, want := range []string{"istiod never became ready", "Namespace istio-system has 0 pods", "Removing the unfinished cluster"} {
		if !strings.Contains(said, want) {
			t.Errorf("%q is missing from\n%s", want, said)
		}
	}
	wantGone(t, kubeconfig)
}
