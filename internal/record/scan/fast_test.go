package scan

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// The fast decoder skips a key that it does not know, so each new field needs a case in it.
func TestTheFastDecoderKeepsEveryField(t *testing.T) {
	for _, want := range []lines.Line{&lines.Request{}, &lines.Connection{}, &lines.Call{}, &lines.Hangup{}} {
		line := reflect.ValueOf(want).Elem()
		for i, field := range reflect.VisibleFields(line.Type()) {
			switch value := line.FieldByIndex(field.Index); {
			case field.Anonymous:
			case value.Kind() == reflect.String:
				value.SetString(field.Name)
			case value.Kind() == reflect.Bool:
				value.SetBool(true)
			case value.CanInt(), value.CanUint(), value.CanFloat():
				value.Set(reflect.ValueOf(i + 1).Convert(field.Type))
			default:
				t.Fatalf("%s is no scalar, so every line that has it would take the slow path", field.Name)
			}
		}
		text, err := lines.Marshal(want)
		if err != nil {
			t.Fatal(err)
		}
		if got := new(FastDecoder).Line(bytes.TrimSpace(text), &lines.Request{}); !reflect.DeepEqual(got, want) {
			t.Errorf("FastDecoder.line lacks a case for a key of %s: it gives %+v", text, got)
		}
	}
}
