package explain

import (
	"cmp"
	"slices"

	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// No payload is read, so a request is linked to the calls that it caused by their times alone. All are in milliseconds.
const (
	// snug is how closely a call fits a request that a proxy merely passed on.
	snug = 2
	// leastWait is the shortest wait for a call that can be why a request failed.
	leastWait = 100
	// leadsTried bounds the calls of a pod that are followed for one failure, and hopsTried those of all pods for one request.
	leadsTried, hopsTried = 4, 40
)

// finding is a failure on some hop, with its cause.
type finding struct {
	*failure
	cause *cause
	// rival is a finding on another hop that fits the request nearly as well, or nil.
	rival *finding
}

// named reports whether the finding says more than where the request failed.
func (d finding) named() bool { return d.cause != nil && d.cause != &unknown && d.cause != &appError }

// proven reports whether the cause rests on a call that was seen to break, or on a harm.
func (d finding) proven() bool {
	return d.named() && (d.symptom != answered || !d.cause.circumstantial)
}

// locate follows a failure to the deepest hop that broke while it was in flight, and names the cause there.
func (f *failure) locate() finding {
	here := finding{failure: f, cause: diagnose(f)}
	if !here.mayPassOn() {
		return here
	}
	pods := []*pod{f.pod}
	if f.pod == nil || f.inferred {
		pods = slices.Clone(f.candidates())
	}
	deeper := f.follow(f.leads(pods))
	if deeper.proven() {
		return deeper
	}
	if !here.named() || here.cause.circumstantial {
		for _, p := range pods {
			if spared := f.unsentBy(p); spared.named() {
				return spared
			}
		}
	}
	switch {
	case deeper.named() && here.named():
		deeper.rival = &here
	case deeper.cause == nil, here.named() && (deeper.symptom == answered || here.cause != &readyTooSoon):
		return here
	case deeper.cause == &appError && deeper.isStore():
		// A store's errors are answers to its caller, which decides what becomes of them.
		here.rival = &deeper
		return here
	case deeper.cause == &appError && !deeper.snug:
		deeper.rival = cmp.Or(deeper.rival, &here)
	}
	return deeper
}

// mayPassOn reports whether the pod may only have passed on the failure of a call of its own.
func (d finding) mayPassOn() bool {
	if d.header.System == nil || d.symptom == 0 || d.unconnected || d.symptom == refused || d.unsent || d.hop != nil && (d.hop.Within || d.hop.DNS) {
		return false
	}
	return d.is(answered) || !d.named() || d.cause.circumstantial
}

// lead is a call that may have been made for a failure.
type lead struct {
	*history.Exchange
	call history.Call
	sign sign
	// misfit is how far its times are from those of the failure.
	misfit float64
}

// sign is what makes a call a lead.
type sign uint8

const (
	wasAnswered sign = iota // its answer may have been an error
	wasBroken
	wasSlow
	wasCut // the callee hung up, perhaps in the middle of its answer
)

// leads returns the calls of some pods that fit a failure, the best first.
func (f *failure) leads(pods []*pod) (best []lead) {
	keep := func(l lead) {
		i := slices.IndexFunc(best, func(other lead) bool { return l.misfit < other.misfit })
		if i < 0 {
			i = len(best)
		}
		// Most calls are answered, and must not crowd out one that broke.
		best = slices.Insert(best, i, l)
		alike := 0
		best = slices.DeleteFunc(best, func(other lead) bool {
			if (other.sign == wasAnswered) != (l.sign == wasAnswered) {
				return false
			}
			alike++
			return alike > leadsTried
		})
	}
	for _, p := range pods {
		for _, e := range f.run.ExchangesOf(p) {
			if e.Aside {
				continue
			}
			_, calls := history.Split(e.Calls, f.began)
			for ; len(calls) > 0 && calls[0].T <= f.end; calls = calls[1:] {
				if l, fits := f.leadOf(e, calls[0]); fits {
					keep(l)
				}
			}
			_, hangups := history.Split(e.Hangups, f.began)
			for ; len(hangups) > 0 && hangups[0].T <= f.end; hangups = hangups[1:] {
				if (f.is(broken) || f.Outcome == "status-502") && diedOn(hangups[0]) {
					keep(lead{e, hangups[0], wasCut, f.end - hangups[0].T + (f.end-f.began)/2})
				}
			}
		}
	}
	return best
}

func (f *failure) leadOf(e *history.Exchange, call history.Call) (l lead, fits bool) {
	// A pod answers soon after its call ends, but may work for long before it makes it.
	const startWeight = 0.25
	end := min(call.End(), f.end)
	l = lead{Exchange: e, call: call, misfit: f.end - end + startWeight*(call.T-f.began)}
	outlasted := end-call.T >= max(leastWait, (f.end-f.began)/4)
	switch {
	case call.Broke() && call.End() <= f.end+snug && call.Outcome != lines.Abandoned:
		l.sign = wasBroken
		return l, !e.BrokeAtRest(call.Outcome) || f.usual()
	case call.Outcome == lines.Abandoned && call.End() < f.end-skew, outlasted && (call.End() > f.end || call.Broke() || f.symptom == silent || call.Lookup):
		l.sign = wasSlow
		return l, outlasted || call.End()-call.T >= leastWait
	}
	return l, f.is(answered) && call.Outcome == lines.OK && call.End() <= f.end && !e.DNS && !e.Within
}

// diedOn reports whether a callee's hangup came with the end of its process, and was no goodbye after an answer.
func diedOn(hangup history.Call) bool {
	p := hangup.Callee
	return hangup.Outcome == lines.Reset || p != nil && min(p.App.Exits.Next(hangup.T-skew), p.App.Kills.Next(hangup.T-skew)) <= hangup.T+skew
}

// follow returns the best finding behind some leads, which has no cause if there is none.
func (f *failure) follow(leads []lead) (best finding) {
	rank := func(d finding, first bool) int {
		switch {
		case d.proven():
			return 4
		case d.named() && first:
			return 3
		case d.symptom != answered:
			return 2
		case first:
			return 1
		}
		return 0
	}
	bestRank := 0
	for i, l := range leads {
		// A call that a proxy plainly passed on leaves no room for one that fits much worse.
		if f.tries++; f.tries > hopsTried || leads[0].misfit < snug && l.misfit > 10*snug && l.misfit > (f.end-f.began)/10 {
			break
		}
		found := f.along(l).locate()
		switch r := rank(found, i == 0); {
		case l.sign == wasCut && !found.named():
		case r > bestRank:
			best, bestRank = found, r
		case found.proven() && found.place() != best.place() && best.rival == nil && l.misfit < 2*leads[0].misfit+snug:
			best.rival = &found
		}
	}
	return best
}

// along returns the failure of a call, as its caller met it.
func (f *failure) along(l lead) *failure {
	call := l.call
	g := f.onHop(l.Exchange, call.Callee)
	g.began, g.end, g.snug = call.T, min(call.End(), f.end), l.misfit < snug
	g.call, g.kept, g.dialed = call, call.Reused, !call.Reused
	g.Outcome, g.symptom = f.origin.Outcome, answered
	routed := call.Backend != "" || l.Direct
	switch {
	case l.sign == wasSlow && !call.Reused && g.from.Empty.During(call.T, call.T) != nil:
		// Its first SYN had nowhere to go. Any pod that the line names was picked for a later one.
		g.Outcome, g.symptom, g.unconnected, g.pod, routed = lines.StillOpen, silent, true, nil, false
	case l.sign == wasSlow:
		g.Outcome, g.symptom = lines.StillOpen, silent
		g.unconnected = call.Broke() && !call.Reused && !call.Taken && !call.Lookup
	case l.sign == wasAnswered:
	case call.Outcome == lines.Refused:
		g.Outcome, g.symptom, g.unconnected = call.Outcome, refused, true
	case call.Outcome == lines.Unreachable:
		g.Outcome, g.symptom, g.unconnected = call.Outcome, refused|silent, true
	case l.sign == wasCut:
		g.Outcome, g.symptom, g.began, g.kept = lines.Truncated, broken, f.began, false
	case call.Outcome == lines.Closed:
		g.Outcome, g.symptom, g.Error = lines.Reset, broken, "read: closed by the server"
	default:
		g.Outcome, g.symptom = lines.Reset, broken
	}
	if g.connected = g.began; g.unconnected && !g.is(silent) {
		g.connected = g.end
	}
	if g.dialed && routed {
		g.chosen = call.T
	}
	if l.Within {
		g.symptom |= answered // which is how the causes of a pod's containers know it
	}
	g.T, g.Duration, g.Reused = g.began, g.end-g.began, g.kept
	return g
}

// onHop begins a failure on one of the hops of a failure's pod.
func (f *failure) onHop(e *history.Exchange, callee *pod) *failure {
	s := f.sceneOf(e.Hop, e.Service, callee)
	return &failure{
		scene: s, Request: &lines.Request{Node: e.Caller.Node}, origin: f.origin, exchange: e,
		pod: callee, from: s.router(e.Caller.Node), chosen: never,
	}
}

// unsentBy explains a failure for which a pod made no call, since it knew of no callee or had given up on it.
func (f *failure) unsentBy(p *pod) (found finding) {
	if f.usual() || p.Workload == nil {
		return found
	}
	for _, e := range f.hopsOf(p) {
		before, rest := history.Split(e.Calls, f.began)
		ownBy := f.end
		if e.DNS { // a lookup late in the request may be the next try of one that it was waiting for
			ownBy = (f.began + f.end) / 2
		}
		if e.Aside || e.Within || len(rest) > 0 && rest[0].T <= ownBy {
			continue
		}
		var earlier finding
		if n := len(before); n > 0 && before[n-1].Broke() && !e.BrokeAtRest(before[n-1].Outcome) && (!e.DNS || f.mayAwait(before[n-1])) {
			l := lead{Exchange: e, call: before[n-1], sign: wasBroken, misfit: never}
			if l.call.Outcome == lines.Abandoned || l.call.Outcome == lines.StillOpen {
				l.sign = wasSlow
			}
			if f.tries++; f.tries <= hopsTried {
				earlier = f.along(l).locate()
				earlier.spared = true
			}
		}
		if earlier.cause == &resolvedOnce {
			return earlier
		}
		// Behind a cluster IP, a caller learns only from a call of its own that nobody is there.
		if !e.DNS && (e.Direct || len(before) > 0) {
			g := f.onHop(e, nil)
			g.unsent, g.symptom, g.Outcome, g.began, g.connected, g.end, g.T = true, refused, f.origin.Outcome, f.began, f.began, f.end, f.began
			if now := g.locate(); now.named() {
				return now
			}
		}
		if earlier.proven() {
			found = earlier
		}
	}
	return found
}

// mayAwait reports whether an earlier lookup can be why a failure made none: a resolver shares one between the requests that wait for it.
func (f *failure) mayAwait(lookup history.Call) bool {
	const resolverGivesUpAfter = 5000
	return min(lookup.End(), lookup.T+resolverGivesUpAfter) >= f.began-watchLag-f.Duration
}

// hopsOf returns a pod's exchanges, and an empty one for each hop that only its siblings used.
func (s *scene) hopsOf(p *pod) []*history.Exchange {
	if s.hops[p] == nil {
		all := slices.Clone(s.run.ExchangesOf(p))
		for _, sibling := range p.Workload.Pods {
			for _, e := range s.run.ExchangesOf(sibling) {
				if !slices.ContainsFunc(all, func(own *history.Exchange) bool { return own.Hop == e.Hop }) {
					all = append(all, &history.Exchange{Hop: e.Hop, Caller: p})
				}
			}
		}
		s.hops[p] = all
	}
	return s.hops[p]
}
