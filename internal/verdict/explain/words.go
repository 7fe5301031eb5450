package explain

import (
	"fmt"
	"strings"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

func milliseconds(d cell.Duration) float64 { return float64(d.Std()) / float64(time.Millisecond) }

func length(ms float64) string { return words.Duration(ms) }

// relative words a stamp from an origin, as in "9 ms after its deletion".
func relative(t, origin float64, name string) string {
	if t < origin {
		return length(origin-t) + " before " + name
	}
	return length(t-origin) + " after " + name
}

// lasted words the length of a span, as in "for 8 s".
func lasted(s *span) string {
	if !happened(s.To) {
		return "until the run ended"
	}
	return "for " + length(s.To-s.From)
}

// fate words what the caller saw, as in "a request from worker timed out".
func (f *failure) fate() string {
	switch {
	case f.exchange == nil:
		return "a request from " + f.Node + " " + fateOf(f.Request)
	case f.unsent:
		return f.caller() + " made no call, and the client's request " + fateOf(f.origin)
	case f.symptom == answered:
		return "a call from " + f.caller() + " was answered"
	case f.hop.DNS:
		return "a lookup from " + f.caller() + " " + fateOf(f.Request)
	}
	return "a call from " + f.caller() + " " + fateOf(f.Request)
}

func fateOf(r *lines.Request) string {
	switch r.Outcome {
	case lines.Refused:
		return "was refused"
	case lines.Reset:
		return "lost its connection after " + length(r.Duration)
	case lines.Truncated:
		return "had its answer cut short after " + length(r.Duration)
	case lines.WrongBody:
		return "got an answer without the text that it must contain"
	case lines.Timeout:
		return "timed out after " + length(r.Duration)
	case lines.StillOpen:
		return "was still waiting after " + length(r.Duration)
	case lines.Unreachable:
		return "found no route to the pod"
	case lines.Denied:
		return "was denied"
	case lines.Error:
		return "failed"
	}
	return "got " + strings.Replace(strings.TrimPrefix(string(r.Outcome), "status-"), "grpc-", "the gRPC status ", 1)
}

// removal words what the client's node did about a pod that was harmed at some time.
func (f *failure) removal(since float64) string {
	if f.from.Routes == nil {
		return f.fate()
	}
	if dropped := f.pod.DroppedBy(f.from, f.connected); happened(dropped) && dropped >= since {
		return fmt.Sprintf("%s routed to it for the first %s", f.Node, length(dropped-since))
	}
	return f.Node + " went on routing to it"
}

// ending words how a deleted pod's serving container ended, or is empty.
func (f *failure) ending() string {
	p := f.pod
	switch killed := f.killedAtGrace(); {
	case happened(killed):
		return "it was killed at the end of its grace period, " + relative(killed, p.Deleted, "its deletion")
	case happened(p.Exited()) && happened(p.Signalled()):
		return "it exited " + relative(p.Exited(), p.Signalled(), p.App.Signal)
	case happened(p.Exited()):
		return "it exited " + relative(p.Exited(), p.Deleted, "its deletion")
	case happened(p.Signalled()):
		return "it got " + p.App.Signal + " " + relative(p.Signalled(), p.Deleted, "its deletion")
	}
	return ""
}

// clauses joins those that are not empty.
func clauses(parts ...string) string { return words.Join("; ", parts...) }
