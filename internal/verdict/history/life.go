package history

import (
	"cmp"
	"slices"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// Event is one step in a pod's life. Two witnesses may tell of the same step.
type Event struct {
	T    float64
	What What
	By   Witness
	// Process names the container, if the witness does. Of a restart, it names one that had run out of memory.
	Process string
	// Signal is the signal's name, and Ignored says that the kernel discarded it.
	Signal  string
	Ignored bool
	Port    int
	// Address is the IP on which a port opened, if the witness says.
	Address string
}

// What is a kind of Event.
type What uint8

// The kinds of Event.
const (
	Created What = iota
	Ready
	Unready
	Restarted
	Deleted
	Gone
	Listening // the pod's Port got its first listener
	Closed    // it lost its last
	OtherPortOpened
	OtherPortClosed
	Stopped // a container got its stop signal
	Killed  // it got SIGKILL
	Nudged  // it got a signal that tells nobody to stop
	Exited
	Stalled
	Resumed
)

// Witness says who tells of an Event. The kernel's lines serve for any workload, and the built-in server also speaks for itself.
type Witness uint8

// The witnesses, the one that knows best first.
const (
	Server     Witness = iota // the built-in server's state machines
	GRPCServer                // the start of its graceful stop
	Kernel
	API
	Aside // the lab's acts and the server's log, which stand in for a kernel that was not watched
)

// signalKind is the one definition of a stop signal. An image may name any as its
// STOPSIGNAL, so it is any but those that kill, freeze or thaw, or that a process gets as it works.
func signalKind(signal *lines.Signal) What {
	switch signal.Signal {
	case "SIGKILL":
		return either(Kills(signal), Killed, Nudged)
	case "SIGSTOP", "SIGCONT", "SIGCHLD", "SIGURG", "SIGPIPE":
		return Nudged
	}
	return Stopped
}

// Kills reports whether a signal cut its process short. When a PID 1 with threads exits by itself,
// the kernel sends them SIGKILL too, and discards it.
func Kills(signal *lines.Signal) bool { return signal.Signal == "SIGKILL" && !signal.Ignored }

// Serving reports whether an event is of the pod as a whole, or of the container that serves its port.
func (p *Pod) Serving(e Event) bool {
	return e.Process == "" || p.App.Name == "" || e.Process == p.App.Name
}

// First is when one of some things first happened to the serving container from a
// stamp on: by the server's own word, or else by the kernel's. It is Never if none did.
func (p *Pod) First(from float64, kinds ...What) float64 {
	for _, e := range p.testimony {
		if e.T >= from && e.By <= Kernel && slices.Contains(kinds, e.What) && p.Serving(e) {
			return e.T
		}
	}
	return Never
}

func (h *History) readLives() {
	// Only a proxy, or a caller that picks its pods, has a view of them that the nodes' rules do not show.
	proxied := h.Via() != "" || h.Header.System != nil && slices.ContainsFunc(h.Header.System.Hops, func(hop record.Hop) bool { return hop.Direct })
	for _, line := range h.Lines {
		if call, is := line.(*lines.Call); !is {
			h.noteLife(line)
		} else if proxied {
			h.noteArrival(call)
		}
	}
	for _, p := range h.Pods {
		p.testimony = slices.Clone(p.Life)
		slices.SortStableFunc(p.testimony, func(a, b Event) int {
			if a.By != b.By || a.By != Kernel { // a server's own lines count in the order in which it wrote them
				return cmp.Compare(a.By, b.By)
			}
			return cmp.Compare(a.T, b.T)
		})
		sortBy(p.Life, func(e Event) float64 { return e.T })
		sortBy(p.Queues, func(q *lines.Queue) float64 { return q.T })
		for _, e := range p.Life {
			p.live(e)
		}
		for _, stamps := range []Stamps{p.Overflows, p.FailedLiveness, p.Arrivals, p.Connects} {
			slices.Sort(stamps)
		}
	}
}

func (h *History) noteLife(line lines.Line) {
	namespace, name, uid := podNamedIn(line)
	if name == "" {
		return
	}
	t := stampOf(line)
	p := h.find(namespace, name, uid, t)
	if p == nil {
		return
	}
	note := func(e Event) {
		e.T = t
		p.Life = append(p.Life, e)
	}
	switch line := line.(type) {
	case *lines.Listener:
		what := either(line.Open, Listening, Closed)
		if p.Port != 0 && line.Port != p.Port {
			what = either(line.Open, OtherPortOpened, OtherPortClosed)
		}
		note(Event{What: what, By: Kernel, Port: line.Port, Address: line.Address})
	case *lines.Signal:
		note(Event{What: signalKind(line), By: Kernel, Process: line.Container, Signal: line.Signal, Ignored: line.Ignored})
	case *lines.Exit:
		note(Event{What: Exited, By: Kernel, Process: line.Container})
	case *lines.Transition:
		if line.Machine == "exit" && line.On == "exit.request" {
			note(Event{What: Stopped, By: Server, Signal: "SIGTERM"})
		} else if line.Machine == "drain" && line.To == "stop intake" {
			note(Event{What: Closed, By: Server})
		}
	case *lines.Stopping:
		note(Event{What: Stopped, By: GRPCServer, Signal: "SIGTERM"})
		note(Event{What: Closed, By: GRPCServer})
	case *lines.Stall:
		note(Event{What: either(line.Phase == "start", Stalled, Resumed), By: Server})
	case *lines.App:
		if line.What == "listening" || line.What == "exit" {
			note(Event{What: either(line.What == "exit", Exited, Listening), By: Aside})
		}
	case *lines.Act:
		if line.Op == string(faults.OpKill) {
			note(Event{What: Killed, By: Aside})
		}
	case *lines.Event:
		if line.Probe == "liveness" {
			p.FailedLiveness = append(p.FailedLiveness, t)
		} else if line.Reason == "FailedPreStopHook" {
			p.FailedHook = min(p.FailedHook, t)
		}
	case *lines.Drops:
		if line.Grown["TcpExtListenOverflows"] > 0 {
			p.Overflows = append(p.Overflows, t)
		}
	case *lines.Arrival:
		if p.Arrivals = append(p.Arrivals, t); line.Connect {
			p.Connects = append(p.Connects, t)
		}
	case *lines.Queue:
		if line.Port == p.Port {
			p.Queues = append(p.Queues, line)
		}
	case *lines.Held:
		if t >= h.Start {
			p.Held = line
		}
	}
}

func either(is bool, then, otherwise What) What {
	if is {
		return then
	}
	return otherwise
}

// live applies the next event of the pod's life.
func (p *Pod) live(e Event) {
	switch e.What {
	case Listening:
		p.Listened = min(p.Listened, e.T)
		p.Closed.end(e.T)
	case Closed:
		p.Closed.begin(e.T)
	case OtherPortOpened:
		p.otherPorts[e.Port] = true
		p.Backstage.begin(e.T)
	case OtherPortClosed:
		delete(p.otherPorts, e.Port)
		p.LostOtherPort = append(p.LostOtherPort, e.T)
		p.Backstage.set(e.T, len(p.otherPorts) > 0)
	case Stopped:
		c := p.container(e.Process)
		// Some servers raise it again once they have drained, so that alone says nothing.
		if c.raised = e.Ignored && !c.Ignored && e.Signal == c.Signal && c.Exits.Next(c.Stops.Last(e.T)) > e.T; c.raised {
			return
		}
		if e.Ignored || !Happened(p.SinceDeletion(c.Stops)) {
			c.Signal, c.Ignored = e.Signal, e.Ignored
		}
		c.Stops = append(c.Stops, e.T)
	case Killed:
		c := p.container(e.Process)
		c.Ignored = c.Ignored || c.raised
		if c.Kills = append(c.Kills, e.T); e.By == Aside && !Happened(p.Listened) {
			p.Closed.begin(e.T)
		}
	case Exited:
		c := p.container(e.Process)
		c.Exits = append(c.Exits, e.T)
	}
}

// podNamedIn names the pod whose life a line tells of, or none.
func podNamedIn(line lines.Line) (namespace, name, uid string) {
	switch line := line.(type) {
	case *lines.Arrival:
		return "", line.Pod, ""
	case *lines.Held:
		return "", line.Pod, ""
	case *lines.Listener:
		return "", line.Pod, line.UID
	case *lines.Signal:
		return "", line.Pod, line.UID
	case *lines.Exit:
		return "", line.Pod, line.UID
	case *lines.Transition:
		return "", line.Pod, ""
	case *lines.Stopping:
		return "", line.Pod, ""
	case *lines.Stall:
		return "", line.Pod, ""
	case *lines.App:
		return "", line.Pod, ""
	case *lines.Act:
		return "", line.On, ""
	case *lines.Event:
		return line.Namespace, line.Object, ""
	case *lines.Queue:
		return "", line.Pod, line.UID
	case *lines.Drops:
		return "", line.Pod, ""
	}
	return "", "", ""
}
