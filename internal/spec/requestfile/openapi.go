package requestfile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/kubectl-lab/kubectl-lab/internal/text/safetext"
)

func readOpenAPI(options Options, data []byte) (*reading, error) {
	file := place{file: options.Path}
	doc, err := loadOpenAPI(options.Path, data)
	if err != nil {
		return nil, err
	}
	read := new(reading)
	credentials, unround := map[string]bool{}, unrounder(data)
	for path, item := range doc.Paths.Map() {
		if item == nil {
			continue
		}
		for method, op := range item.Operations() {
			d := &draft{place: file, id: op.OperationID, method: method, name: tidyName(cmp.Or(op.OperationID, method+" "+path))}
			if op.Origin != nil && op.Origin.Key != nil && filepath.Base(op.Origin.Key.File) == filepath.Base(options.Path) {
				d.line = op.Origin.Key.Line
			}
			d.shownAs, d.leftOut = d.name, fillIn(d, baseURL(doc, item, op), path, parametersOf(item, op), op)
			d.url.text = unround.Replace(d.url.text)
			for i := range d.headers {
				d.headers[i].value.text = unround.Replace(d.headers[i].value.text)
			}
			for i := range d.body {
				d.body[i].text = unround.Replace(d.body[i].text)
			}
			if d.leftOut == "" && method != http.MethodGet {
				d.leftOut, d.optional = "only GETs are sent, since others may write. Add them by name or by method with --include-request", true
			}
			if d.leftOut == "" {
				credentials[missingCredential(doc, op, options.Headers)] = true
			}
			read.drafts = append(read.drafts, d)
		}
	}
	slices.SortFunc(read.drafts, func(a, b *draft) int {
		return cmp.Or(a.line-b.line, cmp.Compare(a.name, b.name), cmp.Compare(a.url.text, b.url.text))
	})
	if delete(credentials, ""); len(credentials) > 0 {
		header := slices.Min(slices.Collect(maps.Keys(credentials)))
		read.notes = append(read.notes, fmt.Sprintf("Some credentials that the document asks for are not sent: add -H '%s {{TOKEN}}'.", tidyName(header)))
	}
	return read, nil
}

var (
	// remoteRef matches the key of a reference to a URL. Most are about answers, which the lab does not need.
	remoteRef = regexp.MustCompile(`\$ref(["']?\s*:\s*["']?(?i:[a-z]+:)?\\?/\\?/)`)
	// infoKey begins a part that the lab does not need, and for whose "version: 1.0" the library would refuse the whole.
	infoKey = regexp.MustCompile(`(^|[\r\n])info:`)
	// quotedValue matches where the YAML parser quotes the document.
	quotedValue = regexp.MustCompile(" ?`[^`]*`")
	parsersOwn  = strings.NewReplacer("failed to unmarshal data: ", "", "yaml error: ", "", "yaml: ", "", "construct errors: ", "")
)

// loadOpenAPI follows references to files, and never one to a URL.
func loadOpenAPI(path string, data []byte) (doc *openapi3.T, err error) {
	file, budget := place{file: path}, mostOpenAPIBytes
	admit := func(data []byte) ([]byte, error) {
		if budget -= len(data); budget < 0 {
			return nil, tooLarge("the OpenAPI document", mostOpenAPIBytes)
		}
		return infoKey.ReplaceAll(remoteRef.ReplaceAll(data, []byte("x-remote-ref$1")), []byte("${1}x-info:")), nil
	}
	if data, err = admit(data); err != nil {
		return nil, file.errorf("%w", err)
	}
	files := map[string][]byte{filepath.ToSlash(path): data}
	loader := openapi3.NewLoader()
	loader.IncludeOrigin = true
	loader.ReadFromURIFunc = func(_ *openapi3.Loader, at *url.URL) ([]byte, error) {
		if at.Scheme != "" || at.Host != "" {
			return nil, errors.New("the lab fetches no URL: bundle the document into one file")
		}
		if files[at.Path] != nil {
			return files[at.Path], nil
		}
		data, err := readFile(filepath.FromSlash(at.Path), mostOpenAPIBytes)
		if err == nil {
			data, err = decode(data)
		}
		if err == nil {
			files[at.Path], err = admit(data)
		}
		return files[at.Path], err
	}
	if swagger.Match(data) {
		return nil, file.errorf("this is Swagger 2: convert it to OpenAPI 3")
	}
	doc, err = loader.LoadFromFile(path)
	switch {
	case err != nil:
		problem := parsersOwn.Replace(strings.Join(strings.Fields(err.Error()), " "))
		return nil, file.errorf("cannot read it as OpenAPI 3: %s", safetext.Short(quotedValue.ReplaceAllString(problem, ""), 300))
	case !strings.HasPrefix(doc.OpenAPI, "3"):
		return nil, file.errorf(`it is not an OpenAPI 3 document, which has a line such as "openapi: 3.1.0"`)
	}
	return doc, nil
}

var swagger = regexp.MustCompile(`(?m)(^swagger|"swagger")\s*:\s*["']?2`)

var longInteger = regexp.MustCompile(`[\s:,\[](\d{16,20})\b`)

// unrounder gives back the last digits of 64-bit IDs, since the library reads each number as a float.
func unrounder(document []byte) *strings.Replacer {
	var pairs []string
	for _, match := range longInteger.FindAllSubmatch(document, mostRequests) {
		rounded, _ := strconv.ParseFloat(string(match[1]), 64)
		pairs = append(pairs, asJSON(rounded), string(match[1]))
	}
	return strings.NewReplacer(pairs...)
}

// baseURL returns the first server of the innermost list.
func baseURL(doc *openapi3.T, item *openapi3.PathItem, op *openapi3.Operation) string {
	servers := slices.Concat(*cmp.Or(op.Servers, new(openapi3.Servers)), item.Servers, doc.Servers)
	if len(servers) == 0 || servers[0] == nil {
		return ""
	}
	base := placeholder.ReplaceAllStringFunc(servers[0].URL, func(name string) string {
		return cmp.Or(servers[0].Variables[strings.Trim(name, "{}")], &openapi3.ServerVariable{Default: "localhost"}).Default
	})
	switch base = strings.TrimPrefix(base, "."); {
	case strings.HasPrefix(base, "//"):
		base = "http:" + base
	case !strings.HasPrefix(base, "/") && !strings.ContainsAny(base, ":."):
		base = "/" + base
	}
	return strings.TrimSuffix(base, "/")
}

var placeholder = regexp.MustCompile(`\{[^{}]*\}`)

// parametersOf returns the operation's own, and those of its path that it does not replace.
func parametersOf(item *openapi3.PathItem, op *openapi3.Operation) (all []*openapi3.Parameter) {
	for _, ref := range slices.Concat(op.Parameters, item.Parameters) {
		if ref == nil || ref.Value == nil {
			continue
		}
		if p := ref.Value; !slices.ContainsFunc(all, func(o *openapi3.Parameter) bool { return o.Name == p.Name && o.In == p.In }) {
			all = append(all, p)
		}
	}
	return all
}

// missingCredential returns the start of a header that an operation asks for, if the user gives none.
func missingCredential(doc *openapi3.T, op *openapi3.Operation, headers []string) (start string) {
	given := &draft{headers: headersOf(headers)}
	for _, choice := range *cmp.Or(op.Security, &doc.Security) {
		if len(choice) == 0 || doc.Components == nil {
			return ""
		}
		for _, name := range slices.Sorted(maps.Keys(choice)) {
			ref := doc.Components.SecuritySchemes[name]
			if ref == nil || ref.Value == nil {
				continue
			}
			header, prefix := "Authorization", " Bearer"
			switch scheme := ref.Value; {
			case scheme.In == openapi3.ParameterInHeader:
				header, prefix = scheme.Name, ""
			case scheme.In == openapi3.ParameterInCookie:
				header, prefix = "Cookie", ""
			case strings.EqualFold(scheme.Scheme, "basic"):
				prefix = " Basic"
			case scheme.In != "" || scheme.Type == "mutualTLS":
				continue
			}
			if _, found := given.header(header); found {
				return ""
			}
			start = cmp.Or(start, header+":"+prefix)
		}
	}
	return start
}
