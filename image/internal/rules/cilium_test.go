package rules

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kubectl-lab/kubectl-lab/image/internal/nodetest"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

const shopFrontend = `"ip": "10.96.7.7", "port": 80, "protocol": "TCP", "scope": "external"`

// ciliumItem has the backend 10.244.1.N in the Nth state.
func ciliumItem(frontend string, states ...string) string {
	var backends []string
	for i, state := range states {
		backends = append(backends, fmt.Sprintf(`{"ip": "10.244.1.%d", "port": 8080, "protocol": "TCP", "state": %q, "weight": 100}`, i+1, state))
	}
	spec := fmt.Sprintf(`{"id": 7, "frontend-address": {%s}, "backend-addresses": [%s], "flags": {"type": "ClusterIP"}}`, frontend, strings.Join(backends, ","))
	return fmt.Sprintf(`{"spec": %s, "status": {"realized": %[1]s}}`, spec)
}

func TestCiliumsChoiceOfBackends(t *testing.T) {
	other := func(old, replacement string) string {
		return ciliumItem(strings.Replace(shopFrontend, old, replacement, 1), "active")
	}
	for name, c := range map[string]struct {
		items string
		want  []int
	}{
		"active before terminating": {ciliumItem(shopFrontend, "terminating", "active", "", "quarantined"), []int{2, 3}},
		"terminating as a fallback": {ciliumItem(shopFrontend, "terminating-not-serving", "terminating", "maintenance"), []int{2}},
		"never the other states":    {ciliumItem(shopFrontend, "terminating-not-serving", "quarantined", "maintenance", "new"), nil},
		"no services":               {"", nil},
		"any protocol":              {other("TCP", "any"), []int{1}},
		"no scope":                  {other("external", ""), []int{1}},
		"a cluster mesh's backend":  {strings.ReplaceAll(other("", ""), "10.244.1.1", "10.244.1.1@2"), []int{1}},
		"other frontends":           {strings.Join([]string{other("TCP", "UDP"), other("external", "internal"), other("80", "81"), other("7.7", "7.8")}, ","), nil},
	} {
		services, _ := ciliumServices([]byte("[" + c.items + "]"))
		got, err := ciliumBackends(services, shop)
		if services == nil || err != nil || fmt.Sprint(got) != fmt.Sprint(pods(shop, c.want...)) {
			t.Errorf("%s: got %v, %v; want the pods %v", name, got, err, c.want)
		}
	}
}

func TestCiliumsTroubleIsNoEmptyService(t *testing.T) {
	says := func(reply string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, reply) }
	}
	healthy := says("[" + ciliumItem(shopFrontend, "active") + "]")
	var handler atomic.Pointer[http.HandlerFunc]
	handler.Store(&healthy)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/service", func(w http.ResponseWriter, r *http.Request) { (*handler.Load())(w, r) })

	socket := filepath.Join(t.TempDir(), "c")
	plane := ciliumAt(socket, time.Second)
	if present, err := plane.present(); present || err != nil {
		t.Errorf("without a socket: present = %v, %v", present, err)
	}
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	server := &http.Server{Handler: mux}
	go func() { _ = server.Serve(listener) }()
	defer server.Close()
	if present, err := plane.present(); !present {
		t.Fatalf("not present: %v", err)
	}
	var got nodetest.Lines
	if err := plane.follow(t.Context(), reporters{{node: "worker", service: shop, emit: got.Emit}}); err != nil {
		t.Fatal(err)
	}

	for want, trouble := range map[string]http.HandlerFunc{
		"cannot unmarshal object": says(`{"message": "busy"}`),
		"it is null":              says("null"),
		"unexpected end":          says(`[{"spec":`),
		"without a frontend":      says(`[{}]`),
		`the address "pod"`:       says("[" + strings.ReplaceAll(ciliumItem(shopFrontend, "active"), "10.244.1.1", "pod") + "]"),
		"429 Too Many Requests":   func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "[]", http.StatusTooManyRequests) },
		"Timeout":                 func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
	} {
		handler.Store(&trouble)
		failure := nodetest.Find(t, &got, func(f *lines.RulesFailure) bool { return strings.Contains(f.Why, want) })
		handler.Store(&healthy)
		if recovered := nodetest.Find(t, &got, func(r *lines.Rules) bool { return r.T > failure.T }); *recovered.Prev > failure.T {
			t.Errorf("%s: the recovery claims a reading at %v, after the failure at %v", want, *recovered.Prev, failure.T)
		}
	}
	for _, line := range nodetest.All[*lines.Rules](&got) {
		wantBackends(t, line, pods(shop, 1))
	}
}
