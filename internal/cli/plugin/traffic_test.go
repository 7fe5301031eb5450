package plugin

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// withTrafficFiles moves the test into a folder of files, each of which holds the word "planted" as a secret.
func withTrafficFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("SHOP_TOKEN", "planted")
	const cell = "apiVersion: kubectl-lab/v1\nkind: Cell\nspec:\n  workload: {ref: deploy/shop}\n  fault: {kind: pod-deletion}\n  clients: "
	for name, text := range map[string]string{
		"shop.http":        "GET /a?planted\nAuthorization: Bearer {{SHOP_TOKEN}}\n###\nPOST /b\nX-Key: {{$secret api key}}\n\n< order.json\n",
		"order.json":       `{"card": "planted"}`,
		"cells/unset.http": "GET /a?planted\nAuthorization: Bearer {{NO_SUCH_TOKEN}}\n",
		"cells/unset.yaml": cell + "{requests: unset.http}",
		"cells/good.yaml":  cell + "{requests: ../shop.http, excludeRequests: [POST]}",
		"cells/at.yaml":    cell + "{method: POST, body: '@planted.json'}",
	} {
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAMistakeInTheTrafficNeedsNoCluster(t *testing.T) {
	withTrafficFiles(t)
	const fault = "fault crash deploy/shop "
	for line, want := range map[string]string{
		fault + "--requests cells/unset.http":                "unset.http:2: the variable NO_SUCH_TOKEN is not set",
		"tune deploy/shop --requests cells/unset.http":       "unset.http:2: the variable NO_SUCH_TOKEN is not set",
		"run cells/unset.yaml":                               "unset.http:2: the variable NO_SUCH_TOKEN is not set",
		fault + "-H A:{{$env.NO_SUCH_TOKEN}}":                "the variable NO_SUCH_TOKEN is not set",
		fault + "--requests missing.har":                     "cannot read missing.har",
		fault + "--body-file missing.json":                   "cannot read missing.json",
		fault + "--body-file order.json --body planted":      "--body-file: a request has one body",
		fault + "--requests shop.http --path /?planted":      "--path: each request of the file has its own",
		fault + "--requests shop.http --protocol grpc":       "--requests: a file holds HTTP requests",
		fault + "--requests shop.http --route sharded":       "--requests: clients with a route",
		fault + "--requests shop.http --exclude-request PUT": `"PUT" is the name or the method of no request`,
		fault + "--include-request POST":                     "--include-request: it chooses among",
	} {
		if _, stderr, status := typed(t, "", strings.Fields(line)...); status != 2 || !strings.Contains(stderr, want) || strings.Contains(stderr, "planted") {
			t.Errorf("%s: got status %d and %q, want %q", line, status, stderr, want)
		}
	}
}

func TestInputThatIsTakenAnotherWayGetsAWarningAndStaysAsItIs(t *testing.T) {
	withTrafficFiles(t)
	for _, test := range []struct{ flags, warning, cell string }{
		{"--method POST --body @planted.json", "use --body-file", "@planted.json"},
		{"--path /?planted --path /b", "--path is given more than once, and only the last is used. To send several requests", "path: /b"},
		{"--requests other.http --requests shop.http", "--requests is given more than once", "requests: shop.http"},
		{"--dependency redis", "does not use --dependency redis", "dependency: redis"},
		{"--body planted", "The body is sent with GET", "body: planted"},
		{"-H A:{{planted}}", "write {{$env.NAME}}", "{{planted}}"},
		{"--method PUT --body {{$uuid}}", "The body has {{…}} in it", "{{$uuid}}"},
		{"--requests shop.http --exclude-request POST", "shop.http: Left out 1 request (POST /b)", "- POST"},

		{"--path /a --path /a -H A:1 -H B:{{$env.SHOP_TOKEN}}", "", "{{$env.SHOP_TOKEN}}"},
		{"--method POST --body-file order.json", "", "bodyFile: order.json"},
		{`--method POST --body {"a":{"b":"c@d"}}`, "", "c@d"},
		{"--requests shop.http -H A:{{SHOP_TOKEN}}", "", "requests: shop.http"},
	} {
		stdout, stderr, status := typed(t, "", strings.Fields("fault pod-deletion deploy/shop --dry-run -o yaml "+test.flags)...)
		if status != 0 || !strings.Contains(stdout, test.cell) || strings.Contains(stdout, "planted") != strings.Contains(test.cell, "planted") {
			t.Errorf("%s: got status %d and a cell without %q:\n%s%s", test.flags, status, test.cell, stdout, stderr)
		}
		if !strings.Contains(stderr, test.warning) || strings.Count(stderr, "\n") != min(1, len(test.warning)) || strings.Contains(stderr, "planted") {
			t.Errorf("%s: got %q, want %q", test.flags, stderr, test.warning)
		}
	}
	if _, stderr, _ := typed(t, "", strings.Fields("fault blackhole deploy/shop --of dependency --dependency redis --dry-run -o yaml")...); stderr != "" {
		t.Errorf("a fault of the dependency got %q", stderr)
	}
	for cell, want := range map[string]string{"cells/good.yaml": "Left out 1 request (POST /b)", "cells/at.yaml": "use --body-file"} {
		if _, stderr, status := typed(t, "", "run", "--dry-run", cell); status != 0 || !strings.Contains(stderr, want) {
			t.Errorf("%s: got status %d and %q, want %q", cell, status, stderr, want)
		}
	}
}
