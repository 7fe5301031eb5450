package perform

import (
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/observed"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

func TestInAnAmbientMeshRulesAgainstTheClientsTouchOnlyTunnels(t *testing.T) {
	for _, test := range []struct {
		mode, of string
		port     uint16
	}{{"ambient", "replicas", 15008}, {"ambient", "dependency", 0}, {"sidecar", "replicas", 0}, {"", "replicas", 0}} {
		inBubble(t, func(t *testing.T, s *stage) {
			s.Mesh.Mode = test.mode
			strike(t, s.cast(faults.Spec{Kind: "blackhole", Of: test.of}))
			expect(t, test.mode+" "+test.of, s.orders["w1"][0].Port, test.port)
		})
	}
}

func TestAPolicyThatOneSidecarNeverTakesLeavesNoEvidence(t *testing.T) {
	inBubble(t, func(t *testing.T, s *stage) {
		s.Mesh.Mode = "sidecar"
		run := s.cast(faults.Spec{Kind: "authorization-policy"})
		s.View.Apply(&lines.ListenerUpdates{Pod: "shop-a", Count: 4}, &lines.ListenerUpdates{Pod: "shop-b", Count: 2})
		s.View.Read(func(state *observed.State) { run.noteUpdates(state) })
		for _, step := range []struct {
			update  lines.ListenerUpdates
			missing bool
		}{{lines.ListenerUpdates{Pod: "shop-a", Count: 5}, true}, {lines.ListenerUpdates{Pod: "shop-b", Count: 3}, false}} {
			s.View.Apply(&step.update)
			if got, err := run.awaitPolicy(t.Context(), faults.Step{}); err != nil || got.missing != step.missing || strings.Contains(got.detail, "shop-b") != step.missing {
				t.Errorf("after %+v: got %+v, %v", step.update, got, err)
			}
		}
	})
}

func TestCertificatesMustExpireAndBeRenewed(t *testing.T) {
	held := func(expires ...float64) map[string][]wire.Certificate {
		certificates := map[string][]wire.Certificate{}
		for _, stamp := range expires {
			certificates["w1"] = append(certificates["w1"], wire.Certificate{Identity: "lab", Expires: stamp})
		}
		return certificates
	}
	for _, test := range []struct {
		before, after map[string][]wire.Certificate
		want          string
	}{
		{held(900), held(5000), "1 certificates expired and were renewed"},
		{held(9000), held(9000), "valid for 8 s more"},
		{held(900), held(900), "was not renewed"},
		{held(900), held(), "was not renewed"},
		{held(), held(5000), "0 certificates"},
	} {
		if detail, missing := renewals(test.before, test.after, 1000); !strings.Contains(detail, test.want) || missing == strings.HasPrefix(test.want, "1 ") {
			t.Errorf("got %q, %t; want %q", detail, missing, test.want)
		}
	}
}
