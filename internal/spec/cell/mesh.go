package cell

// MeshNeeded names the least Istio on which a cell can run: sidecar, ambient or none.
// An ambient installation injects sidecars too.
func (s Spec) MeshNeeded() string {
	switch needs := s.Fault.Needs(); {
	case needs.Ztunnel:
		return "ambient"
	case needs.Mesh && s.Cluster.Mesh == "":
		return "sidecar"
	}
	return s.Cluster.Mesh
}
