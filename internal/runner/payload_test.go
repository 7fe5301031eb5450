package runner

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/mix"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/requestfile"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// withRequests gives the shop a Secret, and returns a cell that sends the requests of a file.
func (s *sim) withRequests(text string) cell.Cell {
	s.store("secrets", &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: shopName, Name: "api"}, Data: map[string][]byte{"token": []byte("planted-key\n")}})
	c := shopCell("pod-deletion", 1)
	c.Spec.Clients.Requests = filepath.Join(s.t.TempDir(), "shop.http")
	must(os.WriteFile(c.Spec.Clients.Requests, []byte(text), 0o600))
	return c
}

// tryMix is a server that takes only the Secret's key.
func tryMix(traffic wire.Traffic) (failed []wire.Failed) {
	for i, r := range traffic.Mix {
		if len(r.Headers) != 1 || string(new(mix.Filler).Fill(r.Headers[0].Value)) != "planted-key" {
			failed = append(failed, wire.Failed{Request: i, Answer: wire.Answer{Outcome: "status-401"}})
		}
	}
	return failed
}

func TestASecretReachesTheClientsAndNoRecord(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSim(t, 1, sound)
		c := s.withRequests("POST /orders?planted-query\n\nplanted-body")
		c.Spec.Clients.Headers = []string{"X-Key: {{$secret api token}}"}
		result, err := s.run(t.Context(), c)
		if err != nil {
			t.Fatal(err, "\n", s.transcript())
		}
		data, err := os.ReadFile(result.File)
		if err != nil || strings.Contains(string(data)+s.transcript(), "planted") {
			t.Errorf("%v: a secret is in %.2000s\n%s", err, data, s.transcript())
		}
		if h := result.Header; h.Mix == nil || h.Mix.Requests[0].Name != "POST /orders" || h.Cell.Spec.Clients.Headers[0] != c.Spec.Clients.Headers[0] {
			t.Errorf("the header has %+v and %q", h.Mix, h.Cell.Spec.Clients.Headers)
		}
	})
}

func TestTheControlNamesARequestAndItsLine(t *testing.T) {
	const good = "GET /a\nX-Key: {{$secret api token}}\n"
	for text, want := range map[string]string{
		good + "### the rare one\nPUT /b\nX-Key: planted-stale": `"the rare one" (shop.http:4) gave status-401` + "\nCheck its token",
		good + "X-Other: {{$secret api tokn}}":                  `shop.http:3: the Secret api has no key "tokn": it has ["token"]`,
		good + "X-Other: {{$secret other/api token}}":           `shop.http:3: namespace other has no Secret "api"`,
	} {
		synctest.Test(t, func(t *testing.T) {
			s := newSim(t, 1, sound)
			c := s.withRequests(text)
			_, err := s.run(t.Context(), c)
			if want := strings.Replace(want, "shop.http", c.Spec.Clients.Requests, 1); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "planted") {
				t.Errorf("got %v, want %q", err, want)
			}
		})
	}
}

func TestARequestThatFailsOnlyAtTimesIsNamedToo(t *testing.T) {
	sent := []lines.Request{{Name: "a", Outcome: lines.OK}, {Name: "b", Outcome: "status-409"}, {Name: "a", Outcome: lines.OK}}
	if got, want := failedAmong(assessControl(sent, 0).byName, []mix.Request{{Name: "a"}, {Name: "b", Line: 7}}, "f"), `, 1 of them "b" (f:7)`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestASidecarGetsNoHostFromAFile(t *testing.T) {
	m := mix.Mix{Host: "shop.example.com", Requests: []mix.Request{{}, {Host: "pay.example.com"}}}
	s := &stage{payload: requestfile.Payload{File: requestfile.File{Mix: m}}}
	for sidecars, want := range map[bool]string{false: "shop.example.com pay.example.com", true: " "} {
		s.course.sidecars = sidecars
		if got := s.fileHost() + " " + s.laden(wire.Traffic{}).Mix[1].Host; got != want {
			t.Errorf("with sidecars %v the hosts are %q", sidecars, got)
		}
	}
}
