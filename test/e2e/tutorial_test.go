//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// TestTutorial runs the tutorial's own commands, with Debian's builds of its servers.
func TestTutorial(t *testing.T) {
	slow(t)
	ownNamespace(t, "shop")
	folder := t.TempDir()
	shop := filepath.Join(folder, "examples/shop")
	page, err := os.ReadFile("../../docs/tutorial.md")
	if err == nil {
		err = os.CopyFS(shop, os.DirFS("../../examples/shop"))
	}
	if err != nil {
		t.Fatal(err)
	}
	shell(t, shop, `perl -pi -e 's/image: .*/image: `+serversImage+`/' *.yaml`).wantStatus(t, 0)

	steps := []struct {
		status int
		says   []string
	}{
		{1, []string{"]→ deploy/front ─[", "]→ deploy/api ─[", "]→ sts/cache", "NOT SAFE"}},
		{1, []string{"proven together", "deploy/front", "/healthz", "NOT SAFE"}},
		{0, nil},
		{0, []string{"SAFE: "}},
		{1, []string{"NOT SAFE"}},
		{0, nil},
	}
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)\n```").FindAllStringSubmatch(string(page), -1)
	if len(blocks) != len(steps) {
		t.Fatalf("the tutorial's steps have changed: %q", blocks)
	}
	for i, step := range steps {
		wantText(t, shell(t, folder, strings.ReplaceAll(blocks[i][1], "\\\n", "")).wantStatus(t, step.status).Stdout, step.says...)
	}
}
