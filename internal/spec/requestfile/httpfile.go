package requestfile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"
)

// The grammar is what JetBrains' HTTP Client and VS Code's REST Client have between them.
var (
	separator   = regexp.MustCompile(`^\s*###[#=*\s-]*(.*?)[#=*\s-]*$`)
	comment     = regexp.MustCompile(`^\s*(?:#|//)[#/\s]*(.*?)\s*$`)
	definition  = regexp.MustCompile(`^\s*@([^\s=:]+)\s*:?=\s*(.*?)\s*$`)
	requestLine = regexp.MustCompile(`^(?:([A-Z][A-Z-]+|(?i:get|head|post|put|patch|delete|options))\s+)?((?:\{\{|/|\[|[\w.-]+[:/.]|localhost).*)$`)
	httpVersion = regexp.MustCompile(`\s+(?i:HTTP)/[\d.]+( \(Prior Knowledge\))?$`)
	bodyFile    = regexp.MustCompile(`^<(?:@\w*)?\s+(\S.*?)\s*$`)
	// afterBody begins a handler of the answer, a place to save it, or the name of a saved one.
	afterBody = regexp.MustCompile(`^\s*(>\s*\{%|>\s+\S+\.js\s*$|>>!?\s+\S|<>\s+\S)`)
	formLine  = regexp.MustCompile(`^\s*(&?)\s*([^=\s]*)\s*=\s*(.*?)\s*(&?)\s*$`)
)

// notHTTP are the editors' own words for requests that the clients cannot send.
var notHTTP = []string{"WEBSOCKET", "GRPC", "GRAPHQL", http.MethodConnect}

type httpReader struct {
	reading
	path string
	// rest has the lines of the block that are still to read.
	rest []source
	// scripts has the lines of those that the lab does not run.
	scripts []string
	// captured has the variables that a handler sets from its answer. They outrank the file's own.
	captured map[string][]source
	// fileBytes counts the bodies that were read from files.
	fileBytes int
}

func readHTTP(options Options, data []byte) (*reading, error) {
	if len(data) > mostSentBytes {
		return nil, tooLarge(options.Path, mostSentBytes)
	}
	r := &httpReader{path: options.Path, reading: reading{variables: map[string][]source{}}, captured: map[string][]source{}}
	var problems []error
	title, number := "", 0
	endBlock := func() {
		if err := r.readBlock(title); err != nil && len(problems) < mostProblems {
			problems = append(problems, err)
		}
		r.rest = nil
	}
	for line := range strings.SplitSeq(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), "\n") {
		number++
		if match := separator.FindStringSubmatch(line); match != nil {
			endBlock()
			title = match[1]
		} else {
			r.rest = append(r.rest, source{place{r.path, number}, line, true})
		}
	}
	endBlock()
	maps.Copy(r.variables, r.captured)
	if len(r.scripts) > 0 {
		r.notes = append(r.notes, fmt.Sprintf("Scripts and their tests are not run (line %s): check an answer with # @accept or # @contains.", someOf(r.scripts)))
	}
	r.distinguishNames()
	return &r.reading, errors.Join(problems...)
}

func (r *httpReader) next() source {
	line := r.rest[0]
	r.rest = r.rest[1:]
	return line
}

func blank(line source) bool { return strings.TrimSpace(line.text) == "" }

// readBlock reads what stands between two separators: variables, comments, and at most one request.
func (r *httpReader) readBlock(title string) error {
	d, setAt := &draft{name: title}, 0
	for len(r.rest) > 0 && d.line == 0 {
		line := r.next()
		text := strings.TrimSpace(line.text)
		switch {
		case text == "" || r.define(line):
		case comment.MatchString(text):
			if isSetting(line) {
				setAt = line.line
			}
			if err := r.readComment(d, line); err != nil {
				return err
			}
		case strings.HasPrefix(text, "<"):
			r.readScript(d, line)
		case strings.HasPrefix(text, "import "), strings.HasPrefix(text, "run "):
			r.note("Requests of other files are not sent (line %d).", line.line)
		default:
			d.place, d.url = line.place, source{line.place, text, true}
		}
	}
	if d.line == 0 {
		if setAt > 0 {
			r.note("The comment on line %d sets nothing, since no request follows it before the next ###.", setAt)
		}
		return nil
	}
	if err := r.readRequestLine(d); err != nil {
		return err
	}
	d.name = tidyName(cmp.Or(d.id, d.name, nameOf(d.method, d.url.text)))
	d.shownAs = d.name
	if r.drafts = append(r.drafts, d); d.leftOut != "" {
		return nil
	}
	if err := r.readHeaders(d); err != nil {
		return err
	}
	if kind, _ := d.header("X-Request-Type"); strings.EqualFold(kind, "GraphQL") {
		d.leftOut = "not plain HTTP"
	}
	return r.readBody(d)
}

func (r *httpReader) note(format string, args ...any) {
	if len(r.notes) < mostProblems {
		r.notes = append(r.notes, fmt.Sprintf(format, args...))
	}
}

func (r *httpReader) define(line source) bool {
	match := definition.FindStringSubmatch(line.text)
	if match != nil {
		r.variables[match[1]] = append(r.variables[match[1]], source{line.place, match[2], true})
	}
	return match != nil
}

func (r *httpReader) readRequestLine(d *draft) error {
	if strings.HasPrefix(d.url.text, "curl ") {
		d.method, d.url.text, d.leftOut = "curl", "", "not plain HTTP"
		return nil
	}
	// A long URL goes on over several lines.
	pieces := []string{d.url.text}
	for len(r.rest) > 0 && !blank(r.rest[0]) {
		text, last := strings.TrimSpace(r.rest[0].text), pieces[len(pieces)-1]
		if comment.MatchString(text) {
			if err := r.readComment(d, r.next()); err != nil {
				return err
			}
			continue
		}
		goesOn := strings.ContainsAny(last[len(last)-1:], "?&") && !strings.Contains(text, ": ")
		if !goesOn && !strings.ContainsAny(text[:1], "/?&") {
			break
		}
		pieces = append(pieces, strings.TrimSpace(r.next().text))
	}
	for i, piece := range pieces {
		pieces[i] = httpVersion.ReplaceAllString(piece, "")
	}
	match := requestLine.FindStringSubmatch(strings.Join(pieces, ""))
	if match == nil {
		return d.errorf("this is not a request such as GET /orders, a comment or a variable")
	}
	d.method, d.url.text = cmp.Or(strings.ToUpper(match[1]), http.MethodGet), match[2]
	if slices.Contains(notHTTP, d.method) {
		d.leftOut = "not plain HTTP"
	}
	return nil
}

func (r *httpReader) readHeaders(d *draft) error {
	for len(r.rest) > 0 && !blank(r.rest[0]) && !afterBody.MatchString(r.rest[0].text) {
		line := r.next()
		name, value, found := strings.Cut(line.text, ":")
		switch name = strings.TrimSpace(name); {
		case comment.MatchString(line.text):
			if err := r.readComment(d, line); err != nil {
				return err
			}
		case r.define(line):
		case !found || !httpguts.ValidHeaderFieldName(name) || strings.HasPrefix(value, "//") && strings.HasPrefix(name, "http"):
			return line.errorf(`this is not a header such as "Name: value": put an empty line before a body, and ### before another request`)
		default:
			d.headers = append(d.headers, field{name, source{line.place, strings.TrimSpace(value), true}})
		}
	}
	return nil
}

func (r *httpReader) readBody(d *draft) error {
	var body []source
	for len(r.rest) > 0 {
		switch line := r.next(); {
		case afterBody.MatchString(line.text):
			r.readScript(d, line)
		case isSetting(line):
			return line.errorf("this comment comes after the request: put it above the request that it is for, below the ###")
		case !comment.MatchString(line.text) && (len(body) > 0 || !blank(line)):
			body = append(body, line)
		}
	}
	// Variables that are taken from an answer often follow their request at once.
	end := len(body)
	for end > 0 && (blank(body[end-1]) || definition.MatchString(body[end-1].text)) {
		end--
	}
	for _, line := range body[end:] {
		r.define(line)
	}
	body = body[:end]

	media, _ := d.header("Content-Type")
	media = strings.ToLower(media)
	form, multipart, lineEnd := strings.Contains(media, "x-www-form-urlencoded"), strings.HasPrefix(media, "multipart/"), "\n"
	if form {
		lineEnd = ""
	} else if multipart {
		lineEnd = "\r\n"
	}
	for i, line := range body {
		if match := requestLine.FindStringSubmatch(line.text); match != nil && match[1] != "" && (i == 0 || blank(body[i-1])) && !multipart && !strings.HasPrefix(media, "text/") {
			return line.errorf("this looks like another request: put ### before it")
		}
		if i == len(body)-1 {
			line.text = strings.TrimRight(line.text, " \t")
		}
		if match := bodyFile.FindStringSubmatch(line.text); match != nil {
			var err error
			if line, err = r.include(line.place, match[1]); err != nil {
				return err
			}
		} else if form {
			line.text = formLine.ReplaceAllString(line.text, "$1$2=$3$4")
		}
		if d.body = append(d.body, line); i < len(body)-1 || multipart {
			d.body = append(d.body, source{place: line.place, text: lineEnd})
		}
	}
	return nil
}

// include reads a body's file. As with JetBrains, references in text are looked up.
func (r *httpReader) include(at place, path string) (source, error) {
	if path = filepath.FromSlash(strings.ReplaceAll(path, `\`, "/")); !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(r.path), path)
	}
	if r.fileBytes > mostSentBytes {
		return source{}, at.errorf("the bodies come to over %d MiB, which is the limit: send smaller ones, or fewer", mostSentBytes>>20)
	}
	data, err := readBody(path)
	if err != nil {
		return source{}, at.errorf("%w", err)
	}
	r.fileBytes += len(data)
	return source{place{path, 1}, string(data), utf8.Valid(data)}, nil
}

// distinguishNames numbers requests that share a name, so that each has results of its own.
func (r *httpReader) distinguishNames() {
	seen := map[string]int{}
	for _, d := range r.drafts {
		if seen[d.name]++; seen[d.name] > 1 {
			d.name += " #" + strconv.Itoa(seen[d.name])
		}
	}
}
