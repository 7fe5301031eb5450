package lint

import (
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/servers"
)

// container is a container of the pod template, and the path to it.
type container struct {
	*corev1.Container
	list  string
	index int
}

func (c container) path(more ...any) []any {
	return append([]any{"spec", "template", "spec", c.list, c.index}, more...)
}

// native reports whether it is a native sidecar, which is stopped only after the app.
func (c container) native() bool { return c.list == "initContainers" }

// containers returns those that keep running: the ordinary ones, and native sidecars.
func (w *workload) containers() []container {
	pod := &w.Spec.Template.Spec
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

// Describe returns what tells a container's server.
func Describe(c *corev1.Container) servers.Container {
	described := servers.Container{Image: c.Image, Command: c.Command, Args: c.Args}
	for _, variable := range c.Env {
		described.Env = append(described.Env, variable.Name)
	}
	for _, port := range c.Ports {
		described.Ports = append(described.Ports, port.ContainerPort)
	}
	return described
}

func (c container) program() string { return servers.Program(c.Image) }

var (
	// metricsName matches a port that is only scraped, so that no user's request depends on it.
	metricsName = regexp.MustCompile(`metrics|(^|-)(prom|prometheus|exporter|monitoring|telemetry)($|-)`)
	// metricsService matches a Service that is there for such ports.
	metricsService = regexp.MustCompile(`-(metrics|exporter)(-service|-svc)?$`)
	// helperName matches a container that watches the app, and is not on a request's way.
	helperName = regexp.MustCompile(`exporter|metrics|reload|watcher|fluent|filebeat|promtail|vector|collector|agent|statsd|sync|(^|-)(logs?|logger|otel)($|-)`)
)

func (c container) helper() bool {
	return helperName.MatchString(c.Name) || helperName.MatchString(c.program())
}

// probed returns the ports that probes call.
func probed(probes ...*corev1.Probe) (ports []intstr.IntOrString) {
	for _, p := range probes {
		switch {
		case p == nil:
		case p.HTTPGet != nil:
			ports = append(ports, p.HTTPGet.Port)
		case p.TCPSocket != nil:
			ports = append(ports, p.TCPSocket.Port)
		case p.GRPC != nil:
			ports = append(ports, intstr.FromInt32(p.GRPC.Port))
		}
	}
	return ports
}

// declared returns the container's own entry for a port.
func (c container) declared(port intstr.IntOrString) (corev1.ContainerPort, bool) {
	for _, p := range c.Ports {
		if port.Type == intstr.String && p.Name == port.StrVal || port.Type == intstr.Int && p.ContainerPort == port.IntVal {
			return p, true
		}
	}
	return corev1.ContainerPort{}, false
}

// holders returns the containers that declare a port or, if none does, those whose probes call it.
func (w *workload) holders(port intstr.IntOrString) []container {
	holders := slices.DeleteFunc(w.containers(), func(c container) bool { _, has := c.declared(port); return !has })
	if len(holders) > 0 || port.Type == intstr.String {
		return holders
	}
	return slices.DeleteFunc(w.containers(), func(c container) bool {
		return !slices.Contains(probed(c.ReadinessProbe, c.LivenessProbe, c.StartupProbe), port)
	})
}

// listens reports whether the container shows a port that is not for metrics.
func (c container) listens() bool {
	return slices.ContainsFunc(c.Ports, func(p corev1.ContainerPort) bool { return !metricsName.MatchString(p.Name) }) ||
		slices.ContainsFunc(probed(c.ReadinessProbe), func(port intstr.IntOrString) bool { _, has := c.declared(port); return !has })
}

func targetOf(port corev1.ServicePort) intstr.IntOrString {
	if port.TargetPort.String() == "0" || port.TargetPort.String() == "" {
		return intstr.FromInt32(port.Port)
	}
	return port.TargetPort
}

// requestPorts returns the Service's ports, less those that are only scraped.
func (s *service) requestPorts() []corev1.ServicePort {
	if metricsService.MatchString(s.Name) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.Spec.Ports), func(port corev1.ServicePort) bool {
		target, annotated := targetOf(port), s.Annotations["prometheus.io/port"]
		scraped := port.Name != "" && slices.Contains(s.scraped, port.Name) ||
			s.Annotations["prometheus.io/scrape"] == "true" && (annotated == "" || annotated == target.String())
		// Requests may share a scraped port. But they seldom come through a headless Service.
		return metricsName.MatchString(port.Name) || metricsName.MatchString(target.StrVal) || s.headless() && scraped
	})
}

// findServing finds the containers that take requests. Input with no Service
// at all is taken for a part of an application, whose ports are served.
func (s *subject) findServing() {
	all := s.containers()
	if len(s.all.services) == 0 && !s.all.live {
		s.serving = slices.DeleteFunc(all, func(c container) bool { return !c.listens() || c.helper() && len(s.containers()) > 1 })
		return
	}
	var reached []container
	unnamed := false
	for _, service := range s.fronts {
		for _, port := range service.requestPorts() {
			holders := s.holders(targetOf(port))
			unnamed = unnamed || len(holders) == 0 && targetOf(port).Type == intstr.Int
			reached = append(reached, holders...)
		}
	}
	s.serving = slices.DeleteFunc(slices.Clone(all), func(c container) bool { return !slices.Contains(reached, c) })
	if len(s.serving) > 0 || !unnamed {
		return
	}
	// Only the Service names the port. Some container holds it: not a helper, and rather one that declares no other.
	for _, unlikely := range []func(container) bool{container.native, container.helper, container.listens} {
		if rest := slices.DeleteFunc(slices.Clone(all), unlikely); len(rest) > 0 {
			all = rest
		}
	}
	s.serving, s.guessed = all[:min(1, len(all))], len(all) > 1
}

// behind returns the other containers that a request may need: those that listen, or that run a known server.
func (s *subject) behind() []container {
	return slices.DeleteFunc(s.containers(), func(c container) bool {
		return slices.Contains(s.serving, c) || c.native() || c.helper() || proxyImage.MatchString(c.Image) ||
			!c.listens() && !slices.Contains([]servers.Name{servers.PHPFPM, servers.Gunicorn, servers.Uvicorn, servers.Puma}, servers.Of(Describe(c.Container)))
	})
}

// stray is a workload that gets a port's requests by accident.
type stray struct {
	*workload
	port intstr.IntOrString
}

// setStraysApart takes out of the backends those that show none of the Service's ports, where others do. A Job is
// taken out even if none does. A port's name matches only pods that have it, so only numbers make strays.
func (s *service) setStraysApart() {
	ports := s.requestPorts()
	holds := func(w *workload, ports []corev1.ServicePort) bool {
		return slices.ContainsFunc(ports, func(p corev1.ServicePort) bool { return len(w.holders(targetOf(p))) > 0 })
	}
	first := slices.IndexFunc(s.backends, func(w *workload) bool { return w.replicated() && holds(w, s.Spec.Ports) })
	var model *workload
	if s.answered = first >= 0; s.answered {
		model = s.backends[first]
	}
	numbered := slices.IndexFunc(ports, func(p corev1.ServicePort) bool { return targetOf(p).Type == intstr.Int })
	s.backends = slices.DeleteFunc(s.backends, func(w *workload) bool {
		switch {
		case w.runsOnce() && !w.partial():
			// Even a Job that copies the app's ports runs something else. Only a probe would keep it out.
			named := slices.IndexFunc(ports, func(p corev1.ServicePort) bool { return len(w.holders(targetOf(p))) > 0 })
			if i := max(numbered, named); i >= 0 && !w.gated() {
				s.strays = append(s.strays, stray{w, targetOf(ports[i])})
			}
		case w.partial():
		case model == nil || holds(w, s.Spec.Ports) || numbered >= 0 && w.runsLike(model):
			return !w.replicated()
		case numbered >= 0:
			s.strays = append(s.strays, stray{w, targetOf(ports[numbered])})
		}
		return true
	})
}

// gated reports whether a probe or a gate decides when its pods are ready. Any container's probe gates the whole pod.
func (w *workload) gated() bool {
	return len(w.Spec.Template.Spec.ReadinessGates) > 0 || slices.ContainsFunc(w.containers(), func(c container) bool { return c.ReadinessProbe != nil })
}

// runsLike reports whether two workloads start the same program, in any version, as a canary and its stable do.
func (w *workload) runsLike(other *workload) bool {
	return slices.ContainsFunc(w.containers(), func(a container) bool {
		return !a.helper() && slices.ContainsFunc(other.containers(), func(b container) bool {
			return a.program() == b.program() && slices.Equal(a.Command, b.Command) && slices.Equal(a.Args, b.Args)
		})
	})
}
