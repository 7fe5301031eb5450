package cellfile

import (
	"encoding/json"
	"reflect"
	"slices"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

// schema is the part of JSON Schema draft 7 that cells need.
type schema struct {
	Dialect     string             `json:"$schema,omitempty"`
	Title       string             `json:"title,omitempty"`
	Description string             `json:"description,omitempty"`
	Ref         string             `json:"$ref,omitempty"`
	AnyOf       []*schema          `json:"anyOf,omitempty"`
	Type        any                `json:"type,omitempty"` // a name, or a list of them
	Enum        []string           `json:"enum,omitempty"`
	Pattern     string             `json:"pattern,omitempty"`
	Default     any                `json:"default,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
	Others      any                `json:"additionalProperties,omitempty"` // false, or a schema
	Definitions map[string]*schema `json:"definitions,omitempty"`
}

const durationPattern = `^[-+]?(0|(([0-9]+\.?[0-9]*|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$`

// defined are the sections that can stand in several places, or within themselves.
var defined = []reflect.Type{reflect.TypeFor[cell.Prediction](), reflect.TypeFor[cell.Rule](), reflect.TypeFor[cell.Spec]()}

// Schema returns the JSON Schema of a cell file, for editors. It checks keys and
// types. Nothing is required, since a matrix may supply any part of the spec.
func Schema() ([]byte, error) {
	definitions := map[string]*schema{}
	for _, t := range defined {
		value := reflect.Zero(t)
		if t == reflect.TypeFor[cell.Spec]() {
			value = reflect.ValueOf(blank("").Spec)
		}
		definitions[t.Name()] = sectionSchema(value)
	}
	root := sectionSchema(reflect.ValueOf(blank("")))
	root.Dialect, root.Title, root.Definitions = "http://json-schema.org/draft-07/schema#", "kubectl lab cell", definitions
	root.Properties[matrixKey] = &schema{
		Description: "Axes whose every combination makes a cell. An axis is a field's path with a list of values, or any name with a mapping from labels to pieces of spec.",
		Type:        "object",
		Others: &schema{AnyOf: []*schema{
			{Type: "array", Items: &schema{Type: []string{"string", "number", "boolean"}}},
			{Type: "object", Others: reference("Spec")},
		}},
	}
	text, err := json.MarshalIndent(root, "", "  ")
	return append(text, '\n'), err
}

func reference(name string) *schema {
	return &schema{AnyOf: []*schema{{Ref: "#/definitions/" + name}}} // draft 7 ignores a description beside $ref
}

func sectionSchema(defaults reflect.Value) *schema {
	s := &schema{Type: []string{"object", "null"}, Properties: map[string]*schema{}, Others: false}
	for _, f := range fieldsOf(defaults.Type()) {
		name := defaults.Type().String() + "." + f.key
		property := valueSchema(defaults.Field(f.index))
		property.Description, property.Enum = descriptions[name], choices(name)
		if name == "cell.Workload.port" || name == "cell.Rule.port" {
			property.Type = []string{"string", "integer"}
		}
		s.Properties[f.key] = property
	}
	return s
}

func valueSchema(value reflect.Value) *schema {
	t := value.Type()
	section := sectionOf(t)
	switch {
	case slices.Contains(defined, section):
		return reference(section.Name())
	case t.Kind() == reflect.Pointer:
		return sectionSchema(newSection(section).Elem())
	case section != nil:
		return sectionSchema(value)
	case t.Kind() == reflect.Slice:
		item := valueSchema(reflect.Zero(t.Elem()))
		if item.Type == "string" {
			item.Type = []string{"string", "integer"} // such as the status 204
		}
		return &schema{Type: "array", Items: item}
	}
	s := &schema{Type: "number"}
	switch {
	case t == reflect.TypeFor[faults.Millicores]():
		s.Type, s.Pattern = []string{"string", "number"}, `^[0-9.]+m?$`
	case t == reflect.TypeFor[faults.Mebibytes]():
		s.Type, s.Pattern = "string", `^[0-9.]+[MG]i$`
	case hasUnit(t):
		s.Type, s.Pattern = "string", durationPattern
	case t.Kind() == reflect.String:
		s.Type = "string"
	case t.Kind() == reflect.Bool:
		s.Type = "boolean"
	case value.CanInt():
		s.Type = "integer"
	}
	if !value.IsZero() {
		s.Default = value.Interface()
	}
	return s
}

func choices(field string) []string {
	switch field {
	case "cell.Cell.apiVersion":
		return []string{cell.APIVersion}
	case "cell.Cell.kind":
		return []string{cell.Kind}
	case "cell.Cluster.dataplane":
		return cell.Dataplanes
	case "cell.Cluster.mesh":
		return cell.Meshes
	case "cell.Server.controller":
		return cell.Controllers
	case "cell.Clients.protocol":
		return texts(cell.Protocols)
	case "cell.Prediction.kind":
		return texts(cell.PredictionKinds)
	case "cell.Prediction.from", "cell.Edge.from":
		return texts(cell.Refs)
	case "faults.Spec.kind":
		var names []string
		for _, kind := range faults.Kinds() {
			names = append(names, kind.Name)
		}
		return names
	}
	return nil
}

func texts[T ~string](values []T) []string {
	all := make([]string, len(values))
	for i, value := range values {
		all[i] = string(value)
	}
	return all
}
