package client

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

// request is what a call sends, in no particular protocol.
type request struct {
	method, host, path string
	header             http.Header
	body               []byte
	// message is its bytes on an HTTP/1 lane, if it is sent again and again.
	message []byte

	// A mix's request can say what a good answer is, and may carry a login's credentials.
	ofMix    bool
	accept   []string
	contains []byte
	sentWith *credentials
}

// newRequest checks a request. Its errors quote no value, since any may be a secret.
func newRequest(spec wire.Traffic) (*request, error) {
	r := &request{
		method: cmp.Or(spec.Clients.Method, http.MethodGet), host: cmp.Or(spec.Host, spec.Address),
		header: http.Header{}, body: []byte(spec.Clients.Body),
	}
	if !httpguts.ValidHeaderFieldName(r.method) {
		return nil, fmt.Errorf("%q is not an HTTP method: write one such as GET or POST", r.method)
	}
	var err error
	if r.path, err = requestURI(cmp.Or(spec.Clients.Path, "/")); err != nil {
		return nil, fmt.Errorf("the path %w", err)
	}

	for i, header := range spec.Clients.Headers {
		name, value, found := strings.Cut(header, ":")
		value = strings.Trim(value, " \t")
		if !found || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, fmt.Errorf(`header %d is not valid: write it on one line as "Name: value"`, i+1)
		}
		switch name = http.CanonicalHeaderKey(name); name {
		case "Host":
			r.host = value
		case "Content-Length", "Transfer-Encoding":
			return nil, fmt.Errorf("the client sets %s itself: leave that header out", name)
		default:
			r.header.Add(name, value)
		}
	}
	if r.host == "" || !httpguts.ValidHostHeader(r.host) {
		return nil, errors.New("the Host header is not valid: write it as name or name:port")
	}
	r.nameAgent()
	r.ready(spec.Clients)
	return r, nil
}

func (r *request) nameAgent() {
	if _, set := r.header["User-Agent"]; !set {
		r.header.Set("User-Agent", "kubectl-lab")
	}
}

// ready makes the message once, for all the calls that will send it.
func (r *request) ready(clients cell.Clients) { r.message = r.http1(clients.Kept() == 0) }

// onLane returns the request's bytes for an HTTP/1 lane.
func (r *request) onLane(clients *cell.Clients) []byte {
	if r.message != nil {
		return r.message
	}
	return r.http1(clients.Kept() == 0)
}

// requestURI escapes a path and its query for the wire.
func requestURI(path string) (string, error) {
	parsed, err := url.ParseRequestURI(path)
	if err != nil || path[0] != '/' {
		return "", errors.New("is not valid: begin it with /, and write % as %25")
	}
	return strings.ReplaceAll(parsed.RequestURI(), " ", "%20"), nil
}

// connectionHeaders belong to HTTP/1, and HTTP/2 forbids them.
var connectionHeaders = map[string]bool{"Connection": true, "Keep-Alive": true, "Proxy-Connection": true, "Upgrade": true}

// statesLength reports whether the request carries a Content-Length. Some servers refuse a POST without one.
func (r *request) statesLength() bool {
	return len(r.body) > 0 || r.method == http.MethodPost || r.method == http.MethodPut || r.method == http.MethodPatch
}

// http1 returns the request's bytes. With last, it tells the server that no other follows.
func (r *request) http1(last bool) []byte {
	var b bytes.Buffer
	b.Grow(256 + len(r.path) + len(r.body))
	fmt.Fprintf(&b, "%s %s HTTP/1.1\r\nHost: %s\r\n", r.method, r.path, r.host)
	_ = r.header.Write(&b)
	if r.statesLength() {
		fmt.Fprintf(&b, "Content-Length: %d\r\n", len(r.body))
	}
	if last && r.header.Get("Connection") == "" {
		b.WriteString("Connection: close\r\n")
	}
	b.WriteString("\r\n")
	b.Write(r.body)
	return b.Bytes()
}
