package judgecmd

import (
	"strings"
	"testing"
)

// These are real records, so this also shows that a later release still judges them as their own did.
func TestTheExampleRecordsSayWhatTheirReadmeDoes(t *testing.T) {
	t.Chdir("../../../examples/records")
	for file, c := range map[string]struct {
		status int
		texts  []string
	}{
		"app-stall.jsonl.zst":             {0, []string{"2,714 of 8,898 requests failed", "median 6.3 s", "Cause (2,714): the pod was stalled"}},
		"autoscale.jsonl.zst":             {0, []string{"None of 10,897 requests failed", "autoscaler wants 3", "3 replicas ready", "load dropped", "1 replica ready"}},
		"cache-sharded.jsonl.zst":         {0, []string{"lost 102 of 300 keys", "Of 1,536 reads, 398 missed", "pool lab-worker "}},
		"headless-grpc.jsonl.zst":         {1, []string{"3,488 of 4,649 requests failed", "Cause (3,488): every address that the client had from DNS"}},
		"pod-deletion.jsonl.zst":          {1, []string{"258 of 14,182 requests failed", "Cause (258): the pod stopped listening before"}},
		"pod-deletion-pre-stop.jsonl.zst": {0, []string{"None of 16,947 requests failed", "preStop sleep 2s"}},
	} {
		if o := labjudge(t, nil, "explain", file).gives(c.status, c.texts...); strings.Contains(o.out, "verdict stored") {
			t.Errorf("%s:\n%s", file, o.out)
		}
	}
}
