package explain

import (
	"fmt"
	"math"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

// cutReaches, in milliseconds, is how long the end of a process may take to reach a client.
const cutReaches = 250

var streamsHeldUntilKill = cause{
	name:     "streams-held-until-kill",
	summary:  "the graceful stop waited for open streams, which never end by themselves, until SIGKILL",
	symptoms: broken,
	podless:  true,
	fits: func(f *failure) bool {
		p := f.streamCutter()
		return p != nil && happened(p.Signalled()) && !p.App.Ignored && f.graceKill(p, p.App) <= f.end+skew
	},
	evidence: func(f *failure) string {
		p := f.streamCutter()
		closed := ""
		if happened(p.StoppedListening()) && p.StoppedListening() < f.graceKill(p, p.App) {
			closed = "it closed its listener " + relative(p.StoppedListening(), p.Signalled(), p.App.Signal)
		}
		return clauses(fmt.Sprintf("%s got SIGKILL %s", p.Name, relative(f.graceKill(p, p.App), p.Signalled(), p.App.Signal)), closed, f.streamFate())
	},
	fix: func(f *failure) []Remedy {
		return []Remedy{f.remedy(InApp, "on the stop signal, "+f.goodbye()+", and only then wait for the handlers. A longer grace only postpones the cut")}
	},
}

var streamCut = cause{
	name:     "stream-cut-at-stop",
	summary:  "the pod stopped without closing its streams",
	symptoms: broken,
	podless:  true,
	fits:     func(f *failure) bool { return f.streamCutter() != nil },
	evidence: func(f *failure) string {
		on, ignored := *f, ""
		if on.pod = f.streamCutter(); on.pod.App.Ignored {
			ignored = "it had ignored " + on.pod.App.Signal
		}
		return clauses(f.streamFate()+", "+relative(f.end, on.pod.Deleted, "the deletion of "+on.pod.Name), on.ending(), ignored)
	},
	fix: func(f *failure) []Remedy {
		return []Remedy{f.remedy(InApp, "handle the stop signal: "+f.goodbye()+", and then exit. No preStop sleep helps, since a stream stays with its pod")}
	},
}

// streamCutter returns the stopping pod whose exit is nearest to the cut of a stream, or nil if the failure is none or no pod was stopping.
func (f *failure) streamCutter() (nearest *pod) {
	if !strings.HasPrefix(f.Error, "stream: ") {
		return nil
	}
	distance := func(p *pod) float64 { return math.Abs(min(p.Exited(), p.Gone) - f.end) }
	for _, p := range f.run.Pods {
		stopping := p.Workload != nil && !p.Workload.Service.Settings.DNS && min(p.Signalled(), p.Exited()-skew) <= f.end && f.end <= min(p.Exited(), p.Gone)+cutReaches
		if stopping && (nearest == nil || distance(p) < distance(nearest)) {
			nearest = p
		}
	}
	return nearest
}

func (f *failure) streamFate() string {
	return fmt.Sprintf("a stream from %s ended (%s)", f.Node, strings.TrimPrefix(f.Error, "stream: "))
}

// goodbye says how to end the clients' kind of stream.
func (f *failure) goodbye() string {
	switch f.header.Cell.Spec.Clients.Protocol {
	case cell.WebSocket:
		return "send close 1001 on every WebSocket"
	case cell.SSE:
		return "end the response of every event stream"
	}
	return "end every open stream with the status OK or Unavailable"
}
