// Package yamlfile finds and reads YAML files within limits, and walks their nodes, which keep their line numbers.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	kubeyaml "sigs.k8s.io/yaml"
)

// Documents returns the root of each document that is not empty, up to the first one that cannot be read.
// Whoever walks the roots may follow their aliases freely: those have no cycle, and add little.
func Documents(file string, data []byte) (roots []*yaml.Node, _ error) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	aliases := expansion{anchored: map[*yaml.Node]size{}}
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return roots, reworded(file, err)
		}
		root := document.Content[0]
		if _, err := aliases.measure(root); err != nil {
			return roots, fmt.Errorf("%s:%w", file, err)
		}
		if root.ShortTag() != "!!null" { // Helm prints only a comment for a template that is switched off
			roots = append(roots, root)
		}
	}
}

// ErrTooLarge marks input that is past a limit, as it is or with its aliases written out.
var ErrTooLarge = errors.New("too large")

// mostAliased is how many values a file's aliases may stand for. An object in etcd is far smaller.
const mostAliased = 500_000

type size struct{ values, bytes int }

// expansion counts what a file's aliases add to it, without writing them out.
type expansion struct {
	anchored map[*yaml.Node]size
	added    size
}

// measure returns the size of a node with its aliases written out. An error begins with its line.
func (e *expansion) measure(node *yaml.Node) (size, error) {
	if node.Kind == yaml.AliasNode {
		whole, finished := e.anchored[node.Alias]
		e.added = size{e.added.values + whole.values, e.added.bytes + whole.bytes}
		switch {
		case !finished:
			return whole, fmt.Errorf("%d: the document is %w: it contains itself through an alias", node.Line, ErrTooLarge)
		case e.added.values > mostAliased || e.added.bytes > MostBytes:
			return whole, fmt.Errorf("%d: the file is %w: its aliases stand for over %d values or %d MiB: split it", node.Line, ErrTooLarge, mostAliased, MostBytes>>20)
		}
		return whole, nil
	}
	whole := size{1, len(node.Value)}
	for _, child := range node.Content {
		part, err := e.measure(child)
		if err != nil {
			return whole, err
		}
		whole = size{whole.values + part.values, whole.bytes + part.bytes}
	}
	if node.Anchor != "" {
		e.anchored[node] = whole
	}
	return whole, nil
}

var syntaxError = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

// reworded gives an error of the YAML parser as "file:line: problem".
func reworded(file string, err error) error {
	text := err.Error()
	if match := syntaxError.FindStringSubmatch(text); match != nil {
		text = text[len(match[0]):]
		if match[1] != "" {
			file += ":" + match[1]
		}
	}
	if strings.Contains(text, "cannot start any token") {
		text += " (such as a tab, a backquote or @)"
	}
	return fmt.Errorf("%s: not valid YAML: %s", file, text)
}

// Resolve returns the node that an alias stands for, or any other node itself.
func Resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// Entry is one key of a mapping, with its value.
type Entry struct{ Key, Value *yaml.Node }

// Entries returns a mapping's entries, followed by those that it merges in with
// "<<" and does not override. Of a key that is written twice the last counts, as it
// does for kubectl. For any other node it returns none.
func Entries(mapping *yaml.Node) []Entry {
	var entries []Entry
	at := map[string]int{}
	visited := map[*yaml.Node]bool{}
	var visit func(node *yaml.Node)
	visit = func(node *yaml.Node) {
		node = Resolve(node)
		if node.Kind != yaml.MappingNode || visited[node] {
			return
		}
		visited[node] = true
		var merged []*yaml.Node
		own := len(entries)
		for pair := range slices.Chunk(node.Content, 2) {
			key, value := Resolve(pair[0]), Resolve(pair[1])
			switch i, taken := at[key.Value]; {
			case key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
				merged = append(merged, value.Content...)
			case key.ShortTag() == "!!merge":
				merged = append(merged, value)
			case !taken:
				at[key.Value] = len(entries)
				entries = append(entries, Entry{key, value})
			case i >= own:
				entries[i] = Entry{key, value}
			}
		}
		for _, other := range merged {
			visit(other)
		}
	}
	visit(mapping)
	return entries
}

// Repeats returns each key of a mapping that it has already had, as the earlier entry and the later.
func Repeats(mapping *yaml.Node) (repeats [][2]Entry) {
	if mapping.Kind != yaml.MappingNode {
		return nil
	}
	seen := map[string]Entry{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		entry := Entry{Resolve(pair[0]), Resolve(pair[1])}
		if earlier, again := seen[entry.Key.Value]; again && entry.Key.ShortTag() != "!!merge" {
			repeats = append(repeats, [2]Entry{earlier, entry})
		}
		seen[entry.Key.Value] = entry
	}
	return repeats
}

// Text returns the scalar that Find leads to, or "".
func Text(node *yaml.Node, keys ...string) string {
	if value := Find(node, keys...); value != nil {
		return value.Value
	}
	return ""
}

// Find follows keys down through mappings, and returns nil if one is not there.
func Find(node *yaml.Node, keys ...string) *yaml.Node {
	for _, key := range keys {
		entries := Entries(node)
		i := slices.IndexFunc(entries, func(e Entry) bool { return e.Key.Value == key })
		if i < 0 {
			return nil
		}
		node = entries[i].Value
	}
	return node
}

// JSON converts a node of Documents as kubectl converts a manifest, by the rules of YAML 1.1.
// The values in blank become null.
func JSON(node *yaml.Node, blank ...*yaml.Node) ([]byte, error) {
	standalone, err := inline(node, blank, 0)
	if err != nil {
		return nil, err
	}
	text, err := yaml.Marshal(standalone)
	if err != nil {
		return nil, err
	}
	return kubeyaml.YAMLToJSON(text)
}

// mostDepth keeps the indentation of what JSON writes on its way from growing with the square of the input.
const mostDepth = 200

// inline copies a node with its aliases expanded, since their anchors may lie outside it.
func inline(node *yaml.Node, blank []*yaml.Node, depth int) (*yaml.Node, error) {
	if depth > mostDepth {
		return nil, fmt.Errorf("the object is %w: it is nested more than %d deep", ErrTooLarge, mostDepth)
	}
	node = Resolve(node)
	if slices.Contains(blank, node) {
		return &yaml.Node{Kind: yaml.ScalarNode, Value: "null"}, nil
	}
	copied := &yaml.Node{Kind: node.Kind, Style: node.Style, Tag: node.Tag, Value: node.Value}
	children := node.Content
	if node.Kind == yaml.MappingNode {
		children = nil
		for _, entry := range Entries(node) {
			if entry.Key.Kind != yaml.ScalarNode {
				return nil, fmt.Errorf("the key at line %d is a list or a mapping, and must be text", entry.Key.Line)
			}
			children = append(children, entry.Key, entry.Value)
		}
	}
	if node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
		copied.Style = yaml.DoubleQuotedStyle
	}
	for _, child := range children {
		child, err := inline(child, blank, depth+1)
		if err != nil {
			return nil, err
		}
		copied.Content = append(copied.Content, child)
	}
	return copied, nil
}
