package explain

import "fmt"

var closedKeptConnection = cause{
	name:           "server-closed-connection",
	summary:        "a running server closed a kept connection that the client was about to use",
	symptoms:       broken,
	circumstantial: true,
	fits: func(f *failure) bool {
		const roundTrip = 50
		return f.Reused && !f.inferred && f.hungUp() && f.Duration <= roundTrip
	},
	evidence: func(f *failure) string {
		return fmt.Sprintf("%s: %s closed it, and had not been told to stop", f.fate(), f.pod.Name)
	},
	fix: inApp(`keep the client's idle timeout below the server's, and have the server announce a close with "Connection: close" or GOAWAY`),
}
