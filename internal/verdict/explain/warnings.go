package explain

import (
	"fmt"
	"slices"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// risk is something in one run that may lose requests another time. The zero value is none.
type risk struct {
	kind string
	// text tells what was seen, and advice what to do. Of several runs, the worst is told.
	text, advice string
	severity     float64
	// unless names causes. Where one has already lost requests, the risk is no news.
	unless []string
}

// recurring is the worst risk of a kind, and the runs that had one.
type recurring struct {
	risk
	runs int
}

// warnings each look for one kind of risk.
var warnings = []func(*scene) risk{
	bypassedProxy, thinProxyMargin,
	thinMargin, failedHook, ignoredSignal, killedAnyway, heldCut, heldNotTested, routedEarly, latencyRise, hiddenByRetries,
	thinPoolMargin, coldReplica,
}

func (s *Summary) addRisk(r risk) {
	i := slices.IndexFunc(s.risks, func(known recurring) bool { return known.kind == r.kind })
	if i < 0 {
		s.risks = append(s.risks, recurring{r, 1})
		return
	}
	if s.risks[i].runs++; r.severity > s.risks[i].severity {
		s.risks[i].risk = r
	}
}

// Warnings returns what has not hurt yet, a sentence or two each.
func (s *Summary) Warnings() (texts []string) {
	for _, r := range s.risks {
		if slices.ContainsFunc(s.causes, func(c Cause) bool { return slices.Contains(r.unless, c.Name) }) {
			continue
		}
		text := r.text
		if s.runs > 1 {
			text += fmt.Sprintf(" (%d of %d runs)", r.runs, s.runs)
		}
		texts = append(texts, text+"."+r.advice)
	}
	return texts
}

func thinMargin(s *scene) risk {
	p, margin := s.leastMargin()
	if p == nil || margin >= s.syncPeriod() {
		return risk{}
	}
	r := risk{
		kind: "margin", severity: -margin, unless: []string{listenerClosed.name, staleRules.name, noReadyEndpoint.name, sidecarExited.name},
		text:   fmt.Sprintf("The margin is thin: %s stopped listening only %s after the last node dropped it", p.Name, length(margin)),
		advice: fmt.Sprintf(" A busy kube-proxy can take %s longer, which a longer preStop sleep would cover. %s", length(s.syncPeriod()), s.tuneAdvice()),
	}
	if margin < 0 {
		r.text = fmt.Sprintf("There is no margin: %s stopped listening %s before the last node dropped it", p.Name, length(-margin))
		r.advice = " A new connection in that time fails, unless a preStop sleep covers it. " + s.tuneAdvice()
	}
	return r
}

func failedHook(s *scene) risk {
	for _, p := range s.run.Deleted(s.Workload) {
		if happened(p.FailedHook) {
			return risk{
				kind: "hook", text: "The preStop hook of " + p.Name + " failed",
				advice: " The stop signal follows at once when a hook fails. The pod's FailedPreStopHook event says why; a native sleep needs no program in the image.",
			}
		}
	}
	return risk{}
}

func ignoredSignal(s *scene) risk {
	for _, p := range s.run.Deleted(s.Workload) {
		for _, c := range p.Containers {
			if c.Ignored && happened(p.SinceDeletion(c.Stops)) {
				text := fmt.Sprintf("The stop signal was ignored: %s has no handler for %s", containerOf(p, c), c.Signal)
				if killed := s.graceKill(p, c); happened(killed) {
					text += ", and was killed " + relative(killed, p.Deleted, "the deletion")
				}
				return risk{kind: "ignored", text: text, advice: " Handle it in the container's first process; a shell must exec the server."}
			}
		}
	}
	return risk{}
}

func killedAnyway(s *scene) risk {
	for _, p := range s.run.Deleted(s.Workload) {
		for _, c := range p.Containers {
			if killed := s.graceKill(p, c); happened(killed) && !c.Ignored {
				return risk{
					kind: "killed", unless: []string{killedAtGrace.name, streamsHeldUntilKill.name},
					text: fmt.Sprintf("The grace period ran out: %s did not exit on its stop signal, and was killed %s",
						containerOf(p, c), relative(killed, p.Deleted, "the deletion")),
					advice: " Make it exit once it has drained, or raise terminationGracePeriodSeconds.",
				}
			}
		}
	}
	return risk{}
}

// containerOf names a container, by its pod alone if that has no other.
func containerOf(p *pod, c *container) string {
	if len(p.Containers) == 1 {
		return p.Name
	}
	return "container " + c.Name + " of " + p.Name
}

func heldCut(s *scene) risk {
	for _, held := range s.held() {
		if held.Result == lines.HeldCut {
			return risk{
				kind: "held-cut", text: fmt.Sprintf("A slow request held open on %s was cut: it %s", held.Pod, held.Why),
				advice: " The server does not finish its requests when it is told to stop, so any that outlasts the preStop sleep is lost.",
			}
		}
	}
	return risk{}
}

func heldNotTested(s *scene) risk {
	all := s.held()
	if len(all) == 0 || slices.ContainsFunc(all, func(held *lines.Held) bool { return held.Result != lines.HeldNotTested }) {
		return risk{}
	}
	return risk{kind: "held-not-tested", text: fmt.Sprintf("Whether %s finishes a slow request when it stops was not tested: %s", all[0].Pod, all[0].Why)}
}

func routedEarly(s *scene) (worst risk) {
	for _, p := range s.Pods {
		for _, routed := range p.Routed {
			if early := p.Listened - (*routed)[0].From; p.IsNew() && happened(p.Listened) && early > max(skew, worst.severity) {
				worst = risk{
					kind: "early", severity: early, unless: []string{notYetListening.name},
					text:   fmt.Sprintf("A node routed to the new pod %s %s before it listened", p.Name, length(early)),
					advice: " Its readiness probe must pass only once the port is open.",
				}
			}
		}
	}
	return worst
}

// latencyRise compares the requests that succeeded after the fault with those before it.
func latencyRise(s *scene) risk {
	const (
		// The baseline is the 99th percentile of this many requests at most, and needs the least.
		leastBaseline, mostBaseline = 10, 2000
		// A request is slow if it took this many times the baseline, and this many milliseconds more.
		factor, excess = 3, 100
		// One or two slow requests are noise on a shared machine.
		leastSlow = 3
	)
	fault := s.fault()
	var before []float64
	for i := 0; i < len(s.run.Requests) && len(before) < mostBaseline; i++ {
		if r := &s.run.Requests[i]; r.T+r.Duration < fault && r.T >= s.run.Start && r.Outcome == lines.OK {
			before = append(before, r.Duration)
		}
	}
	if len(before) < leastBaseline || s.header.Subject.Streams { // there the gaps tell it
		return risk{}
	}
	slices.Sort(before)
	baseline := before[len(before)*99/100]
	limit, slow, slowest := max(factor*baseline, baseline+excess), 0, 0.0
	for i := range s.run.Requests {
		if r := &s.run.Requests[i]; r.Duration > limit && r.T+r.Duration >= fault && r.T <= s.run.End && r.Outcome == lines.OK {
			slow, slowest = slow+1, max(slowest, r.Duration)
		}
	}
	if slow < leastSlow {
		return risk{}
	}
	return risk{
		kind: "latency", severity: slowest,
		text: fmt.Sprintf("Latency rose: %d requests that succeeded took over %s, and up to %s, where 99%% took at most %s before the fault",
			slow, length(limit), length(slowest), length(baseline)),
	}
}
