package lint

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cellfile"
)

// The annotations by which a workload or its pod template declares what only its code knows.
const (
	holdAnnotation        = "kubectl-lab/shutdown-hold"
	shutdownAnnotation    = "kubectl-lab/shutdown-timeout"
	cooperativeAnnotation = "kubectl-lab/cancel-window"
	ignoreAnnotation      = "kubectl-lab/lint-ignore"
)

// AcceptLossAnnotation is read by "kubectl lab check". Lint only knows how it is spelt.
const AcceptLossAnnotation = "kubectl-lab/accept-loss"

// subject is one workload, with all that the rules ask about it.
type subject struct {
	*workload
	all         *Manifests
	propagation time.Duration
	ignore      []string
	// fronts are the Services that send it requests, and serving the containers that those reach.
	fronts  []*service
	serving []container
	// guessed says that no container names the Services' port, and that several could hold it.
	guessed bool
	// What the annotations declare, or nil.
	hold, shutdown, cooperative *time.Duration
	// open are the placeholders in it and in the objects around it, and undone the rules that each kept back.
	open   []placeholder
	undone map[placeholder][]string

	report *Report
	// firstUnchecked is where its own part of report.Unchecked begins.
	firstUnchecked int
	rule           string
}

func (m *Manifests) newSubject(w *workload, options Options, report *Report) (*subject, error) {
	s := &subject{
		workload: w, all: m, propagation: options.Propagation, report: report, firstUnchecked: len(report.Unchecked),
		open: slices.Clone(w.open), undone: map[placeholder][]string{},
	}
	for key, value := range w.Spec.Selector.MatchLabels {
		if has := w.Spec.Template.Labels[key]; has != value && !w.partial() && w.Spec.WorkloadRef.Name == "" && !unfilled.MatchString(has+value) {
			return nil, fmt.Errorf("%s: its selector does not match its pods' labels: the API server would refuse this object too", w.ref())
		}
	}
	annotation := func(key string) string {
		if value := cmp.Or(w.Annotations[key], w.Spec.Template.Annotations[key]); !unfilled.MatchString(value) {
			return value
		}
		return ""
	}
	for _, declared := range []struct {
		key  string
		into **time.Duration
	}{{holdAnnotation, &s.hold}, {shutdownAnnotation, &s.shutdown}, {cooperativeAnnotation, &s.cooperative}} {
		if value := annotation(declared.key); value != "" {
			d, err := time.ParseDuration(value)
			if err != nil || d < 0 {
				return nil, fmt.Errorf("%s: the annotation %s is %q: write a duration such as 5s", w.ref(), declared.key, value)
			}
			*declared.into = new(min(d, longest))
		}
	}
	s.ignore = strings.Fields(strings.ReplaceAll(annotation(ignoreAnnotation), ",", " "))
	if err := checkRuleNames(s.ignore); err != nil {
		return nil, fmt.Errorf("%s: the annotation %s: %w", w.ref(), ignoreAnnotation, err)
	}
	s.ignore = append(s.ignore, options.Ignore...)

	for _, service := range w.services {
		if s.open = append(s.open, service.open...); len(service.requestPorts()) > 0 {
			s.fronts = append(s.fronts, service)
		}
	}
	for _, a := range w.autoscalers {
		s.open = append(s.open, a.open...)
	}
	s.findServing()
	return s, nil
}

func unknownAnnotation(s *subject) {
	known := []string{holdAnnotation, shutdownAnnotation, cooperativeAnnotation, ignoreAnnotation, AcceptLossAnnotation}
	for _, annotations := range []map[string]string{s.Annotations, s.Spec.Template.Annotations} {
		for _, key := range slices.Sorted(maps.Keys(annotations)) {
			prefix, _, _ := strings.Cut(key, "/")
			meant := cellfile.Closest(key, known)
			// A cluster's objects may have annotations of the lab's own making.
			if slices.Contains(known, key) || meant == "" && (prefix != "kubectl-lab" || s.all.live) {
				continue
			}
			s.noted(s.annotationPlace(key), Finding{
				Problem: fmt.Sprintf("The annotation %s is not known, so it has no effect.", key),
				Fix:     fmt.Sprintf("Write %s.", cmp.Or(meant, "one of "+strings.Join(known, ", "))),
			})
		}
	}
}

func (s *subject) annotationPlace(key string) Place {
	if _, has := s.Annotations[key]; has {
		return s.at("metadata", "annotations", key)
	}
	return s.at("spec", "template", "metadata", "annotations", key)
}

// noteUnserved says so if the rules about requests have nothing to go on.
func (s *subject) noteUnserved() {
	if len(s.serving) == 0 && len(s.services) == 0 {
		s.unchecked(nil, "no Service in the input selects it for requests, so only its shutdown was checked")
	} else if len(s.serving) == 0 && len(s.fronts) > 0 {
		s.unchecked(nil, "no container has a port that its Service sends requests to, so their hooks and probes were not checked")
	}
}

// at returns the place of a field of the workload.
func (s *subject) at(path ...any) Place {
	if len(path) > 1 && path[1] == "template" {
		return s.in(s.podsFrom, path...)
	}
	return s.in(s.origin, path...)
}

// in returns the place of a field of any object, as it bears on the workload.
func (s *subject) in(o origin, path ...any) Place {
	return Place{File: o.file, Line: o.line(path...), Template: o.template, Namespace: s.Namespace, Workload: s.ref()}
}

func (s *subject) grace() time.Duration {
	if set := s.Spec.Template.Spec.TerminationGracePeriodSeconds; set != nil {
		return wholeSeconds(*set)
	}
	return corev1.DefaultTerminationGracePeriodSeconds * time.Second
}

// longest caps the times of a manifest, so that sums cannot overflow.
const longest = 10 * 365 * 24 * time.Hour

// wholeSeconds converts a count from a manifest.
func wholeSeconds(n int64) time.Duration {
	return time.Duration(min(max(n, 0), int64(longest/time.Second))) * time.Second
}

// secs writes a time as the findings do.
func secs(d time.Duration) string { return fmt.Sprintf("%g s", d.Round(time.Millisecond).Seconds()) }

// secondsAbove returns the least whole number of seconds that is more than d.
func secondsAbove(d time.Duration) int { return int(d/time.Second) + 1 }
