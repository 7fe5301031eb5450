package cellfile

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/yamlfile"
)

// decoder lays YAML over a value. Unlike the library's, it goes on after a
// mistake, suggests keys, and remembers the line of each field.
type decoder struct {
	found *mistakes
	// lines has the line at which each path was last set.
	lines map[string]int
	// unread has the paths whose values could not be read, and misspelt those
	// that an unknown key probably meant. Neither needs a second complaint.
	unread, misspelt []string
	nodes            int
}

// These bound one cell. yamlfile bounds the file.
const (
	deepest   = 12
	mostNodes = 20_000
)

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

func join(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}

func (d *decoder) wrong(node *yaml.Node, path, format string, args ...any) {
	d.unread = append(d.unread, path)
	if path != "" {
		path += ": "
	}
	d.found.add(node.Line, "%s%s", path, fmt.Sprintf(format, args...))
}

func (d *decoder) decode(node *yaml.Node, into reflect.Value, path string) {
	node = yamlfile.Resolve(node)
	switch d.nodes++; {
	case d.nodes > mostNodes:
		if d.nodes == mostNodes+1 {
			d.wrong(node, "", "the document is too large")
		}
	case strings.Count(path, ".") > deepest:
		d.wrong(node, path, "this is nested too deeply")
	case into.Kind() == reflect.Pointer && isNull(node) && node.Value != "":
		into.SetZero() // an explicit null takes a section away; a bare "redis:" adds it
	case into.Kind() == reflect.Pointer:
		if into.IsNil() {
			into.Set(newSection(into.Type().Elem()))
		}
		d.decode(node, into.Elem(), path)
	case isNull(node):
		// As in Kubernetes, a key with no value keeps its default.
	case into.Kind() == reflect.Struct:
		d.mapping(node, into, path)
	case into.Kind() == reflect.Slice:
		d.list(node, into, path)
	case node.Kind != yaml.ScalarNode:
		d.wrong(node, path, "write a single value here, not a list or a mapping")
	default:
		if err := setScalar(node, into); err != nil {
			d.wrong(node, path, "%v", err)
		}
	}
}

func (d *decoder) mapping(node *yaml.Node, into reflect.Value, path string) {
	fields := fieldsOf(into.Type())
	if node.Kind != yaml.MappingNode {
		d.wrong(node, path, "write a mapping here, with keys such as %s", fields[0].key)
		return
	}
	d.repeatedKeys(node, path)
	for _, entry := range yamlfile.Entries(node) {
		key := entry.Key.Value
		if path == "" && key == matrixKey {
			continue
		}
		i := slices.IndexFunc(fields, func(f field) bool { return f.key == key })
		if i < 0 {
			meant, advice := suggest(key, into.Type())
			d.found.add(entry.Key.Line, "unknown key %q in %s: %s", key, describe(path), advice)
			if meant != "" {
				d.misspelt = append(d.misspelt, join(path, meant))
			}
			continue
		}
		d.lines[join(path, key)] = entry.Key.Line
		d.decode(entry.Value, into.Field(fields[i].index), join(path, key))
	}
}

func describe(path string) string {
	if path == "" {
		return "the cell"
	}
	return path
}

func (d *decoder) repeatedKeys(node *yaml.Node, path string) {
	for _, repeat := range yamlfile.Repeats(node) {
		first, again := repeat[0].Key, repeat[1].Key
		d.found.add(again.Line, "the key %q is already in %s, at line %d", again.Value, describe(path), first.Line)
	}
}

func (d *decoder) list(node *yaml.Node, into reflect.Value, path string) {
	if node.Kind != yaml.SequenceNode {
		d.wrong(node, path, "write a list here, in [brackets] or as lines that begin with -")
		return
	}
	into.Set(reflect.MakeSlice(into.Type(), len(node.Content), len(node.Content)))
	for i, item := range node.Content {
		d.decode(item, into.Index(i), path)
	}
}

func setScalar(node *yaml.Node, into reflect.Value) error {
	text := node.Value
	switch {
	case hasUnit(into.Type()):
		return into.Addr().Interface().(encoding.TextUnmarshaler).UnmarshalText([]byte(text))
	case into.Kind() == reflect.String:
		if err := node.Decode(&text); err != nil { // only !!binary differs from its text
			return fmt.Errorf("%q is not text", node.Value)
		}
		into.SetString(text)
	case into.Kind() == reflect.Bool:
		var on bool
		if (&yaml.Node{Kind: yaml.ScalarNode, Value: text}).Decode(&on) != nil || text == "" {
			return fmt.Errorf("%q is neither true nor false", text)
		}
		into.SetBool(on)
	case into.CanInt():
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return fmt.Errorf("%q is not a whole number", text)
		}
		into.SetInt(n)
	default:
		x, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return fmt.Errorf("%q is not a number such as 50 or 0.2", text)
		}
		into.SetFloat(x)
	}
	return nil
}

// lineOf returns the line of a path, or of the nearest section around it that the file mentions.
func (d *decoder) lineOf(path string) int {
	for {
		if line, ok := d.lines[path]; ok || path == "" {
			return line
		}
		path = path[:max(0, strings.LastIndex(path, "."))]
	}
}

// explained reports whether a mistake at path follows from one that has been reported.
func (d *decoder) explained(path string) bool {
	within := func(section string) bool {
		return section == "" || path == section || strings.HasPrefix(path, section+".")
	}
	_, written := d.lines[path]
	return slices.ContainsFunc(d.unread, within) || !written && slices.ContainsFunc(d.misspelt, within)
}

// report adds the mistakes of a validation, each at its line.
func (d *decoder) report(invalid error) {
	wrong, _ := errors.AsType[cell.Mistakes](invalid)
	for _, mistake := range wrong {
		if !d.explained(mistake.Path) {
			d.found.add(d.lineOf(mistake.Path), "%s: %s", mistake.Path, mistake.Problem)
		}
	}
}
