package record

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// tolerant accepts what JavaScript's parser does. Keys still match by exact case.
var tolerant = jsonv2.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// bounded is tolerant, but refuses a number past maxNumber.
var bounded = jsonv2.JoinOptions(tolerant, jsonv2.WithUnmarshalers(jsonv2.UnmarshalFromFunc(func(in *jsontext.Decoder, number *float64) error {
	if in.PeekKind() != '0' {
		return errors.ErrUnsupported // leaves it to the default
	}
	text, err := in.ReadValue()
	if err != nil {
		return err
	}
	// The syntax is sound, and an overflow gives an infinity.
	if *number, _ = strconv.ParseFloat(string(text), 64); math.Abs(*number) > maxNumber {
		return errHugeNumber
	}
	return nil
})))

var errHugeNumber = fmt.Errorf("the number is larger than the limit of %g", maxNumber)

// offsetError is a fault at a byte offset within one JSON value.
type offsetError struct {
	offset int
	cause  string
}

func (e *offsetError) Error() string { return e.cause }

// decode unmarshals one JSON value, with errors in a reader's terms.
func decode(data []byte, into any) error {
	err := jsonv2.Unmarshal(data, into, bounded)
	// A tool that rewrites JSON may spell 8080 as 8080.0, which is the same number.
	if semantic, ok := errors.AsType[*jsonv2.SemanticError](err); ok && semantic.JSONKind == '0' && errors.Is(err, strconv.ErrSyntax) {
		if plain := jsontext.Value(bytes.Clone(data)); plain.Format(tolerant, jsontext.CanonicalizeRawFloats(true)) == nil {
			err = jsonv2.Unmarshal(plain, into, bounded)
		}
	}
	return reword(err)
}

// anyValue is what to decode into when only the syntax matters.
type anyValue = jsontext.Value

func reword(err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return &offsetError{int(syntax.ByteOffset), fmt.Sprintf("bad JSON: %.200s", syntax.Err.Error())}
	}
	semantic, ok := errors.AsType[*jsonv2.SemanticError](err)
	if !ok {
		return err
	}
	subject := "the value"
	if path := strings.TrimPrefix(string(semantic.JSONPointer), "/"); path != "" {
		subject = fmt.Sprintf("%.200q", strings.ReplaceAll(path, "/", "."))
	}
	if semantic.Err != nil && semantic.JSONKind != '0' || errors.Is(err, errHugeNumber) {
		return &offsetError{int(semantic.ByteOffset), fmt.Sprintf("%s: %.200s", subject, semantic.Err.Error())}
	}
	return &offsetError{int(semantic.ByteOffset), fmt.Sprintf("%s must be %s", subject, describeType(semantic.GoType))}
}

func describeType(t reflect.Type) string {
	switch {
	case t == nil:
		return "of another type"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case t.Kind() == reflect.String:
		return "a string"
	case t.Kind() == reflect.Slice, t.Kind() == reflect.Array:
		return "a list"
	case t.Kind() == reflect.Struct, t.Kind() == reflect.Map:
		return "an object"
	case t.Kind() == reflect.Float64:
		return "a finite number"
	}
	return "a whole number in range"
}

// members are the keys of an object, with their values still encoded.
type members map[string]jsontext.Value

// encode joins the members again. Their values came through the decoder, so it cannot fail.
func (m members) encode() []byte {
	text, _ := jsonv2.Marshal(m, tolerant, jsonv2.Deterministic(true))
	return text
}

func (m members) require(keys ...string) error {
	for _, key := range keys {
		if _, present := m[key]; !present {
			return fmt.Errorf("the key %q is missing", key)
		}
	}
	return nil
}

// decodeWith is decode for an object that must have some keys.
func decodeWith(data []byte, into any, required ...string) error {
	var values members
	if err := decode(data, &values); err != nil {
		return err
	}
	if err := values.require(required...); err != nil {
		return err
	}
	return decode(data, into)
}

// judgedFields lists, for each kind that a verdict rests on, the fields that it reads.
// Taking a required one as zero would change the verdict silently.
var judgedFields = map[string]struct{ required, optional []string }{
	"req":          {[]string{"o", "p", "n"}, []string{"d", "b", "lp"}},
	"sock":         {[]string{"what", "p"}, []string{"lp", "la"}},
	"pod":          {[]string{"name"}, []string{"type", "del", "ready", "labels"}},
	"slice":        {[]string{"eps"}, []string{"svc"}},
	"ztunnel-pod":  {nil, []string{"del"}},
	"rules":        {[]string{"node", "b"}, []string{"prev"}},
	"eds":          {[]string{"node", "b"}, []string{"prev"}},
	"pool":         {[]string{"node", "b", "svc"}, []string{"prev"}},
	"load":         {[]string{"step"}, nil},
	"keys":         {[]string{"total", "lost"}, nil},
	"lds":          {[]string{"pod", "mod"}, []string{"prev"}},
	"rec":          {[]string{"at"}, []string{"p", "m", "to", "on"}},
	"stopping":     {nil, []string{"p"}},
	"stall":        {nil, []string{"p", "phase", "held"}},
	"kernel.state": {nil, []string{"src", "dst", "old", "new"}},
}

// lineFields is a line whose kind is known and whose other fields are still encoded.
type lineFields struct {
	kind   string
	values members
}

func splitLine(line []byte) (lineFields, error) {
	var fields lineFields
	if err := decode(line, &fields.values); err != nil {
		return fields, err
	}
	if fields.values["ev"].Kind() != '"' {
		if fields.values["format"] != nil {
			return fields, errors.New("a second record begins here: keep each record in a file of its own")
		}
		return fields, errors.New(`a line needs a string "ev" that gives its kind`)
	}
	err := decode(fields.values["ev"], &fields.kind)
	return fields, err
}

// decode returns the typed line, or nil for an unknown kind.
func (f lineFields) decode(line []byte) (lines.Line, error) {
	typed := lines.New(f.kind)
	if typed == nil {
		return nil, nil
	}
	err := f.check()
	if err == nil {
		err = decode(line, typed)
	}
	if err != nil {
		return nil, fmt.Errorf("a %q line: %w", f.kind, err)
	}
	return typed, nil
}

func (f lineFields) check() error {
	if f.values["t"].Kind() != '0' {
		return errors.New(`"t" must be a number`)
	}
	return f.values.require(judgedFields[f.kind].required...)
}
