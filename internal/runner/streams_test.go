package runner

import (
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

func TestOnlyAKillSpoilsAnAnnouncedEnd(t *testing.T) {
	signal := func(name string, at float64) lines.Line { return &lines.Signal{Head: lines.Head{T: at}, Signal: name} }
	reported := &lines.Pod{Head: lines.Head{T: 5800}, Containers: []lines.Container{{State: "terminated", Reason: "Error", ExitCode: new(137)}}}
	for name, c := range map[string]struct {
		ending      lines.StreamEnding
		beside      lines.Line
		signalsSeen bool
		failures    int
	}{
		"killed":                 {lines.StreamAnnounced, signal("SIGKILL", 4990), true, 1},
		"told to stop":           {lines.StreamAnnounced, signal("SIGTERM", 4990), true, 0},
		"killed long before":     {lines.StreamAnnounced, signal("SIGKILL", 4000), true, 0},
		"killed after":           {lines.StreamAnnounced, signal("SIGKILL", 5100), true, 0},
		"closed by the server":   {lines.StreamClosed, signal("SIGKILL", 4990), true, 0},
		"counted by the client":  {lines.StreamCut, signal("SIGKILL", 4990), true, 0},
		"only the kubelet tells": {lines.StreamAnnounced, reported, false, 1},
		"the kernel knew better": {lines.StreamAnnounced, reported, true, 0},
	} {
		run := &record.Run{Lines: []lines.Line{c.beside, &lines.Stream{Head: lines.Head{T: 5000}, Ending: c.ending}}}
		if got := killedStreams(run, c.signalsSeen); len(got) != c.failures {
			t.Errorf("%s: got %d failures", name, len(got))
		}
	}
}
