package analysis

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
)

const samples = "../../record/testdata"

func disagreement(r *Result) string {
	if i := slices.IndexFunc(r.Warnings, func(w string) bool { return strings.Contains(w, "verdict stored") }); i >= 0 {
		return r.Warnings[i]
	}
	return ""
}

// Set RECORDS to a folder to hold this judge against the one that wrote the records in it.
func TestRecordsGetTheirStoredVerdictCheckByCheck(t *testing.T) {
	folders := []string{samples}
	if more := os.Getenv("RECORDS"); more != "" {
		folders = append(folders, more)
	}
	batch := Paths(folders, nil, Options{})
	if len(batch.Errors) > 0 || len(batch.Results) < 3 {
		t.Fatalf("%d records, and the errors %v", len(batch.Results), batch.Errors)
	}
	for _, r := range batch.Results {
		if difference := disagreement(r); difference != "" {
			t.Errorf("%s: %s", r.File, difference)
		}
	}
	t.Log(len(batch.Results), "records")
}

func TestAStoredVerdictIsNoInputAndADifferenceIsNamed(t *testing.T) {
	for _, c := range []struct {
		file, old, new, want string
		decision             judge.Decision
	}{
		{"record-1.jsonl", `"decision":"fails"`, `"decision":"holds"`, `the decision is "holds" there and "fails" here`, judge.Fails},
		{"record-1.jsonl", `"why":"Expected`, `"why":"Reworded`, "", judge.Fails},
		{"reference-1.json", `"sliceAfter":0.012`, `"sliceAfter":0.013`, "checks[0].facts.sliceAfter is 0.013 there and 0.012 here", judge.Holds},
		{"reference-2.json", `"failed":0`, `"failed":2`, "verdict.failed is 2 there and 0 here", judge.Holds},
		{"reference-2.json", `{"ok":true,`, `{"ok":true,"tail":"slow",`, "only one of them has verdict.checks[0].tail", judge.Holds},
		{"reference-2.json", `"facts":{`, `"facts":{"period":1,`, "", judge.Holds},
	} {
		data, err := os.ReadFile(samples + "/" + c.file)
		if err != nil || !strings.Contains(string(data), c.old) {
			t.Fatalf("%s lacks %s: %v", c.file, c.old, err)
		}
		r, err := Read(c.file, strings.NewReader(strings.Replace(string(data), c.old, c.new, 1)), Options{})
		if err != nil {
			t.Fatal(err)
		}
		if got := disagreement(r); r.Verdict.Decision != c.decision || (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("with %s it is %s, and says %q", c.new, r.Verdict.Decision, got)
		}
	}
}
