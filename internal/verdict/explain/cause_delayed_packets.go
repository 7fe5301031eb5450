package explain

import (
	"fmt"

	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

var delayedPackets = cause{
	name:     "network-delay",
	summary:  "the network's delay used up the request's timeout",
	symptoms: silent,
	fits:     func(f *failure) bool { return f.suffered(faults.OpDelay) != nil },
	evidence: func(f *failure) string {
		return fmt.Sprintf("each packet from %s was delayed by %s, %s; %s",
			f.pod.Name, f.header.Cell.Spec.Fault.Delay, lasted(f.suffered(faults.OpDelay)), f.fate())
	},
	fix: inCaller("a timeout that allows for every round trip. On kept HTTP/1.1 connections, where requests queue: more connections, or HTTP/2"),
}
