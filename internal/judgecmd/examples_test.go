package judgecmd

import (
	"strings"
	"testing"
)

// These are real records, so this also shows that a later release still judges them as their own did.
func TestTheExampleRecordsSayWhatTheirReadmeDoes(t *testing.T) {
	t.Chdir("../../examples/records")
	for file, c := range map[string]struct {
		status int
		texts  []string
	}{
		"app-stall.jsonl.zst":             {0, []string{"2,714 of 8,898 requests failed", "median 6.305 s", "Cause (2,714): the pod was stalled"}},
		"pod-deletion.jsonl.zst":          {1, []string{"258 of 14,182 requests failed", "Cause (258): the pod stopped listening before"}},
		"pod-deletion-pre-stop.jsonl.zst": {0, []string{"None of 16,947 requests failed", "preStop sleep 2s"}},
	} {
		if o := labjudge(t, nil, "explain", file).gives(c.status, c.texts...); strings.Contains(o.out, "verdict stored") {
			t.Errorf("%s:\n%s", file, o.out)
		}
	}
}
