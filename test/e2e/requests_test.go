//go:build e2e

package e2e

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// The API's new pods are ready before they can answer, and nginx serves the home page itself.
func TestASystemIsTestedFromAnHTTPFile(t *testing.T) {
	const token = "planted-secret-token"
	namespace := installOrders(t, "http-file", "front.keepalive=false,token="+token).name // kept connections would pass the new pods by
	args := []string{"rolling-update", "deploy/api", "-n", namespace, "--via", "svc/front", "--requests", testdata(t, "orders.http"), "--rate", "12", "--runs", "1"}

	t.Setenv("ORDERS_TOKEN", token)
	m := fault(t, slices.Concat(args, []string{"--warmup", "3s"})...)
	var output struct {
		Cells []struct{ ByRequest []analysis.RequestTally }
	}
	if err := json.Unmarshal([]byte(m.Stdout), &output); err != nil || m.Status != 1 || len(m.Runs) != 1 || len(output.Cells[0].ByRequest) != 3 {
		t.Fatalf("got status %d and %v:\n%.3000s", m.Status, err, m.Stdout)
	}
	list, create, home := output.Cells[0].ByRequest[0], output.Cells[0].ByRequest[1], output.Cells[0].ByRequest[2]
	t.Logf("%+v", output.Cells[0].ByRequest)
	if list.Requests+create.Requests+home.Requests != m.Requests || list.Failures+create.Failures != m.Failures || list.Failures == 0 || create.Failures == 0 {
		t.Errorf("%d of %d failed, and by request %+v", m.Failures, m.Requests, output.Cells[0].ByRequest)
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
