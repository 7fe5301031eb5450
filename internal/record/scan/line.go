package scan

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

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

// Fields is a line whose kind is known and whose other fields are still encoded.
type Fields struct {
	Kind   string
	Values Members
}

// SplitLine reads the kind of a line.
func SplitLine(line []byte) (Fields, error) {
	var fields Fields
	if err := Decode(line, &fields.Values); err != nil {
		return fields, err
	}
	if fields.Values["ev"].Kind() != '"' {
		if fields.Values["format"] != nil {
			return fields, errors.New("a second record begins here: keep each record in a file of its own")
		}
		return fields, errors.New(`a line needs a string "ev" that gives its kind`)
	}
	err := Decode(fields.Values["ev"], &fields.Kind)
	return fields, err
}

// Decode returns the typed line, or nil for an unknown kind.
func (f Fields) Decode(line []byte) (lines.Line, error) {
	typed := lines.New(f.Kind)
	if typed == nil {
		return nil, nil
	}
	err := f.Check()
	if err == nil {
		err = Decode(line, typed)
	}
	if err != nil {
		return nil, fmt.Errorf("a %q line: %w", f.Kind, err)
	}
	return typed, nil
}

// Check requires the fields that a verdict rests on.
func (f Fields) Check() error {
	if f.Values["t"].Kind() != '0' {
		return errors.New(`"t" must be a number`)
	}
	return f.Values.require(judgedFields[f.Kind].required...)
}

// IsJudged reports whether a verdict rests on the line's kind.
func (f Fields) IsJudged() bool {
	_, judged := judgedFields[f.Kind]
	return judged
}

// Judged returns the line with only the fields that a verdict rests on.
func (f Fields) Judged() []byte {
	judged, needed := judgedFields[f.Kind], maps.Clone(f.Values)
	maps.DeleteFunc(needed, func(key string, _ jsontext.Value) bool {
		return key != "t" && !slices.Contains(judged.required, key) && !slices.Contains(judged.optional, key)
	})
	return needed.Encode()
}
