package record

// Mix is what a record tells of a file of requests: no URL, header or body.
type Mix struct {
	// Requests has those of the traffic, in the order of the file.
	Requests []NamedRequest `json:"requests"`
	// LeftOut says, a sentence for each reason, what the file has that the clients did not do.
	LeftOut []string `json:"leftOut,omitempty"`
}

// NamedRequest is what the lines of that name were.
type NamedRequest struct {
	Name   string `json:"name"`
	Method string `json:"method"`
}
