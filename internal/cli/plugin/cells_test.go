package plugin

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cellfile"
)

func TestCommandsThatNeedNoCluster(t *testing.T) {
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "none"))
	const sound = "../../lint/testdata/sound.yaml"
	for _, test := range []struct {
		line   string
		status int
		want   string
	}{
		{"catalog", 0, "kept.stall.h2c.nftables"},
		{"catalog endpoints.deletion.hold-0s.ipvs -o wide", 0, "listens for only 0 s"},
		{"catalog ../../../examples/cells -o name", 0, "pre-stop.pre-stop-2s\n"},
		{"catalog gate -o xml", 2, "choose table"},
		{"catalog --schema", 0, `"sessionCheck"`},
		{"run", 2, "kubectl lab catalog"},
		{"run gate --runs 0", 2, "--runs: 0 is out of range"},
		{"run gate --shard 3/2", 2, "such as 2/4"},
		{"run gate --dry-run --fresh-clusters 2", 0, "9 cells on 6 fresh clusters, about"},
		{"run gate --resume", 2, "no set to resume"},
		{"run idle.server-closes --shard 1/9 -o json", 0, `"cells": []`},
		{"lint -f " + sound, 0, "0 findings in 1 workload"},
		{"lint -f " + sound + " --propagation 10s -o json", 1, `"command": "kubectl lab fault rolling-update deploy/shop -n store"`},
		{"lint -f " + sound + " --propagation 10s --ignore stops-while-routed", 0, "0 findings"},
		{"lint -f " + sound + " deploy/shop", 2, "not both"},
		{"lint -f -", 2, "no Kubernetes object"},
		{"lint", 2, "to check files, use -f"},
	} {
		if status, stdout, stderr := typeLine(t, test.line); status != test.status || !strings.Contains(stdout+stderr, test.want) {
			t.Errorf("%s: got status %d and\n%.600s%s\nwant %d and %q", test.line, status, stdout, stderr, test.status, test.want)
		}
	}
}

func TestRunNeverMixesSetsUnasked(t *testing.T) {
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, "idle.server-closes.jsonl"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if status, _, stderr := typeLine(t, "run idle --dry-run --records "+folder); status != 2 || !strings.Contains(stderr, "add --resume") {
		t.Errorf("got status %d and %s", status, stderr)
	}
}

func TestTheManualsCellsAreValid(t *testing.T) {
	page, err := os.ReadFile("../../../docs/cells.md")
	if err != nil {
		t.Fatal(err)
	}
	blocks := regexp.MustCompile("(?s)```yaml\r?\n(.*?)```").FindAllSubmatch(page, -1)
	if len(blocks) == 0 {
		t.Fatal("the page has no cell")
	}
	for _, block := range blocks {
		if _, err := cellfile.Parse("block", block[1]); err != nil {
			t.Errorf("%v in\n%s", err, block[1])
		}
	}
}
