package cellfile

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

// Marshal writes a cell as the shortest file that gives it back: defaults are left out.
func Marshal(c cell.Cell) ([]byte, error) {
	defaults := blank("")
	defaults.APIVersion, defaults.Kind = "", ""
	if c.Spec.Server != nil && *c.Spec.Server == cell.DefaultServer() {
		c.Spec.Server = nil
	}
	doc, err := difference(reflect.ValueOf(c), reflect.ValueOf(defaults))
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(doc); err != nil {
		return nil, fmt.Errorf("writing the cell as YAML: %w", err)
	}
	return out.Bytes(), nil
}

// oneLiners are the sections that read best on one line.
var oneLiners = []reflect.Type{
	reflect.TypeFor[cell.Band](), reflect.TypeFor[cell.Edge](), reflect.TypeFor[cell.Probe](),
	reflect.TypeFor[cell.AfterReset](), reflect.TypeFor[cell.Range](), reflect.TypeFor[cell.Count](), reflect.TypeFor[faults.Load](),
}

// difference returns the YAML that turns base into value.
func difference(value, base reflect.Value) (*yaml.Node, error) {
	node := &yaml.Node{}
	switch value.Kind() {
	case reflect.Pointer:
		return difference(value.Elem(), newSection(value.Type().Elem()).Elem())
	case reflect.Slice:
		node.Kind = yaml.SequenceNode
		for i := range value.Len() {
			item, err := difference(value.Index(i), reflect.Zero(value.Type().Elem()))
			if err != nil {
				return nil, err
			}
			node.Content = append(node.Content, item)
		}
	case reflect.Struct:
		node.Kind = yaml.MappingNode
		if slices.Contains(oneLiners, value.Type()) {
			node.Style = yaml.FlowStyle
		}
		for _, f := range fieldsOf(value.Type()) {
			ours, theirs := value.Field(f.index), base.Field(f.index)
			if reflect.DeepEqual(ours.Interface(), theirs.Interface()) && value.Type() != reflect.TypeFor[cell.Band]() && value.Type() != reflect.TypeFor[cell.Range]() {
				continue
			}
			item, err := difference(ours, theirs)
			if err != nil {
				return nil, err
			}
			node.Content = append(node.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: f.key}, item)
		}
	case reflect.String:
		node.SetString(value.String())
		if node.Style == yaml.LiteralStyle {
			node.Style = yaml.DoubleQuotedStyle // a block would lose leading tabs and blank lines
		}
	default:
		return node, node.Encode(value.Interface())
	}
	return node, nil
}
