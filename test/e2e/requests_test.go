//go:build e2e

package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// The API's new pods are ready before they can answer, and nginx serves the home page itself.
func TestASystemIsTestedFromAnHTTPFile(t *testing.T) {
	const token = "planted-secret-token"
	namespace := installOrders(t, "http-file", "front.keepalive=false,token="+token).name // kept connections would pass the new pods by
	args := []string{"rolling-update", "deploy/api", "-n", namespace, "--via", "svc/front", "--requests", testdata(t, "orders.http"), "--rate", "12", "--runs", "1"}

	t.Setenv("ORDERS_TOKEN", token)
	m := fault(t, slices.Concat(args, []string{"--warmup", "3s"})...)
	if m.wantStatus(t, 1); len(m.Runs) != 1 || len(m.ByRequest) != 3 {
		t.Fatalf("got:\n%.3000s", m.Stdout)
	}
	list, create, home := m.ByRequest[0], m.ByRequest[1], m.ByRequest[2]
	t.Logf("%+v", m.ByRequest)
	if list.Requests+create.Requests+home.Requests != m.Requests || list.Failures+create.Failures != m.Failures || list.Failures == 0 || create.Failures == 0 {
		t.Errorf("%d of %d failed, and by request %+v", m.Failures, m.Requests, m.ByRequest)
	}
	// Each of the three clients may be in the middle of a round at either end of the run.
	if off := list.Requests - 2*create.Requests; max(off, -off) > 3*4 {
		t.Errorf("the weights are 2 and 1, and the counts %d and %d", list.Requests, create.Requests)
	}
	held := record.Of[*lines.Held](m.Runs[0])
	if len(held) != 2 {
		t.Errorf("the report was held on %d of 2 pods", len(held))
	}
	for _, h := range held {
		if h.Result != lines.HeldFinished {
			t.Errorf("gunicorn finishes the report, and the record has %+v", *h)
		}
	}
	told := labjudge(t, "explain", m.File).Stdout
	wantText(t, told, "Only some requests failed", `None failed of "home page"`)
	if strings.Count(told, "kubectl lab tune deploy/") != strings.Count(told, "--requests "+testdata(t, "orders.http")) {
		t.Errorf("a printed command lacks the file:\n%s", told)
	}

	t.Setenv("ORDERS_TOKEN", "planted-secret-stale")
	refused := lab(t, append([]string{"fault"}, args...)...).wantStatus(t, 2)
	wantText(t, refused.Stderr, `"list orders" (`, "orders.http:6) gave status-401", "orders.http:11) gave status-401", "unauthorized")

	saved, err := os.ReadFile(m.File)
	if err != nil {
		t.Fatal(err)
	}
	for where, text := range map[string]string{
		"the record": string(saved), "the output": m.Stdout + m.Stderr + told, "the error": refused.Stderr, "the HTML": labjudge(t, "-o", "html", m.File).Stdout,
	} {
		if strings.Contains(text, "planted-secret") {
			t.Errorf("a secret is in %s", where)
		}
	}
}

// The API refuses a request with no token, and an order with no body, so the control shows that each was sent whole.
func TestEachSourceOfRequestsReachesTheSystem(t *testing.T) {
	slow(t)
	namespace := installOrders(t, "sources", soundTiers).name
	file := func(name string) string { return testdata(t, "requests/"+name) }
	const token = "Authorization: Bearer {{$secret api token}}"
	for name, c := range map[string]struct {
		args []string
		sent []string
	}{
		"login":     {[]string{"--requests", file("login.http")}, []string{"create an order"}},
		"HAR":       {[]string{"--requests", file("orders.har"), "-H", token}, []string{"GET /api/orders", "POST /api/orders"}},
		"OpenAPI":   {[]string{"--requests", file("openapi.yaml"), "-H", token, "--include-request", "createOrder"}, []string{"createOrder", "listOrders"}},
		"body file": {[]string{"--method", "POST", "--path", "/api/orders", "-H", token, "-H", "Content-Type: application/json", "--body-file", file("order.json")}, []string{"POST /api/orders"}},
	} {
		t.Run(name, func(t *testing.T) {
			m := fault(t, slices.Concat([]string{"pod-deletion", "deploy/front", "-n", namespace, "--rate", "5", "--runs", "1"}, c.args)...)
			if sent := sentIn(t, m.wantStatus(t, 0)); m.Requests == 0 || !slices.Equal(sent, c.sent) {
				t.Errorf("sent %d requests, of the kinds %q", m.Requests, sent)
			}
		})
	}
	t.Run("a cell", func(t *testing.T) {
		ran := lab(t, "run", file("cell.yaml"), "-n", namespace, "-o", "json").wantStatus(t, 0)
		if sent := sentIn(t, ran); !slices.Equal(sent, []string{"create an order"}) {
			t.Errorf("sent %q", sent)
		}
	})
	t.Run("tune", func(t *testing.T) {
		if tuned, _ := tune(t, 0, "deploy/front", "-n", namespace, "--requests", file("login.http"), "--rate", "5", "--runs", "1"); tuned.Before.Runs != 1 {
			t.Errorf("got %+v", tuned)
		}
	})
}

// sentIn names the kinds of request that a command's one cell sent.
func sentIn(t *testing.T, ended outcome) (names []string) {
	t.Helper()
	for _, kind := range ended.cell(t).ByRequest {
		if kind.Requests > 0 {
			names = append(names, kind.Name)
		}
	}
	return slices.Sorted(slices.Values(names))
}
