package lint

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cellfile"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/yamlfile"
)

// placeholder is a value that a tool such as envsubst has yet to fill in.
type placeholder struct {
	// path is the field's keys, each after a dot.
	path, text string
}

// unfilled matches ${X}, $(X), $X, #{X}, {{X}}, __X__, <X>, %X% and @X@.
var unfilled = regexp.MustCompile(`\$[{(]?[A-Za-z_]|#\{\w|\{\{|^(__\w+__|<[\w -]+>|%+\w+%+|@[\w.]+@)$`)

// fieldReader walks an object beside its type, as the API server's strict validation does. Unlike that, it
// knows lines, suggests names, and lets placeholders by.
type fieldReader struct {
	*object
	report *Report
	// blank are the placeholders that their fields could not hold.
	blank []*yaml.Node
}

func (r *fieldReader) walk(node *yaml.Node, schema reflect.Type, path string) {
	node = yamlfile.Resolve(node)
	for schema.Kind() == reflect.Pointer {
		schema = schema.Elem()
	}
	switch {
	case strings.HasSuffix(path, ".exec.command"): // its variables are the shell's, and hookOf says what they leave open
	case node.Kind == yaml.ScalarNode && unfilled.MatchString(node.Value):
		r.open = append(r.open, placeholder{path, node.Value})
		if schema.Kind() != reflect.String {
			r.blank = append(r.blank, node)
		}
	case reflect.PointerTo(schema).Implements(reflect.TypeFor[json.Unmarshaler]()):
	case node.Kind == yaml.SequenceNode && schema.Kind() == reflect.Slice:
		for _, item := range node.Content {
			r.walk(item, schema.Elem(), path)
		}
	case schema.Kind() == reflect.Map:
		r.repeats(node, path)
		for _, entry := range yamlfile.Entries(node) {
			r.walk(entry.Value, schema.Elem(), path+"."+entry.Key.Value)
		}
	case schema.Kind() == reflect.Struct:
		r.repeats(node, path)
		fields := fieldsOf(schema)
		for _, entry := range yamlfile.Entries(node) {
			if field, known := fields[entry.Key.Value]; known {
				r.walk(entry.Value, field, path+"."+entry.Key.Value)
			} else if strings.HasPrefix(schema.PkgPath(), "k8s.io/") && entry.Key.Kind == yaml.ScalarNode {
				r.unknown(entry, fields, path)
			}
		}
	}
}

func (r *fieldReader) repeats(mapping *yaml.Node, path string) {
	for _, repeat := range yamlfile.Repeats(mapping) {
		first, last := repeat[0], repeat[1]
		f := Finding{
			Rule: duplicateKey, Place: r.place(last.Key.Line),
			Problem:    fmt.Sprintf("The key %s is written twice. kubectl takes the last, and stricter tools refuse the file.", (path + "." + last.Key.Value)[1:]),
			Arithmetic: fmt.Sprintf("line %d replaces line %d", last.Key.Line, first.Key.Line),
			Fix:        "Keep one of the two.",
		}
		if last.Value.Kind == yaml.ScalarNode && first.Value.Kind == yaml.ScalarNode && last.Value.Value == first.Value.Value {
			f.Arithmetic = "" // nothing is lost
			r.report.Notes = append(r.report.Notes, f)
		} else {
			r.report.Findings = append(r.report.Findings, f)
		}
	}
}

func (r *fieldReader) unknown(entry yamlfile.Entry, fields map[string]reflect.Type, path string) {
	f := Finding{
		Rule: unknownField, Place: r.place(entry.Key.Line),
		Problem:    "The API server refuses an unknown field or, without strict validation, drops it.",
		Arithmetic: fmt.Sprintf("a %s has no field %s", r.Kind, (path + "." + entry.Key.Value)[1:]),
		Fix:        "Check its spelling and its indentation. If it is newer than this kubectl lab, upgrade.",
	}
	if meant := cellfile.Closest(entry.Key.Value, slices.Sorted(maps.Keys(fields))); meant != "" {
		f.Fix = fmt.Sprintf("Write %s.", meant)
	}
	r.report.Findings = append(r.report.Findings, f)
}

var fieldsByType sync.Map

// fieldsOf returns the types of a struct's fields, by their keys in JSON.
func fieldsOf(schema reflect.Type) map[string]reflect.Type {
	if cached, ok := fieldsByType.Load(schema); ok {
		return cached.(map[string]reflect.Type)
	}
	fields := map[string]reflect.Type{}
	for field := range schema.Fields() {
		switch key, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case key == "" && field.Anonymous:
			maps.Copy(fields, fieldsOf(field.Type))
		case key != "" && key != "-":
			fields[key] = field.Type
		}
	}
	fieldsByType.Store(schema, fields)
	return fields
}
