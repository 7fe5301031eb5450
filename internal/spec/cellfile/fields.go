package cellfile

import (
	"encoding"
	"reflect"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

// field is one key of a mapping. The keys are the JSON names of the cell's Go types.
type field struct {
	key   string
	index int
	typ   reflect.Type
}

func fieldsOf(t reflect.Type) []field {
	var fields []field
	for f := range t.Fields() {
		if key, _, _ := strings.Cut(f.Tag.Get("json"), ","); key != "" && key != "-" {
			fields = append(fields, field{key, f.Index[0], f.Type})
		}
	}
	return fields
}

// hasUnit reports whether t is one of the types that are written like "2s" or "250m".
func hasUnit(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// sectionOf returns the struct type that a field holds or points to, or nil.
func sectionOf(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	return t
}

// newSection returns a pointer to an optional section as it is when a file mentions it and sets nothing.
func newSection(t reflect.Type) reflect.Value {
	section := reflect.New(t)
	switch s := section.Interface().(type) {
	case *cell.Server:
		*s = cell.DefaultServer()
	case *cell.Redis:
		*s = cell.DefaultRedis()
	case *cell.SessionCheck:
		*s = cell.DefaultSessionCheck()
	case *cell.Probe:
		*s = cell.Probe{Period: cell.Second, Threshold: 60, Timeout: cell.Second} // the startup probe
	}
	return section
}

// blank is what a file starts from. The server comes in later, unless the file names a workload.
func blank(name string) cell.Cell {
	c := cell.New(name)
	c.Spec.Server = nil
	return c
}
