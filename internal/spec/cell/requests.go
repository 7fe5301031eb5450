package cell

import "net/http"

// validateRequests checks the files from which the clients take what they send.
func (c Clients) validateRequests(f field) {
	if c.BodyFile != "" && c.Body != "" {
		f.at("bodyFile").wrong("a request has one body: give its text or its file")
	}
	if c.Requests == "" {
		if len(c.IncludeRequests) > 0 {
			f.at("includeRequests").wrong("it chooses among the requests of a file: name one with --requests")
		}
		if len(c.ExcludeRequests) > 0 {
			f.at("excludeRequests").wrong("it chooses among the requests of a file: name one with --requests")
		}
		return
	}
	for _, own := range []struct {
		key string
		set bool
	}{{"method", c.Method != "" && c.Method != http.MethodGet}, {"path", c.Path != "/"}, {"body", c.Body != ""}, {"bodyFile", c.BodyFile != ""}} {
		if own.set {
			f.at(own.key).wrong("each request of the file has its own: leave this out, or add a request to the file")
		}
	}
	switch {
	case !c.Protocol.Traits().PlainHTTP:
		f.at("requests").wrong("a file holds HTTP requests: set the protocol to http1 or h2c")
	case c.Route != nil:
		f.at("requests").wrong("clients with a route send keys, and not the requests of a file: leave one of the two out")
	}
}

// Files returns the fields that name a file, whether or not they are set.
func (c *Clients) Files() []*string { return []*string{&c.Requests, &c.BodyFile, &c.Protoset} }
