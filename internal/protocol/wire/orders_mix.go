package wire

import "github.com/kubectl-lab/kubectl-lab/internal/spec/cell"

// Try sends each request of the traffic's mix once, with a timeout, and returns the first few that fail.
// None is recorded. If the login fails, it is the only one.
var Try = Method[cell.Duration, []Failed]{"try"}

// Failed is a request of a mix that did not get a good answer.
type Failed struct {
	Request int    `json:"request"` // its index
	Answer  Answer `json:"answer"`
}
