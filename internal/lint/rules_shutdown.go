package lint

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func valueOr0(d *time.Duration) time.Duration {
	if d == nil {
		return 0
	}
	return *d
}

func (s *subject) declaredShutdown() time.Duration {
	return max(valueOr0(s.shutdown), valueOr0(s.hold))
}

// direct reports whether its only Services are headless, so that no node routes to it.
func (s *subject) direct() bool {
	return len(s.fronts) > 0 && !slices.ContainsFunc(s.fronts, func(f *service) bool { return !f.headless() })
}

// sleepMatters reports whether requests would go to another pod while one sleeps.
func (s *subject) sleepMatters() bool {
	if s.direct() && (s.state() != "" || s.Kind == "StatefulSet") && len(s.serving) > 0 {
		s.unchecked(nil, "its clients and peers pick its pods by name, so whether a sleep would help is up to them")
		return false
	}
	return !s.neverOverlaps()
}

// sleepWanted is the least whole sleep that covers the propagation.
func (s *subject) sleepWanted() int { return secondsAbove(s.propagation - valueOr0(s.hold) - 1) }

// stopsWhileRouted wants preStop + hold >= propagation.
func stopsWhileRouted(s *subject) {
	if !s.sleepMatters() {
		return
	}
	hold := valueOr0(s.hold)
	early := func(c container) bool { return !c.native() && hookOf(c).serves+hold < s.propagation }
	late := func(c container) bool { return !c.native() && !early(c) }
	if s.guessed && slices.ContainsFunc(s.containers(), early) && slices.ContainsFunc(s.containers(), late) {
		s.unchecked(nil, "some of its containers have no preStop sleep, and none names the Service's port: declare it as a containerPort")
		return
	}
	// The containers behind get a finding of their own once those in front have their sleep.
	stopping, behind := s.serving, slices.DeleteFunc(s.behind(), func(c container) bool { return !early(c) })
	if len(s.serving) > 0 && !slices.ContainsFunc(s.serving, early) {
		stopping, behind = behind, nil
	}
	for _, c := range stopping {
		hook := hookOf(c)
		if !early(c) {
			continue
		}
		if !hook.known() {
			s.unchecked(c.path("lifecycle", "preStop"), "the preStop hook of %s must leave it listening for %s or more, and that cannot be read from it", c.Name, secs(s.propagation-hold))
			continue
		}
		f := s.earlyStop(c, hook)
		for _, other := range behind {
			f.Fix += fmt.Sprintf(" Do the same for container %s, if requests need it.", other.Name)
		}
		if s.hold == nil && !hook.stops && hook.broken == "" {
			f.Fix += fmt.Sprintf(" If the app does go on listening, say for how long in the annotation %s.", holdAnnotation)
		}
		s.found(s.at(c.path("lifecycle", "preStop")...), f)
	}
}

func (s *subject) earlyStop(c container, hook hook) Finding {
	routed := "nodes may still route to it"
	if s.direct() {
		routed = "clients may still hold its address"
	}
	f := Finding{
		Problem:    fmt.Sprintf("Container %s gets its stop signal while %s. Unless it goes on listening, new connections are refused.", c.Name, routed),
		Arithmetic: fmt.Sprintf("preStop %s < propagation %s", secs(hook.serves), secs(s.propagation)),
		Fix:        fmt.Sprintf("Set lifecycle.preStop.sleep.seconds to %d or more.", s.sleepWanted()),
		Command:    s.rollout(),
	}
	if s.hold != nil {
		f.Problem = fmt.Sprintf("Container %s stops listening while %s, so new connections are refused.", c.Name, routed)
		f.Arithmetic = fmt.Sprintf("preStop %s + hold %s < propagation %s", secs(hook.serves), secs(*s.hold), secs(s.propagation))
	}
	switch {
	case hook.stops:
		f.Problem = fmt.Sprintf("The preStop hook of container %s stops the server while %s, so new connections are refused.", c.Name, routed)
		f.Arithmetic = "before the stop, " + f.Arithmetic
		f.Fix = fmt.Sprintf("In the hook, sleep for %d s or more first, and stop the server afterwards.", s.sleepWanted())
	case hook.broken != "":
		f.Arithmetic = fmt.Sprintf("the hook fails, since %s: %s", hook.broken, f.Arithmetic)
		f.Fix = fmt.Sprintf("Replace the hook with lifecycle.preStop.sleep.seconds of %d or more.", s.sleepWanted())
	case c.Lifecycle != nil && c.Lifecycle.PreStop != nil && c.Lifecycle.PreStop.Exec != nil:
		f.Fix = fmt.Sprintf("Make the hook sleep for %d s or more.", s.sleepWanted())
	}
	if !slices.Contains(s.serving, c) {
		f.Problem = fmt.Sprintf("Container %s gets its stop signal while %s still takes requests. Those that need it fail.", c.Name, s.serving[0].Name)
	}
	return f
}

// detection is the longest that a probe takes to fail a container that has stopped answering.
func detection(p *corev1.Probe) (time.Duration, string) {
	period, threshold, timeout := int64(cmp.Or(p.PeriodSeconds, 10)), int64(cmp.Or(p.FailureThreshold, 3)), int64(cmp.Or(p.TimeoutSeconds, 1))
	total := wholeSeconds(period + (threshold-1)*max(period, timeout) + timeout)
	if timeout > period {
		return total, fmt.Sprintf("%s (%d s + %d × %d s)", secs(total), period, threshold, timeout)
	}
	return total, fmt.Sprintf("%s (%d × %d s + %d s)", secs(total), threshold, period, timeout)
}

// restartsWhileRouted wants readiness detection + propagation <= liveness detection + preStop.
func restartsWhileRouted(s *subject) {
	if !s.sleepMatters() {
		return
	}
	for _, c := range s.serving {
		if c.ReadinessProbe == nil || c.LivenessProbe == nil {
			continue
		}
		unready, unreadySum := detection(c.ReadinessProbe)
		dead, deadSum := detection(c.LivenessProbe)
		hook := hookOf(c)
		short := unready + s.propagation - dead - hook.serves
		// The sleep that stops-while-routed asks for would mend this too.
		if short <= 0 || unready <= dead && !c.native() && s.hold == nil {
			continue
		}
		if !hook.known() {
			s.unchecked(c.path("lifecycle", "preStop"), "the preStop hook of %s must leave it listening for %s or more for readiness to act before a restart, and that cannot be read from it", c.Name, secs(hook.serves+short))
			continue
		}
		period := time.Duration(max(1, cmp.Or(c.LivenessProbe.PeriodSeconds, 10))) * time.Second
		threshold := int(cmp.Or(c.LivenessProbe.FailureThreshold, 3)) + int((short+period-1)/period)
		s.found(s.at(c.path("livenessProbe")...), Finding{
			Problem:    fmt.Sprintf("When both probes of container %s fail, the kubelet can stop it while it is still in the Service.", c.Name),
			Arithmetic: fmt.Sprintf("readiness %s + propagation %s > liveness %s + preStop %s", unreadySum, secs(s.propagation), deadSum, secs(hook.serves)),
			Fix:        fmt.Sprintf("Set livenessProbe.failureThreshold to %d or more, or make the readiness probe quicker.", threshold),
			Command:    fmt.Sprintf("app-stall --duration %ds", secondsAbove(unready+s.propagation)),
		})
	}
}

var gracePath = []any{"spec", "template", "spec", "terminationGracePeriodSeconds"}

// longestHook returns the app's container whose hook surely takes longest.
func (s *subject) longestHook() (container, hook) {
	longest := s.containers()[0]
	for _, c := range s.containers() {
		if a, b := hookOf(c), hookOf(longest); !c.native() && (a.least > b.least || a.least == b.least && b.exact && !a.exact) {
			longest = c
		}
	}
	return longest, hookOf(longest)
}

// shutdownOutlastsGrace wants preStop + shutdown <= grace.
func shutdownOutlastsGrace(s *subject) {
	c, hook := s.longestHook()
	grace, shutdown := s.grace(), s.declaredShutdown()
	where := s.at(gracePath...)
	if s.Spec.Template.Spec.TerminationGracePeriodSeconds == nil {
		where = s.at(c.path("lifecycle", "preStop")...)
	}
	// A hook that does more than wait may carry out the shutdown itself, so only its first sleep adds to that.
	switch {
	case shutdown > 0 && hook.serves+shutdown > grace:
		f := Finding{
			Problem:    fmt.Sprintf("Container %s is killed before its shutdown is over, which cuts the requests in flight.", c.Name),
			Arithmetic: fmt.Sprintf("preStop %s + shutdown %s > grace %s", secs(hook.serves), secs(shutdown), secs(grace)),
			Fix:        fmt.Sprintf("Set terminationGracePeriodSeconds to %d or more.", secondsAbove(hook.least+shutdown)),
			Command:    "pod-deletion",
		}
		if !hook.exact {
			f.Arithmetic = strings.TrimPrefix(f.Arithmetic, "preStop 0 s + ")
			f.Fix += " Add the time that the rest of the hook takes."
		}
		s.found(where, f)
	case hook.least > 0 && hook.least >= grace:
		s.found(where, Finding{
			Problem:    fmt.Sprintf("The grace period is over before container %s gets its stop signal, so it has at most 2 s to finish the requests in flight.", c.Name),
			Arithmetic: fmt.Sprintf("preStop %s >= grace %s", hook, secs(grace)),
			Fix:        fmt.Sprintf("Set terminationGracePeriodSeconds to the hook's %s plus the time that the app needs to drain, such as %d.", secs(hook.least), secondsAbove(hook.least-1)+30),
			Command:    "pod-deletion",
		})
	case grace == 0 && len(s.serving) > 0:
		s.found(where, Finding{
			Problem:    "Its pods are deleted with no time to stop, which cuts the requests in flight.",
			Arithmetic: "grace 0 s",
			Fix:        "Leave terminationGracePeriodSeconds out, which gives 30 s.",
			Command:    "pod-deletion",
		})
	case shutdown > 0 && !hook.exact:
		s.unchecked(c.path("lifecycle", "preStop"), "the preStop hook of %s may take at most %s of the grace period, and its length cannot be read", c.Name, secs(grace-shutdown))
	}
}

// drainCutShort wants cooperative window < shutdown < grace - preStop. Only annotations can tell the first two.
func drainCutShort(s *subject) {
	if s.shutdown == nil {
		return
	}
	_, hook := s.longestHook()
	if s.cooperative != nil && *s.cooperative >= *s.shutdown {
		s.found(s.annotationPlace(cooperativeAnnotation), Finding{
			Problem:    "The app cancels its handlers as soon as it begins to shut down, so requests in flight get no time to finish.",
			Arithmetic: fmt.Sprintf("cancel window %s >= shutdown %s", secs(*s.cooperative), secs(*s.shutdown)),
			Fix:        fmt.Sprintf("Give the app's shutdown more than %s, or shorten its cancel window.", secs(*s.cooperative)),
			Command:    "pod-deletion",
		})
	}
	// Beyond equality it is shutdown-outlasts-grace.
	if hook.exact && *s.shutdown == s.grace()-hook.least {
		s.found(s.annotationPlace(shutdownAnnotation), Finding{
			Problem:    "The shutdown's own deadline falls at the instant of SIGKILL, so its last answers may never be sent.",
			Arithmetic: fmt.Sprintf("shutdown %s >= grace %s - preStop %s", secs(*s.shutdown), secs(s.grace()), hook),
			Fix:        fmt.Sprintf("Set terminationGracePeriodSeconds to %d or more.", secondsAbove(s.grace())),
			Command:    "pod-deletion",
		})
	}
}

// proxyImage matches sidecars that carry an app's own calls.
var proxyImage = regexp.MustCompile(`(^|/)(cloud-sql-proxy|gce-proxy|alloydb-auth-proxy|pgbouncer|proxysql|envoy)([:@]|$)`)

func sidecarStopsFirst(s *subject) {
	for _, app := range s.serving {
		for _, proxy := range s.containers() {
			hook := hookOf(proxy)
			if proxy.native() || !proxyImage.MatchString(proxy.Image) || !hook.exact || hook.least >= hookOf(app).least {
				continue
			}
			s.found(s.at(proxy.path()...), Finding{
				Problem:    fmt.Sprintf("The proxy %s gets its stop signal while %s still takes requests. Unless it waits, those that need it fail.", proxy.Name, app.Name),
				Arithmetic: fmt.Sprintf("preStop of %s %s < preStop of %s %s", proxy.Name, secs(hook.least), app.Name, hookOf(app)),
				Fix:        "Move it to initContainers with restartPolicy: Always, so that it stops after the app.",
				Command:    "pod-deletion",
			})
		}
	}
}
