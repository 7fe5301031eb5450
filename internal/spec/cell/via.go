package cell

import (
	"fmt"
	"path"
	"regexp"
	"strings"
)

// ViaKind is the type of object that leads the clients to a proxy.
type ViaKind string

// The kinds of Via.
const (
	ViaIngress   ViaKind = "ingress"
	ViaHTTPRoute ViaKind = "httproute"
	ViaService   ViaKind = "svc"
)

// Via is a parsed Workload.Via. Only a Service can have a Port.
type Via struct {
	Kind                  ViaKind
	Namespace, Name, Port string
}

var (
	viaPattern = regexp.MustCompile(`^([A-Za-z]+)[a-z0-9.]*/(?:([a-z0-9-]+)/)?([a-z0-9][a-z0-9.-]*)(?::([a-z0-9-]+))?$`)
	viaKinds   = map[string]ViaKind{
		"ing": ViaIngress, "ingress": ViaIngress, "ingresses": ViaIngress, "httproute": ViaHTTPRoute, "httproutes": ViaHTTPRoute,
		"svc": ViaService, "service": ViaService, "services": ViaService,
	}
)

// ParseVia reads TYPE/[NAMESPACE/]NAME[:PORT].
func ParseVia(text string) (Via, error) {
	if match := viaPattern.FindStringSubmatch(text); match != nil {
		via := Via{viaKinds[strings.ToLower(match[1])], match[2], match[3], match[4]}
		if via.Kind == ViaService || via.Kind != "" && via.Port == "" {
			return via, nil
		}
	}
	return Via{}, fmt.Errorf("%q is not ingress/NAME, httproute/NAME or svc/[NAMESPACE/]NAME[:PORT]", text)
}

// String writes it as ParseVia reads it.
func (v Via) String() string {
	return strings.TrimSuffix(path.Join(string(v.Kind), v.Namespace, v.Name)+":"+v.Port, ":")
}

func (s Spec) validateVia(f field) {
	if s.Workload.Via == "" {
		return
	}
	if _, err := ParseVia(s.Workload.Via); err != nil {
		f.wrong("%v", err)
	}
	if s.Traits().HarmsClientPackets() {
		f.wrong("this %s harms the packets between the clients and the pods, and with a proxy there are none: leave the proxy out", s.Fault.Kind)
	}
}
