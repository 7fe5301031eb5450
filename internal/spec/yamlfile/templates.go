package yamlfile

import (
	"bytes"
	"sort"

	"go.yaml.in/yaml/v3"
)

// Templates are the "# Source:" comments of a file, by which Helm names the template of each document.
type Templates []template

type template struct {
	line int
	name string
}

// TemplatesIn finds those comments.
func TemplatesIn(data []byte) (all Templates) {
	number := 0
	for line := range bytes.Lines(data) {
		number++
		if name, ok := bytes.CutPrefix(line, []byte("# Source: ")); ok {
			all = append(all, template{number, string(bytes.TrimSpace(name))})
		}
	}
	return all
}

// Of returns the template that a node came from, or "".
func (all Templates) Of(node *yaml.Node) string {
	if after := sort.Search(len(all), func(i int) bool { return all[i].line > node.Line }); after > 0 {
		return all[after-1].name
	}
	return ""
}
