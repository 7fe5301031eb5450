package history

import (
	"cmp"
	"slices"
	"sort"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// Pod is the life of one pod. Another that takes its name or its address is another Pod.
type Pod struct {
	Name, Namespace, UID, IP, Node string
	// Owner is what made it, such as deploy/api, and Revision tells the templates of a workload apart. Either may be unknown.
	Owner, Revision string
	// Port is where its Service reaches it, or 0 if the record does not say.
	Port int
	// Workload is nil if it belongs to none that the record describes.
	Workload *Workload
	// Replica says that the run began with it among the subject's ready pods.
	Replica bool

	// Life has all that happened to it, by time. The rest is read from that.
	Life []Event
	// Born is -Never for a pod that was there when the run began.
	Born, Deleted, Gone float64
	// Listened is when it was first seen to open Port, and Closed when Port, having been open, had no listener.
	Listened float64
	Closed   Spans
	// Queues has the changes in what waited for Port's listener to accept it, by time.
	Queues []*lines.Queue
	// Backstage is when any other port was open, and LostOtherPort when one of those closed.
	Backstage     Spans
	LostOtherPort Stamps
	// App is the container that serves Port. It is the first of Containers.
	App        *Container
	Containers []*Container

	Overflows, FailedLiveness Stamps
	FailedHook                float64
	// Held is the fate of the slow request that was held open on it, or nil.
	Held *lines.Held

	// Ready is when the EndpointSlice listed it as ready, and Routed when each router sent it new connections.
	Ready  Spans
	Routed map[*Router]*Spans
	// Arrivals are when another workload sent it a connect or a request, and Connects the former.
	Arrivals, Connects Stamps

	// addressed is the earliest that it can have had its address.
	addressed  float64
	status     *lines.Pod
	listedBy   *Service
	otherPorts map[int]bool
	// testimony has the events of Life in the order in which First believes them.
	testimony []Event
}

// Container is the life of one container's first process, over its restarts.
type Container struct {
	Name string
	// Stops are the signals that told it to stop, and Signal names that of the deletion, or else the last.
	Stops  Stamps
	Signal string
	// Ignored says that the kernel discarded that signal, or that the process raised it again and then ran until it was killed.
	Ignored, raised bool
	Kills, Exits    Stamps
	// Reason and Code are what the kubelet said of its last exit, and SaidKilled that it put its end in a deletion down to SIGKILL.
	Reason     string
	Code       *int
	SaidKilled bool
}

func (p *Pod) container(name string) *Container {
	if i := slices.IndexFunc(p.Containers, func(c *Container) bool { return c.Name == name }); i >= 0 {
		return p.Containers[i]
	}
	if name == "" || p.App.Name == "" {
		return p.App
	}
	p.Containers = append(p.Containers, &Container{Name: name})
	return p.Containers[len(p.Containers)-1]
}

// IsNew reports whether the pod was made during the run.
func (p *Pod) IsNew() bool { return p.Born != -Never }

// SinceDeletion returns the first of some stamps that belongs to the pod's deletion, or Never.
// The kubelet may hear of a deletion before the watcher does.
func (p *Pod) SinceDeletion(s Stamps) float64 {
	if !Happened(p.Deleted) {
		return Never
	}
	return s.Next(p.Deleted - WatchLag)
}

// Signalled is when the serving container of a deleted pod was told to stop, or Never.
func (p *Pod) Signalled() float64 { return p.SinceDeletion(p.App.Stops) }

// Exited is when the serving container of a deleted pod ended, or Never.
func (p *Pod) Exited() float64 { return p.SinceDeletion(p.App.Exits) }

// Unreachable is the first sign that a pod takes no more connections, or Never.
func (p *Pod) Unreachable() float64 { return min(p.StoppedListening(), p.Exited(), p.Gone) }

// StoppedListening is when a deleted pod's port closed for good, or Never.
func (p *Pod) StoppedListening() float64 {
	if last := p.Closed.Latest(Never); last != nil && !Happened(last.To) && Happened(p.Deleted) && last.From >= p.Deleted-WatchLag {
		return last.From
	}
	return Never
}

// Named returns the pod that had a name at a time, or nil.
func (h *History) Named(name string, t float64) *Pod {
	return current(h.byName[name], func(p *Pod) bool { return p.Born > t })
}

// find is Named for a line that may also give the pod's namespace or its UID, since two namespaces can share a name.
func (h *History) find(namespace, name, uid string, t float64) *Pod {
	if p := h.byUID[uid]; p != nil {
		return p
	}
	pods, elsewhere := h.byName[name], func(p *Pod) bool { return namespace != "" && p.Namespace != "" && p.Namespace != namespace }
	if slices.ContainsFunc(pods, elsewhere) {
		pods = slices.DeleteFunc(slices.Clone(pods), elsewhere)
	}
	return current(pods, func(p *Pod) bool { return p.Born > t })
}

// At returns the pod that had an IP address at a time, or nil.
func (h *History) At(ip string, t float64) *Pod {
	return current(h.byIP[ip], func(p *Pod) bool { return p.addressed > t })
}

// current picks, from pods that follow each other, the last before those that are still to come.
func current(pods []*Pod, toCome func(*Pod) bool) *Pod {
	if len(pods) == 0 {
		return nil
	}
	return pods[max(0, sort.Search(len(pods), func(i int) bool { return toCome(pods[i]) })-1)]
}

// SplitAddress takes ip:port apart. It is on the path of every request, so it checks nothing.
func SplitAddress(address string) (ip string, port int) {
	colon := strings.LastIndexByte(address, ':')
	if colon < 0 {
		return address, 0
	}
	for _, digit := range []byte(address[colon+1:]) {
		port = port*10 + int(digit-'0')
	}
	return strings.TrimSuffix(strings.TrimPrefix(address[:colon], "["), "]"), port
}

func (h *History) addPod(name string, born float64, w *Workload) *Pod {
	p := &Pod{
		Name: name, Workload: w, Born: born, Deleted: Never, Gone: Never, Listened: Never, FailedHook: Never,
		App: &Container{}, Routed: map[*Router]*Spans{}, addressed: born, otherPorts: map[int]bool{},
	}
	if p.Containers = []*Container{p.App}; w != nil {
		p.Namespace, p.App.Name, w.Pods = w.Settings.Namespace, w.Settings.Container, append(w.Pods, p)
	}
	h.Pods, h.byName[name] = append(h.Pods, p), append(h.byName[name], p)
	return p
}

// findPods lists the pods, with where they ran and what the API said of them.
func (h *History) findPods() {
	replicas := h.Replicas
	if h.Target != nil {
		replicas = append(slices.Clone(replicas), *h.Target)
	}
	for _, replica := range replicas {
		if h.byName[replica.Pod] == nil {
			p := h.addPod(replica.Pod, -Never, h.Subject)
			p.IP, p.Node, p.Port, p.Replica, p.status = replica.IP, replica.Node, replica.Port, true, &lines.Pod{Ready: true}
		}
	}
	for _, line := range ChangesOf[*lines.Pod](h) {
		if h.Header.System != nil || h.Header.Subject.InNamespace(line.Namespace) {
			h.noteStatus(h.podOf(line), line)
		}
	}
	// A named port can differ from pod to pod.
	for _, line := range ChangesOf[*lines.Slice](h) {
		for _, endpoint := range line.Endpoints {
			if p := h.find(line.Namespace, endpoint.Pod, "", line.T); p != nil && h.serves(p, line) && (p.IP == "" || p.IP == endpoint.IP) {
				fill(&p.IP, endpoint.IP)
				fill(&p.Port, endpoint.Port)
			}
		}
	}
	for _, p := range h.Pods {
		if p.Workload != nil {
			fill(&p.Port, p.Workload.Pods[0].Port)
		}
		if p.IP != "" {
			h.byIP[p.IP] = append(h.byIP[p.IP], p)
		}
	}
	for _, pods := range h.byIP {
		sortBy(pods, func(p *Pod) float64 { return p.addressed })
	}
}

// serves reports whether a slice is of the Service that tells a pod's port. For a pod of no workload, any of the system's does.
func (h *History) serves(p *Pod, line *lines.Slice) bool {
	if p.Workload != nil {
		return p.Workload.Service.has(line)
	}
	return slices.ContainsFunc(h.services, func(s *Service) bool { return s.has(line) })
}

// podOf returns the pod that a status is of, which it adds if this is its first.
func (h *History) podOf(line *lines.Pod) *Pod {
	born := line.T
	p := h.find(line.Namespace, line.Name, line.UID, Never)
	switch {
	case p == nil && line.T < h.Start:
		born = -Never
	case p == nil:
	case p.UID == line.UID && p.UID != "", (p.UID == "" || line.UID == "") && (line.Type != "ADDED" || !Happened(p.Gone)):
		return p
	default:
		return h.addPod(line.Name, born, p.Workload)
	}
	return h.addPod(line.Name, born, h.makerOf(line))
}

// noteStatus turns what the API says of a pod into the events that are news.
func (h *History) noteStatus(p *Pod, now *lines.Pod) {
	if p.IP == "" && now.IP != "" && p.IsNew() {
		p.addressed = max(p.Born, now.T-WatchLag)
	}
	if fill(&p.UID, now.UID); p.UID != "" {
		h.byUID[p.UID] = p
	}
	fill(&p.Namespace, now.Namespace)
	fill(&p.Owner, ownerOf(now))
	fill(&p.Revision, cmp.Or(now.Labels["pod-template-hash"], now.Labels["controller-revision-hash"]))
	fill(&p.IP, now.IP)
	fill(&p.Node, now.Node)
	if p.Workload != nil && p.Workload.Settings.Selects(now) {
		p.Workload.Statuses = append(p.Workload.Statuses, now)
	}
	note := func(what What, container string) {
		p.Life = append(p.Life, Event{T: now.T, What: what, Process: container, By: API})
	}
	before := p.status
	if p.status = now; before == nil {
		before = &lines.Pod{}
		note(Created, "")
	}
	// The lab has seen its replicas at rest, so no earlier deletion is theirs.
	if now.Deleting && !Happened(p.Deleted) && (now.T >= h.Start || !p.Replica) {
		p.Deleted = now.T
		note(Deleted, "")
	}
	restarts, starved := 0, ""
	for _, status := range now.Containers {
		if restarts += status.Restarts; status.Reason == "OOMKilled" {
			starved = status.Name
		}
		if c := p.container(status.Name); status.ExitCode != nil && now.T >= h.Start {
			if c.Code, c.SaidKilled = status.ExitCode, c.SaidKilled || now.Deleting && status.Killed(); status.State != "waiting" {
				c.Reason = status.Reason
			}
		}
	}
	for _, status := range before.Containers {
		restarts -= status.Restarts
	}
	if now.Type == "DELETED" {
		p.Gone = min(p.Gone, now.T)
		note(Gone, "")
		return
	}
	if restarts > 0 && before.Name != "" {
		note(Restarted, starved)
	}
	if now.Ready && !before.Ready {
		note(Ready, "")
	} else if before.Ready && !now.Ready {
		note(Unready, "")
	}
}
