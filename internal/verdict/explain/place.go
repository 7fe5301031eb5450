package explain

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// Hop names a caller and a callee. Each is a workload such as deploy/api, an address, or Clients.
type Hop struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// Clients is the caller of the first hop.
const Clients = "clients"

func (h Hop) String() string { return h.From + " → " + h.To }

// Phase is where a pod was in its life.
type Phase string

// The phases. A pod is newly ready for its first ten seconds of that.
const (
	Starting   Phase = "starting"
	NewlyReady Phase = "newly ready"
	Steady     Phase = "steady"
	Stopping   Phase = "stopping"
	Gone       Phase = "gone"
	Foreign    Phase = "not the workload's own"
)

const newlyReadyFor = 10_000

// place names the scene's hop.
func (s *scene) place() Hop {
	hop := Hop{Clients, s.header.Original(*s.Settings)}
	if s.hop != nil {
		hop.From = s.header.Original(*s.hop.From.Settings)
	} else if s.opaque() {
		hop.From = s.run.Via()
	}
	return hop
}

// place is the scene's, unless the harm that the fault did to the dependency is all that shows the hop.
func (d finding) place() Hop {
	if d.cause != &dependencyFailed {
		return d.scene.place()
	}
	return Hop{d.header.Original(d.header.Subject), d.dependencyName()}
}

// phase is that of the failure's pod when the request reached it, or of its end if it stopped meanwhile.
func (f *failure) phase() Phase {
	p := f.pod
	ready := readySince(p, f.began)
	switch {
	case f.foreign():
		return Foreign
	case min(p.Exited(), p.Gone) <= f.began:
		return Gone
	case p.Deleted <= f.began || p.Signalled() <= f.end:
		return Stopping
	case startOf(p, f.began) == -never:
		return Steady
	case !happened(ready):
		return Starting
	case f.began-ready < newlyReadyFor:
		return NewlyReady
	}
	return Steady
}

// foreign reports whether something else than the workload made the failure's pod.
func (f *failure) foreign() bool {
	p := f.pod
	return p.Workload != f.Workload || p.Owner != "" && p.Owner != f.Pods[0].Owner && p.Owner != f.Settings.Workload
}

// startOf is when the life of a pod's serving container that holds a stamp began: at the pod's creation or the last exit. It is -never if that was before the run.
func startOf(p *pod, t float64) float64 {
	if exited := p.App.Exits.Last(t); exited < p.Deleted-watchLag && happened(exited) {
		return exited
	}
	return p.Born
}

// readySince is when the kubelet first called that life ready, or never if it had not by then. The nodes may hear of it before the watcher does.
func readySince(p *pod, t float64) float64 {
	start := startOf(p, t)
	if i := slices.IndexFunc(p.Life, func(e history.Event) bool { return e.What == history.Ready && e.T >= start && e.T <= t+skew }); i >= 0 {
		return p.Life[i].T
	}
	return never
}

// listener returns the latest opening of the pod's port by a stamp, or nil.
func listener(p *pod, t float64) (opened *history.Event) {
	for i := range p.Life {
		if e := &p.Life[i]; e.What == history.Listening && e.T <= t {
			opened = e
		}
	}
	return opened
}

// backlog returns the longest that a pod's accept queue was between two stamps, or nil if it was empty.
func backlog(p *pod, from, to float64) (longest *lines.Queue) {
	for i, q := range p.Queues {
		outdated := i+1 < len(p.Queues) && p.Queues[i+1].T < from
		if !outdated && q.T <= to && q.Waiting > 0 && (longest == nil || q.Waiting > longest.Waiting) {
			longest = q
		}
	}
	return longest
}

// queueWords tells of the accept queue that a failure met, or is empty.
func (f *failure) queueWords() string {
	if q := backlog(f.pod, f.began, f.end); q != nil {
		return fmt.Sprintf("its accept queue held %s (of %d at most)", words.Plural(q.Waiting, "connection"), q.Limit)
	}
	return ""
}

// kernelWords tells what the kernel saw of the failure's pod.
func (f *failure) kernelWords() string {
	p, port := f.pod, ""
	switch opened, closed := listener(p, f.began), p.Closed.During(f.began, f.end); {
	case closed != nil:
		port = "its port closed " + relative(closed.From, f.began, "the request began")
	case opened != nil && opened.Address != "":
		port = "it listened on " + net.JoinHostPort(opened.Address, strconv.Itoa(opened.Port))
	case opened != nil:
		port = "its port was open"
	case p.IsNew() && slices.ContainsFunc(f.Pods, func(other *pod) bool { return happened(other.Listened) }):
		port = "its port had not opened"
	}
	queue := f.queueWords()
	if queue == "" && f.header.System != nil && strings.HasPrefix(port, "it listened") {
		queue = "no connection was seen waiting in its accept queue"
	}
	signal, exit := "", ""
	if t := p.App.Stops.Last(f.end); happened(t) {
		signal = "it got " + p.App.Signal + " " + relative(t, f.began, "the request began")
	}
	if t := p.App.Exits.Last(f.end + skew); happened(t) {
		exit = "it exited " + relative(t, f.began, "the request began")
	}
	return clauses(port, queue, signal, exit)
}

// whereabouts tells the pod, its phase and what the kernel saw, for a cause that has no more to say.
func (f *failure) whereabouts() string {
	if f.pod == nil {
		if f.call.Call != nil {
			return ", and went to " + history.Reached(&f.call.Link) + ", which is no known pod"
		}
		return ", and the record does not show which pod it reached"
	}
	return clauses(fmt.Sprintf(" and went to %s, which was %s", f.pod.Name, f.phase()), f.kernelWords())
}

// linkWords say how a finding behind the first hop is tied to the client's request.
func (d finding) linkWords() (text string) {
	if d.hop != nil && d.Request != d.origin {
		client := "the client's request " + fateOf(d.origin)
		switch {
		case d.spared:
			text = ". Later, with no further call, " + client
		case !d.unsent:
			text = ". By its timing, that is why " + client
		}
	}
	if d.rival != nil {
		text += fmt.Sprintf(". The hop %s fits too (%s)", d.rival.place(), d.rival.cause.name)
	}
	return text
}

// caller names who made the failed call.
func (f *failure) caller() string {
	if f.exchange != nil {
		return f.exchange.Caller.Name
	}
	return cmp.Or(f.run.Via(), "the client")
}
