package scan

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

// Decode unmarshals one JSON value, with errors in a reader's terms.
func Decode(data []byte, into any) error {
	err := jsonv2.Unmarshal(data, into, bounded)
	// A tool that rewrites JSON may spell 8080 as 8080.0, which is the same number.
	if semantic, ok := errors.AsType[*jsonv2.SemanticError](err); ok && semantic.JSONKind == '0' && errors.Is(err, strconv.ErrSyntax) {
		if plain := jsontext.Value(bytes.Clone(data)); plain.Format(tolerant, jsontext.CanonicalizeRawFloats(true)) == nil {
			err = jsonv2.Unmarshal(plain, into, bounded)
		}
	}
	return reword(err)
}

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
	return &offsetError{int(semantic.ByteOffset), fmt.Sprintf("%s must be %s", subject, DescribeType(semantic.GoType))}
}

// DescribeType words what a value must be to fit a type.
func DescribeType(t reflect.Type) string {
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

// UnknownKey returns a key of the data for which into has no field, if there is one.
func UnknownKey(data []byte, into any) (key string, found bool) {
	unknown, found := errors.AsType[*jsonv2.SemanticError](jsonv2.Unmarshal(data, into, tolerant, jsonv2.RejectUnknownMembers(true)))
	if !found {
		return "", false
	}
	return unknown.JSONPointer.LastToken(), true
}

// Members are the keys of an object, with their values still encoded.
type Members map[string]jsontext.Value

// Encode joins the members again. Their values came through the decoder, so it cannot fail.
func (m Members) Encode() []byte {
	text, _ := jsonv2.Marshal(m, tolerant, jsonv2.Deterministic(true))
	return text
}

func (m Members) require(keys ...string) error {
	for _, key := range keys {
		if _, present := m[key]; !present {
			return fmt.Errorf("the key %q is missing", key)
		}
	}
	return nil
}

// DecodeWith is decode for an object that must have some keys.
func DecodeWith(data []byte, into any, required ...string) error {
	var values Members
	if err := Decode(data, &values); err != nil {
		return err
	}
	if err := values.require(required...); err != nil {
		return err
	}
	return Decode(data, into)
}
