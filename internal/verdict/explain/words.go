package explain

import (
	"fmt"
	"regexp"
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

// always is a fix that does not depend on the failure.
func always(text string) func(*failure) string { return func(*failure) string { return text } }

// fate words what the client saw, as in "a request from worker timed out".
func (f *failure) fate() string {
	what := "got " + strings.Replace(strings.TrimPrefix(string(f.Outcome), "status-"), "grpc-", "the gRPC status ", 1)
	switch f.Outcome {
	case lines.Refused:
		what = "was refused"
	case lines.Reset:
		what = "lost its connection after " + length(f.Duration)
	case lines.Truncated:
		what = "had its answer cut short after " + length(f.Duration)
	case lines.WrongBody:
		what = "got an answer without the text that it must contain"
	case lines.Timeout:
		what = "timed out after " + length(f.Duration)
	case lines.StillOpen:
		what = "was still waiting after " + length(f.Duration)
	case lines.Unreachable:
		what = "found no route to the pod"
	case lines.Denied:
		what = "was denied"
	case lines.Error:
		what = "failed"
	}
	return "a request from " + f.Node + " " + what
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

// readinessFix says how to take a pod that does not answer out of the Service sooner.
func (f *failure) readinessFix() string {
	app := f.serving()
	switch {
	case app.Readiness == nil:
		return "add a readiness probe that calls the app, so that a pod which stops answering leaves the Service"
	case app.ReadinessBy == "tcp":
		return "probe readiness over HTTP or gRPC: a TCP probe passes while the kernel accepts connections for an app that answers none"
	}
	return fmt.Sprintf("a quicker readiness probe (it now takes %d failures, %s apart) shortens the loss. Only a retry on another pod ends it",
		app.Readiness.Threshold, app.Readiness.Period)
}

// plainWord matches what is safe in a command without quotes. A record's text is untrusted.
var plainWord = regexp.MustCompile(`^[\w/][\w./:-]*$`)

// tuneAdvice ends a fix with the command that finds a preStop sleep for the workload.
func (s *scene) tuneAdvice() string {
	const lead = "Find and prove its length with: kubectl lab tune "
	subject, spec := s.header.Subject, s.header.Cell.Spec
	if spec.Workload == nil && spec.Server != nil && subject.Workload == "deploy/"+cell.ServerName {
		return "Try --pre-stop on the built-in server. For a workload of your own: kubectl lab tune TYPE/NAME"
	}
	if !plainWord.MatchString(subject.Workload) {
		return lead + "TYPE/NAME"
	}
	command := lead + subject.Workload
	flag := func(name, value, usual string) {
		if value != usual && plainWord.MatchString(value) {
			command += " " + name + " " + value
		}
	}
	flag("-n", subject.Namespace, "default")
	if spec.Workload != nil {
		flag("--port", spec.Workload.Port, "")
		flag("--via", spec.Workload.Via, "")
	}
	flag("--protocol", string(spec.Clients.Protocol), string(cell.HTTP1))
	flag("--method", spec.Clients.Method, "GET")
	flag("--path", spec.Clients.Path, "/")
	if spec.Clients.TLS {
		command += " --tls"
	}
	flag("--grpc-method", spec.Clients.GRPCMethod, "")
	return command
}
