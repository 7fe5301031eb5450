package explain

import "fmt"

var portClosed = cause{
	name:     "port-closed",
	summary:  "the app closed its port while the pod was still in the Service",
	symptoms: refused,
	needs:    anyPod(hadOutage),
	fits:     func(f *failure) bool { return f.outage() != nil && f.routed() },
	evidence: func(f *failure) string {
		down := f.outage()
		return clauses(fmt.Sprintf("%s had no listener %s, though it had not been deleted and its container did not exit", f.pod.Name, lasted(down)), f.removal(down.From))
	},
	fix: inApp("keep the listening socket open across a reload, or fail the readiness probe and wait for the nodes before closing it"),
}
