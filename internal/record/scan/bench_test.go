package scan

import (
	"encoding/json"
	"errors"
	"testing"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// BenchmarkRequestLine is why requests have a decoder of their own, and which library reads the rest.
func BenchmarkRequestLine(b *testing.B) {
	line := []byte(`{"ev":"req","t":2788676.256667,"d":1.456123,"o":"ok","lp":53288,"p":"client-wtmz4","n":"lab-worker2","b":"lab-7d9f6c5b8-m8w5z"}`)
	var fast FastDecoder
	for name, read := range map[string]func(*lines.Request) error{
		"standard": func(r *lines.Request) error { return json.Unmarshal(line, r) },
		"v2":       func(r *lines.Request) error { return jsonv2.Unmarshal(line, r, tolerant) },
		"ours": func(r *lines.Request) error {
			if got, _ := fast.line(line, 0, r); got == nil {
				return errors.New("declined")
			}
			return nil
		},
	} {
		b.Run(name, func(b *testing.B) {
			var request lines.Request
			for b.Loop() {
				request = lines.Request{}
				if err := read(&request); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
