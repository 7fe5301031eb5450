package history

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// Workload is a set of pods that are alike.
type Workload struct {
	Settings *record.Subject
	// Pods are in order of age, and Statuses has what the API said of them, by time.
	Pods     []*Pod
	Statuses []*lines.Pod
	// Service is the one through which the lab found it. It is empty if none selects it.
	Service *Service
}

// findWorkloads lists the workloads and Services that the header describes.
func (h *History) findWorkloads() {
	system := cmp.Or(h.Header.System, &record.System{})
	h.Subject = &Workload{Settings: &h.Header.Subject}
	for i := range system.Workloads {
		w := &Workload{Settings: &system.Workloads[i]}
		if h.Subject.is(record.Party{Namespace: w.Settings.Namespace, Workload: w.Settings.Workload}) {
			w = h.Subject
		}
		h.Workloads = append(h.Workloads, w)
	}
	if !slices.Contains(h.Workloads, h.Subject) {
		h.Workloads = append(h.Workloads, h.Subject)
	}
	// The run's own come first, and so take the place of the header's.
	for _, settings := range slices.Concat(h.Services, system.Services) {
		h.addService(settings)
	}
	for _, w := range h.Workloads {
		own := w.Settings
		w.Service = h.addService(record.Service{Namespace: own.Namespace, Name: own.Service, ClusterIP: own.ClusterIP, Port: own.Port})
		w.Service.Workloads = append(w.Service.Workloads, w)
	}
	for _, hop := range system.Hops {
		to := h.WorkloadOf(hop.To)
		for _, s := range h.services {
			if to != nil && s.ref() == hop.Service && !slices.Contains(s.Workloads, to) {
				s.Workloads = append(s.Workloads, to)
			}
		}
	}
	h.Entry = h.Subject.Service
	if i := slices.IndexFunc(h.services, func(s *Service) bool { return s.ref() == system.Entry && len(s.Workloads) > 0 }); i >= 0 && h.Entry.ref() != system.Entry {
		h.Entry = h.services[i]
	}
	h.findDependency()
}

func (h *History) findDependency() {
	spec := h.Header.Cell.Spec.Workload
	if spec == nil || spec.Dependency == "" {
		return
	}
	name := spec.Dependency[strings.LastIndexByte(spec.Dependency, '/')+1:]
	if i := slices.IndexFunc(h.Workloads, func(w *Workload) bool { return w != h.Subject && w.Settings.Service == name }); i >= 0 {
		h.Dependency = h.Workloads[i]
	}
}

// WorkloadOf returns the workload at one end of a hop, or nil.
func (h *History) WorkloadOf(party record.Party) *Workload {
	if i := slices.IndexFunc(h.Workloads, func(w *Workload) bool { return w.is(party) }); i >= 0 {
		return h.Workloads[i]
	}
	return nil
}

// makerOf returns the workload that made a pod or else, since a release may bring new ones, any whose labels it has.
// A Job's pod that wears a workload's labels is none of its replicas.
func (h *History) makerOf(line *lines.Pod) *Workload {
	owner := ownerOf(line)
	if w := h.WorkloadOf(record.Party{Namespace: line.Namespace, Workload: owner}); w != nil && owner != "" {
		return w
	}
	i := slices.IndexFunc(h.Workloads, func(w *Workload) bool { return len(w.Settings.Selector) > 0 && w.Settings.Selects(line) })
	if i < 0 || strings.HasPrefix(owner, "job/") {
		return nil
	}
	return h.Workloads[i]
}

// ownerOf names what made a pod. A record from before owners were written shows that of a Job's pod alone.
func ownerOf(line *lines.Pod) string {
	if job := line.Labels["job-name"]; line.Owner == "" && job != "" {
		return "job/" + job
	}
	return line.Owner
}

// ReadyCount is the number of a workload's pods that are ready and not being deleted, from a stamp on.
type ReadyCount struct {
	T     float64
	Count int
}

// ReadyCounts returns each change of that number, in order of time. It begins with none.
func (w *Workload) ReadyCounts() []ReadyCount {
	counts, ready := []ReadyCount{{-Never, 0}}, map[string]bool{}
	for _, pod := range w.Statuses {
		if delete(ready, pod.Name); pod.Ready && !pod.Deleting {
			ready[pod.Name] = true
		}
		if len(ready) != counts[len(counts)-1].Count {
			counts = append(counts, ReadyCount{pod.T, len(ready)})
		}
	}
	return counts
}
