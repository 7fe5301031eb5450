package explain

import (
	"fmt"
	"slices"
	"strings"
)

// In milliseconds: how long a proxy may take to pass a request on, how much earlier
// the line that stands for its arrival may be, and how long it may wait to be accepted.
const (
	forwardTime = 1000
	arrivalGap  = 1
	acceptQueue = 10
)

// arrival is the last time that the proxy sent to a pod while it could have been passing this request on, or never.
func (f *failure) arrival(p *pod) float64 {
	if t := p.Arrivals.Last(min(f.end, f.began+forwardTime)); t >= f.began-arrivalGap {
		return t
	}
	return never
}

// traceProxy replaces what trace has found. The client's connection and its node's
// rules end at the proxy, whose status stands for what happened behind it.
func (f *failure) traceProxy() {
	*f = failure{scene: f.scene, Request: f.Request, symptom: f.symptom, began: f.T, connected: f.end, end: f.end, from: &nowhere, chosen: never}
	if f.is(refused) || strings.HasPrefix(f.Error, "connect: ") || strings.HasPrefix(f.Error, "tls: ") {
		f.symptom = 0 // the proxy's own trouble
		return
	}
	relayed := f.Outcome == "status-502" || f.Outcome == "503" || f.Outcome == "grpc-Unavailable"
	if f.Outcome == "status-504" {
		f.symptom = silent
	}
	if (f.Outcome == "503" || f.Outcome == "status-404" || f.Outcome == "grpc-Unavailable") && f.hadNoPod() {
		f.symptom = refused
		return
	}
	cut := false
	for _, p := range f.forwardedTo() {
		if f.deaf(p) && (relayed || f.is(silent)) {
			if f.pod, f.chosen = p, f.arrival(p); relayed {
				f.symptom = refused
			}
			return
		}
		cut = cut || min(p.App.Exits.Next(f.began), p.App.Kills.Next(f.began)) <= f.end+skew
	}
	switch {
	case relayed && (cut || f.Outcome == "status-502"):
		f.symptom = broken
	case relayed && len(f.forwardedTo()) == 0:
		f.symptom = 0 // the proxy asked no pod, so the answer is not the app's
	}
}

// deaf reports whether a pod had no listener when the proxy sent to it.
func (f *failure) deaf(p *pod) bool {
	arrived := f.arrival(p)
	return p.Closed.During(arrived, arrived+acceptQueue) != nil || p.Gone <= arrived || p.IsNew() && happened(p.Listened) && arrived < p.Listened
}

// hadNoPod reports whether the Service had no ready endpoint, as far as the proxy knew. An arrival
// at either edge of that time may be another request's, so only a pod that was in use disproves it.
func (f *failure) hadNoPod() bool {
	gap := f.Service.Unready.During(f.began-proxyLag, f.end)
	return gap != nil && !slices.ContainsFunc(f.forwardedTo(), func(p *pod) bool { return !f.deaf(p) && p.Arrivals.Next(gap.From) < f.began })
}

// forwardedTo is candidates for a request that went through a proxy.
func (f *failure) forwardedTo() []*pod {
	f.suspects = f.suspects[:0]
	for _, p := range f.Pods {
		if happened(f.arrival(p)) {
			f.suspects = append(f.suspects, p)
		}
	}
	return f.suspects
}

func bypassedProxy(s *scene) risk {
	refs := s.header.Subject.Bypassed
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

func thinProxyMargin(s *scene) (worst risk) {
	// A proxy that batches its updates is slower on some deletions than on others.
	const leastMargin = 500
	for _, p := range s.run.Deleted(s.Workload) {
		closed, last := p.StoppedListening(), p.Arrivals.Last(never)
		if margin := closed - last; happened(closed) && happened(last) && margin < leastMargin && (worst.text == "" || -margin > worst.severity) {
			worst = risk{
				kind: "proxy-margin", severity: -margin, unless: []string{proxyToStoppedPod.name, proxyToGonePod.name},
				text:   fmt.Sprintf("The margin is thin: %s stopped listening %s", p.Name, relative(closed, last, "the proxy last sent to it")),
				advice: " A longer preStop sleep would widen it. " + s.tuneAdvice(),
			}
		}
	}
	return worst
}
