package observed

import "github.com/kubectl-lab/kubectl-lab/pkg/lines"

// Mesh is the latest word on a mesh's proxies.
type Mesh struct {
	// Hosts holds the healthy hosts of each client's sidecar, by node.
	Hosts map[string]*lines.Hosts
	// Updates and Ztunnels are keyed by pod.
	Updates  map[string]*lines.ListenerUpdates
	Ztunnels map[string]*lines.ZtunnelPod
	failures map[string]string
}

func newMesh() Mesh {
	return Mesh{map[string]*lines.Hosts{}, map[string]*lines.ListenerUpdates{}, map[string]*lines.ZtunnelPod{}, map[string]string{}}
}

// Trouble gives, in brackets, why a pod's sidecar cannot be read, or nothing if it can.
func (m Mesh) Trouble(pod string) string {
	if why := m.failures[pod]; why != "" {
		return " (" + why + ")"
	}
	return ""
}

func (m Mesh) apply(line lines.Line) {
	switch line := line.(type) {
	case *lines.Hosts:
		m.Hosts[line.Node], m.failures[line.Pod] = line, ""
	case *lines.ListenerUpdates:
		m.Updates[line.Pod], m.failures[line.Pod] = line, ""
	case *lines.ProxyFailure:
		m.failures[line.Pod] = line.Why
		delete(m.Updates, line.Pod)
		if hosts := m.Hosts[line.Node]; hosts != nil && hosts.Pod == line.Pod {
			delete(m.Hosts, line.Node)
		}
	case *lines.ZtunnelPod:
		if m.Ztunnels[line.Name] = line; line.Deleting {
			delete(m.Ztunnels, line.Name)
		}
	case *lines.Pod:
		if line.Type == "DELETED" {
			delete(m.Updates, line.Name)
		}
	}
}
