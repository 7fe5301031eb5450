// Package mix describes a user's own traffic as the clients take it: weighted
// requests, with blanks for what differs each time that one is sent.
//
// A mix holds tokens and bodies. It travels to the clients and never into a
// record, which gets only the names of its requests.
package mix

import (
	"fmt"
	"slices"
)

// Mix is the requests of one file.
type Mix struct {
	// Host is the one that most of them name. It is empty if that is no name that a server could go by.
	Host     string    `json:"host,omitempty"`
	Requests []Request `json:"requests"`
}

// Request is one request of a file.
type Request struct {
	// Name holds no secret. Requests that differ only in an ID, a query or a body may share one.
	Name string `json:"name"`
	// Line is where it stands in the file, or zero if that is not known.
	Line int `json:"line,omitempty"`

	Method string `json:"method"`
	// Host is empty if it is that of the mix, which the way to the workload may replace.
	Host    string   `json:"host,omitempty"`
	Target  Text     `json:"target"` // the path and the query
	Headers []Header `json:"headers,omitempty"`
	Body    Text     `json:"body,omitempty"`

	// Weight is its share of the traffic. With zero it is only held, or only logs in.
	Weight int `json:"weight"`
	// Accept lists the good statuses, as "204" or "2xx". Empty means the clients' own.
	Accept []string `json:"accept,omitempty"`
	// Contains is what a good answer has in its body.
	Contains Text `json:"contains,omitempty"`
	// Slow makes it the request that is held across a stop signal.
	Slow bool `json:"slow,omitempty"`
	// Login makes its answer supply cookies, and the values of the kinds FromBody and FromHeader.
	Login bool `json:"login,omitempty"`
}

// Header is one field of a request's head.
type Header struct {
	Name  string `json:"name"`
	Value Text   `json:"value"`
}

// Texts returns every part of the request that can have blanks.
func (r *Request) Texts() []Text {
	texts := []Text{r.Target, r.Body, r.Contains}
	for _, header := range r.Headers {
		texts = append(texts, header.Value)
	}
	return texts
}

// Varies reports whether the request has a blank.
func (r *Request) Varies() bool {
	return slices.ContainsFunc(r.Texts(), func(t Text) bool { return len(t.Values()) > 0 })
}

// Where names the request with its place in a file.
func (r *Request) Where(file string) string {
	if r.Line > 0 {
		file = fmt.Sprintf("%s:%d", file, r.Line)
	}
	return fmt.Sprintf("%q (%s)", r.Name, file)
}
