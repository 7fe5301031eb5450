package explain_test

import (
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/explain"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// cuts ends a WebSocket with no close frame.
func (s *stage) cuts(t float64) *stage {
	s.header.Cell.Spec.Clients.Protocol, s.header.Subject.Streams = cell.WebSocket, true
	end := &lines.Stream{Head: at(t), Client: "client-one", Node: "one", LocalPort: 19000, Ending: lines.StreamCut}
	s.run.Requests = append(s.run.Requests, *end.Failure(lines.Reset, "no close frame (1006)"))
	return s.add(end)
}

func streamScenarios() []scenario {
	killed := func(s *stage) *stage { return s.signals(30_000, "app", "SIGKILL").exits(30_003, "app").cuts(30_002) }
	ignores := &lines.Signal{Head: at(7), Process: lines.Process{Pod: "a", Container: "app"}, Signal: "SIGTERM", Ignored: true}
	return []scenario{
		{"a stop that waits for streams", killed(deletion().signals(7, "app", "SIGTERM").closes(9, "a")), "streams-held-until-kill", "send close 1001"},
		{"a stream on a pod that ignores its signal", killed(deletion().add(ignores)), "stream-cut-at-stop", "it had ignored SIGTERM"},
		{"a stream on a pod that exits", deletion().stops(7).cuts(9), "stream-cut-at-stop", "No preStop sleep helps"},
		{"a stream on a pod that exits, behind a proxy", deletion().stops(7).proxied(-100, "a", answers).cuts(12), "stream-cut-at-stop", ""},
		{"a stream that is cut long after the exit", deletion().stops(7).cuts(5000), explain.Unknown, ""},
	}
}

func TestStreamsAreCountedFromTheFaultOn(t *testing.T) {
	s := deletion().stops(7).cuts(9).add(
		&lines.Stream{Head: at(-100), Ending: lines.StreamClosed}, &lines.Stream{Head: at(-10), Gap: 90},
		&lines.Stream{Head: at(8), Ending: lines.StreamClosed}, &lines.Stream{Head: at(12), Gap: 4}, &lines.Stream{Head: at(50), Gap: 41},
	)
	got := explain.Run(history.New(s.header, s.run)).Shutdown
	if want := (explain.Streams{Clean: 1, Cut: 1, LongestGap: 41}); got.Streams != want || got.Held != (explain.Held{}) {
		t.Errorf("got %+v", got)
	}
}
