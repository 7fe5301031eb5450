package explain

import "fmt"

var proxyToStoppedPod = cause{
	name:     "proxy-routed-to-stopped-pod",
	summary:  "the pod stopped listening before the proxy stopped sending to it",
	symptoms: refused | broken,
	needs:    func(s *scene) bool { return s.proxied() || s.mesh() == "sidecar" },
	fits:     (*failure).forwardedTooLate,
	evidence: (*failure).proxyRace,
	fix:      (*failure).outlastProxy,
}

var proxyToGonePod = cause{
	name:     "proxy-routed-to-gone-pod",
	summary:  "the proxy waited for a pod that had gone, and whose address no longer answered",
	symptoms: silent,
	needs:    (*scene).proxied,
	fits:     (*failure).forwardedTooLate,
	evidence: (*failure).proxyRace,
	fix:      (*failure).outlastProxy,
}

// watchersLag, in milliseconds, is how long after a deletion a proxy that watches the endpoints may still pick the pod.
const watchersLag = 2500

// forwardedTooLate reports whether the proxy picked a pod that had closed. It picks anew for a request on a kept connection too.
func (f *failure) forwardedTooLate() bool {
	if !happened(f.pod.Deleted) {
		return false
	}
	if happened(f.chosen) {
		return f.proxied() && f.closing() <= f.chosen+acceptQueue && (f.exchange != nil || f.symptom != broken)
	}
	return f.exchange != nil && f.kept && f.closing() <= f.began+acceptQueue && f.stillPicked()
}

// stillPicked reports whether a proxy, or the caller's sidecar, used a kept connection because it had yet to drop the pod.
func (f *failure) stillPicked() bool {
	return f.exchange != nil && (f.hop.Direct || f.mesh() == "sidecar") && (f.began < f.pod.Deleted+watchersLag || f.lastDial() >= f.began)
}

func (f *failure) proxyRace() string {
	p := f.pod
	return fmt.Sprintf("%s closed its listener %s, and %s sent to it until %s; %s",
		p.Name, relative(f.closing(), p.Deleted, "its deletion"), f.place().From, length(max(f.began, f.lastRouted(p))-p.Deleted), f.fate())
}

func (f *failure) outlastProxy() []Remedy {
	if gap := f.Service.Unready.During(f.began, f.began+watchLag); gap != nil {
		return f.keepAReplica(gap)
	}
	return f.outlastRouting(f.pod, " that outlasts the proxy's delay")
}
