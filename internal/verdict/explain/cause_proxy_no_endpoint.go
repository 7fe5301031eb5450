package explain

import (
	"fmt"
	"slices"
)

// proxyLag, in milliseconds, is how long a proxy may take to hear that an endpoint is back.
const proxyLag = 5000

var proxyWithoutEndpoint = cause{
	name:     "proxy-had-no-endpoint",
	summary:  "the Service had no ready endpoint, so the proxy had no pod to ask",
	symptoms: refused,
	podless:  true,
	needs:    (*scene).proxied,
	fits:     func(f *failure) bool { return !happened(f.chosen) && (f.unsent || f.opaque()) && f.hadNoPod() },
	evidence: func(f *failure) string {
		gap := f.proxyGap()
		return fmt.Sprintf("the EndpointSlice had no ready endpoint %s; %s %s", lasted(gap), f.fate(), relative(f.end, gap.From, "that began"))
	},
	fix: func(f *failure) []Remedy { return f.keepAReplica(f.proxyGap()) },
}

func (f *failure) proxyGap() *span { return f.Service.Unready.During(f.began-proxyLag, f.end) }

// hadNoPod reports whether the Service had no ready endpoint, as far as the proxy knew. An arrival
// at either edge of that time may be another request's, so only a pod that was in use disproves it.
func (f *failure) hadNoPod() bool {
	gap := f.proxyGap()
	return gap != nil && !slices.ContainsFunc(f.forwardedTo(), func(p *pod) bool { return !f.deaf(p) && p.Arrivals.Next(gap.From) < f.began })
}
