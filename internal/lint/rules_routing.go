package lint

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
)

func noReadinessProbe(s *subject) {
	if len(s.serving) == 0 || s.gated() || s.neverOverlaps() {
		return
	}
	c := s.serving[0]
	f := Finding{
		Problem:    fmt.Sprintf("Container %s counts as ready as soon as it starts, so it gets requests whether or not it listens yet.", c.Name),
		Arithmetic: "ready 0 s after the start, whatever the app's own start-up time",
		Fix:        "Add a readinessProbe on the port that serves.",
		Command:    s.rollout(),
	}
	if c.StartupProbe != nil {
		f.Problem = fmt.Sprintf("Once container %s has started, nothing takes it out of the Service while it stalls.", c.Name)
		f.Arithmetic, f.Command = "no probe: a stalled pod gets its share of requests for the whole stall", "app-stall"
	}
	s.found(s.at(c.path()...), f)
}

func routesToUnready(s *subject) {
	for _, service := range s.fronts {
		// A headless Service does this on purpose, so that peers find each other.
		if service.Spec.PublishNotReadyAddresses && !service.headless() {
			s.found(s.in(service.origin, "spec", "publishNotReadyAddresses"), Finding{
				Service:    service.Name,
				Problem:    fmt.Sprintf("The Service %s routes to pods that are starting, sick or terminating.", service.Name),
				Arithmetic: "routed from when a pod has an address until it is gone, whatever its probes and hooks",
				Fix:        "Remove publishNotReadyAddresses, and give peers a headless Service of their own.",
				Command:    s.rollout(),
			})
		}
	}
}

func selectsOtherPods(s *subject) {
	for _, service := range s.fronts {
		for _, other := range service.strays {
			f := Finding{
				Service: service.Name,
				Problem: fmt.Sprintf("The Service %s also selects the pods of %s, which do not look as if they serve its port. They get a share of its requests.",
					service.Name, other.ref()),
				Arithmetic: fmt.Sprintf("%s has the labels %s, and no probe of port %s", other.ref(), labels.Set(service.Spec.Selector), &other.port),
				Fix:        fmt.Sprintf("Give the pods of %s labels that the Service does not select.", other.ref()),
			}
			if other.replicated() {
				// A workload's selector cannot be changed, and its pods' labels must match that.
				f.Fix = fmt.Sprintf("Add a label to the pods of %s and, once they have it, to the Service's selector.", s.ref())
			}
			s.found(s.in(other.podsFrom, other.labelsPath()...), f)
		}
	}
}

func unknownTargetPort(s *subject) {
	names := []string{}
	for _, c := range s.containers() {
		for _, port := range c.Ports {
			if port.Name != "" {
				names = append(names, port.Name)
			}
		}
	}
	for _, service := range s.services {
		// A port that works shows that the Service is meant for pods of several shapes, or for injected sidecars.
		if service.answered || len(service.Spec.Ports) == 0 ||
			slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return targetOf(p).Type == intstr.Int }) {
			continue
		}
		target := service.Spec.Ports[0].TargetPort.StrVal
		s.found(s.in(service.origin, "spec", "ports", 0, "targetPort"), Finding{
			Service:    service.Name,
			Problem:    fmt.Sprintf("The Service %s sends requests to a port called %s, which these pods do not have, so none of them gets any.", service.Name, target),
			Arithmetic: fmt.Sprintf("%s is not among the ports' names [%s]", target, strings.Join(names, ", ")),
			Fix:        "Give a containerPort that name, or write the number as targetPort.",
		})
	}
}
