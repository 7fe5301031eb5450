package explain

import (
	"strings"
)

// A record from before every hop was followed shows only what arrived from a proxy. This file reads the proxy's hop from that.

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
	*f = failure{scene: f.scene, Request: f.Request, origin: f.origin, symptom: f.symptom, began: f.T, connected: f.end, end: f.end, from: &nowhere, chosen: never}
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
