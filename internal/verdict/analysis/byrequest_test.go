package analysis

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/record/sampletest"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// mixed judges a void run and a counted one from their file. Of the 400 requests of each, every fourth is "create".
func mixed(t *testing.T, outcome lines.Outcome, failures map[string]int) *Result {
	header := sampletest.Header("shop")
	header.Mix = &record.Mix{
		Requests: []record.NamedRequest{{Name: "list", Method: "GET"}, {Name: "create", Method: "POST"}, {Name: "rare", Method: "GET"}},
		LeftOut:  []string{"Left out 2 requests: static assets."},
	}
	runs := []*record.Run{sampletest.Run(0, 0), sampletest.Run(1, 0)}
	for _, run := range runs {
		failed := map[string]int{}
		for i := range run.Requests {
			r := &run.Requests[i]
			if r.Name = "list"; i%4 == 0 {
				r.Name = "create"
			}
			if i >= 100 && failed[r.Name] < failures[r.Name] {
				r.Outcome = outcome
				failed[r.Name]++
			}
		}
	}
	runs[0].Void = new("starved")
	path := t.TempDir() + "/record.jsonl"
	sampletest.Must(t, sampletest.Create(t, path, header, runs...).Close())
	result, err := File(path, Options{})
	sampletest.Must(t, err)
	return result
}

func counts(r *Result) (all []string) {
	for _, t := range r.ByRequest() {
		all = append(all, fmt.Sprint(t.Name, " ", t.Failures, "/", t.Requests))
	}
	return all
}

func TestCountedRunsAreSplitByRequest(t *testing.T) {
	r := mixed(t, lines.Reset, map[string]int{"create": 7, "list": 2})
	if got, want := counts(r), []string{"list 2/300", "create 7/100", "rare 0/0"}; !slices.Equal(got, want) || r.Requests != 400 || r.Failures != 9 {
		t.Errorf("got %q of %d/%d, want %q", got, r.Failures, r.Requests, want)
	}
	for _, want := range []string{"static assets", `too short to send "rare"`} {
		if !strings.Contains(strings.Join(r.Warnings, "\n"), want) {
			t.Errorf("no warning has %q: %q", want, r.Warnings)
		}
	}
}

func TestClientsWithNoFileHaveOneRequest(t *testing.T) {
	header := sampletest.Header("shop")
	header.Cell.Spec.Clients.Method, header.Cell.Spec.Clients.Path = "POST", "/orders?key=redacted-0123456789ab"
	a, err := New(header, Options{})
	sampletest.Must(t, err)
	a.Add(sampletest.Run(0, 5))
	if r := a.Result(); !slices.Equal(counts(r), []string{"POST /orders 5/400"}) || r.WhichFailed() != "" {
		t.Errorf("got %q and %q", counts(r), r.WhichFailed())
	}
}

func TestOnlySomeAreSaidToSufferWhenThatIsNoLuck(t *testing.T) {
	const onlyWrites = `Only some requests failed: "create" (9 of 100). None failed of "list" (300 sent).`
	for _, test := range []struct {
		outcome  lines.Outcome
		failures map[string]int
		want     string
	}{
		{lines.Reset, nil, ""},
		{"status-502", map[string]int{"create": 9}, onlyWrites + " A proxy such as nginx sends a failed GET again, but not a POST or a PATCH."},
		{"status-500", map[string]int{"create": 9}, onlyWrites},
		{"status-502", map[string]int{"list": 30}, `Only some requests failed: "list" (30 of 300). None failed of "create" (100 sent).`},
		{"status-502", map[string]int{"list": 4}, `Failures by request: "list" (4 of 300).`},
		{"status-502", map[string]int{"create": 1}, `Failures by request: "create" (1 of 100).`},
		{"status-502", map[string]int{"list": 4, "create": 9}, `Failures by request: "create" (9 of 100), "list" (4 of 300).`},
	} {
		if got := mixed(t, test.outcome, test.failures).WhichFailed(); got != test.want {
			t.Errorf("%s %v: got %q, want %q", test.outcome, test.failures, got, test.want)
		}
	}
}
