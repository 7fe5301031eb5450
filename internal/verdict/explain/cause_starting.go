package explain

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
)

var readyTooSoon = cause{
	name:           "ready-before-serving",
	summary:        "a new pod was ready before it could serve",
	symptoms:       answered | silent | broken,
	circumstantial: true,
	inPod:          true,
	needs:          anyPod(func(p *pod) bool { return p.IsNew() || len(p.App.Exits) > 0 }),
	fits: func(f *failure) bool {
		p, start := f.pod, startOf(f.pod, f.began)
		if start == -never || p.Deleted <= f.end || f.inferred && !f.is(silent) && len(f.answersOf(nil)) > 0 {
			return false
		}
		// A handshake goes unanswered when the accept queue is full.
		if f.unconnected && !f.within() && p.Overflows.Next(f.began) > f.end+watchLag {
			return false
		}
		served := f.servedFrom(p, start)
		// Where requests failed so before the fault too, it takes a pod that failed them all and then served.
		if f.usual() && (!happened(served) || f.answersOf(p).Next(start) < f.began) {
			return false
		}
		return f.began < served && len(f.serviceOf(p).attempts) > 0
	},
	evidence: func(f *failure) string {
		p := f.pod
		ready, served := readySince(p, f.end), f.servedFrom(p, startOf(p, f.began))
		text := p.Name + " never served steadily"
		if happened(served) {
			first := f.answersOf(p).Next(served)
			text = fmt.Sprintf("%s began to serve only %s", p.Name, relative(first, f.began, "this request"))
			if happened(ready) {
				text = fmt.Sprintf("%s began to serve only %s", p.Name, relative(first, ready, "it turned ready"))
			}
		}
		return clauses(text, f.fate(), f.queueWords())
	},
	fix: func(f *failure) []Remedy {
		text := "add a readiness probe on an HTTP or gRPC path that answers only once the app can serve"
		if f.serving().Readiness != nil {
			text = "probe readiness on an HTTP or gRPC path that answers only once the app can serve: its TCP probe passes as soon as the port is open"
		}
		if f.isStore() {
			return []Remedy{f.remedy(Elsewhere, "probe readiness with a request of the server's own protocol, which fails until it can serve")}
		}
		return f.firstOf(
			f.probe(f.pod, text, f.serving().Server.WarmUp()),
			f.remedy(InApp, "make the readiness probe fail until the app can serve: it passed while requests failed. If they never stop failing, see the new version's log"))
	},
}

var loopbackListener = cause{
	name:     "listening-on-loopback",
	summary:  "the app listens on the loopback address, where no other pod can reach it",
	symptoms: refused,
	fits: func(f *failure) bool {
		opened := listener(f.pod, f.began)
		if opened == nil || opened.Address == "" || f.pod.Closed.During(f.began, f.end+skew) != nil || f.mesh() != "" {
			return false
		}
		ip, err := netip.ParseAddr(opened.Address)
		return err == nil && ip.IsLoopback()
	},
	evidence: func(f *failure) string {
		opened := listener(f.pod, f.began)
		return fmt.Sprintf("%s had port %d open on %s alone; %s", f.pod.Name, opened.Port, opened.Address, f.fate())
	},
	fix: inApp("listen on 0.0.0.0 or ::, and probe readiness from outside the container, with httpGet or tcpSocket"),
}

// killedStarting is no request's cause: the old pods serve on. It is told when the workload did not come to rest.
var killedStarting = cause{
	name:    "killed-while-starting",
	summary: "the liveness probe killed a new container before it had started, so the rollout cannot end",
}

// livenessKills returns when the kubelet stopped a pod's serving container for its liveness probe, before that life was ready.
func livenessKills(p *pod) (kills history.Stamps) {
	for _, stop := range p.App.Stops {
		start := startOf(p, stop)
		if stop < p.Deleted-watchLag && start != -never && !happened(readySince(p, stop)) && p.FailedLiveness.Next(start) <= stop+watchLag {
			kills = append(kills, stop)
		}
	}
	return kills
}

// killedStarting returns a pod of which that is so, or nil.
func (s *scene) killedStarting() *pod {
	if i := slices.IndexFunc(s.Pods, func(p *pod) bool { return livenessKills(p) != nil }); i >= 0 {
		return s.Pods[i]
	}
	return nil
}

func killedStartingWords(p *pod) string {
	kills, before := livenessKills(p), "before it was ready"
	if listener(p, kills[0]) == nil {
		before = "before it had opened its port"
	}
	return fmt.Sprintf("%s failed its liveness probe and got %s %s, %s (%s in all)",
		p.Name, p.App.Signal, relative(kills[0], startOf(p, kills[0]), "it was made"), before, words.Plural(len(kills), "time"))
}

func (s *scene) startupFix(p *pod) []Remedy {
	// The record cannot show how long a start that never ends would take. A startup probe costs nothing once it passes.
	const generous = 120
	startup := s.remedy(StartupProbe, "add a startupProbe, which holds off the liveness probe until the app has started")
	startup.Seconds, startup.Port = generous, p.Port
	return s.firstOf(startup, s.remedy(Elsewhere, "make the startupProbe pass only once the liveness probe would: it passed too soon"))
}

func slowStart(s *scene) risk {
	p := s.killedStarting()
	if p == nil {
		return risk{}
	}
	return risk{kind: "slow-start", unless: []string{killedStarting.name}, text: killedStartingWords(p), remedies: s.startupFix(p)}
}

// stuck returns the cause of a rollout that did not end, if the record shows one.
func (s *scene) stuck() []Cause {
	p := s.killedStarting()
	if p == nil || s.run.Unrecovered == nil {
		return nil
	}
	c := s.newCause(&killedStarting, s.startupFix(p))
	c.Evidence, c.Pod, c.Phase, c.Hop = killedStartingWords(p), p.Name, Starting, s.place()
	return []Cause{c}
}
