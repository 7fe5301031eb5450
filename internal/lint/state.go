package lint

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/servers"
)

// state says why a second pod of the workload would not simply share its work, or is empty.
func (s *subject) state() string {
	if len(s.Spec.Claims) > 0 {
		return "each of its pods gets a volume of its own"
	}
	for _, v := range s.Spec.Template.Spec.Volumes {
		if why := s.exclusive(v); why != "" {
			return why
		}
	}
	if slices.ContainsFunc(s.serving, isStore) {
		return "it looks like a store, whose pods each keep their own data"
	}
	return ""
}

func isStore(c container) bool { return servers.IsStore(Describe(c.Container)) }

// exclusive says why only one pod or node may use a volume, or is empty.
func (s *subject) exclusive(v corev1.Volume) string {
	switch {
	case v.PersistentVolumeClaim != nil:
		name := v.PersistentVolumeClaim.ClaimName
		i := slices.IndexFunc(s.claims, func(c *claim) bool { return c.Name == name })
		if i < 0 {
			return fmt.Sprintf("it mounts the claim %s, which may be ReadWriteOnce", name)
		}
		if modes := s.claims[i].Spec.AccessModes; !slices.Contains(modes, corev1.ReadWriteMany) && !slices.Contains(modes, corev1.ReadOnlyMany) {
			return fmt.Sprintf("its claim %s is ReadWriteOnce", name)
		}
	case v.GCEPersistentDisk != nil, v.AWSElasticBlockStore != nil, v.AzureDisk != nil, v.Cinder != nil, v.RBD != nil, v.ISCSI != nil,
		v.FC != nil, v.VsphereVolume != nil, v.PortworxVolume != nil:
		return fmt.Sprintf("its volume %s is a disk that one node mounts at a time", v.Name)
	case v.HostPath != nil && s.writes(v.Name) && s.Kind != "DaemonSet":
		return fmt.Sprintf("it writes to its volume %s on its own node", v.Name)
	}
	return ""
}

func (s *subject) writes(volume string) bool {
	return slices.ContainsFunc(s.containers(), func(c container) bool {
		return slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volume && !m.ReadOnly })
	})
}

// holdsNodePort reports whether two of its pods cannot run on one node.
func (s *subject) holdsNodePort() bool {
	return s.Spec.Template.Spec.HostNetwork || slices.ContainsFunc(s.containers(), func(c container) bool {
		return slices.ContainsFunc(c.Ports, func(p corev1.ContainerPort) bool { return p.HostPort != 0 })
	})
}
