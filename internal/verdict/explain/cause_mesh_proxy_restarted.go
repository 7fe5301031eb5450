package explain

import "fmt"

var meshProxyRestarted = cause{
	name:     "mesh-proxy-restarted",
	summary:  "the mesh's node proxy was restarted, and its connections ended with it",
	symptoms: refused | broken,
	podless:  true,
	needs:    func(s *scene) bool { return s.run.ZtunnelStopping != nil },
	fits:     func(f *failure) bool { return happened(f.proxyRestart()) },
	evidence: func(f *failure) string {
		return fmt.Sprintf("%s, %s", f.fate(), relative(f.end, f.proxyRestart(), "a ztunnel pod was deleted"))
	},
	fix: elsewhere("drain a node before its ztunnel is replaced, or keep connections younger than ztunnel's grace period and retry on a new one"),
}

// proxyRestart is when a ztunnel that was stopping during the request had been deleted, or never.
func (f *failure) proxyRestart() float64 {
	if stopping := f.run.ZtunnelStopping.During(f.began-watchLag, f.end); stopping != nil {
		return stopping.From
	}
	return never
}
