package explain

import (
	"slices"
	"sort"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// pod is the life of one pod of the workload.
type pod struct {
	name, uid, ip, node string
	port                int
	// born is -never for a pod that was there when the run began.
	born, deleted, gone float64
	// listened is when a pod that was born in the run first opened the port.
	listened float64
	// closed is when the port, having been open, had no listener.
	closed spans
	// otherPorts has the other ports that are open, and backstage is when any was.
	otherPorts map[int]bool
	backstage  spans
	// lostOtherPort is when one of those closed.
	lostOtherPort stamps
	// ready is when the EndpointSlice listed it as ready, and routed when each node sent it new connections.
	ready  spans
	routed map[*node]*spans
	// arrivals are when a proxy sent it a connect or a request.
	arrivals stamps

	// app is the container that serves the port. It is the first of containers.
	app        *container
	containers []*container

	overflows, failedLiveness stamps
	failedHook                float64
}

// container is the life of one container's first process, over its restarts.
type container struct {
	name string
	// stops are the signals that told it to stop, and signal names that of the deletion, or else the last.
	stops  stamps
	signal string
	// ignored says that the kernel discarded that signal.
	ignored      bool
	kills, exits stamps
	// reason and code are what the kubelet said of its last exit.
	reason string
	code   *int
}

func (p *pod) container(name string) *container {
	if i := slices.IndexFunc(p.containers, func(c *container) bool { return c.name == name }); i >= 0 {
		return p.containers[i]
	}
	if name == "" || p.app.name == "" {
		return p.app
	}
	p.containers = append(p.containers, &container{name: name})
	return p.containers[len(p.containers)-1]
}

// isNew reports whether the pod was made during the run.
func (p *pod) isNew() bool { return p.born != -never }

// sinceDeletion returns the first of some stamps that belongs to the pod's deletion, or never.
// The kubelet may hear of a deletion before the watcher does.
func (p *pod) sinceDeletion(s stamps) float64 {
	if !happened(p.deleted) {
		return never
	}
	return s.next(p.deleted - watchLag)
}

// watchLag, in milliseconds, is how late the watcher may stamp a change on a busy machine.
const watchLag = 500

// signalled is when the serving container of a deleted pod was told to stop, or never.
func (p *pod) signalled() float64 { return p.sinceDeletion(p.app.stops) }

// exited is when the serving container of a deleted pod ended, or never.
func (p *pod) exited() float64 { return p.sinceDeletion(p.app.exits) }

// unreachable is the first sign that a pod takes no more connections, or never.
func (p *pod) unreachable() float64 { return min(p.stoppedListening(), p.exited(), p.gone) }

// stoppedListening is when a deleted pod's port closed for good, or never.
func (p *pod) stoppedListening() float64 {
	if last := p.closed.latest(never); last != nil && !happened(last.to) && happened(p.deleted) && last.from >= p.deleted-watchLag {
		return last.from
	}
	return never
}

func (p *pod) hadOutage() bool { return len(p.closed) > 0 && p.closed[0].from != p.stoppedListening() }

// outage returns the time without a listener that a failure met, if no deletion brought it about.
func (f *failure) outage() *span {
	closed := f.pod.closed.during(f.began, f.end+skew)
	if closed == nil || closed.from == f.pod.stoppedListening() {
		return nil
	}
	return closed
}

// current picks, from pods that share a name or an address, the one that had it at a time.
func current(pods []*pod, t float64) *pod {
	if len(pods) == 0 {
		return nil
	}
	return pods[max(0, sort.Search(len(pods), func(i int) bool { return pods[i].born > t })-1)]
}

func (s *scene) named(name string, t float64) *pod { return current(s.byName[name], t) }

// at returns the pod behind a backend, which is written ip:port.
func (s *scene) at(backend string, t float64) *pod {
	ip, _ := splitAddress(backend)
	return current(s.byIP[ip], t)
}

func splitAddress(address string) (ip string, port int) {
	colon := strings.LastIndexByte(address, ':')
	if colon < 0 {
		return address, 0
	}
	for _, digit := range []byte(address[colon+1:]) {
		port = port*10 + int(digit-'0')
	}
	return strings.TrimSuffix(strings.TrimPrefix(address[:colon], "["), "]"), port
}

func (s *scene) addPod(name string, born float64) *pod {
	app := &container{name: s.header.Subject.Container}
	p := &pod{
		name: name, born: born, deleted: never, gone: never, listened: never, failedHook: never,
		app: app, containers: []*container{app}, otherPorts: map[int]bool{}, routed: map[*node]*spans{},
	}
	s.pods, s.byName[name] = append(s.pods, p), append(s.byName[name], p)
	return p
}

// findPods lists the workload's pods, with where they ran and when they were deleted.
func (s *scene) findPods() {
	replicas := s.run.Replicas
	if s.run.Target != nil {
		replicas = append(slices.Clone(replicas), *s.run.Target)
	}
	for _, replica := range replicas {
		if s.byName[replica.Pod] == nil {
			p := s.addPod(replica.Pod, -never)
			p.ip, p.node, p.port = replica.IP, replica.Node, replica.Port
		}
	}
	for _, line := range s.states {
		if line, is := line.(*lines.Pod); is && s.selects(line) {
			s.notePod(line)
		}
	}
	for _, line := range s.states {
		if line, is := line.(*lines.Slice); is && s.isService(line) {
			s.noteEndpoints(line)
		}
	}
	sortBy(s.pods, func(p *pod) float64 { return p.born })
	for _, p := range s.pods {
		if p.ip != "" {
			s.byIP[p.ip] = append(s.byIP[p.ip], p)
		}
	}
}

func (s *scene) isService(line *lines.Slice) bool {
	return line.Service == s.header.Subject.Service && s.header.Subject.InNamespace(line.Namespace)
}

func (s *scene) selects(line *lines.Pod) bool {
	subject := &s.header.Subject
	return len(subject.Selector) > 0 && subject.Selects(line) || subject.InNamespace(line.Namespace) && s.byName[line.Name] != nil
}

func (s *scene) notePod(line *lines.Pod) {
	p := s.named(line.Name, never)
	switch {
	case p == nil && line.T < s.run.Start:
		p = s.addPod(line.Name, -never)
	case p == nil, p.uid != "" && line.UID != "" && p.uid != line.UID:
		p = s.addPod(line.Name, line.T)
	}
	fill(&p.uid, line.UID)
	fill(&p.ip, line.IP)
	fill(&p.node, line.Node)
	if line.Deleting {
		p.deleted = min(p.deleted, line.T)
	}
	if line.Type == "DELETED" {
		p.gone = min(p.gone, line.T)
	}
	for _, status := range line.Containers {
		if c := p.container(status.Name); status.ExitCode != nil && line.T >= s.run.Start {
			if c.code = status.ExitCode; status.State != "waiting" {
				c.reason = status.Reason
			}
		}
	}
}

// noteEndpoints learns each pod's port, which a named port can make differ from pod to pod.
func (s *scene) noteEndpoints(line *lines.Slice) {
	for _, endpoint := range line.Endpoints {
		if p := s.named(endpoint.Pod, line.T); p != nil && (p.ip == "" || p.ip == endpoint.IP) {
			fill(&p.ip, endpoint.IP)
			fill(&p.port, endpoint.Port)
		}
	}
}

func fill[T comparable](field *T, value T) {
	var unset T
	if *field == unset {
		*field = value
	}
}

// readLives follows each pod's listener, signals and exits. The kernel's lines serve
// for any workload. Without them, the built-in server's own do.
func (s *scene) readLives() {
	for _, line := range s.states {
		t := stampOf(line)
		p := s.named(record.PodOf(line), t)
		if p == nil {
			continue
		}
		switch line := line.(type) {
		case *lines.Listener:
			p.noteListener(line)
		case *lines.Signal:
			p.noteSignal(p.container(line.Container), t, line.Signal, line.Ignored)
		case *lines.Exit:
			c := p.container(line.Container)
			c.exits = append(c.exits, t)
		case *lines.Transition:
			if line.Machine == "exit" && line.On == "exit.request" {
				p.noteSignal(p.app, t, "SIGTERM", false)
			} else if line.Machine == "drain" && line.To == "stop intake" {
				p.closed.begin(t)
			}
		case *lines.Stopping:
			p.noteSignal(p.app, t, "SIGTERM", false)
			p.closed.begin(t)
		case *lines.App:
			switch line.What {
			case "listening":
				p.listen(t)
			case "exit":
				p.app.exits = append(p.app.exits, t)
			}
		case *lines.Act:
			if line.Op == string(faults.OpKill) {
				p.noteKill(t)
			}
		case *lines.Event:
			if line.Probe == "liveness" {
				p.failedLiveness = append(p.failedLiveness, t)
			} else if line.Reason == "FailedPreStopHook" {
				p.failedHook = min(p.failedHook, t)
			}
		case *lines.Drops:
			if line.Grown["TcpExtListenOverflows"] > 0 {
				p.overflows = append(p.overflows, t)
			}
		}
	}
}

func (p *pod) listen(t float64) {
	p.listened = min(p.listened, t)
	p.closed.end(t)
}

// noteKill stands in for the kernel's lines, where the record has none.
func (p *pod) noteKill(t float64) {
	if p.app.kills = append(p.app.kills, t); !happened(p.listened) {
		p.closed.begin(t)
	}
}

func (p *pod) noteListener(line *lines.Listener) {
	switch {
	case p.port != 0 && line.Port != p.port:
		if p.otherPorts[line.Port] = true; !line.Open {
			delete(p.otherPorts, line.Port)
			p.lostOtherPort = append(p.lostOtherPort, line.T)
		}
		p.backstage.set(line.T, len(p.otherPorts) > 0)
	case line.Open:
		p.listen(line.T)
	default:
		p.closed.begin(line.T)
	}
}

func (p *pod) noteSignal(c *container, t float64, signal string, ignored bool) {
	switch signal {
	case "SIGKILL":
		c.kills = append(c.kills, t)
	case "SIGSTOP", "SIGCONT", "SIGPIPE":
	default: // an image may name any other as its STOPSIGNAL
		if !happened(p.sinceDeletion(c.stops)) {
			c.signal, c.ignored = signal, ignored
		}
		c.stops = append(c.stops, t)
	}
}
