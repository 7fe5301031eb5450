package explain

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// Shutdown tells how the pods that were deleted stopped, whether or not a request failed.
type Shutdown struct {
	// Margin is the least time, in milliseconds, from the last node's dropping a pod to the
	// close of its listener. It is negative if the listener closed first, and nil if no pod shows both.
	Margin  *float64 `json:"marginMs,omitempty"`
	Held    Held     `json:"held,omitzero"`
	Streams Streams  `json:"streams,omitzero"`
	// Proxy is the longest, in milliseconds, that a proxy sent to a deleted pod. It is nil with no proxy.
	Proxy *float64 `json:"proxyPropagationMs,omitempty"`

	// byRules says that the proxy left the choice of a pod to its node, so that Margin tells more than Proxy.
	byRules bool
}

// Held counts the slow requests that were held open across a stop signal, by their fate.
type Held struct {
	Finished  int `json:"finished"`
	Cut       int `json:"cut"`
	NotTested int `json:"notTested"`
}

// Notes words the margin and the held requests, a line each.
func (s Shutdown) Notes() (notes []string) {
	if s.Margin != nil && *s.Margin >= 0 {
		notes = append(notes, fmt.Sprintf("Every node had dropped each pod at least %s before it stopped listening.", length(*s.Margin)))
	}
	if s.Proxy != nil && !s.byRules {
		notes = append(notes, fmt.Sprintf("Propagation: the proxy sent to a deleted pod for up to %s.", length(*s.Proxy)))
	}
	if s.Streams != (Streams{}) {
		notes = append(notes, s.Streams.note())
	}
	var fates []string
	for _, fate := range []struct {
		count int
		name  string
	}{{s.Held.Finished, "finished"}, {s.Held.Cut, "cut"}, {s.Held.NotTested, "not tested"}} {
		if fate.count > 0 {
			fates = append(fates, fmt.Sprint(fate.count, " ", fate.name))
		}
	}
	if fates != nil {
		notes = append(notes, "Slow requests held across the stop signal, counted apart: "+strings.Join(fates, ", ")+".")
	}
	return notes
}

func (s *Shutdown) add(other Shutdown) {
	if other.Margin != nil && (s.Margin == nil || *other.Margin < *s.Margin) {
		s.Margin = other.Margin
	}
	if other.Proxy != nil && (s.Proxy == nil || *other.Proxy > *s.Proxy) {
		s.Proxy, s.byRules = other.Proxy, other.byRules
	}
	s.Streams = s.Streams.plus(other.Streams)
	s.Held = Held{s.Held.Finished + other.Held.Finished, s.Held.Cut + other.Held.Cut, s.Held.NotTested + other.Held.NotTested}
}

func (s *scene) shutdown() (found Shutdown) {
	if p, margin := s.leastMargin(); p != nil {
		found.Margin = new(math.Round(margin*1000) / 1000)
	}
	if s.Workload == s.run.Subject {
		if found.Streams = s.streams(); s.run.Via() != "" && !s.isStore() {
			found.Proxy, found.byRules = s.run.ProxyLag(), s.byRules()
		}
	}
	for _, held := range s.held() {
		switch held.Result {
		case lines.HeldFinished:
			found.Held.Finished++
		case lines.HeldCut:
			found.Held.Cut++
		default:
			found.Held.NotTested++
		}
	}
	return found
}

// leastMargin returns the deleted pod that came closest to losing the race, or nil.
func (s *scene) leastMargin() (closest *pod, least float64) {
	if !s.byRules() || s.Workload != s.run.Subject && s.Settings.Replicas == 1 {
		return nil, 0 // the nodes' rules do not decide the race, or there is no other pod to win it
	}
	for _, p := range s.run.Deleted(s.Workload) {
		closed, dropped := p.StoppedListening(), s.lastRouted(p)
		// A pod that had left before its deletion was in no race.
		if happened(closed) && happened(dropped) && dropped >= p.Deleted-watchLag && (closest == nil || closed-dropped < least) {
			closest, least = p, closed-dropped
		}
	}
	return closest, least
}

// held returns the fate of each held request. A pod that should have had one and has no line was not tested.
func (s *scene) held() (found []*lines.Held) {
	found = slices.DeleteFunc(history.ChangesOf[*lines.Held](s.run), func(held *lines.Held) bool {
		p := s.run.Named(held.Pod, held.T)
		return p != nil && p.Workload != nil && p.Workload != s.Workload || (p == nil || p.Workload == nil) && s.Workload != s.run.Subject
	})
	if s.Workload != s.run.Subject || s.Settings.Unheld || !s.run.Fault.Graceful || s.header.Cell.Spec.Workload == nil || s.header.Subject.Streams ||
		s.header.Cell.Spec.Clients.Protocol == cell.Memcached {
		return found
	}
	for _, p := range s.run.Deleted(s.Workload) {
		if !p.IsNew() && p.Held == nil {
			found = append(found, &lines.Held{Pod: p.Name, Result: lines.HeldNotTested, Why: "the record has no result for it"})
		}
	}
	return found
}
