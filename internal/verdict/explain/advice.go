package explain

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/servers"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
)

// remedy makes a change to the scene's workload, and to its serving container if the kind is about one.
func (s *scene) remedy(kind RemedyKind, text string, more ...string) Remedy {
	r := Remedy{Kind: kind, Namespace: s.Settings.Namespace, Workload: s.header.Original(*s.Settings), Words: sentences(append([]string{text}, more...)...)}
	if slices.Contains([]RemedyKind{Sleep, SleepFirst, GracefulStop, ReadinessProbe, StartupProbe, InApp}, kind) {
		r.Container = s.Settings.Container
	}
	return r
}

// forCaller makes a change to whoever made the call: a workload of the system, or the clients.
func (s *scene) forCaller(text string, more ...string) Remedy {
	if s.hop == nil {
		return s.remedy(Elsewhere, text, more...)
	}
	return s.sceneOfWorkload(s.hop.From).remedy(InApp, text, more...)
}

// The fixes that do not depend on the failure.
func inApp(text string) func(*failure) []Remedy {
	return func(f *failure) []Remedy { return []Remedy{f.remedy(InApp, text)} }
}

func inCaller(text string) func(*failure) []Remedy {
	return func(f *failure) []Remedy { return []Remedy{f.forCaller(text)} }
}

func elsewhere(text string) func(*failure) []Remedy {
	return func(f *failure) []Remedy { return []Remedy{f.remedy(Elsewhere, text)} }
}

// admits reports whether a remedy would change anything, and is safe for the workload.
func (s *scene) admits(r Remedy) bool {
	c := s.settings(r.Container)
	kind, _, _ := strings.Cut(s.Settings.Workload, "/")
	switch r.Kind {
	case Sleep:
		return cell.Duration(r.Seconds)*cell.Second > c.PreStopSleep
	case SleepFirst:
		return c.PreStop != "" && !c.PreStopSleepsFirst
	case GracefulStop:
		return r.Signal != ""
	case LongerGrace:
		return cell.Duration(r.Seconds)*cell.Second > s.Settings.Grace
	case ReadinessProbe:
		return c.Readiness == nil || c.ReadinessBy == "tcp" && !s.isStore()
	case StartupProbe:
		return !c.Startup
	case MinReady:
		return cell.Duration(r.Seconds)*cell.Second > s.Settings.MinReady
	case Surge:
		return !s.isStore() && (kind == "deploy" || kind == "ds")
	case Replicas:
		return !s.isStore() && s.Settings.Replicas == 1 && kind != "ds"
	case Spread:
		return !s.Settings.Spread && s.Settings.Replicas > 1 && kind != "ds"
	case Budget:
		return s.Settings.Replicas > 1 && kind != "ds"
	case NativeSidecar:
		return !c.Sidecar
	}
	return true
}

// firstOf returns the first of some remedies that the workload admits. The last should be one that any does.
func (s *scene) firstOf(remedies ...Remedy) []Remedy {
	if i := slices.IndexFunc(remedies, s.admits); i >= 0 {
		return remedies[i : i+1]
	}
	return nil
}

// isStore reports whether the workload may keep data, so that a second replica of it would be a second store.
func (s *scene) isStore() bool {
	return s.Settings.Stateful != "" || strings.HasPrefix(s.Settings.Workload, "sts/") ||
		servers.IsStore(servers.Container{Image: s.serving().Image, Ports: []int32{int32(s.Settings.Port)}})
}

// told joins the words of some remedies. One that is for another workload than the first says so.
func (s *scene) told(remedies []Remedy) string {
	var parts []string
	for i, r := range remedies {
		text := r.Words
		if r.Workload != remedies[0].Workload {
			text = "in " + r.Workload + ", " + text
		}
		if i > 0 {
			text = strings.TrimSuffix(words.Sentence(text), ".")
		}
		parts = append(parts, text)
	}
	if slices.ContainsFunc(remedies, func(r Remedy) bool { return r.Kind == Sleep }) {
		parts = append(parts, s.tuneAdvice())
	}
	return strings.Join(parts, ". ")
}

// sentences joins those that are not empty, and leaves the last without its full stop.
func sentences(parts ...string) string {
	var kept []string
	for _, part := range parts {
		if part != "" {
			kept = append(kept, strings.TrimSuffix(part, "."))
		}
	}
	return strings.Join(kept, ". ")
}

func seconds(ms float64) int { return int(math.Ceil(min(ms, 1e9) / 1000)) }

// drainTime, in seconds, is the least that a grace period should leave after a hook's sleep.
const drainTime = 5

// sleep makes a remedy of a preStop sleep that lasts some milliseconds or more.
func (s *scene) sleep(kind RemedyKind, c record.Container, ms float64, text string) Remedy {
	r := s.remedy(kind, text)
	r.Container, r.Seconds = c.Name, seconds(ms)
	if grace := r.Seconds + drainTime; cell.Duration(grace)*cell.Second > s.Settings.Grace {
		r.Grace = grace
	}
	return r
}

// routingTime is how long a deleted pod should go on serving: the longest that any was still sent
// new requests, and as much again as a busy kube-proxy or a proxy's batching may add.
func (s *scene) routingTime() (longest float64) {
	const spare = 1000
	for _, p := range s.run.Deleted(s.Workload) {
		if dropped := s.lastRouted(p); happened(dropped) {
			longest = max(longest, dropped-p.Deleted)
		}
	}
	return max(longest, s.syncPeriod()) + min(s.syncPeriod(), spare) + spare
}

// lastRouted is when the last of the callers stopped sending new requests to a pod. It is never if one did not, and -never if none had it.
func (s *scene) lastRouted(p *pod) float64 {
	if s.proxied() {
		if last := p.Arrivals.Last(never); happened(last) {
			return last
		}
		return -never
	}
	dropped := -never
	for _, n := range s.Service.Routers {
		if p.Routed[n] != nil {
			dropped = max(dropped, p.DroppedBy(n, never))
		}
	}
	return dropped
}

// outlastRouting says how to keep a deleted pod serving for as long as it is sent requests.
func (s *scene) outlastRouting(p *pod, purpose string) []Remedy {
	app, needed := s.serving(), s.routingTime()
	sleep := s.sleep(Sleep, app, needed, "a preStop sleep"+purpose)
	if app.PreStopSleep > 0 || app.PreStop == "sleep" {
		sleep.Words = "a longer preStop sleep" + purpose
	}
	switch {
	case s.graceKill(p, p.App) <= p.Unreachable() && happened(s.graceKill(p, p.App)):
		grace := s.remedy(LongerGrace, "a longer terminationGracePeriodSeconds: it ran out first, and it bounds any preStop sleep")
		grace.Seconds = max(seconds(needed), seconds(milliseconds(app.PreStopSleep)), seconds(milliseconds(s.Settings.Grace))) + drainTime
		return append([]Remedy{grace}, s.firstOf(sleep)...)
	case s.hookFailed(p):
		mend := s.sleep(Sleep, app, max(needed, milliseconds(app.PreStopSleep)+1), "mend the preStop hook, which failed, or use a native preStop sleep")
		return []Remedy{mend}
	case s.stoppedByHook(p):
		text := "make the preStop hook sleep first, and only then stop the server: the hook stops it at once, so a sleep after that does nothing"
		return []Remedy{s.sleep(SleepFirst, app, max(needed, milliseconds(app.PreStopSleep)), text)}
	}
	return s.firstOf(sleep, s.remedy(InApp, "keep the port open and serve until the stop signal: the pod stopped serving before its preStop sleep was over"))
}

// hookFailed reports whether a pod's preStop hook failed. The kubelet says so too of one that ends with the container that it has stopped.
func (s *scene) hookFailed(p *pod) bool {
	if !happened(p.FailedHook) || p.Exited() > p.FailedHook+watchLag {
		return happened(p.FailedHook)
	}
	app := s.serving()
	slept := app.PreStopSleep > 0 && min(p.Signalled(), p.Exited())-p.Deleted >= milliseconds(app.PreStopSleep)-watchLag
	// Unless the image names another, the kubelet's own signal is SIGTERM.
	ownSignal := !happened(p.Signalled()) || p.App.Signal != "SIGTERM" && !app.PreStopSleepsFirst
	return !slept && !ownSignal
}

// stoppedByHook reports whether a pod's preStop hook made it stop serving without sleeping first.
func (s *scene) stoppedByHook(p *pod) bool {
	app, stopped := s.serving(), min(p.Signalled(), p.Unreachable())
	if app.PreStop == "" || app.PreStop == "sleep" || app.PreStopSleepsFirst || !happened(stopped) {
		return false
	}
	if app.PreStopSleep > 0 {
		return stopped-p.Deleted < milliseconds(app.PreStopSleep)-watchLag
	}
	return p.Unreachable() < p.Signalled() || p.App.Signal != "SIGTERM"
}

// drain says how to make the server in one of a pod's containers finish its requests when it is told to stop.
func (s *scene) drain(p *pod, c *container) []Remedy {
	settings, name := s.serving(), "the server"
	if c != p.App {
		settings, name = s.settings(c.Name), "container "+c.Name
	}
	var r Remedy
	switch server, wanted := settings.Server, settings.Server.DrainsAt(); {
	case c.Ignored:
		r = s.remedy(InApp, "handle "+c.Signal+" in the container's first process (a shell must exec the server), and finish the requests in flight", server.Unsignalled())
	case wanted != "" && c.Signal != "" && wanted != c.Signal:
		r = s.remedy(GracefulStop, fmt.Sprintf("stop %s with %s and wait for it, from the preStop hook after its sleep", name, wanted), server.Draining(c.Signal))
		r.Signal = wanted
	default:
		text := fmt.Sprintf("make %s finish its requests on %s", name, cmp.Or(c.Signal, "the stop signal"))
		if wanted == "" && (c.Signal == "" || c.Signal == "SIGTERM") {
			text += ", or give the image the STOPSIGNAL on which it does (SIGQUIT for nginx, SIGUSR1 for HAProxy)"
		}
		r = s.remedy(InApp, text, server.Draining(c.Signal))
	}
	r.Container = cmp.Or(settings.Name, r.Container)
	return []Remedy{r}
}

// longerGrace doubles the time that the grace period leaves after the hook's sleep.
func (s *scene) longerGrace(text string) Remedy {
	r := s.remedy(LongerGrace, text)
	grace := milliseconds(s.Settings.Grace)
	r.Seconds = seconds(max(grace, milliseconds(s.serving().PreStopSleep))) + max(2*drainTime, seconds(grace-milliseconds(s.serving().PreStopSleep)))
	return r
}

func (s *scene) probe(p *pod, text string, more ...string) Remedy {
	r := s.remedy(ReadinessProbe, text, more...)
	r.Port = p.Port
	return r
}

// readinessFix says how to take a pod that does not answer out of the Service sooner.
func (f *failure) readinessFix() []Remedy {
	app := f.serving()
	switch {
	case f.hop != nil && f.Settings.Replicas == 1:
		return []Remedy{f.forCaller(fmt.Sprintf("give each call to %s a timeout below the clients' own, and serve what you can without it: it has no other replica to take the calls", f.Settings.Workload))}
	case app.Readiness == nil:
		return []Remedy{f.probe(f.pod, "add a readiness probe that calls the app, so that a pod which stops answering leaves the Service")}
	}
	return f.firstOf(
		f.probe(f.pod, "probe readiness over HTTP or gRPC: a TCP probe passes while the kernel accepts connections for an app that answers none"),
		f.remedy(Elsewhere, fmt.Sprintf("a quicker readiness probe (it now takes %s, %s apart) shortens the loss. Only a retry on another pod ends it",
			words.Plural(app.Readiness.Threshold, "failure"), app.Readiness.Period)))
}

// keepAReplica says how to avoid a time with no ready endpoint, by what brought it about.
func (f *failure) keepAReplica(gap *span) []Remedy {
	if f.dependencyBefore(gap.From) != nil {
		return []Remedy{f.remedy(InApp, "keep a dependency that all replicas share out of the readiness probe, so that requests which do not need it are still served")}
	}
	if last := f.lastToLeave(gap); last != nil && min(last.Deleted, last.App.Exits.Next(f.run.Start)) > gap.From+watchLag && f.Settings.Replicas > 1 {
		return []Remedy{f.remedy(InApp, "the readiness probe of "+last.Name+", the last ready pod, failed. Keep what all replicas share out of that probe, and let it answer while the app is busy")}
	}
	var remedies []Remedy
	add := func(is bool, kind RemedyKind, text string) {
		if r := f.remedy(kind, text); is && f.admits(r) {
			remedies = append(remedies, r)
		}
	}
	if p := f.killedStarting(); p != nil {
		remedies = f.startupFix(p)
	}
	old := slices.DeleteFunc(slices.Clone(f.Pods), (*pod).IsNew)
	rolled, drained := f.rolledOut(), f.drained()
	add(rolled, Surge, "roll with the strategy RollingUpdate, maxSurge: 1 and maxUnavailable: 0, so that a new pod is ready before an old one stops")
	add(!rolled, Replicas, "run two or more replicas, on different nodes and with a PodDisruptionBudget")
	add(drained && len(f.run.Deleted(f.Workload)) > 1, Budget, "add a PodDisruptionBudget with maxUnavailable: 1, so that a drain waits for each replacement")
	add(!rolled && !slices.ContainsFunc(old, func(p *pod) bool { return p.Node != old[0].Node }), Spread, "spread the replicas over nodes: all were on one")
	switch {
	case remedies != nil:
		return remedies
	case f.isStore() && f.Settings.Replicas == 1:
		return []Remedy{f.forCaller(fmt.Sprintf("retry until it is back. %s may keep data, so a second replica helps only if it is set up to replicate and fail over", f.Settings.Workload))}
	}
	return []Remedy{f.remedy(Elsewhere, "keep a replica ready at all times: stop one only when another is ready")}
}

// rolledOut reports whether the run replaced the workload's template.
func (s *scene) rolledOut() bool {
	return s.run.Fault.Rolls() && s.Workload == s.run.Subject ||
		slices.ContainsFunc(s.Pods, func(p *pod) bool { return p.IsNew() && p.Revision != s.Pods[0].Revision && s.Pods[0].Revision != "" })
}

// lastToLeave returns the pod whose leaving the Service began a gap, or nil. Of several, it is the first to be deleted.
func (s *scene) lastToLeave(gap *span) *pod {
	left := slices.DeleteFunc(slices.Clone(s.Pods), func(p *pod) bool { return p.Unlisted(gap.From) > gap.From || p.Unlisted(gap.From) < s.run.Start })
	if len(left) == 0 {
		return nil
	}
	return slices.MinFunc(left, func(a, b *pod) int {
		return cmp.Or(cmp.Compare(b.Unlisted(gap.From), a.Unlisted(gap.From)), cmp.Compare(a.Deleted, b.Deleted), cmp.Compare(a.Name, b.Name))
	})
}

func (s *scene) drained() bool {
	return s.run.Fault.Drains() || slices.ContainsFunc(s.Pods, func(p *pod) bool {
		return s.run.Node(p.Node).Cordoned.During(p.Deleted, p.Deleted) != nil && happened(p.Deleted)
	})
}

// plainWord matches what is safe in a command without quotes. A record's text is untrusted.
var plainWord = regexp.MustCompile(`^[\w/][\w./:-]*$`)

// tuneAdvice ends a fix with the command that finds a preStop sleep for the workload.
func (s *scene) tuneAdvice() string {
	if spec := s.header.Cell.Spec; spec.Workload == nil && spec.Server != nil && s.Settings.Workload == "deploy/"+cell.ServerName {
		flag := "Try --pre-stop"
		if s.serving().PreStop != "" {
			flag = "Raise --pre-stop"
		}
		return flag + " on the built-in server. For a workload of your own: kubectl lab tune TYPE/NAME"
	}
	return "Find and prove its length with: " + s.header.Command("tune", *s.Settings)
}
