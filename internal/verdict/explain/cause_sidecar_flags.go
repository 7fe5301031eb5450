package explain

// flagCause is a cause that the client's sidecar names with its response flags.
func flagCause(name, summary, fix string, flags ...string) cause {
	return cause{
		name: name, summary: summary, symptoms: anySymptom, podless: true,
		needs:    func(s *scene) bool { return s.accessLog != nil },
		fits:     func(f *failure) bool { return f.flagged(flags...) },
		evidence: (*failure).fate,
		fix:      elsewhere(fix),
	}
}

// With these, the request never left the client's pod.
var (
	sidecarOverflow = flagCause("sidecar-circuit-breaker", "the client's sidecar was at a limit of its connection pool",
		"raise connectionPool in the Service's DestinationRule, or find what made the pods slow", "UO")
	sidecarNoRoute = flagCause("sidecar-no-route", "the client's sidecar had no route for the request",
		"check the VirtualService, and make a DestinationRule's subset before a route uses it", "NR", "NC")
	sidecarInjected = flagCause("sidecar-injected-fault", "the client's sidecar failed the request on purpose",
		"take the fault out of the VirtualService", "FI")
)

// These say only what the sidecar saw, so they come after every cause that says why.
var (
	sidecarNoHost = flagCause("sidecar-no-healthy-host", "the client's sidecar knew of no healthy pod",
		"keep a replica ready; if one was, see outlierDetection in the DestinationRule, which may have ejected it", "UH")
	sidecarTimeout = flagCause("sidecar-timeout", "the client's sidecar gave up waiting for the pod",
		"raise the timeout in the VirtualService, or find what made the pod slow", "UT", "SI")
	sidecarLostPod = flagCause("sidecar-lost-the-pod", "the client's sidecar could not connect to the pod, or lost its connection",
		"see the log of the pod's own sidecar, and check that both sides agree on mutual TLS", "UF", "UC", "UR")
)
