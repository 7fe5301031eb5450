package requestfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

// Payload is what a cell's clients send, with all that the cell only refers to. It holds secrets.
type Payload struct {
	// File is empty unless the cell names a file of requests. Then its requests have the cell's headers.
	File
	Headers []string
	// Body is nil unless the cell names a file for it.
	Body []byte
}

// PayloadOf reads the files, variables and Secrets that valid clients refer to.
func PayloadOf(clients cell.Clients, from Sources) (p Payload, err error) {
	if clients.Requests != "" {
		file, err := Load(Options{
			Path: clients.Requests, Headers: clients.Headers, SlowPath: clients.SlowPath,
			Include: clients.IncludeRequests, Exclude: clients.ExcludeRequests, Sources: from,
		})
		if err != nil {
			return p, err
		}
		return Payload{File: *file}, nil
	}
	if clients.BodyFile != "" {
		if p.Body, err = readBody(clients.BodyFile); err != nil {
			return p, err
		}
	}
	p.Headers, err = fillHeaders(clients.Headers, from)
	return p, err
}

// Surprises says where clients will send something else than the user is likely to mean. It quotes no value.
func Surprises(clients cell.Clients) (warnings []string) {
	if strings.HasPrefix(clients.Body, "@") {
		warnings = append(warnings, "The body begins with @ and is sent as it stands. To send a file, use --body-file.")
	}
	if clients.Method == "" && clients.Body+clients.BodyFile != "" && clients.Protocol.Traits().PlainHTTP {
		warnings = append(warnings, "The body is sent with GET. For another method, add --method POST.")
	}
	if clients.Requests == "" && slices.ContainsFunc(clients.Headers, func(h string) bool { return hasReference(sourced.ReplaceAllString(h, "")) }) {
		warnings = append(warnings, "A header has {{…}} in it, which is sent as it stands. For a variable of the environment, write {{$env.NAME}}.")
	}
	for _, part := range [][2]string{{"path", clients.Path}, {"body", clients.Body}} {
		if hasReference(part[1]) {
			warnings = append(warnings, fmt.Sprintf("The %s has {{…}} in it, which is sent as it stands. To have it filled in, use an .http file with --requests.", part[0]))
		}
	}
	return warnings
}

func hasReference(text string) bool { return reference.MatchString(text) }
