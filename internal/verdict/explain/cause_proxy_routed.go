package explain

import "fmt"

var proxyToStoppedPod = cause{
	name:     "proxy-routed-to-stopped-pod",
	summary:  "the pod stopped listening before the proxy stopped sending to it",
	symptoms: refused,
	fits:     (*failure).forwardedTooLate,
	evidence: (*failure).proxyRace,
	fix:      (*failure).outlastProxy,
}

var proxyToGonePod = cause{
	name:     "proxy-routed-to-gone-pod",
	summary:  "the proxy waited for a pod that had gone, and whose address no longer answered",
	symptoms: silent,
	fits:     (*failure).forwardedTooLate,
	evidence: (*failure).proxyRace,
	fix:      (*failure).outlastProxy,
}

func (f *failure) forwardedTooLate() bool {
	return f.run.Via() != "" && happened(f.chosen) && f.closing() <= f.chosen+acceptQueue
}

func (f *failure) proxyRace() string {
	p := f.pod
	return fmt.Sprintf("%s closed its listener %s, and the proxy sent to it until %s; %s",
		p.Name, relative(f.closing(), p.Deleted, "its deletion"), length(p.Arrivals.Last(never)-p.Deleted), f.fate())
}

func (f *failure) outlastProxy() string {
	if f.Service.Unready.During(f.chosen, f.chosen+watchLag) != nil {
		return keepAReplica
	}
	if f.serving().PreStop != "" {
		return "a longer preStop sleep, which outlasts the proxy's delay. " + f.tuneAdvice()
	}
	return "a preStop sleep that outlasts the proxy's delay. " + f.tuneAdvice()
}
