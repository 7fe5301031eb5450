package lint

import (
	"cmp"
	"fmt"
	"regexp"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func valueOr0(d *time.Duration) time.Duration {
	if d == nil {
		return 0
	}
	return *d
}

// stopsWhileRouted wants preStop + hold >= propagation.
func stopsWhileRouted(s *subject) {
	for _, c := range s.serving {
		hook, hold := hookOf(c), valueOr0(s.hold)
		if c.list == "initContainers" || hook.least+hold >= s.propagation {
			continue // a native sidecar is stopped only after the app
		}
		if !hook.exact {
			s.unchecked(c.path("lifecycle", "preStop"), "the preStop hook of %s must take %s or more, and its length cannot be read", c.Name, secs(s.propagation-hold))
			continue
		}
		f := Finding{
			Problem:    fmt.Sprintf("Container %s stops listening while nodes may still route to it, so new connections are refused.", c.Name),
			Arithmetic: fmt.Sprintf("preStop %s + hold %s < propagation %s", secs(hook.least), secs(hold), secs(s.propagation)),
			Fix:        fmt.Sprintf("Set lifecycle.preStop.sleep.seconds to %d or more.", secondsAbove(s.propagation-hold-1)),
			Command:    "rolling-update",
		}
		if s.hold == nil {
			f.Problem = fmt.Sprintf("Container %s gets its stop signal while nodes may still route to it. Unless it goes on listening, new connections are refused.", c.Name)
			f.Arithmetic = fmt.Sprintf("preStop %s < propagation %s", secs(hook.least), secs(s.propagation))
			f.Fix += fmt.Sprintf(" If the app does go on listening, say for how long in the annotation %s.", holdAnnotation)
		}
		s.found(s.at(c.path("lifecycle", "preStop")...), f)
	}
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
	for _, c := range s.serving {
		if c.ReadinessProbe == nil || c.LivenessProbe == nil {
			continue
		}
		unready, unreadySum := detection(c.ReadinessProbe)
		dead, deadSum := detection(c.LivenessProbe)
		hook := hookOf(c)
		short := unready + s.propagation - dead - hook.least
		if short <= 0 {
			continue
		}
		if !hook.exact {
			s.unchecked(c.path("lifecycle", "preStop"), "the preStop hook of %s must take %s or more for readiness to act before a restart, and its length cannot be read", c.Name, secs(hook.least+short))
			continue
		}
		period := time.Duration(max(1, cmp.Or(c.LivenessProbe.PeriodSeconds, 10))) * time.Second
		threshold := int(cmp.Or(c.LivenessProbe.FailureThreshold, 3)) + int((short+period-1)/period)
		s.found(s.at(c.path("livenessProbe")...), Finding{
			Problem:    fmt.Sprintf("When both probes of container %s fail, the kubelet can stop it while it is still in the Service.", c.Name),
			Arithmetic: fmt.Sprintf("readiness %s + propagation %s > liveness %s + preStop %s", unreadySum, secs(s.propagation), deadSum, secs(hook.least)),
			Fix:        fmt.Sprintf("Set livenessProbe.failureThreshold to %d or more, or make the readiness probe quicker.", threshold),
			Command:    fmt.Sprintf("app-stall --duration %ds", secondsAbove(unready+s.propagation)),
		})
	}
}

var gracePath = []any{"spec", "template", "spec", "terminationGracePeriodSeconds"}

// longestHook returns the app's container whose hook surely takes longest.
func (s *subject) longestHook() (container, time.Duration) {
	longest := s.containers()[0]
	for _, c := range s.containers() {
		if c.list == "containers" && hookOf(c).least > hookOf(longest).least {
			longest = c
		}
	}
	return longest, hookOf(longest).least
}

// shutdownOutlastsGrace wants preStop + shutdown <= grace.
func shutdownOutlastsGrace(s *subject) {
	c, hook := s.longestHook()
	grace, shutdown := s.grace(), max(valueOr0(s.shutdown), valueOr0(s.hold))
	where := s.at(gracePath...)
	if s.Spec.Template.Spec.TerminationGracePeriodSeconds == nil {
		where = s.at(c.path("lifecycle", "preStop")...)
	}
	switch {
	case shutdown > 0 && hook+shutdown > grace:
		s.found(where, Finding{
			Problem:    fmt.Sprintf("Container %s is killed before its shutdown is over, which cuts the requests in flight.", c.Name),
			Arithmetic: fmt.Sprintf("preStop %s + shutdown %s > grace %s", secs(hook), secs(shutdown), secs(grace)),
			Fix:        fmt.Sprintf("Set terminationGracePeriodSeconds to %d or more.", secondsAbove(hook+shutdown)),
			Command:    "pod-deletion",
		})
	case s.shutdown == nil && hook >= grace:
		s.found(where, Finding{
			Problem:    fmt.Sprintf("The grace period is over before container %s gets its stop signal, so it has at most 2 s to finish the requests in flight.", c.Name),
			Arithmetic: fmt.Sprintf("preStop %s >= grace %s", secs(hook), secs(grace)),
			Fix:        fmt.Sprintf("Set terminationGracePeriodSeconds to the hook's %s plus the time that the app needs to drain, such as %d.", secs(hook), secondsAbove(hook-1)+30),
			Command:    "pod-deletion",
		})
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
	if *s.shutdown == s.grace()-hook {
		s.found(s.annotationPlace(shutdownAnnotation), Finding{
			Problem:    "The shutdown's own deadline falls at the instant of SIGKILL, so its last answers may never be sent.",
			Arithmetic: fmt.Sprintf("shutdown %s >= grace %s - preStop %s", secs(*s.shutdown), secs(s.grace()), secs(hook)),
			Fix:        fmt.Sprintf("Set terminationGracePeriodSeconds to %d or more.", secondsAbove(s.grace())),
			Command:    "pod-deletion",
		})
	}
}

func (s *subject) annotationPlace(key string) Place {
	if s.Annotations[key] != "" {
		return s.at("metadata", "annotations", key)
	}
	return s.at("spec", "template", "metadata", "annotations", key)
}

// proxyImage matches sidecars that carry an app's own calls.
var proxyImage = regexp.MustCompile(`(^|/)(cloud-sql-proxy|gce-proxy|alloydb-auth-proxy|pgbouncer|proxysql|envoy)([:@]|$)`)

func sidecarStopsFirst(s *subject) {
	for _, app := range s.serving {
		for _, proxy := range s.containers() {
			hook := hookOf(proxy)
			if proxy.list != "containers" || !proxyImage.MatchString(proxy.Image) || !hook.exact || hook.least >= hookOf(app).least {
				continue
			}
			s.found(s.at(proxy.path()...), Finding{
				Problem:    fmt.Sprintf("The proxy %s gets its stop signal while %s still takes requests. Unless it waits, those that need it fail.", proxy.Name, app.Name),
				Arithmetic: fmt.Sprintf("preStop of %s %s < preStop of %s %s", proxy.Name, secs(hook.least), app.Name, secs(hookOf(app).least)),
				Fix:        "Move it to initContainers with restartPolicy: Always, so that it stops after the app.",
				Command:    "pod-deletion",
			})
		}
	}
}
