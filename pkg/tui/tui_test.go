package tui

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	sample "github.com/kubectl-lab/kubectl-lab/internal/record/sampletest"
	"github.com/kubectl-lab/kubectl-lab/internal/render/live"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/text/safetext"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/explain"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// folder has three records: cart holds, shop fails and has a void run, and window holds with failures.
func folder(t *testing.T) string {
	dir := t.TempDir()
	write := func(header *record.Header, runs ...*record.Run) {
		sample.Finish(t, sample.Create(t, filepath.Join(dir, header.Cell.Metadata.Name+".jsonl"), header, runs...))
	}
	void := sample.Run(1, 0)
	void.Void = new("the node was rebooted")
	window := sample.Header("window")
	window.Cell.Spec.Expect = &cell.Prediction{
		Kind:  cell.Window,
		Start: &cell.Edge{From: cell.FromDeletion},
		End:   &cell.Edge{From: cell.FromDeletion, Band: cell.Band{Hi: 0.7}},
	}
	write(sample.Header("cart"), sample.Run(0, 0), sample.Run(1, 0), sample.Run(2, 0))
	write(sample.Header("shop"), sample.Run(0, 7), void, sample.Run(2, 4), sample.Run(3, 9))
	write(window, sample.Run(0, 2), sample.Run(1, 3), sample.Run(2, 2))
	return dir
}

func TestTheTableSortsAndFilters(t *testing.T) {
	u := start(t, browsing, live.Open(folder(t)), 120, 24)
	u.sees("3 cells: 1 fails · 1 holds · 1 holds, loss as predicted", "NAME FAULT DATAPLANE EXPECTED VERDICT RUNS MEDIAN INTERVAL",
		"› cart pod-deletion iptables none ✓ holds 3 0 failed 0–0", "shop pod-deletion iptables none ✗ fails 3+1 void 7 failed 4–9", "window")
	u.presses("sssss").sees("VERDICT↑", "shop pod", "› cart pod", "window pod")
	u.presses("ssS").sees("MEDIAN↓", "shop pod", "window pod", "cart pod")
	u.presses("/", "hold wiq").sees("Nothing matches")
	u.presses("backspace", "enter").sees("› window", "!cart", "!shop")
	u.presses("esc").sees("shop pod", "› window pod", "cart pod")
}

func TestACellShowsItsRunsItsCausesAndWhyARunIsVoid(t *testing.T) {
	u := start(t, browsing, live.Open(folder(t)), 80, 24)
	u.sees("3 cells")
	u.presses("j", "enter").sees("shop", "median 7 (75%: 4–9) ✗ fails",
		"› run 1 ✗ disagrees 7 of 400 7 ░ ●", "run 2 ? void", "the node was rebooted", "run 3 ✗ disagrees 4 of 400", "◆", "Cause (20):")
	u.presses("esc").sees("› shop")
}

func TestAUsersSystemIsDrawnWithTheHopThatBroke(t *testing.T) {
	u := start(t, browsing, live.Open("../../internal/cli/judgecmd/testdata/three-tiers.jsonl.zst"), 120, 50)
	u.sees("177 of 340 requests failed", "deploy/api ─[✗ 175 failed]→ sts/redis")
	u.presses("enter").sees("Fix in deploy/api:", "Traffic: POST /api/orders to svc/front")
}

func TestACheckOpensOnItsVerdictAndItsTable(t *testing.T) {
	dir := t.TempDir()
	data, err := os.ReadFile("../../internal/verdict/explain/testdata/orders-knock-on.jsonl.zst")
	if err := errors.Join(err, os.WriteFile(filepath.Join(dir, "drain.jsonl.zst"), data, 0o600)); err != nil {
		t.Fatal(err)
	}
	u := start(t, browsing, live.Open(dir), 120, 50)
	u.sees("UNCLEAR", "ROLLOUT RESTART NODE DRAIN", "236 lost, accepted", "Accepted losses:", "!UNCLEAR:")
	u.presses("enter").sees("!Accepted losses:", "node-drain")

	half := live.Open(dir).Run(t.Context(), func(now live.Snapshot) bool { return !now.Complete })
	half.Complete = false
	u.program.Send(half)
	u.presses("c").sees("Reading", "Accepted losses:", "!UNCLEAR")
}

func TestTwoRecordsOfACellGoByTheirFilesAndOpenOnTheRunThatFailed(t *testing.T) {
	dir, header := t.TempDir(), sample.Header("shop")
	header.Cell.Spec.Expect = &cell.Prediction{Kind: cell.Leaves, Band: &cell.Band{Hi: 1}}
	var runs []*record.Run
	for i := range 30 {
		runs = append(runs, sample.Run(i, i/27))
	}
	for _, name := range []string{"monday.jsonl", "sunday.jsonl"} {
		sample.Finish(t, sample.Create(t, filepath.Join(dir, name), header, runs...))
	}
	u := start(t, browsing, live.Open(dir), 80, 24)
	u.sees("2 cells: 2 holds", "› monday.jsonl", "sunday.jsonl")
	u.presses("/", "sun", "enter").sees("› sunday.jsonl", "!monday")
	u.presses("enter").sees("› run 28")
	u.presses("g").sees("Value: time until the pod left the Service", "› run 1 ")
}

func TestARunShowsItsLanesAndWalksItsFailures(t *testing.T) {
	u := start(t, browsing, live.Open(folder(t)), 80, 24)
	u.sees("3 cells")
	run := sample.Run(0, 2)
	cause := explain.Request(history.New(sample.Header("window"), run), &run.Requests[102])
	u.presses("G", "enter", "enter").sees("window › run 1", "fault ●", "pod shop-old", "EndpointSlice", "rules worker ─", "═", "rules worker2",
		"predicted failures ░", "client worker", "×", "client worker2", "× 1 of 2 +20.00 ms refused after 0.8 ms, from worker", "Cause: "+cause.Summary)
	u.presses("n").sees("× 2 of 2 +40.00 ms")
	u.presses("n").sees("× 1 of 2")
	u.presses(strings.Repeat("+", 20)).sees("20.0 ms", "1 ms of 4 s", "×--")
	u.presses("0").sees("whole run")
	u.presses("E").sees("› +14.00 ms EndpointSlice dropped shop-old (now 1)")
	u.presses("]").sees("window › run 2", "× 1 of 3")
	u.presses("?").sees("zoom in", "next failure", "a failed request")
	u.presses("x", "esc").sees("› run 2")
}

func TestAResizeChangesHowMuchTheChartShows(t *testing.T) {
	u := start(t, browsing, live.Open(folder(t)), 160, 50)
	u.sees("3 cells")
	u.presses("enter", "enter").sees("pod shop-new", "latency ≤ 0.8 ms")
	u.program.Send(tea.WindowSizeMsg{Width: 80, Height: 18})
	u.sees("pod shop-new", "client worker2", "!latency ≤")
	u.program.Send(tea.WindowSizeMsg{Width: 80, Height: 15})
	u.sees("rules worker2", "↑0 ↓2", "!client worker2")
	u.presses("jj").sees("client worker2", "↑2 ↓0")
}

func TestWatchFollowsAFolderThatDoesNotExistYet(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "records")
	u := start(t, watching, live.Watch(dir), 100, 50)
	u.sees("Waiting for a record")

	w := sample.Create(t, filepath.Join(dir, "shop.jsonl"), sample.Header("shop"))
	sample.Must(t, w.Progress(record.Progress{Phase: "observing", Run: 1, Runs: 2, Left: 3600 * cell.Second}))
	u.sees("run 1 of 2 · about", "left · observing", "Expected: no failed request")

	run := sample.Run(0, 7)
	observations := sample.Observations(run)
	sample.Must(t, w.StartRun(run.Opening))
	sample.Must(t, w.Append(observations[:52]...))
	u.sees("shop › run 1", "running", "0 of 50 failed", "!listener closed")
	sample.Must(t, w.Append(observations[52:]...))
	u.sees("7 of 400 failed", "listener closed")
	sample.Must(t, w.EndRun(run.Closing))
	u.sees("median 7 ✗ fails so far", "× 1 of 7")

	u.presses("n").sees("× 2 of 7", "f follow")
	sample.Append(t, w, sample.Run(1, 9))
	u.sees("shop › run 1", "median 8 (50%: 7–9)", "× 2 of 7")
	u.presses("f").sees("shop › run 2", "× 1 of 9", "run 1 ✗ disagrees 7 of 400", "› run 2")
	sample.Finish(t, w)
	u.sees("✗ fails finished", "run 1 ✗", "run 2 ✗")

	w = sample.Create(t, filepath.Join(dir, "cart.jsonl"), sample.Header("cart"), sample.Run(0, 0))
	u.sees("cart › run 1", "holds so far")
	sample.Must(t, w.StartRun(sample.Run(1, 0).Opening))
	sample.Must(t, w.Close())
	u.sees("2 cells", "shop", "cart")
	u.presses("enter").sees("The writer stopped before the verdict", "run 2 ? cut off")
}

func TestBrowseReportsWhatItCannotReadWithoutWaitingForAKey(t *testing.T) {
	dir := t.TempDir()
	in, _ := io.Pipe()
	var out transcript
	if status, err := Browse(t.Context(), Terminal{in, &out}, dir); status != 2 || err == nil {
		t.Errorf("an empty folder gave status %d and error %v", status, err)
	}
	sample.Must(t, os.WriteFile(filepath.Join(dir, "bad.jsonl"), []byte("nonsense"), 0o600))
	if status, err := Browse(t.Context(), Terminal{in, &out}, dir); status != 2 || err != nil || !strings.Contains(out.String(), "error: "+dir) {
		t.Errorf("a bad record gave status %d, error %v and output %q", status, err, out.String())
	}
}

// loaded returns a model that has read the paths, with no program around it.
func loaded(paths ...string) func() *model {
	library := live.Open(paths...)
	all := library.Run(context.Background(), func(now live.Snapshot) bool { return !now.Complete })
	return func() *model {
		m := newModel(Terminal{Out: io.Discard}, browsing, library, "records")
		m.Update(all)
		return m
	}
}

func TestAnyKeysAtAnySizeGiveAFrameThatFitsAndIsHarmless(t *testing.T) {
	const hostile = "\x1b]0;owned\a\u202e\r\n日本語"
	dir := folder(t)
	header, run, void := sample.Header(hostile), sample.Run(0, 5), sample.Run(1, 0)
	header.Cell.Spec.Fault.Kind, header.Cluster.Dataplane, void.Void = hostile, hostile, new(hostile)
	run.Lines[4].(*lines.Signal).Signal, run.Lines[8].(*lines.Rules).Node = hostile, hostile
	run.Requests[102].Error, run.Requests[102].Outcome = hostile, hostile
	empty := &record.Run{Opening: record.Opening{Start: 5, Index: 2}, Closing: record.Closing{End: 5, Void: new("never began")}}
	sample.Finish(t, sample.Create(t, filepath.Join(dir, "a.jsonl"), header, run, void, empty))
	sample.Finish(t, sample.Create(t, filepath.Join(dir, "b.jsonl"), sample.Header("no runs")))
	sample.Must(t, os.WriteFile(filepath.Join(dir, "bad.jsonl"), []byte(hostile), 0o600))
	fresh := loaded(dir)

	keys := append(strings.Split("hjklHLgG+-0anNeE[]sS/?", ""), "enter", "enter", "enter", "esc")
	rapid.Check(t, func(t *rapid.T) {
		m := fresh()
		resize := func(t *rapid.T) {
			m.Update(tea.WindowSizeMsg{Width: rapid.IntRange(1, 200).Draw(t, "width"), Height: rapid.IntRange(3, 60).Draw(t, "height")})
		}
		resize(t)
		for range rapid.IntRange(0, 2).Draw(t, "depth") {
			m.Update(keyOf("enter"))
		}
		t.Repeat(map[string]func(*rapid.T){
			"resize": resize,
			"press":  func(t *rapid.T) { m.Update(keyOf(rapid.SampledFrom(keys).Draw(t, "key"))) },
			"": func(t *rapid.T) {
				frame := strings.Split(m.View(), "\n")
				if len(frame) != m.height {
					t.Fatalf("the frame has %d lines on a screen of %d", len(frame), m.height)
				}
				for _, line := range frame {
					if ansi.StringWidth(line) > m.width || strings.ContainsFunc(line, safetext.Unsafe) {
						t.Fatalf("%q is unsafe or wider than %d", line, m.width)
					}
				}
			},
		})
	})
}
