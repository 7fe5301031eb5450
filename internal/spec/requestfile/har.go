package requestfile

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"mime/multipart"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// harEntry has the fields of HAR 1.2 that the lab reads, and two that tools have added.
type harEntry struct {
	ResourceType string `json:"_resourceType"`
	Request      struct {
		Method, URL      string
		Headers, Cookies []harPair
		BodySize         json.Number
		PostData         struct {
			MimeType, Text, Encoding string
			Params                   []harPair
		}
	}
	Response struct {
		Status  json.Number
		Content struct{ MimeType string }
	}
}

type harPair struct{ Name, Value, FileName string }

// UnmarshalJSON takes a value that is no string as it is written, since some tools save the fields of a JSON body so.
func (p *harPair) UnmarshalJSON(data []byte) error {
	var pair struct {
		Name, FileName string
		Value          json.RawMessage
	}
	err := json.Unmarshal(data, &pair)
	if p.Name, p.FileName = pair.Name, pair.FileName; json.Unmarshal(pair.Value, &p.Value) != nil {
		p.Value = string(pair.Value)
	}
	return err
}

// readJSON tells a HAR file from an OpenAPI document.
func readJSON(options Options, data []byte) (*reading, error) {
	var top struct{ Log, OpenAPI, Swagger, Item *ignored }
	err := json.Unmarshal(data, &top)
	file := place{file: options.Path}
	switch syntax, broken := errors.AsType[*json.SyntaxError](err); {
	case broken:
		file.line = 1 + bytes.Count(data[:syntax.Offset], []byte("\n"))
		return nil, file.errorf("this is not valid JSON, or the file is cut short: save it again")
	case top.Log != nil:
		return readHAR(options, data)
	case top.OpenAPI != nil || top.Swagger != nil:
		return readOpenAPI(options, data)
	case top.Item != nil:
		return nil, file.errorf("the lab does not read Postman collections: convert it to an .http file or to OpenAPI 3")
	}
	return nil, file.errorf(`it is JSON, but neither a HAR file, which has "log", nor an OpenAPI document, which has "openapi"`)
}

// ignored takes any JSON value.
type ignored struct{}

func (*ignored) UnmarshalJSON([]byte) error { return nil }

// enter reads up to the value of an object's key.
func enter(decoder *json.Decoder, key string) bool {
	if open, _ := decoder.Token(); open != json.Delim('{') {
		return false
	}
	for decoder.More() {
		if name, err := decoder.Token(); name == key || err != nil || decoder.Decode(new(ignored)) != nil {
			return name == key
		}
	}
	return false
}

// readHAR takes the entries one by one, to know their lines.
func readHAR(options Options, data []byte) (*reading, error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	at, counted := place{options.Path, 1}, 0
	if !enter(decoder, "log") || !enter(decoder, "entries") {
		return nil, at.errorf("the HAR file has no log.entries")
	}
	if open, _ := decoder.Token(); open != json.Delim('[') {
		return nil, at.errorf("log.entries is not a list")
	}
	var visits []visit
	for decoder.More() {
		start := len(data) - len(bytes.TrimLeft(data[decoder.InputOffset():], ", \t\r\n"))
		at.line, counted = at.line+bytes.Count(data[counted:start], []byte("\n")), start
		var entry harEntry
		if err := decoder.Decode(&entry); err != nil {
			what := "this entry"
			if wrong, is := errors.AsType[*json.UnmarshalTypeError](err); is && wrong.Field != "" {
				what = "this entry's " + strings.ToLower(wrong.Field)
			}
			return nil, at.errorf("%s is not as HAR 1.2 has it", what)
		}
		if len(visits) == mostEntries {
			return nil, at.errorf("the HAR file has over %d entries, which is the limit: save a smaller part of it", mostEntries)
		}
		visits = append(visits, entry.visit(at))
	}
	return &reading{drafts: weigh(visits, options.Headers)}, nil
}

const mostEntries = 100_000

// visit is one entry.
type visit struct {
	*draft
	host string
	// page says that a browser showed it, and unanswered that no status is known.
	page, unanswered bool
}

var (
	staticTypes = []string{"image", "stylesheet", "style", "script", "font", "media", "audio", "video", "manifest", "texttrack"}
	staticMedia = regexp.MustCompile(`^(image/|font/|audio/|video/|text/css|\w+/(x-)?(java|ecma)script|application/(wasm|(x-)?font))`)
	staticPath  = regexp.MustCompile(`(?i)\.(m?js|css|map|png|jpe?g|gif|svg|ico|webp|avif|bmp|woff2?|ttf|otf|eot|mp[34]|webm|wasm|webmanifest)$`)
	// A conditional request would be answered from nothing but the browser's cache.
	browsersOwn = []string{"Host", "Accept-Encoding", "If-None-Match", "If-Modified-Since", "Proxy-Authorization", "Http2-Settings"}
)

func (e *harEntry) visit(at place) visit {
	request := &e.Request
	d := &draft{place: at, method: strings.ToUpper(cmp.Or(strings.TrimSpace(request.Method), http.MethodGet)), url: source{place: at, text: request.URL}, weight: 1}
	d.name = tidyName(nameOf(d.method, request.URL))
	var cookies []string
	for _, h := range request.Headers {
		switch name := http.CanonicalHeaderKey(h.Name); {
		case name == "Cookie": // HTTP/2 sends each apart
			cookies = append(cookies, h.Value)
		case httpguts.ValidHeaderFieldName(name) && !slices.Contains(browsersOwn, name): // so no pseudo-header
			d.addHeader(name, h.Value)
		}
	}
	if cookies == nil {
		for _, cookie := range request.Cookies {
			cookies = append(cookies, cookie.Name+"="+cookie.Value)
		}
	}
	if cookies != nil {
		d.addHeader("Cookie", strings.Join(cookies, "; "))
	}

	path, _, _ := strings.Cut(origin.ReplaceAllString(request.URL, ""), "?")
	destination, _ := d.header("Sec-Fetch-Dest")
	kind, media := strings.ToLower(cmp.Or(e.ResourceType, destination)), strings.ToLower(e.Response.Content.MimeType)
	status, _ := e.Response.Status.Float64()
	_, preflight := d.header("Access-Control-Request-Method")
	_, upgrade := d.header("Upgrade")
	v := visit{draft: d, page: kind == "document" || strings.HasPrefix(media, "text/html"), unanswered: status <= 0}
	if start := urlStart.FindStringSubmatch(request.URL); strings.HasPrefix(strings.ToLower(request.URL), "http") {
		v.host = strings.ToLower(start[2])
	}
	switch {
	case status == http.StatusSwitchingProtocols || upgrade && kind == "websocket" || strings.HasPrefix(request.URL, "ws") || strings.HasPrefix(media, "text/event-stream"):
		d.leftOut, d.shownAs = "streams, which need --protocol websocket or sse", d.name
	case v.host == "" || !httpguts.ValidHostHeader(v.host) || d.method == http.MethodConnect || !httpguts.ValidHeaderFieldName(d.method):
		d.leftOut = "not plain HTTP"
	case d.method == http.MethodGet && (slices.Contains(staticTypes, kind) || staticMedia.MatchString(media) || staticPath.MatchString(path)):
		d.leftOut = "static assets"
	case d.method == http.MethodOptions && preflight:
		d.leftOut = "CORS preflights"
	case status >= http.StatusBadRequest:
		d.leftOut, d.shownAs = failedThen, d.name
	case !e.readBody(d):
		d.leftOut, d.shownAs = "the file does not hold the body", d.name
	}
	return v
}

const failedThen = "failed when the file was recorded"

// readBody reports whether the entry has the whole body, if there was one.
func (e *harEntry) readBody(d *draft) bool {
	post := e.Request.PostData
	body := post.Text
	switch {
	case strings.EqualFold(post.Encoding, "base64"):
		decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(body, "=\r\n"))
		if body = string(decoded); err != nil {
			return false
		}
	case slices.ContainsFunc(post.Params, func(p harPair) bool { return p.FileName != "" }) && body == "":
		return false
	case body == "" && len(post.Params) > 0 && strings.HasPrefix(post.MimeType, "multipart/"):
		body, post.MimeType = multipartOf(post.Params)
		d.headers = slices.DeleteFunc(d.headers, func(f field) bool { return f.name == "Content-Type" })
	case body == "":
		body = formOf(post.Params)
	}
	if body == "" {
		size, _ := e.Request.BodySize.Float64()
		return size <= 0
	}
	d.body = []source{{place: d.place, text: body}}
	if _, set := d.header("Content-Type"); !set && post.MimeType != "" {
		d.addHeader("Content-Type", post.MimeType)
	}
	return true
}

// formOf encodes a form. Some tools save its values encoded, and some do not.
func formOf(params []harPair) string {
	encode := url.QueryEscape
	if !slices.ContainsFunc(params, func(p harPair) bool { return !encodedForm.MatchString(p.Name + p.Value) }) {
		encode = func(s string) string { return s }
	}
	pairs := make([]string, len(params))
	for i, p := range params {
		pairs[i] = encode(p.Name) + "=" + encode(p.Value)
	}
	return strings.Join(pairs, "&")
}

var encodedForm = regexp.MustCompile(`^([\w.*~+-]|%[[:xdigit:]]{2})*$`)

func multipartOf(params []harPair) (body, media string) {
	var text strings.Builder
	form := multipart.NewWriter(&text)
	// Neither a valid boundary nor writing to memory can fail.
	_ = form.SetBoundary("kubectl-lab-7f3a9c1e5b")
	for _, p := range params {
		_ = form.WriteField(p.Name, p.Value)
	}
	_ = form.Close()
	return text.String(), form.FormDataContentType()
}

// weigh keeps the requests to the main host, and makes one of those that are the same.
func weigh(visits []visit, headers []string) (drafts []*draft) {
	// Tools that only list requests give no status at all.
	answers := slices.ContainsFunc(visits, func(v visit) bool { return !v.unanswered })
	for _, v := range visits {
		if v.leftOut == "" && v.unanswered && answers {
			v.leftOut, v.shownAs = failedThen, v.name
		}
	}
	main := mainHost(visits, headers)
	type identity struct{ method, url, body string }
	same := map[identity]*draft{}
	var sent []*draft
	for _, v := range visits {
		if v.host != main && v.host != "" && main != "" && (v.leftOut == "" || v.shownAs != "") {
			v.leftOut, v.shownAs = "not to the main host, "+tidyName(main)+`. Choose another with -H "Host: NAME"`, v.host
		}
		if v.leftOut == "" {
			id := identity{method: v.method, url: v.url.text}
			if v.body != nil {
				id.body = v.body[0].text
			}
			if first := same[id]; first != nil {
				first.weight, first.headers = first.weight+1, v.headers // the latest has the newest token
				continue
			}
			same[id], sent = v.draft, append(sent, v.draft)
		}
		drafts = append(drafts, v.draft)
	}
	foldSurplus(sent)
	return slices.DeleteFunc(drafts, func(d *draft) bool { return d.weight == 0 })
}

// foldSurplus brings a long recording within the limit, and keeps the share of each name.
// The first of each name stay, then the second of each, and so on.
func foldSurplus(sent []*draft) {
	byName, rank := map[string][]*draft{}, map[*draft]int{}
	for _, d := range sent {
		rank[d] = len(byName[d.name])
		byName[d.name] = append(byName[d.name], d)
	}
	slices.SortStableFunc(sent, func(a, b *draft) int { return rank[a] - rank[b] })
	for _, d := range sent[min(len(sent), mostRequests):] {
		if kept := rank[sent[mostRequests]]; kept > 0 {
			byName[d.name][rank[d]%kept].weight += d.weight
			d.weight = 0
		}
	}
}

// mainHost is the one that a Host header asks for, or else the busiest of the first page's site, or else the busiest.
func mainHost(visits []visit, headers []string) (main string) {
	asked, _ := (&draft{headers: headersOf(headers)}).header("Host")
	counts, site := map[string]int{}, ""
	for _, v := range visits {
		if v.leftOut == "" {
			counts[v.host]++
		}
	}
	if i := slices.IndexFunc(visits, func(v visit) bool { return v.page && counts[v.host] > 0 }); i >= 0 {
		site = siteOf(visits[i].host)
	}
	if asked = strings.ToLower(asked); counts[asked] > 0 {
		return asked
	}
	for _, v := range visits {
		if counts[v.host] > counts[main] && (site == "" || siteOf(v.host) == site) {
			main = v.host
		}
	}
	return main
}

// siteOf returns the last two labels of a host's name.
func siteOf(host string) string {
	labels := strings.Split((&url.URL{Host: host}).Hostname(), ".")
	return strings.Join(labels[max(0, len(labels)-2):], ".")
}
