package explain

import (
	"fmt"
	"strings"
)

var queuedBehind = cause{
	name:           "queued-behind-requests",
	summary:        "the request used up its timeout in the client, behind earlier ones on its connection",
	symptoms:       silent,
	podless:        true,
	needs:          func(s *scene) bool { return s.hop == nil },
	circumstantial: true,
	fits: func(f *failure) bool {
		const mostOfIt = 0.75
		waited := min(f.chosen, f.connected) - f.T
		return strings.HasPrefix(f.Error, "queue: ") ||
			f.header.Cell.Spec.Clients.Kept() > 0 && happened(f.chosen) && !f.Reused && waited > mostOfIt*f.Duration
	},
	evidence: func(f *failure) string {
		if !happened(f.chosen) {
			return f.fate() + ", before its turn came"
		}
		return fmt.Sprintf("%s, of which it waited %s for its turn to connect", f.fate(), length(min(f.chosen, f.connected)-f.T))
	},
	fix: inCaller("mend what held up the earlier requests. More connections, or HTTP/2, keep one slow request from holding up others"),
}
