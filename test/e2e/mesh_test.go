//go:build e2e

package e2e

import (
	_ "embed"
	"encoding/base64"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

var (
	//go:embed testdata/mesh/definitions.yaml
	meshDefinitions string
	//go:embed testdata/mesh/standin.yaml
	standInManifest string
	//go:embed testdata/mesh/standin.py
	standInScript []byte
)

func installStandInMesh(t *testing.T) {
	certificate, key, err := cert.GenerateSelfSignedCertKey("istiod.standin-mesh.svc", nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	encode := base64.StdEncoding.EncodeToString
	manifest := meshDefinitions + "---\n" +
		strings.NewReplacer("SCRIPT", encode(standInScript), "CERTIFICATE", encode(certificate), "PRIVATE", encode(key)).Replace(standInManifest)
	t.Cleanup(func() { kubectl(t, manifest, "delete", "--ignore-not-found", "--wait=false", "-f", "-") })
	t.Cleanup(func() {
		kubectl(t, "", "delete", "--ignore-not-found", "-n", "standin-mesh", "deploy/istiod", "ds/ztunnel")
	})
	kubectl(t, manifest, "apply", "--server-side", "-f", "-")
	kubectl(t, "", "rollout", "status", "-n", "standin-mesh", "deploy/istiod", "--timeout=1m")
	// The webhook answers only once the API server's node routes to it.
	kubectl(t, "", "label", "namespace", "standin-mesh", "istio.io/dataplane-mode=ambient")
	eventually(t, time.Minute, func() string {
		out, _ := exec.Command("kubectl", "run", "probe", "-n", "standin-mesh", "--image", serversImage, "--dry-run=server", "-o", "yaml").CombinedOutput()
		if strings.Contains(string(out), "redirection: enabled") {
			return ""
		}
		return "the webhook does not answer: " + string(out)
	})
}

func (w tiers) deployInMesh(t *testing.T, label string) {
	kubectl(t, "", "create", "namespace", w.namespace)
	t.Cleanup(func() { kubectl(t, "", "delete", "namespace", w.namespace, "--wait=false") })
	kubectl(t, "", "label", "namespace", w.namespace, label)
	w.apply(t, 2)
}

func policies(t *testing.T) string {
	return kubectl(t, "", "get", "authorizationpolicies", "-A", "-o", "name")
}

func linesOfKind[L lines.Line](run *record.Run, match func(L) bool) (found []L) {
	for _, line := range run.Lines {
		if typed, is := line.(L); is && typed.Header().T >= run.Start && match(typed) {
			found = append(found, typed)
		}
	}
	return found
}

// The stand-in carries no traffic. So this shows that the lab finds, joins, reads and
// restores a mesh on a real cluster, and nothing of how Istio behaves.
func TestAStandInMesh(t *testing.T) {
	slow(t)
	if refused := lab(t, "fault", "ztunnel-restart").wantStatus(t, 2); !strings.Contains(refused.Stderr, "--mesh ambient") {
		t.Errorf("with no mesh it says %s", refused.Stderr)
	}
	installStandInMesh(t)
	once := func(t *testing.T, mode, command string) (*record.Run, judge.Facts) {
		m := fault(t, append(strings.Fields(command), "--runs", "1", "--rate", "20")...)
		if len(m.Runs) != 1 || m.Header.Cluster.Mesh != mode {
			t.Fatalf("%d runs counted, in the mesh %q\n%s", len(m.Runs), m.Header.Cluster.Mesh, m.Stdout)
		}
		return m.Runs[0], m.Verdict.Checks[0].Facts
	}

	t.Run("a deletion reaches each client's sidecar", func(t *testing.T) {
		run, facts := once(t, "sidecar", "pod-deletion --mesh sidecar")
		for _, client := range run.Clients {
			dropped := linesOfKind(run, func(l *lines.Hosts) bool { return l.Pod == client.Pod && len(l.Backends) == 1 })
			logged := linesOfKind(run, func(l *lines.Access) bool { return l.Pod == client.Pod && l.Attempts == 2 })
			if dropped == nil || logged == nil || facts.Propagation[client.Node] == nil {
				t.Errorf("%s: %d drops, %d log lines, propagation %v", client.Pod, len(dropped), len(logged), facts.Propagation)
			}
		}
	})

	t.Run("the clients follow a user's workload into the mesh", func(t *testing.T) {
		w := tiers{namespace: "standin-tiers", kind: "Deployment"}
		w.deployInMesh(t, "istio-injection=enabled")
		_, facts := once(t, "sidecar", "authorization-policy deploy/front --account unused --duration 1s -n "+w.namespace)
		for _, updates := range []map[string]*judge.Delay{facts.Updates, facts.HealUpdates} {
			if len(updates) != 2 || slices.Contains(slices.Collect(maps.Values(updates)), nil) {
				t.Errorf("the replicas' updates are %v", updates)
			}
		}
		if left := policies(t); left != "" {
			t.Errorf("it left %s", left)
		}
	})

	t.Run("a policy reaches ztunnel", func(t *testing.T) {
		once(t, "ambient", "authorization-policy --account unused --duration 1s")
	})

	t.Run("ztunnel is restarted and put back", func(t *testing.T) {
		template := func() string {
			return kubectl(t, "", "get", "ds/ztunnel", "-n", "standin-mesh", "--show-managed-fields", "-o", "jsonpath={.spec.template} {.metadata.managedFields[*].manager}")
		}
		before := template()
		run, _ := once(t, "ambient", "ztunnel-restart --deadline 2s --protocol http1")
		deleted := map[string]bool{}
		for _, line := range linesOfKind(run, func(l *lines.ZtunnelPod) bool { return l.Deleting }) {
			deleted[line.Node] = true
		}
		generation := kubectl(t, "", "get", "ds/ztunnel", "-n", "standin-mesh", "-o", "jsonpath={.metadata.generation}")
		if after := template(); len(deleted) != len(run.Clients) || generation != "3" || after != before {
			t.Errorf("deleted on %v; generation %s is\n%s\nafter\n%s", deleted, generation, after, before)
		}
	})

	t.Run("certificates are seen to be renewed", func(t *testing.T) {
		run, _ := once(t, "ambient", "certificate-expiry")
		if linesOfKind(run, func(l *lines.Evidence) bool { return l.Detail == "3 certificates expired and were renewed" }) == nil {
			t.Errorf("the evidence is %v", linesOfKind(run, func(*lines.Evidence) bool { return true }))
		}
	})
}
