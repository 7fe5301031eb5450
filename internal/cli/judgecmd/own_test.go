package judgecmd

import (
	"regexp"
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	sample "github.com/kubectl-lab/kubectl-lab/internal/record/sampletest"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

// ownHeader describes a test of a user's own system.
func ownHeader(name string) *record.Header {
	h := sample.Header(name)
	h.Cell.Spec.Server, h.Cell.Spec.Workload = nil, &cell.Workload{Ref: "deploy/" + name}
	h.Cell.Spec.Clients.Method, h.Cell.Spec.Clients.Path = "POST", "/orders"
	h.Subject.Workload, h.Subject.Replicas = "deploy/"+name, 2
	return h
}

var labsWords = regexp.MustCompile(`(?i)\b(cell|law|band|tail|margin)s?\b`)

func TestEveryReportOnAUsersSystemSaysWhatWasTestedInTheirWords(t *testing.T) {
	t.Chdir(t.TempDir())
	measured := ownHeader("shop")
	measured.Cell.Spec.Expect = &cell.Prediction{Kind: cell.Measured, Why: "No law covers it."}
	for name, data := range map[string][]byte{
		"fails": recordOf(t, ownHeader("shop"), 7, 4), "holds": recordOf(t, ownHeader("shop"), 0), "void": recordOf(t, ownHeader("shop"), -1), "measured": recordOf(t, measured, 3),
	} {
		write(t, name, data)
	}
	markup := regexp.MustCompile(`(?s)<style>.*</style>|<[^>]*>`)
	for _, line := range []string{".", "explain .", "--gate .", "-o markdown .", "-o junit .", "-o html .", "compare fails holds", "compare -o html fails holds", "holds"} {
		o := labjudge(t, nil, strings.Fields(line)...)
		o.gives(o.status, "pod-deletion of deploy/shop", "POST /orders to svc/shop, 50 a second from each client", "deploy/shop (2 pods)")
		if text := markup.ReplaceAllString(o.out, " "); labsWords.MatchString(text) {
			t.Errorf("%q says %q:\n%s", line, labsWords.FindString(text), text)
		}
	}
}

func TestTheAnswerComesFirstAndTheNextCommandLast(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "it's mine.jsonl", recordOf(t, ownHeader("shop"), 7, 4))
	rest := labjudge(t, nil, "explain", "it's mine.jsonl").gives(1).out
	for _, text := range []string{
		"FAILS: 11 of 800 requests failed (1%) during pod-deletion of deploy/shop.\n", "A run lost from 4 to 7", "Cause (11)", "Fix", "Tested:",
		`kubectl lab judge compare 'it'"'"'s mine.jsonl' after.jsonl`,
	} {
		var found bool
		if _, rest, found = strings.Cut(rest, text); !found {
			t.Fatalf("%q is missing, or out of place", text)
		}
	}
}

func TestALossThatIsNoFailureSaysWhy(t *testing.T) {
	limited, measured := ownHeader("shop"), ownHeader("shop")
	limited.Cell.Spec.Expect.MaxFailures, measured.Cell.Spec.Expect.Kind = 50, cell.Measured
	labjudge(t, recordOf(t, limited, 40), "-").gives(0, "40 of 400, within the limit", "HOLDS, loss within the limit: 40 of 400 requests failed (10%)", "where the limit is 50.")
	labjudge(t, recordOf(t, measured, 40), "-").gives(0, "MEASURED: 40 of 400 requests failed (10%)", "No limit was set, so the exit status is 0. Set one with --max-failures.")
	labjudge(t, nil, "../../../examples/records/app-stall.jsonl.zst").gives(0, "HOLDS, loss as predicted: 2,714 of 8,898 requests failed (31%)")
}

func TestEveryReportMarksTheHopThatBroke(t *testing.T) {
	const path, drawn = "testdata/three-tiers.jsonl.zst", "deploy/api ─[✗ 175 failed]→ sts/redis"
	for _, line := range []string{"", "explain", "-o markdown", "-o junit"} {
		labjudge(t, nil, append(strings.Fields(line), path)...).gives(1, "clients → deploy/front", drawn, "Fix in deploy/api: retry",
			"POST /api/orders to svc/front, 30 a second from 3 clients", "deploy/front (2 pods), deploy/api (2 pods), sts/redis (1 pod)")
	}
	labjudge(t, nil, "-o", "html", path).gives(1, `<div class="hop broken"><span class="arrow">✗ 175 failed</span><div class="node"><span class="workload">sts/redis<`)
}
