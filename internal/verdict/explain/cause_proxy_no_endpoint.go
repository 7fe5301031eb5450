package explain

import "fmt"

// proxyLag, in milliseconds, is how long a proxy may take to hear that an endpoint is back.
const proxyLag = 5000

const keepAReplica = "keep a replica ready at all times: two or more, the strategy RollingUpdate with maxUnavailable: 0, and a PodDisruptionBudget"

var proxyWithoutEndpoint = cause{
	name:     "proxy-had-no-endpoint",
	summary:  "the Service had no ready endpoint, so the proxy had no pod to ask",
	symptoms: refused,
	podless:  true,
	fits:     func(f *failure) bool { return f.run.Via() != "" && !happened(f.chosen) && f.hadNoPod() },
	evidence: func(f *failure) string {
		gap := f.Service.Unready.During(f.began-proxyLag, f.end)
		return fmt.Sprintf("the EndpointSlice had no ready endpoint %s; %s %s", lasted(gap), f.fate(), relative(f.end, gap.From, "that began"))
	},
	fix: func(f *failure) string {
		if f.dependencyBefore(f.began) != nil {
			return "keep a dependency that all replicas share out of the readiness probe, so that requests which do not need it are still served"
		}
		return keepAReplica
	},
}
