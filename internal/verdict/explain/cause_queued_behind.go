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
		// It dialed at last, or it shares a session that another request dialed while it waited.
		opened := happened(f.chosen) && (!f.Reused || f.chosen <= f.end)
		return strings.HasPrefix(f.Error, "queue: ") || f.header.Cell.Spec.Clients.Kept() > 0 && opened && waited > mostOfIt*f.Duration
	},
	evidence: func(f *failure) string {
		if !happened(f.chosen) {
			return f.fate() + ", before its turn came"
		}
		return fmt.Sprintf("%s, of which it waited %s for its turn to connect", f.fate(), length(min(f.chosen, f.connected)-f.T))
	},
	fix: func(f *failure) []Remedy {
		means := "More connections, or HTTP/2, keep one slow request from holding up others"
		if f.header.Cell.Spec.Clients.Protocol.Traits().Multiplexed {
			means = "They all wait for one dial, so give that a short connect timeout"
		}
		return []Remedy{f.forCaller("mend what held up the earlier requests. " + means)}
	},
}
