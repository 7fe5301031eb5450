// Package yamlfile finds YAML files and walks their nodes, which keep their line numbers.
package yamlfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	kubeyaml "sigs.k8s.io/yaml"
)

// File is a file's name and content.
type File struct {
	Name string
	Data []byte
}

// Read reads a file, or the .yaml, .yml and .json files under a folder, in the
// order of their names. Hidden files and folders are passed over.
func Read(path string) ([]File, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		data, err := os.ReadFile(path)
		return []File{{path, data}}, err
	}
	var files []File
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		hidden := name != "." && strings.HasPrefix(filepath.Base(name), ".")
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", path, err)
		case entry.IsDir() && hidden:
			return fs.SkipDir
		case entry.IsDir() || hidden || !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
			return nil
		}
		name = filepath.Join(path, name)
		data, err := os.ReadFile(name)
		files = append(files, File{name, data})
		return err
	})
	return files, err
}

var syntaxError = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

// SyntaxError rewords an error of the YAML parser as "file:line: problem".
func SyntaxError(file string, err error) error {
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
// "<<" and does not override. For any other node it returns none.
func Entries(mapping *yaml.Node) []Entry {
	var entries []Entry
	taken := map[string]bool{}
	// Visiting each node once ends cycles, and the blow-up of aliases to aliases.
	visited := map[*yaml.Node]bool{}
	var visit func(node *yaml.Node)
	visit = func(node *yaml.Node) {
		node = Resolve(node)
		if node.Kind != yaml.MappingNode || visited[node] {
			return
		}
		visited[node] = true
		var merged []*yaml.Node
		for pair := range slices.Chunk(node.Content, 2) {
			key, value := Resolve(pair[0]), Resolve(pair[1])
			switch {
			case key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
				merged = append(merged, value.Content...)
			case key.ShortTag() == "!!merge":
				merged = append(merged, value)
			case !taken[key.Value]:
				taken[key.Value] = true
				entries = append(entries, Entry{key, value})
			}
		}
		for _, other := range merged {
			visit(other)
		}
	}
	visit(mapping)
	return entries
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

// JSON converts a node as kubectl converts a manifest, by the rules of YAML 1.1.
func JSON(node *yaml.Node) ([]byte, error) {
	budget := mostNodes
	standalone, err := inline(node, &budget, 0)
	if err != nil {
		return nil, err
	}
	text, err := yaml.Marshal(standalone)
	if err != nil {
		return nil, err
	}
	return kubeyaml.YAMLToJSON(text)
}

// The limits within which aliases are expanded. An object in etcd is far smaller.
const (
	mostNodes = 500_000
	mostDepth = 200
)

// inline copies a node with its aliases expanded, since their anchors may lie outside it.
func inline(node *yaml.Node, budget *int, depth int) (*yaml.Node, error) {
	if *budget--; *budget < 0 || depth > mostDepth {
		return nil, errors.New("the object is too large, or contains itself through an alias")
	}
	node = Resolve(node)
	copied := &yaml.Node{Kind: node.Kind, Style: node.Style, Tag: node.Tag, Value: node.Value}
	children := node.Content
	if node.Kind == yaml.MappingNode {
		children = nil
		for _, entry := range Entries(node) {
			children = append(children, entry.Key, entry.Value)
		}
	}
	if node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
		copied.Style = yaml.DoubleQuotedStyle
	}
	for _, child := range children {
		child, err := inline(child, budget, depth+1)
		if err != nil {
			return nil, err
		}
		copied.Content = append(copied.Content, child)
	}
	return copied, nil
}
