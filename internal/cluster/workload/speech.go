package workload

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

var (
	grpcName  = naming("grpcs?")
	h2cName   = naming("h2c|http2")
	httpName  = naming("https?|web|wss?")
	tlsName   = naming("https|grpcs|wss")
	otherName = naming("redis|valkey|postgres(ql)?|pgbouncer|mysqld?|mariadb|mongo(db?)?|memcached?|amqp|rabbitmq|kafka|nats|mqtt|dns|fastcgi|fpm")
	// otherPorts are those of DNS, and of common databases and brokers.
	otherPorts = []int{53, 1433, 1521, 1883, 2181, 3306, 4222, 5432, 5672, 6379, 6432, 9042, 9092, 11211, 26379, 27017}
)

func naming(words string) *regexp.Regexp {
	return regexp.MustCompile(`(?i)(^|[-/])(` + words + `)($|-)`)
}

// Speaks returns what the workload's settings say that its port takes: HTTP1, H2C, GRPC, TCP for any other protocol, or "" if they do not say.
func (w *Workload) Speaks() (_ cell.Protocol, tls bool) {
	declared := ptr.Deref(w.Port.AppProtocol, "")
	names, programs := []string{declared, w.Port.Name, w.Port.TargetPort.StrVal}, []string{}
	for _, c := range RunningContainers(&w.Template.Spec) {
		own := []string{strconv.Itoa(w.TargetPort())}
		for _, port := range c.Ports {
			if int(port.ContainerPort) == w.TargetPort() {
				own, names = append(own, port.Name), append(names, port.Name)
			}
		}
		for _, probe := range []*corev1.Probe{c.ReadinessProbe, c.LivenessProbe, c.StartupProbe} {
			switch {
			case probe == nil:
			case probe.HTTPGet != nil && slices.Contains(own, probe.HTTPGet.Port.String()):
				names = append(names, "http", string(probe.HTTPGet.Scheme))
			case probe.GRPC != nil && int(probe.GRPC.Port) == w.TargetPort():
				names = append(names, "grpc")
			}
		}
		if c.Name == w.Container {
			image, _, _ := strings.Cut(path.Base(c.Image), ":")
			programs = append([]string{image}, c.Command[:min(len(c.Command), 1)]...)
		}
	}
	says := func(name *regexp.Regexp) bool { return slices.ContainsFunc(names, name.MatchString) }
	// A program must have the very name: redis-counter may well be a web app.
	runsOther := slices.ContainsFunc(programs, func(program string) bool {
		program = strings.TrimSuffix(path.Base(program), "-server")
		return program != "" && otherName.FindString(program) == program
	})
	switch tls = says(tlsName) || w.Port.Port == 443; {
	case says(grpcName):
		return cell.GRPC, tls
	case says(h2cName):
		return cell.H2C, tls
	case says(httpName):
		return cell.HTTP1, tls
	case declared != "" || says(otherName) || runsOther || slices.Contains(otherPorts, w.TargetPort()):
		return cell.TCP, tls
	}
	return "", tls
}
