package judgecmd

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/record/recordtest"
)

var (
	front = record.Owned{Workload: "deploy/front"}
	api   = record.Owned{Workload: "deploy/api"}
	redis = record.Owned{Workload: "sts/redis"}
)

// checkOf makes a folder of one check from real records of nginx, gunicorn and Redis.
func checkOf(t *testing.T, accepts []record.Event, planned []string, recorded ...string) string {
	t.Helper()
	folder := t.TempDir()
	for _, name := range recorded {
		data := must(must(zstd.NewReader(nil)).DecodeAll(must(os.ReadFile("../../verdict/explain/testdata/orders-"+name+".jsonl.zst")), nil))
		r := recordtest.Decode(t, data)
		in := func(w record.Owned) record.Owned {
			return record.Owned{Namespace: r.Header.Subject.Namespace, Workload: w.Workload}
		}
		disruptions := map[string]record.Disruption{
			"redis-deletion": {Event: record.Restart, Owned: in(redis)},
			"warm":           {Event: record.Rollout, Owned: in(api)},
		}
		r.Header.Check = &record.Check{ID: "one", Namespace: r.Header.Subject.Namespace, Entry: "svc/front", This: disruptions[name], Members: []record.Member{
			{Owned: in(front)}, {Owned: in(api)}, {Owned: in(redis), Accepts: accepts},
			{Owned: in(record.Owned{Workload: "deploy/<b>mail\x1b[2J"}), Untested: "no request reached it"},
		}}
		for _, name := range planned {
			r.Header.Check.Plan = append(r.Header.Check.Plan, disruptions[name])
		}
		header, _, _ := bytes.Cut(recordtest.Encode(t, record.Format, r.Header), []byte("\n"))
		write(t, filepath.Join(folder, name+".jsonl"), append(header, data[bytes.IndexByte(data, '\n'):]...))
	}
	return folder
}

func TestACheckIsJudgedAsOne(t *testing.T) {
	one, both, restart := []string{"redis-deletion"}, []string{"redis-deletion", "warm"}, []record.Event{record.Restart}
	labjudge(t, nil, checkOf(t, nil, one, "redis-deletion")).gives(1, "NOT SAFE", "Yours to change", "(--timeout)", "no request reached it")
	if out := labjudge(t, nil, checkOf(t, nil, one, "redis-deletion")).out; !strings.HasPrefix(out, "NOT SAFE: ") {
		t.Errorf("the answer does not come first:\n%s", out)
	}
	labjudge(t, nil, checkOf(t, restart, one, "redis-deletion")).gives(0, "lost, accepted", "SAFE: ", "Accepted losses")
	labjudge(t, nil, checkOf(t, []record.Event{record.Rollout, record.Drained}, one, "redis-deletion")).gives(1, "NOT SAFE")
	labjudge(t, nil, checkOf(t, record.Events, []string{"warm"}, "warm")).gives(1, "Changes to make", "deploy/api: Probe readiness")

	partial := checkOf(t, restart, both, "redis-deletion")
	labjudge(t, nil, partial).gives(3, "UNCLEAR", "not run", "rollout of deploy/api: it was planned, and has no record")
	labjudge(t, nil, "-o", "junit", partial).gives(3, `skipped="1"`)
	labjudge(t, nil, filepath.Join(partial, "redis-deletion.jsonl")).gives(0, "that loss is accepted")
	labjudge(t, nil, partial, "../../../examples/records/pod-deletion-pre-stop.jsonl.zst").gives(3)
}

func TestACheckWithNoRunQuotesNoFigures(t *testing.T) {
	file := filepath.Join(checkOf(t, nil, []string{"warm"}, "warm"), "warm.jsonl")
	header, _, _ := bytes.Cut(must(os.ReadFile(file)), []byte("\n"))
	write(t, file, append(header, '\n'))
	labjudge(t, nil, filepath.Dir(file)).gives(3, "UNCLEAR", "No run counts")
}

// In this drain, gunicorn's threads all wait for Redis, so that its last pod fails its probe.
func TestWhatFollowsFromAnAcceptedLossIsAccepted(t *testing.T) {
	folder := t.TempDir()
	write(t, filepath.Join(folder, "drain.jsonl.zst"), must(os.ReadFile("../../verdict/explain/testdata/orders-knock-on.jsonl.zst")))
	labjudge(t, nil, "-o", "json", folder).gives(3, `"dueTo": "sts/redis"`)
	out := labjudge(t, nil, folder).gives(3, "236 lost, accepted").out
	for _, wrong := range []string{"cuts requests", "Yours to change", "raise the count"} {
		if strings.Contains(out, wrong) {
			t.Errorf("%q is in:\n%s", wrong, out)
		}
	}
}

func TestACheckInJSONHasItsWorkloadsAndChanges(t *testing.T) {
	var got struct {
		Cells     []struct{ Failures int }
		Workloads []struct{ Tested bool }
		Changes   []struct {
			Workload, Summary string
			Objects           []string
			Proven            *bool
		}
	}
	labjudge(t, nil, "-o", "json", checkOf(t, nil, []string{"warm"}, "warm")).gives(1, `"patch": null`).decode(&got)
	if len(got.Cells) != 1 || len(got.Workloads) != 4 || got.Workloads[0].Tested || !got.Workloads[1].Tested || got.Workloads[3].Tested {
		t.Fatalf("got %+v", got)
	}
	if first := got.Changes[0]; first.Workload != "deploy/api" || first.Objects == nil || first.Proven == nil || *first.Proven {
		t.Errorf("the first change is %+v", first)
	}
}

func TestTheTextOfACheckStaysText(t *testing.T) {
	folder := checkOf(t, nil, []string{"warm"}, "warm")
	for _, format := range []string{"table", "markdown", "html", "json"} {
		out := []byte(labjudge(t, nil, "-o", format, folder).gives(1, "mail").out)
		if marked := format == "html" || format == "markdown"; bytes.ContainsRune(out, 0x1b) || marked && bytes.Contains(out, []byte("<b>mail")) {
			t.Errorf("%s has the name as it came:\n%s", format, out)
		}
	}
}
