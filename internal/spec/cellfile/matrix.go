package cellfile

import (
	"cmp"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/yamlfile"
)

const (
	matrixKey = "matrix"
	mostCells = 2000
)

// variant is one choice on one axis of a matrix: a piece of spec, and its part of the cell's name.
type variant struct {
	label string
	spec  *yaml.Node
}

// expand returns one cell for each combination of a document's matrix, the last axis varying fastest.
func expand(doc *yaml.Node, name string, found *mistakes) []cell.Cell {
	if foreign(doc, found) {
		return nil
	}
	combinations := [][]variant{nil}
	for _, axis := range axes(yamlfile.Find(doc, matrixKey), found) {
		if len(combinations)*len(axis) > mostCells {
			found.add(axis[0].spec.Line, "matrix: it makes more than %d cells: split it", mostCells)
			return nil
		}
		var longer [][]variant
		for _, combination := range combinations {
			for _, choice := range axis {
				longer = append(longer, append(slices.Clone(combination), choice))
			}
		}
		combinations = longer
	}
	cells := make([]cell.Cell, len(combinations))
	for i, combination := range combinations {
		cells[i] = build(doc, name, combination, found)
	}
	return cells
}

// foreign reports a document of another type or version once, and not key by key.
func foreign(doc *yaml.Node, found *mistakes) bool {
	version, kind := yamlfile.Find(doc, "apiVersion"), yamlfile.Find(doc, "kind")
	switch {
	case version == nil || version.Value == cell.APIVersion:
		return false
	case kind != nil && !strings.EqualFold(kind.Value, cell.Kind):
		found.add(kind.Line, "this is a %q and not a cell: check manifests with `kubectl lab lint -f`, or name them in a cell's spec.workload.manifests", kind.Value)
	default:
		found.add(version.Line, "apiVersion: this kubectl lab reads %s, not %q: correct it, or upgrade", cell.APIVersion, version.Value)
	}
	return true
}

func build(doc *yaml.Node, name string, combination []variant, found *mistakes) cell.Cell {
	c := blank(name)
	d := &decoder{found: found, lines: map[string]int{"": doc.Line}}
	d.decode(doc, reflect.ValueOf(&c).Elem(), "")
	for _, choice := range combination {
		d.decode(choice.spec, reflect.ValueOf(&c.Spec).Elem(), "spec")
	}
	if c.Spec.Server == nil && c.Spec.Workload == nil {
		c.Spec.Server = cell.New(name).Spec.Server
	}
	invalid := c.Validate()
	for _, choice := range combination {
		c.Metadata.Name += "." + choice.label
	}
	d.report(cmp.Or(invalid, c.Validate())) // the name may have grown too long
	return c
}

// axes reads a matrix. An axis is a field's path with a list of values, or any
// name with a mapping from labels to pieces of spec.
func axes(matrix *yaml.Node, found *mistakes) [][]variant {
	if matrix == nil || isNull(matrix) {
		return nil
	}
	if matrix.Kind != yaml.MappingNode {
		found.add(matrix.Line, "matrix: write a mapping here, such as cluster.dataplane: [iptables, nftables]")
		return nil
	}
	(&decoder{found: found}).repeatedKeys(matrix, matrixKey)
	var all [][]variant
	for _, entry := range yamlfile.Entries(matrix) {
		var axis []variant
		switch entry.Value.Kind {
		case yaml.SequenceNode:
			axis = valuesOf(entry, found)
		case yaml.MappingNode:
			(&decoder{found: found}).repeatedKeys(entry.Value, matrixKey)
			for _, named := range yamlfile.Entries(entry.Value) {
				axis = append(axis, variant{slug(named.Key.Value), named.Value})
			}
		}
		if len(entry.Value.Content) == 0 {
			found.add(entry.Key.Line, "matrix: give %q a list of values, or a mapping from labels to settings", entry.Key.Value)
		}
		if len(axis) > 0 {
			all = append(all, axis)
		}
	}
	return all
}

var capital = regexp.MustCompile(`[A-Z]+`)

func valuesOf(entry yamlfile.Entry, found *mistakes) []variant {
	keys := strings.Split(strings.TrimPrefix(entry.Key.Value, "spec."), ".")
	var axis []variant
	for _, value := range entry.Value.Content {
		value = yamlfile.Resolve(value)
		if value.Kind != yaml.ScalarNode {
			found.add(value.Line, "matrix: a list takes single values: for sections, map labels to settings, as in short: {fault: {duration: 2s}}")
			continue
		}
		spec := value
		for _, key := range slices.Backward(keys) {
			name := &yaml.Node{Kind: yaml.ScalarNode, Value: key, Line: value.Line}
			spec = &yaml.Node{Kind: yaml.MappingNode, Line: value.Line, Content: []*yaml.Node{name, spec}}
		}
		// A word such as iptables speaks for itself. A number, a time or a truth needs its key.
		label := value.Value
		if value.ShortTag() != "!!str" || label == "" || label[0] < 'A' {
			label = capital.ReplaceAllString(keys[len(keys)-1], "-$0") + "-" + label
		}
		axis = append(axis, variant{slug(label), spec})
	}
	return axis
}
