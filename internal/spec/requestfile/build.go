package requestfile

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/mix"
)

// build makes the mix of the drafts that are to be sent.
func build(read *reading, options Options) (*File, error) {
	file := place{file: options.Path}
	if err := choose(read.drafts, options); err != nil {
		return nil, file.errorf("%w", err)
	}
	notes := append(notesOn(read.drafts), read.notes...)
	drafts := slices.DeleteFunc(slices.Clone(read.drafts), func(d *draft) bool { return d.leftOut != "" })
	switch {
	case len(drafts) == 0:
		return nil, file.errorf("%s", strings.Join(append([]string{"it has no request to send."}, notes...), " "))
	case len(drafts) > mostRequests:
		return nil, file.errorf("it has %d requests, and the limit is %d: keep fewer, or use --exclude-request", len(drafts), mostRequests)
	}

	x := newExpander(options.Sources, read.variables, drafts)
	overrides := headersOf(options.Headers)
	var m mix.Mix
	for _, d := range drafts {
		m.Requests = append(m.Requests, x.request(d, overrides))
	}
	if err := x.err(); err != nil {
		return nil, err
	}
	if err := assignRoles(&m, drafts, options); err != nil {
		return nil, err
	}
	if _, given := (&draft{headers: overrides}).header("Host"); given {
		m.Host = m.Requests[0].Host // and each request keeps it, whatever the route
	} else {
		shareHost(&m)
	}
	return &File{Mix: m, LeftOut: notes}, nil
}

// choose applies what the user includes and excludes. A word that fits no request is a mistake.
func choose(drafts []*draft, options Options) error {
	each := func(flag string, asked []string, apply func(*draft) error) error {
		for _, word := range asked {
			found := false
			for _, d := range drafts {
				if d.name == word || strings.EqualFold(d.method, word) {
					found = true
					if err := apply(d); err != nil && d.name == word {
						return fmt.Errorf("%s %q: %w", flag, word, err)
					}
				}
			}
			if !found {
				return fmt.Errorf("%s %q is the name or the method of no request in it: it has %s", flag, word, someOf(namesOf(drafts)))
			}
		}
		return nil
	}
	return errors.Join(
		each("--include-request", options.Include, func(d *draft) error {
			if d.optional {
				d.leftOut = ""
			} else if d.leftOut != "" && !slices.ContainsFunc(drafts, func(o *draft) bool { return o.name == d.name && (o.leftOut == "" || o.optional) }) {
				return errors.New("it cannot be sent: " + d.leftOut)
			}
			return nil
		}),
		each("--exclude-request", options.Exclude, func(d *draft) error {
			if d.leftOut == "" {
				d.leftOut, d.shownAs = "excluded by --exclude-request", d.name
			}
			return nil
		}))
}

func namesOf(drafts []*draft) (names []string) {
	for _, d := range drafts {
		if name := fmt.Sprintf("%q", d.name); (d.leftOut == "" || d.optional) && len(names) <= mostNamed && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// headersOf reads headers that a cell has checked.
func headersOf(headers []string) (fields []field) {
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ":")
		fields = append(fields, field{name, source{place{file: "the header " + name}, strings.TrimSpace(value), true}})
	}
	return fields
}

// ownHeaders are about one connection or one transfer, which are the client's to manage.
var ownHeaders = []string{"Content-Length", "Transfer-Encoding", "Connection", "Keep-Alive", "Proxy-Connection", "Te", "Upgrade", "Expect"}

func (x *expander) request(d *draft, overrides []field) mix.Request {
	x.at = d
	r := mix.Request{Name: d.name, Line: d.line, Method: d.method, Accept: d.accept, Contains: x.expand(d.contains)}
	fields := slices.DeleteFunc(slices.Clone(d.headers), func(f field) bool {
		return slices.ContainsFunc(overrides, func(o field) bool { return strings.EqualFold(o.name, f.name) })
	})
	user := x.locate(&r, d.url)
	for _, f := range append(fields, overrides...) {
		name, value := http.CanonicalHeaderKey(f.name), x.headerValue(f)
		switch {
		case name == "Host":
			r.Host = x.host(f.value.place, string(new(mix.Filler).Fill(value)))
		case name == "Authorization":
			value, user = x.basic(f.value.place, value), ""
			fallthrough
		case !slices.Contains(ownHeaders, name):
			r.Headers = append(r.Headers, mix.Header{Name: name, Value: value})
		}
	}
	if user != "" {
		r.Headers = append(r.Headers, mix.Header{Name: "Authorization", Value: x.basic(d.place, mix.Fixed("Basic "+user))})
	}
	for _, piece := range d.body {
		r.Body = r.Body.Append(x.expand(piece)...)
	}
	return r
}

// headerValue drops the line break that ends many a Secret and variable.
func (x *expander) headerValue(f field) mix.Text {
	value := x.expand(f.value)
	if last := len(value) - 1; last >= 0 {
		value[last].Fixed = bytes.TrimRight(value[last].Fixed, " \t\r\n")
	}
	if slices.ContainsFunc(value, func(p mix.Part) bool { return !httpguts.ValidHeaderFieldValue(string(p.Fixed)) }) {
		x.fail(f.value.errorf("the value of %s has a line break or a control character in it", f.name))
	}
	return value
}

var urlStart = regexp.MustCompile(`^(?i:https?://)?(?:([^/?#]*)@)?([^/?#]*)`)

// locate splits a URL into the request's host and target, and returns any user and password in it.
func (x *expander) locate(r *mix.Request, from source) (user string) {
	rest := x.expand(from)
	if len(rest) == 0 || rest[0].Blank != nil {
		x.fail(from.errorf("the URL must begin with a host or a path that is the same each time"))
		return ""
	}
	start := urlStart.FindSubmatch(rest[0].Fixed)
	rest[0].Fixed = rest[0].Fixed[len(start[0]):]
	switch {
	case bytes.HasSuffix(start[2], []byte(":")) && bytes.HasPrefix(rest[0].Fixed, []byte("//")):
		x.fail(from.errorf("the URL is neither http nor https"))
	case len(rest[0].Fixed) == 0 && len(rest) > 1:
		x.fail(from.errorf("the host must be the same each time"))
	case !bytes.HasPrefix(rest[0].Fixed, []byte("/")):
		r.Target = mix.Fixed("/")
	}
	r.Host = x.host(from.place, string(start[2]))
	for _, part := range rest {
		var fragment bool
		part.Fixed, _, fragment = bytes.Cut(part.Fixed, []byte("#"))
		if r.Target = r.Target.Append(part); fragment {
			break
		}
	}
	if user = string(start[1]); user != "" && !strings.Contains(user, ":") {
		user += ":"
	}
	if plain, err := url.PathUnescape(user); err == nil {
		return plain
	}
	return user
}

func (x *expander) host(at place, host string) string {
	if !httpguts.ValidHostHeader(host) {
		x.fail(at.errorf("the host is not valid: write it as name or name:port"))
	}
	return strings.ToLower(host)
}

var plainBasic = regexp.MustCompile(`^(?i:basic) +([^ :]*)(?::| +)(.*)$`)

// basic encodes "Basic user password" and "Basic user:password", as the editors do.
func (x *expander) basic(at place, value mix.Text) mix.Text {
	if len(value) == 0 {
		return value
	}
	switch match := plainBasic.FindSubmatch(value[0].Fixed); {
	case match == nil:
		return value
	case len(value) > 1:
		x.fail(at.errorf("the user and the password must be the same each time"))
		return value
	default:
		return mix.Fixed("Basic " + base64.StdEncoding.EncodeToString(slices.Concat(match[1], []byte(":"), match[2])))
	}
}

// assignRoles settles which request is the login and which is the slow one. Those are no part of the traffic unless they have a weight.
func assignRoles(m *mix.Mix, drafts []*draft, options Options) error {
	file := place{file: options.Path}
	var logins, slow []string
	for i, d := range drafts {
		r := &m.Requests[i]
		r.Login, r.Slow, r.Weight = d.login, d.slow, d.weight
		if options.SlowPath != "" {
			r.Slow = len(slow) == 0 && string(new(mix.Filler).Fill(r.Target)) == options.SlowPath
		}
		if r.Weight == 0 && !r.Login && !r.Slow && !d.slow {
			r.Weight = 1
		}
		if r.Slow {
			slow = append(slow, r.Where(options.Path))
		}
		if r.Login {
			logins = append(logins, r.Where(options.Path))
			// A header that is for all requests cannot be for the one that supplies it.
			r.Headers = slices.DeleteFunc(r.Headers, func(h mix.Header) bool { return needsLogin(h.Value) })
			if slices.ContainsFunc(r.Texts(), needsLogin) && len(logins) == 1 {
				return d.errorf("%q supplies values to other requests, so it cannot use an answer itself: the lab has one login, and no other chain of requests", r.Name)
			}
		}
	}
	first := slices.IndexFunc(m.Requests, func(r mix.Request) bool { return r.Weight > 0 && !r.Login && !r.Slow })
	switch {
	case len(logins) > 1:
		return fmt.Errorf("only one request can supply values to the others, and these do: %s. Write fixed values in place of the others' answers, or use --exclude-request on the requests that need them", someOf(logins))
	case len(slow) > 1:
		return fmt.Errorf("only one request can be the slow one, and these are: %s", someOf(slow))
	case first < 0:
		return file.errorf("it has only a login or a slow request: add a quick one, for the traffic")
	case options.SlowPath != "" && len(slow) == 0:
		m.Requests = append(m.Requests, mix.Request{
			Name: tidyName(nameOf(http.MethodGet, options.SlowPath)), Method: http.MethodGet, Host: m.Requests[first].Host, Target: mix.Fixed(options.SlowPath), Slow: true,
			Headers: slices.DeleteFunc(slices.Clone(m.Requests[first].Headers), func(h mix.Header) bool { return strings.HasPrefix(h.Name, "Content-") }),
		})
	}
	return nil
}

func needsLogin(t mix.Text) bool { return slices.ContainsFunc(t.Values(), (*mix.Value).FromLogin) }

// shareHost gives the mix the host that most of its traffic names. A developer's own machine counts as none.
func shareHost(m *mix.Mix) {
	weights := map[string]int{}
	for i := range m.Requests {
		r := &m.Requests[i]
		name := (&url.URL{Host: r.Host}).Hostname()
		if _, err := netip.ParseAddr(name); err == nil || name == "localhost" {
			r.Host = ""
		}
		weights[r.Host] += r.Weight
	}
	m.Host = slices.MaxFunc(m.Requests, func(a, b mix.Request) int { return cmp.Compare(weights[a.Host], weights[b.Host]) }).Host
	for i := range m.Requests {
		if m.Requests[i].Host == m.Host {
			m.Requests[i].Host = ""
		}
	}
}
