package explain

import (
	"fmt"
	"math"
	"slices"

	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// amplyLater, in milliseconds, is how long a caller gets to notice that its callee is back, or has new pods.
const amplyLater = 3000

var neverReconnected = cause{
	name:     "never-reconnected",
	summary:  "the caller lost its connection and never opened another, although the callee was back",
	symptoms: unanswered,
	podless:  true,
	needs:    (*scene).inner,
	fits: func(f *failure) bool {
		if f.dialed {
			return false
		}
		_, back := f.lostConnection()
		return back < f.began && f.callerLeft()-back >= amplyLater
	},
	evidence: func(f *failure) string {
		lost, back := f.lostConnection()
		text := fmt.Sprintf("%s lost its connection to %s %s, and made no new one in the %s for which the callee could serve again",
			f.caller(), f.Settings.Workload, relative(lost, min(f.fault(), lost), "the fault"), length(f.callerLeft()-back))
		if f.unsent {
			text += "; the client's request " + fateOf(f.origin)
		}
		return text
	},
	fix: inCaller("reconnect when a call fails, or use a pool that does. Failing that, a liveness probe that uses the connection restarts the pod. No timeout helps"),
}

// callerLeft is when the process that made the call ended, or else the run.
func (f *failure) callerLeft() float64 {
	caller := f.exchange.Caller
	return min(f.run.End, caller.Deleted, caller.App.Exits.Next(f.began))
}

// lostConnection returns when the caller lost a connection after which it never dialled or got an
// answer, and from when on the callee could serve again. Both are never if there is no such loss.
func (f *failure) lostConnection() (lost, back float64) {
	calls, _ := history.Split(f.exchange.Calls, f.callerLeft())
	n := len(calls)
	for lost = never; n > 0 && calls[n-1].Reused && calls[n-1].Broke(); n-- {
		lost = calls[n-1].T
	}
	if n == 0 || calls[n-1].T > f.began || calls[n-1].Broke() {
		return never, never
	}
	_, hangups := history.Split(f.exchange.Hangups, calls[n-1].T)
	if i := slices.IndexFunc(hangups, diedOn); i >= 0 {
		lost = min(lost, hangups[i].T)
	}
	// A reset that the fault makes within the caller's pod never reaches its link.
	harm := f.dependencyBefore(f.began)
	if harm != nil && harm.To > calls[n-1].T && f.Workload == f.run.Dependency {
		lost = min(lost, max(harm.From, calls[n-1].T))
		back = harm.To
	} else {
		back = lost
	}
	if gap := f.Service.Unready.Latest(f.began + watchLag); gap != nil {
		back = max(back, gap.To)
	}
	return lost, max(lost, back)
}

var resolvedOnce = cause{
	name:     "resolved-once",
	summary:  "the caller resolved the pods' addresses once, and went on sending to those that had gone",
	symptoms: unanswered,
	needs:    func(s *scene) bool { return s.inner() && s.hop.Direct },
	fits: func(f *failure) bool {
		// With no new pod to show it, it takes more than any proxy needs to hear of a change.
		const forGood = 10_000
		p := f.pod
		if !f.dialed || f.began-watchLag < p.Deleted || min(p.Signalled(), p.Unreachable()) > f.end+skew {
			return false
		}
		late, newcomer := f.lastDial()-p.Deleted, f.firstNewcomer()
		if slices.ContainsFunc(f.exchange.Calls, func(c history.Call) bool { return c.Callee != nil && c.Callee.IsNew() && c.Outcome == lines.OK }) {
			return false
		}
		return late >= forGood || late >= watchersLag && f.callerLeft()-newcomer >= amplyLater
	},
	evidence: func(f *failure) string {
		text := fmt.Sprintf("%s still dialled the address of %s %s", f.caller(), f.pod.Name, relative(f.lastDial(), f.pod.Deleted, "its deletion"))
		if newcomer := f.firstNewcomer(); newcomer < f.callerLeft() {
			text += ", and called no new pod in the " + length(f.callerLeft()-newcomer) + " for which one was ready"
		}
		return text
	},
	fix: func(f *failure) []Remedy {
		nginx := ""
		if f.sceneOfWorkload(f.hop.From).serving().Server == "nginx" {
			nginx = `For nginx: a resolver, with a variable in proxy_pass or "resolve" on the upstream's server`
		}
		return []Remedy{f.forCaller("call "+f.Settings.Workload+" through a Service with a cluster IP, or resolve its name again as the answers expire. No sleep helps", nginx)}
	},
}

// lastDial is when the caller last opened a connection to the failure's pod, or -never.
func (f *failure) lastDial() float64 {
	for _, c := range slices.Backward(f.exchange.Calls) {
		if c.Callee == f.pod && !c.Reused {
			return c.T
		}
	}
	return -never
}

// firstNewcomer is when the first of the workload's new pods was listed as ready, or never.
func (s *scene) firstNewcomer() float64 {
	first := never
	for _, p := range s.Pods {
		if p.IsNew() && len(p.Ready) > 0 {
			first = min(first, p.Ready[0].From)
		}
	}
	return first
}

var dependencyAway = cause{
	name:     "dependency-away",
	summary:  "a store was away while its pod was replaced or restarted, and the requests did not outlast that",
	symptoms: unanswered,
	podless:  true,
	needs:    func(s *scene) bool { return s.inner() && s.isStore() },
	fits:     func(f *failure) bool { return f.away() != nil },
	evidence: func(f *failure) string {
		return clauses(fmt.Sprintf("%s could not be reached %s", f.Settings.Workload, lasted(f.away())), f.fate())
	},
	fix: func(f *failure) []Remedy {
		long, impatient := "", ""
		if away := f.away(); happened(away.To) {
			long = " for " + length(1000*math.Ceil((away.To-away.From)/1000)) + " or more"
			if timeout := milliseconds(f.header.Cell.Spec.Clients.Timeout); timeout > 0 && (timeout < away.To-away.From || f.origin.Outcome == lines.Timeout) {
				impatient = "A retry helps only clients that wait for it, and these give up after " + length(timeout) + " (--timeout)"
			}
		}
		return []Remedy{f.forCaller(fmt.Sprintf("retry the calls to %s%s, on new connections, or serve without it. "+
			"Or run %[1]s with replication and failover: a plain second replica would split its data", f.Settings.Workload, long), impatient)}
	},
}

// away returns the time in which no pod of the callee could take the call, or nil. It lasts until the caller's node knows of one.
func (f *failure) away() *span {
	gap := f.Service.Unready.During(f.began-f.syncPeriod()-watchLag, f.end+watchLag)
	away := span{From: never, To: -never}
	if p := f.pod; p != nil {
		// The pod may close before the EndpointSlice has heard of it, and a crash may end before it has.
		closed := p.Closed.During(f.began, f.end+skew)
		stopped := min(p.Signalled(), p.Unreachable()) <= f.end+skew
		unborn := p.IsNew() && f.began < p.Listened && f.is(refused)
		switch {
		case closed == nil && !stopped && !unborn, gap == nil && f.Settings.Replicas > 1:
			return nil
		case stopped:
			away.From = min(p.Signalled(), p.Unreachable())
			gap = f.Service.Unready.During(p.Deleted, max(p.Deleted+watchLag, f.began))
		case closed != nil:
			away = *closed
		}
	}
	if gap != nil {
		away = span{From: min(away.From, gap.From), To: max(away.To, gap.To)}
		if empty := f.from.Empty.During(gap.From, gap.To); empty != nil {
			away.To = max(away.To, empty.To)
		}
	}
	if away.To < away.From || f.pod == nil && f.began > away.To+skew && !f.hop.Direct {
		return nil
	}
	return &away
}

var idleTimeout = cause{
	name:     "idle-timeout-mismatch",
	summary:  "the callee's idle timeout is shorter than the caller's, so it closed a kept connection that the caller then used",
	symptoms: broken,
	inPod:    true,
	needs:    func(s *scene) bool { return s.hop != nil },
	fits: func(f *failure) bool {
		const leastIdle, roundTrip = 500, 250
		p := f.pod
		return f.kept && f.call.Call != nil && f.call.Idle >= leastIdle && f.Duration <= roundTrip && !f.stopping() && p.Closed.During(f.began-f.call.Idle, f.end+skew) == nil &&
			!slices.ContainsFunc(p.Containers, func(c *container) bool { return c.Exits.Next(f.began-f.call.Idle) <= f.end+skew })
	},
	evidence: func(f *failure) string {
		return fmt.Sprintf("%s used a connection that had been idle for %s, and %s, which was running, closed it without an answer", f.caller(), length(f.call.Idle), f.pod.Name)
	},
	fix: func(f *failure) []Remedy {
		return []Remedy{f.remedy(InApp, fmt.Sprintf("raise the server's idle timeout above that of %s's pool, or have that drop idle connections well within %s",
			f.hop.From.Settings.Workload, length(f.call.Idle)), f.serving().Server.Idle())}
	},
}

var dnsFailed = cause{
	name:     "dns-failed",
	summary:  "a DNS lookup failed or was slow",
	symptoms: unanswered,
	podless:  true,
	needs:    func(s *scene) bool { return s.hop != nil && s.hop.DNS },
	fits:     func(f *failure) bool { return f.call.Call != nil },
	evidence: func(f *failure) string {
		text := f.fate()
		if f.call.Outcome == lines.OK {
			text = fmt.Sprintf("a lookup from %s took %s", f.caller(), length(f.call.Duration))
		}
		if gap := f.Service.Unready.During(f.began-f.syncPeriod(), f.began); gap != nil {
			return text + "; the DNS Service had no ready endpoint " + lasted(gap)
		}
		return text + f.whereabouts()
	},
	fix: inCaller("keep connections open or cache the answers, so that a request needs no lookup, and set the pod's dnsConfig options to timeout: 1 and attempts: 3. " +
		"NodeLocal DNSCache does the same for every pod"),
}
