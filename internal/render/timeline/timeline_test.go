package timeline

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/record/sampletest"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

var header = sampletest.Header("shop")

func eventsOf(t *Timeline) []string {
	var out []string
	for _, event := range t.Events {
		out = append(out, fmt.Sprintf("%g %s: %s", event.T-t.Origin, event.Lane.Title(), event.Detail))
	}
	return out
}

func TestEventsAreInOrderOfTimeNotOfArrival(t *testing.T) {
	run := sampletest.Run(0, 3)
	slices.Reverse(run.Lines)
	want := []string{
		"0 fault: pod-deletion on shop-old",
		"2 pod shop-old: deletion began",
		"9 pod shop-old: SIGTERM to app",
		"11 pod shop-old: listener closed",
		"14 EndpointSlice: dropped shop-old (now 1)",
		"22 pod shop-new: created",
		"613 rules worker: dropped shop-old (now 1)",
		"657 rules worker2: dropped shop-old (now 1)",
		"1502 pod shop-old: removed from the API",
		"2002 pod shop-new: ready",
	}
	if diff := cmp.Diff(want, eventsOf(New(history.New(header, run)))); diff != "" {
		t.Error(diff)
	}
}

func TestOtherPodsPortsAndServicesAreLeftOut(t *testing.T) {
	run := sampletest.Run(0, 3)
	want := eventsOf(New(history.New(header, run)))
	at := lines.Head{T: run.Start + 500}
	run.Lines = append(run.Lines,
		&lines.Pod{Head: at, Type: "ADDED", Name: "client-1", Labels: map[string]string{"app": "client"}},
		&lines.Listener{Head: at, Process: lines.Process{Pod: "shop-old"}, Port: 9090},
		&lines.Slice{Head: at, Service: "redis"})
	if diff := cmp.Diff(want, eventsOf(New(history.New(header, run)))); diff != "" {
		t.Error(diff)
	}
}

func TestRulesAreStaleFromTheSliceUntilTheirOwnChange(t *testing.T) {
	line := New(history.New(header, sampletest.Run(0, 0)))
	worker := line.Lanes[len(line.Lanes)-2]
	for offset, want := range map[float64]State{13: Up, 14: Stale, 612: Stale, 613: Up} {
		if got := worker.StateAt(line.Origin + offset); got != want {
			t.Errorf("%s at %g ms is in state %d, want %d", worker.Title(), offset, got, want)
		}
	}
}

func TestAnOpenRunTakesItsFaultAndEndFromItsLines(t *testing.T) {
	run := sampletest.Run(0, 3)
	fault := *run.Acts.Fault
	run.Closing = record.Closing{}
	line := New(history.New(header, run))
	if line.Origin != fault || line.To != run.Start+3980 || line.Requests != 400 {
		t.Errorf("origin %g, end %g, %d requests; want %g, %g, 400", line.Origin, line.To, line.Requests, fault, run.Start+3980)
	}
}

func TestActionLeavesOutTheReplacement(t *testing.T) {
	run := sampletest.Run(0, 3)
	run.Lines = append(run.Lines, &lines.Rules{Head: lines.Head{T: run.Start + 3100}, Node: "worker", Backends: []string{"10.0.0.2:8080", "10.0.0.3:8080"}})
	line := New(history.New(header, run))
	if action := line.Action(); !action.Holds(line.Origin) || !action.Holds(line.Origin+657) || action.Length() > 1000 {
		t.Errorf("the action is %v, with the fault at %g", action, line.Origin)
	}
}

func TestSummaryOfAStallCountsFromTheFault(t *testing.T) {
	run := sampletest.Run(0, 40)
	run.Lines, run.Acts.Heal = run.Lines[:3], new(*run.Acts.Fault+1000)
	got := strings.Join(Summary(history.New(header, run), 60), "\n")
	want := `
  time from fault  0               0.5 s          1.0 s
  fault in force   ───────────────────────────────┤ 1 s
  EndpointSlice    ──────────────────────────── kept the pod
  failed requests  ×××××××××××××××××××××××××× 40`[1:]
	if got != want {
		t.Errorf("got:\n%s", got)
	}
}

func TestAbsurdStampsDrawRowsOfTheRightWidth(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		run := sampletest.Run(0, 3)
		run.Requests, run.Acts.Heal = run.Requests[100:106], new(run.End)
		stamps := []*float64{&run.Start, &run.End, run.Acts.Fault, run.Acts.Heal, &run.Requests[2].T, &run.Requests[2].Duration}
		for _, line := range run.Lines {
			stamps = append(stamps, &line.Header().T)
		}
		absurd := rapid.OneOf(rapid.SampledFrom([]float64{0, 1e17, -1e17, math.MaxFloat64, -math.MaxFloat64}), rapid.Float64())
		for range rapid.IntRange(1, 6).Draw(t, "changes") {
			*stamps[rapid.IntRange(0, len(stamps)-1).Draw(t, "which")] = absurd.Draw(t, "stamp")
		}
		line := New(history.New(header, run))
		Summary(history.New(header, run), 80)
		for _, span := range []Span{line.Span, line.Action(), {line.To - 1, line.To}} {
			axis := Axis{span, 40}
			labels, ticks := axis.Ruler(line.Origin)
			rows := []Row{labels, ticks}
			for _, lane := range line.Lanes {
				rows = append(rows, lane.Draw(axis, line.To))
			}
			for _, client := range line.Clients {
				rows = append(rows, client.DrawRequests(axis, []Span{line.Span}), line.DrawTraffic(&client, axis, nil))
			}
			if slices.ContainsFunc(rows, func(row Row) bool { return len(row) != axis.Columns }) {
				t.Fatalf("a row of %v has another width than %d", span, axis.Columns)
			}
		}
	})
}

func TestDraw(t *testing.T) {
	run := sampletest.Run(0, 3)
	run.Requests = run.Requests[:110]
	line := New(history.New(header, run))
	axis := Axis{Span{line.Origin - 100, line.Origin + 900}, 50}
	labels, _ := axis.Ruler(line.Origin)
	got := []string{labels.String()}
	for _, lane := range line.Lanes {
		got = append(got, lane.Draw(axis, line.To).String())
	}
	windows := []Span{{line.Origin, line.Origin + 199}}
	got = append(got, line.Clients[0].DrawRequests(axis, windows).String(), line.DrawTraffic(&line.Clients[0], axis, windows).String())
	want := []string{
		"     0         200 ms    400 ms    600 ms   800 ms",
		"     ●pod-deletion                                ",
		"─────●deleted, SIGTERM, closed····················",
		"      ●created╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌",
		"─────●-old────────────────────────────────────────",
		"─────══════════════════════════════●-old──────────",
		"─────════════════════════════════════●-old────────",
		"••••••×××•░░░░░                                   ",
		"▁▁▁▁▁▁×××▁░░░░░                                   ",
	}
	if !slices.Equal(want, got) {
		t.Errorf("got:\n%s", strings.Join(got, "\n"))
	}
}

func TestSummary(t *testing.T) {
	got := strings.Join(Summary(history.New(header, sampletest.Run(0, 7)), 80), "\n")
	want := `
  time from deletion  0             200 ms         400 ms         600 ms
  shop-old listener   ┤ closed at 9 ms
  EndpointSlice       ┤ 12 ms
  rules worker        ─────────────────────────────────────────────┤ 611 ms
  rules worker2       ────────────────────────────────────────────────┤ 655 ms
  failed requests      ×× ×× ×× × 7`[1:]
	if got != want {
		t.Errorf("got:\n%s", got)
	}
}

func TestSummaryFitsAndKeepsTextHarmless(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		run := sampletest.Run(0, rapid.IntRange(0, 149).Draw(t, "failures"))
		run.Lines[8].(*lines.Rules).Node = rapid.String().Draw(t, "node") + "\x1b[2J日"
		width := rapid.IntRange(40, 200).Draw(t, "width")
		for _, line := range Summary(history.New(header, run), width) {
			if narrow.StringWidth(line) > width || strings.Contains(line, "\x1b") {
				t.Fatalf("%q is unsafe or wider than %d", line, width)
			}
		}
	})
}

func TestEveryRequestFallsInTheColumnThatTheAxisNames(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		from := rapid.Float64Range(0, 1e10).Draw(t, "from")
		axis := Axis{Span{from, from + rapid.Float64Range(1, 1e6).Draw(t, "length")}, rapid.IntRange(1, 300).Draw(t, "columns")}
		run := &record.Run{Opening: record.Opening{Start: axis.From}, Closing: record.Closing{End: axis.To}}
		want := make([]Bucket, axis.Columns)
		for _, at := range rapid.SliceOfN(rapid.Float64Range(axis.From, axis.To), 1, 50).Draw(t, "starts") {
			request := lines.Request{Head: lines.Head{T: at}, Outcome: lines.OK, Duration: float64(rapid.IntRange(0, 5000).Draw(t, "took"))}
			bucket := &want[axis.Column(at)]
			if rapid.Bool().Draw(t, "failed") {
				request.Outcome = lines.Reset
				bucket.Failures++
			}
			bucket.Requests, bucket.Slowest = bucket.Requests+1, max(bucket.Slowest, request.Duration)
			run.Requests = append(run.Requests, request)
		}
		client := New(history.New(header, run)).Clients[0]
		for column := range want {
			if got := client.Bucket(axis.Cell(column)); got != want[column] {
				t.Fatalf("column %d has %+v, want %+v", column, got, want[column])
			}
		}
	})
}

func TestTicksAreRoundAndDistinct(t *testing.T) {
	for _, test := range []struct {
		span Span
		want string
	}{
		{Span{-10, 655}, "0|200 ms|400 ms|600 ms"},
		{Span{-1000, 3000}, "-1 s|0|1 s|2 s|3 s"},
		{Span{0, 2100}, "0|0.5 s|1.0 s|1.5 s|2.0 s"},
		{Span{5011.1, 5012.1}, "5011.2 ms|5011.4 ms|5011.6 ms|5011.8 ms|5012.0 ms"},
	} {
		var labels []string
		for _, tick := range test.span.Ticks(0, 5) {
			labels = append(labels, tick.Label)
		}
		if got := strings.Join(labels, "|"); got != test.want {
			t.Errorf("%v has ticks %s, want %s", test.span, got, test.want)
		}
	}
}

func TestFitKeepsWhatTellsSiblingsApart(t *testing.T) {
	if got, want := Fit("pod shop-7d9f8b6c5-x2k4q", 14), "pod …6c5-x2k4q"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestALabelDoesNotShortenAPodToItsOrdinal(t *testing.T) {
	for pod, want := range map[string]string{"shop-56d5fdf6bd-vx9wj": "vx9wj", "shop-56d5fdf6bd-24567": "24567", "shop-redis-0": "redis-0", "10.0.0.1": "10.0.0.1"} {
		if got := suffixOf(pod); got != want {
			t.Errorf("%s is labelled %s", pod, got)
		}
	}
}
