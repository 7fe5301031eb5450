package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// Risk is something in a workload that has lost no request yet, and may another time.
type Risk struct {
	// Kind is a stable identifier, such as "margin" or "held-cut".
	Kind      string   `json:"kind"`
	Namespace string   `json:"namespace,omitempty"`
	Workload  string   `json:"workload"`
	Text      string   `json:"text"`
	Remedies  []Remedy `json:"remedies,omitempty"`
}

// risk is a Risk in one run. The zero value is none.
type risk struct {
	kind, namespace, workload string
	// text tells what was seen, and advice what follows from it. Of several runs, the worst is told.
	text, advice string
	remedies     []Remedy
	severity     float64
	// unless names causes. Where one has already lost requests, the risk is no news.
	unless []string
}

// recurring is the worst risk of a kind in a workload, and the runs that had one.
type recurring struct {
	risk
	runs int
}

// Each of these looks for one kind of risk: in the run as a whole, which counts as the subject's, or in any workload.
var (
	runWarnings      = []func(*scene) risk{bypassedProxy, latencyRise, hiddenByRetries, thinPoolMargin, coldReplica}
	workloadWarnings = []func(*scene) risk{thinProxyMargin, thinMargin, failedHook, ignoredSignal, killedAnyway, heldCut, heldNotTested, routedEarly, slowStart}
)

func (s *scene) risks() (found []risk) {
	warnings := workloadWarnings
	if s.Workload == s.run.Subject {
		warnings = slices.Concat(warnings, runWarnings)
	}
	for _, look := range warnings {
		if r := look(s); r.text != "" {
			r.namespace, r.workload = s.Settings.Namespace, s.place().To
			if len(r.remedies) > 0 {
				r.advice += " Fix: " + s.told(r.remedies)
				if r.remedies[0].Kind != Sleep { // which ends with a command
					r.advice += "."
				}
			}
			found = append(found, r)
		}
	}
	return found
}

func (s *Summary) addRisk(r risk) {
	i := slices.IndexFunc(s.risks, func(known recurring) bool {
		return known.kind == r.kind && known.workload == r.workload && known.namespace == r.namespace
	})
	if i < 0 {
		s.risks = append(s.risks, recurring{r, 1})
		return
	}
	if s.risks[i].runs++; r.severity > s.risks[i].severity {
		s.risks[i].risk = r
	}
}

// Risks returns what has not hurt yet.
func (s *Summary) Risks() (found []Risk) {
	for _, r := range s.risks {
		if slices.ContainsFunc(s.causes, func(c Cause) bool { return c.Hop.To == r.workload && slices.Contains(r.unless, c.Name) }) {
			continue
		}
		text := r.text
		if s.runs > 1 {
			text += fmt.Sprintf(" (%d of %d runs)", r.runs, s.runs)
		}
		found = append(found, Risk{r.kind, r.namespace, r.workload, text + "." + r.advice, r.remedies})
	}
	return found
}

// Warnings returns the text of each risk.
func (s *Summary) Warnings() (texts []string) {
	for _, r := range s.Risks() {
		texts = append(texts, r.Text)
	}
	return texts
}

func bypassedProxy(s *scene) risk {
	refs := s.Settings.Bypassed
	if len(refs) == 0 {
		return risk{}
	}
	r := risk{
		kind: "bypass", text: "The clients bypassed " + strings.Join(refs, " and "),
		advice: " A proxy keeps its own view of the pods, and can send to one for longer than the nodes do.",
	}
	if plainWord.MatchString(refs[0]) {
		r.advice += " Test it with --via " + refs[0]
	}
	return r
}

// raceLost names the causes that make a margin no news, or show that no sleep would widen it.
var raceLost = []string{
	listenerClosed.name, stoppedAccepting.name, staleRules.name, noReadyEndpoint.name, sidecarExited.name, proxyToStoppedPod.name, proxyToGonePod.name,
	routedUnready.name, noLocalEndpoint.name, resolvedOnce.name, dependencyAway.name,
}

func thinProxyMargin(s *scene) (worst risk) {
	// A proxy that batches its updates is slower on some deletions than on others.
	const leastMargin = 500
	for _, p := range s.run.Deleted(s.Workload) {
		closed, last := p.StoppedListening(), p.Arrivals.Last(never)
		// What comes later than any proxy hears of a deletion is on a kept connection, which no sleep outlasts.
		late := !s.opaque() && last > max(p.Deleted+watchersLag, p.Connects.Last(never))
		if margin := closed - last; s.proxied() && !late && !s.alone(p) && happened(closed) && happened(last) && margin < leastMargin && (worst.text == "" || -margin > worst.severity) {
			worst = risk{
				kind: "proxy-margin", severity: -margin, unless: raceLost, remedies: s.outlastRouting(p, ""),
				text: fmt.Sprintf("%s stopped listening %s", p.Name, relative(closed, last, s.place().From+" last sent to it")),
			}
		}
	}
	return worst
}

// alone reports whether a pod closed with no other to take its place, or was routed to although it was terminating.
func (s *scene) alone(p *pod) bool {
	closed := p.StoppedListening()
	return s.Service.Unready.During(closed, closed+watchLag) != nil || s.Service.Forced[p] != nil
}

func thinMargin(s *scene) risk {
	p, margin := s.leastMargin()
	if p == nil || margin >= s.syncPeriod() || s.alone(p) {
		return risk{}
	}
	r := risk{
		kind: "margin", severity: -margin, unless: raceLost, remedies: s.outlastRouting(p, ""),
		text:   fmt.Sprintf("%s stopped listening only %s after the last node dropped it", p.Name, length(margin)),
		advice: fmt.Sprintf(" A busy kube-proxy can take %s longer.", length(s.syncPeriod())),
	}
	if margin < 0 {
		r.text = fmt.Sprintf("%s stopped listening %s before the last node dropped it", p.Name, length(-margin))
		r.advice = " A new connection in that time fails."
	}
	return r
}

func failedHook(s *scene) risk {
	for _, p := range s.run.Deleted(s.Workload) {
		if s.hookFailed(p) {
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
				fix := s.remedy(InApp, "handle it in the container's first process; a shell must exec the server", s.settings(c.Name).Server.Unsignalled())
				fix.Container = c.Name
				return risk{kind: "ignored", text: text, remedies: []Remedy{fix}}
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
					remedies: []Remedy{s.longerGrace("raise terminationGracePeriodSeconds, or make it exit once it has drained")},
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
			var remedies []Remedy
			if p := s.named(held.Pod, held.T); p != nil {
				if remedies = s.drain(p, p.App); happened(s.graceKill(p, p.App)) && !p.App.Ignored {
					remedies = []Remedy{s.longerGrace("raise terminationGracePeriodSeconds above the preStop hook plus the longest request")}
				}
			}
			return risk{
				kind: "held-cut", remedies: remedies, text: fmt.Sprintf("A slow request held open on %s was cut: it %s", held.Pod, held.Why),
				advice: " Any request that outlasts the preStop sleep is lost.",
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
			if early := p.Listened - (*routed)[0].From; p.IsNew() && s.Service.Forced[p] == nil && happened(p.Listened) && early > max(skew, worst.severity) {
				worst = risk{
					kind: "early", severity: early, unless: []string{notYetListening.name, routedUnready.name},
					text:     fmt.Sprintf("A node routed to the new pod %s %s before it listened", p.Name, length(early)),
					remedies: s.probeThePort(p),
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
