package scan

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// Whatever the fast decoder accepts, the general one must accept with the same values.
// internal/cli/judgecmd fuzzes whole records.
func FuzzFastDecoder(f *testing.F) {
	paths, _ := filepath.Glob("../testdata/re*.json*")
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		for line := range bytes.Lines(data) {
			if bytes.HasPrefix(line, []byte(`{"ev":"req"`)) || bytes.HasPrefix(line, []byte(`{"ev":"conn"`)) {
				f.Add(line)
			}
		}
	}
	for _, field := range []string{
		`"d":0.1234567890123456789`, `"d":9007199.254740993`, `"d":9007199.254740995`, `"d":01`, `"d":1.`, `"d":1e3`, `"d":-1`, `"lp":null`, `"lp":1,"lp":null`, `"lp":1.0`,
		`"lp":12345678901234567890`, `"e":"a\\"`, `"e":"a\"b"`, `"e":"\ud800é` + "\xff\"", `"u":true`, `"u":false`, `"x":[]`, ` "ev" : "conn" `, `"node":1`,
	} {
		f.Add([]byte(`{"ev":"req","t":1,"o":"ok","p":"c","n":"w",` + field + `}`))
		f.Add([]byte(`{"ev":"call","t":1,"from":"10.0.0.1:1","more":2,"age":0.5,` + field + `}`))
		f.Add([]byte(`{"ev":"hangup","t":1,"callee":true,` + field + `}`))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if len(data) == 0 || data[0] != '{' {
			return
		}
		got, end := new(FastDecoder).line(data, 0, &lines.Request{})
		if got == nil {
			return
		}
		fields, err := SplitLine(data[:end])
		if err != nil {
			t.Fatalf("only the fast decoder accepts this: %v", err)
		}
		want, err := fields.Decode(data[:end])
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("fast: %+v\ngeneral: %+v, %v", got, want, err)
		}
	})
}
