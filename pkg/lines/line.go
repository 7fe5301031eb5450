// Package lines defines the observations of a record and their JSON form.
//
// A line is one JSON object with a kind ("ev") and a stamp ("t"). Every stamp
// and every duration is in milliseconds, and every stamp is a reading of the
// CLOCK_MONOTONIC that the cluster's nodes share. Later releases add kinds and
// fields, so readers skip what they do not know.
package lines

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
)

// Line is one observation: a pointer to one of this package's line types.
type Line interface {
	// Kind is the value of the "ev" key.
	Kind() string
	// Header gives access to the fields that every line has.
	Header() *Head
}

// Head holds the fields that every line has.
type Head struct {
	T float64 `json:"t"`
	// By names the source, which numbers its lines in Seq so that a gap shows.
	// Both are empty on snapshots and on lines that the plugin writes.
	By  string `json:"by,omitempty"`
	Seq uint64 `json:"seq,omitempty"`
}

// Header implements Line.
func (h *Head) Header() *Head { return h }

var types = func() map[string]reflect.Type {
	byKind := map[string]reflect.Type{}
	for _, line := range slices.Concat(clientKinds, serverKinds, apiKinds, nodeKinds, meshKinds, proxyKinds, streamKinds, scalingKinds, routingKinds, hopKinds, labKinds) {
		byKind[line.Kind()] = reflect.TypeOf(line).Elem()
	}
	return byKind
}()

// New returns an empty line of the given kind, or nil if the kind is unknown.
func New(kind string) Line {
	t, known := types[kind]
	if !known {
		return nil
	}
	return reflect.New(t).Interface().(Line)
}

// Marshal returns the line as one JSON object, with no newline.
func Marshal(line Line) ([]byte, error) {
	fields, err := json.Marshal(line)
	if err != nil {
		return nil, fmt.Errorf("encode a %q line: %w", line.Kind(), err)
	}
	return slices.Concat([]byte(`{"ev":"`+line.Kind()+`",`), fields[1:]), nil
}

// Unmarshal decodes one JSON object. A line of an unknown kind gives nil and no error.
func Unmarshal(data []byte) (Line, error) {
	var envelope struct {
		Kind string `json:"ev"`
	}
	if err := json.Unmarshal(data, &envelope); err != nil {
		return nil, err
	}
	line := New(envelope.Kind)
	if line == nil {
		return nil, nil
	}
	if err := json.Unmarshal(data, line); err != nil {
		return nil, fmt.Errorf("decode a %q line: %w", envelope.Kind, err)
	}
	return line, nil
}
