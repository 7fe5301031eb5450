package lint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// The annotations by which a workload or its pod template declares what only its code knows.
const (
	holdAnnotation        = "kubectl-lab/shutdown-hold"
	shutdownAnnotation    = "kubectl-lab/shutdown-timeout"
	cooperativeAnnotation = "kubectl-lab/cancel-window"
	ignoreAnnotation      = "kubectl-lab/lint-ignore"
)

// subject is one workload, with all that the rules ask about it.
type subject struct {
	*workload
	all         *Manifests
	propagation time.Duration
	ignore      []string
	// services route to it, and serving are the containers that they reach.
	services []*service
	serving  []container
	// What the annotations declare, or nil.
	hold, shutdown, cooperative *time.Duration

	report *Report
	rule   string
}

// container is a container of the pod template, and the path to it.
type container struct {
	*corev1.Container
	list  string
	index int
}

func (c container) path(more ...any) []any {
	return append([]any{"spec", "template", "spec", c.list, c.index}, more...)
}

func (m *Manifests) newSubject(w *workload, options Options, report *Report) (*subject, error) {
	s := &subject{workload: w, all: m, propagation: options.Propagation, report: report}
	annotation := func(key string) string { return cmp.Or(w.Annotations[key], w.Spec.Template.Annotations[key]) }
	for _, declared := range []struct {
		key  string
		into **time.Duration
	}{{holdAnnotation, &s.hold}, {shutdownAnnotation, &s.shutdown}, {cooperativeAnnotation, &s.cooperative}} {
		if value := annotation(declared.key); value != "" {
			d, err := time.ParseDuration(value)
			if err != nil || d < 0 {
				return nil, fmt.Errorf("%s: the annotation %s is %q: write a duration such as 5s", w.ref(), declared.key, value)
			}
			*declared.into = &d
		}
	}
	s.ignore = strings.Fields(strings.ReplaceAll(annotation(ignoreAnnotation), ",", " "))
	if err := checkRuleNames(s.ignore); err != nil {
		return nil, fmt.Errorf("%s: the annotation %s: %w", w.ref(), ignoreAnnotation, err)
	}
	s.ignore = append(s.ignore, options.Ignore...)

	for _, service := range m.services {
		if service.selects(w) {
			s.services = append(s.services, service)
		}
	}
	s.serving = s.findServing()
	return s, nil
}

func (w *workload) ref() string {
	return map[string]string{"Deployment": "deploy", "StatefulSet": "sts", "DaemonSet": "ds"}[w.Kind] + "/" + w.Name
}

// sameNamespace takes a missing namespace for the other's, since charts often name it on some objects only.
func sameNamespace(a, b string) bool { return a == b || a == "" || b == "" }

func (s *service) selects(w *workload) bool {
	return sameNamespace(s.Namespace, w.Namespace) && len(s.Spec.Selector) > 0 && s.Spec.Type != corev1.ServiceTypeExternalName &&
		labels.SelectorFromValidatedSet(s.Spec.Selector).Matches(labels.Set(w.Spec.Template.Labels))
}

// containers returns those that keep running: the ordinary ones, and native sidecars.
func (s *subject) containers() []container {
	pod := &s.Spec.Template.Spec
	var all []container
	for i := range pod.Containers {
		all = append(all, container{&pod.Containers[i], "containers", i})
	}
	for i, c := range pod.InitContainers {
		if c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways {
			all = append(all, container{&pod.InitContainers[i], "initContainers", i})
		}
	}
	return all
}

// forMetrics reports whether a port is only scraped, so that no user's request depends on it.
func forMetrics(name string) bool {
	return strings.Contains(name, "metrics") || strings.Contains(name, "prom")
}

func (c container) has(target intstr.IntOrString) bool {
	return slices.ContainsFunc(c.Ports, func(p corev1.ContainerPort) bool {
		return target.Type == intstr.String && p.Name == target.StrVal || target.Type == intstr.Int && p.ContainerPort == target.IntVal
	})
}

func targetOf(port corev1.ServicePort) intstr.IntOrString {
	if port.TargetPort.String() == "0" || port.TargetPort.String() == "" {
		return intstr.FromInt32(port.Port)
	}
	return port.TargetPort
}

// findServing returns the containers that take requests. Input with no Service
// at all is taken for a part of an application, whose declared ports are served.
func (s *subject) findServing() []container {
	all := s.containers()
	return slices.DeleteFunc(slices.Clone(all), func(c container) bool {
		if len(s.all.services) == 0 && !s.all.live {
			return !slices.ContainsFunc(c.Ports, func(p corev1.ContainerPort) bool { return !forMetrics(p.Name) })
		}
		for _, service := range s.services {
			for _, port := range service.Spec.Ports {
				if target := targetOf(port); !forMetrics(port.Name) && !forMetrics(target.StrVal) && (c.has(target) || len(all) == 1) {
					return false
				}
			}
		}
		return true
	})
}

// outOfScope says why no rule can be applied, if none can.
func (s *subject) outOfScope() string {
	containers := s.Spec.Template.Spec.Containers
	if len(containers) == 0 || slices.ContainsFunc(containers, func(c corev1.Container) bool { return c.Image == "" }) {
		return "it lacks an image, so it looks like a patch: check the output of `kubectl kustomize` instead"
	}
	if len(s.serving) == 0 && len(s.services) == 0 {
		s.unchecked(nil, "no Service in the input selects it, so only its shutdown was checked")
	} else if len(s.serving) == 0 {
		s.unchecked(nil, "no container declares a port that its Service sends requests to, so their hooks and probes were not checked")
	}
	return ""
}

// at returns the place of a field of the workload.
func (s *subject) at(path ...any) Place { return s.in(s.origin, path...) }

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

// wholeSeconds converts a count from a manifest, capped at ten years so that sums cannot overflow.
func wholeSeconds(n int64) time.Duration {
	return time.Duration(min(max(n, 0), 10*365*24*3600)) * time.Second
}

// secs writes a time as the findings do.
func secs(d time.Duration) string { return fmt.Sprintf("%g s", d.Round(time.Millisecond).Seconds()) }

// secondsAbove returns the least whole number of seconds that is more than d.
func secondsAbove(d time.Duration) int { return int(d/time.Second) + 1 }
