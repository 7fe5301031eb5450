package requestfile

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"golang.org/x/net/http/httpguts"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/mix"
)

// example is any JSON value, or nil for none.
type example = any

// fillIn makes a request from an operation's examples. If it cannot, it says why.
func fillIn(d *draft, base, path string, parameters []*openapi3.Parameter, op *openapi3.Operation) (leftOut string) {
	const noExample = "a required parameter has no example"
	var query, cookies []string
	for _, p := range parameters {
		style, err := p.SerializationMethod()
		if err != nil {
			return "a parameter is not valid, or is at a URL, which the lab does not fetch"
		}
		required := p.Required || p.In == openapi3.ParameterInPath
		value := exampleOf(p.Example, p.Examples, p.Schema, required)
		if media := p.Content["application/json"]; media != nil {
			if value = exampleOf(media.Example, media.Examples, media.Schema, required); value != nil {
				value = asJSON(value)
			}
		}
		switch {
		case p.In == openapi3.ParameterInHeader && slices.Contains(notParameters, http.CanonicalHeaderKey(p.Name)):
		case value == nil && required:
			return noExample
		case value == nil:
		case p.In == openapi3.ParameterInPath:
			path = strings.ReplaceAll(path, "{"+p.Name+"}", inPath(p.Name, value, *style))
		case p.In == openapi3.ParameterInQuery:
			query = append(query, inQuery(p.Name, value, *style)...)
		case p.In == openapi3.ParameterInCookie:
			cookies = append(cookies, inQuery(p.Name, value, *style)...)
		case httpguts.ValidHeaderFieldName(p.Name):
			d.addHeader(p.Name, strings.Join(itemsOf(value, style.Explode, func(s string) string { return s }), ","))
		}
	}
	if placeholder.MatchString(path) {
		return noExample
	}
	if d.url = (source{place: d.place, text: base + "/" + strings.TrimPrefix(path, "/")}); len(query) > 0 {
		d.url.text += "?" + strings.Join(query, "&")
	}
	if len(cookies) > 0 {
		d.addHeader("Cookie", strings.Join(cookies, "; "))
	}
	if ok := op.Responses.Status(http.StatusOK); ok != nil && ok.Value != nil && len(ok.Value.Content) == 1 && ok.Value.Content["text/event-stream"] != nil {
		return "streams, which need --protocol websocket or sse"
	}
	if ref := op.RequestBody; ref != nil && ref.Value != nil && !fillBody(d, ref.Value.Content) && (ref.Value.Required || d.method != http.MethodGet) {
		return "the body has no example in JSON, a form or text"
	}
	return ""
}

// notParameters are headers that OpenAPI says to ignore as parameters.
var notParameters = []string{"Accept", "Content-Type", "Authorization"}

func fillBody(d *draft, content openapi3.Content) bool {
	for _, name := range slices.Sorted(maps.Keys(content)) {
		media := cmp.Or(content[name], new(openapi3.MediaType))
		value := exampleOf(media.Example, media.Examples, media.Schema, true)
		body, isText := value.(string)
		switch {
		case value == nil || strings.Contains(name, "*") || strings.HasPrefix(name, "multipart/"):
			continue
		case strings.Contains(name, "json") && (!isText || !json.Valid([]byte(body))):
			body = asJSON(value)
		case strings.HasPrefix(name, "application/x-www-form-urlencoded") && !isText:
			body = strings.Join(itemsOf(value, true, mix.EscapeValue), "&")
		case !isText:
			continue
		}
		d.body = []source{{place: d.place, text: body}}
		d.addHeader("Content-Type", name)
		return true
	}
	return false
}

// exampleOf prefers what stands nearest. For what is needed, a default or the first of an enum will do.
func exampleOf(own example, named openapi3.Examples, schema *openapi3.SchemaRef, needed bool) example {
	if own != nil {
		return own
	}
	for _, name := range slices.Sorted(maps.Keys(named)) {
		if ref := named[name]; ref != nil && ref.Value != nil && ref.Value.Value != nil {
			return ref.Value.Value
		}
	}
	return (&schemaWalk{open: map[*openapi3.Schema]bool{}}).example(schema, needed)
}

// mostSchemas bounds the work for one example, since schemas can refer to each other many times over.
const mostSchemas = 2000

type schemaWalk struct {
	open    map[*openapi3.Schema]bool
	visited int
}

func (w *schemaWalk) example(ref *openapi3.SchemaRef, needed bool) example {
	if w.visited++; ref == nil || ref.Value == nil || w.open[ref.Value] || w.visited > mostSchemas {
		return nil
	}
	s := ref.Value
	w.open[s] = true
	defer delete(w.open, s)
	candidates := append([]example{s.Example}, s.Examples...)
	if needed {
		candidates = slices.Concat(candidates, []example{s.Const, s.Default}, s.Enum)
	}
	for _, choice := range slices.Concat(s.OneOf, s.AnyOf) {
		candidates = append(candidates, w.example(choice, needed))
	}
	if i := slices.IndexFunc(candidates, func(e example) bool { return e != nil }); i >= 0 {
		return candidates[i]
	}
	if item := w.example(s.Items, needed); item != nil {
		return []example{item}
	}
	object := map[string]example{}
	for _, part := range s.AllOf {
		switch value := w.example(part, needed).(type) {
		case map[string]example:
			maps.Copy(object, value)
		case nil:
			if part != nil && part.Value != nil && len(part.Value.Required) > 0 {
				return nil
			}
		default:
			return value
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		property, required := s.Properties[name], slices.Contains(s.Required, name)
		if property == nil || property.Value == nil || property.Value.ReadOnly {
			continue
		}
		if value := w.example(property, needed && required); value != nil {
			object[name] = value
		} else if required {
			return nil
		}
	}
	if len(object) == 0 {
		return nil
	}
	return object
}

func asJSON(value example) string {
	text, _ := json.Marshal(value) // what cannot be JSON, such as YAML's .inf, is empty
	return string(text)
}

// itemsOf lists a value's items, or an object's keys and values: as key=value if they explode.
func itemsOf(value example, explode bool, escape func(string) string) (items []string) {
	switch value := value.(type) {
	case string:
		return []string{escape(value)}
	case []example:
		for _, item := range value {
			items = append(items, itemsOf(item, explode, escape)...)
		}
	case map[string]example:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			for _, item := range itemsOf(value[key], false, escape) {
				if explode {
					items = append(items, escape(key)+"="+item)
				} else {
					items = append(items, escape(key), item)
				}
			}
		}
	default:
		return []string{escape(asJSON(value))}
	}
	return items
}

func inPath(name string, value example, style openapi3.SerializationMethod) string {
	items := itemsOf(value, style.Explode, mix.EscapeValue)
	switch {
	case style.Style == openapi3.SerializationMatrix:
		return ";" + strings.Join(inQuery(name, value, style), ";")
	case style.Style == openapi3.SerializationLabel && style.Explode:
		return "." + strings.Join(items, ".")
	case style.Style == openapi3.SerializationLabel:
		return "." + strings.Join(items, ",")
	}
	return strings.Join(items, ",")
}

var delimiters = map[string]string{openapi3.SerializationSpaceDelimited: "%20", openapi3.SerializationPipeDelimited: "%7C"}

// inQuery returns name=value pairs.
func inQuery(name string, value example, style openapi3.SerializationMethod) []string {
	name = mix.EscapeValue(name)
	items := itemsOf(value, style.Explode, mix.EscapeValue)
	if !style.Explode {
		return []string{name + "=" + strings.Join(items, cmp.Or(delimiters[style.Style], ","))}
	}
	_, object := value.(map[string]example)
	for i, item := range items {
		if !object {
			items[i] = name + "=" + item
		} else if style.Style == openapi3.SerializationDeepObject {
			items[i] = name + "%5B" + strings.Replace(item, "=", "%5D=", 1)
		}
	}
	return items
}
