package lint

import (
	"slices"
	"strconv"
	"strings"

	"al.essio.dev/pkg/shellescape"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/servers"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

// show returns the command that runs a fault, given as its kind and flags. It is empty if the lab would refuse that.
func (s *subject) show(fault string) string {
	words := strings.Fields(fault)
	if len(words) == 0 || s.Kind == "Rollout" || unfilled.MatchString(s.Name+" "+s.Namespace) || s.fewestReplicas() == 0 {
		return ""
	}
	spec, err := faults.Complete(faults.Spec{Kind: words[0]})
	if err == nil {
		_, err = faults.NewPlan(spec, faults.Subject{Kind: s.Kind, Replicas: int(ptr.Deref(s.Spec.Replicas, int32(s.fewestReplicas())))})
	}
	traffic, reachable := s.traffic()
	// A stalled pod's kernel still accepts the connections of clients that send nothing.
	if err != nil || !reachable || slices.Contains(words, "--duration") && slices.Contains(traffic, "tcp") {
		return ""
	}
	words = slices.Concat([]string{"kubectl", "lab", "fault", words[0], s.ref()}, words[1:], traffic)
	if s.Namespace != "" {
		words = append(words, "-n", s.Namespace)
	}
	return shellescape.QuoteCommand(words)
}

// traffic returns the flags with which the lab's clients can call the workload, if there are such.
func (s *subject) traffic() (flags []string, reachable bool) {
	if len(s.services) == 0 {
		return nil, len(s.serving) > 0 // its Service is not in the input
	}
	type way struct {
		*service
		port corev1.ServicePort
	}
	var ways []way
	choices := map[intstr.IntOrString]bool{}
	for _, service := range s.services {
		for _, port := range service.Spec.Ports {
			if port.Protocol != "" && port.Protocol != corev1.ProtocolTCP || service.headless() {
				continue
			}
			choices[targetOf(port)] = true
			// With strays behind it, the requests would fail before any fault.
			usable := port.Port != 0 && !unfilled.MatchString(service.Name) && !slices.ContainsFunc(service.strays, func(w stray) bool { return !w.runsOnce() })
			if usable && slices.Contains(service.requestPorts(), port) && (targetOf(port).Type == intstr.Int || len(s.holders(targetOf(port))) > 0) {
				ways = append(ways, way{service, port})
			}
		}
	}
	if len(ways) == 0 {
		return nil, false
	}
	chosen := ways[max(0, slices.IndexFunc(ways, func(w way) bool { return len(s.speaking(w.port)) == 0 }))]
	if len(choices) > 1 || chosen.service != s.services[0] {
		flags = []string{"--service", chosen.Name, "--port", strconv.Itoa(int(chosen.port.Port))}
	}
	return append(flags, s.speaking(chosen.port)...), true
}

// speaking returns the flags for a port that does not look like plain HTTP.
func (s *subject) speaking(port corev1.ServicePort) []string {
	names := strings.ToLower(port.Name + " " + ptr.Deref(port.AppProtocol, "") + " " + port.TargetPort.StrVal)
	number := targetOf(port).IntVal
	for _, c := range s.holders(targetOf(port)) {
		declared, _ := c.declared(targetOf(port))
		names, number = names+" "+declared.Name, max(number, declared.ContainerPort)
		if p := c.ReadinessProbe; p != nil && p.GRPC != nil && p.GRPC.Port == number {
			names += " grpc"
		} else if p != nil && p.HTTPGet != nil && (p.HTTPGet.Port == targetOf(port) || p.HTTPGet.Port.IntVal == number) {
			names += " http" + strings.ToLower(string(p.HTTPGet.Scheme))
		}
	}
	switch {
	case strings.Contains(names, "grpc"):
		return []string{"--protocol", "grpc"}
	case strings.Contains(names, "https") || port.Port == 443:
		return []string{"--tls"}
	case strings.Contains(names, "h2c"):
		return []string{"--protocol", "h2c"}
	case servers.IsStorePort(number) || !strings.Contains(names, "http") && slices.ContainsFunc(s.serving, isStore):
		return []string{"--protocol", "tcp"}
	}
	return nil
}
