package record_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/record/recordtest"
	sample "github.com/kubectl-lab/kubectl-lab/internal/record/sampletest"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// The kept samples.
const (
	ours       = "record-1.jsonl"
	reference1 = "reference-1.json"
	reference2 = "reference-2.json"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func kept(name string) []byte { return must(os.ReadFile("testdata/" + name)) }

func gzipped(data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	must(w.Write(data))
	must(0, w.Close())
	return out.Bytes()
}

func zstded(data []byte) []byte { return must(zstd.NewWriter(nil)).EncodeAll(data, nil) }

func utf16(order unicode.Endianness, mark unicode.BOMPolicy) func([]byte) []byte {
	return func(data []byte) []byte { return must(unicode.UTF16(order, mark).NewEncoder().Bytes(data)) }
}

var powerShell = utf16(unicode.LittleEndian, unicode.UseBOM)

func crlf(data []byte) []byte { return bytes.ReplaceAll(data, []byte("\n"), []byte("\r\n")) }

// eachValue rewrites the top-level values of a file.
func eachValue(data []byte, rewrite func(json.RawMessage) []byte) (out []byte) {
	for decoder := json.NewDecoder(bytes.NewReader(data)); decoder.More(); {
		var value json.RawMessage
		must(0, decoder.Decode(&value))
		out = append(append(out, rewrite(value)...), '\n')
	}
	return out
}

func indented(data []byte) []byte {
	return eachValue(data, func(value json.RawMessage) []byte { return must(json.MarshalIndent(value, "", "\t")) })
}

// reordered puts the sorted keys of every object in another order.
func reordered(data []byte, order func(keys []string)) []byte {
	var rewrite func(json.RawMessage) []byte
	rewrite = func(value json.RawMessage) []byte {
		var parts [][]byte
		switch value[0] {
		case '[':
			var items []json.RawMessage
			must(0, json.Unmarshal(value, &items))
			for _, item := range items {
				parts = append(parts, rewrite(item))
			}
			return fmt.Appendf(nil, "[%s]", bytes.Join(parts, []byte(",")))
		case '{':
			var members map[string]json.RawMessage
			must(0, json.Unmarshal(value, &members))
			keys := slices.Sorted(maps.Keys(members))
			order(keys)
			for _, key := range keys {
				parts = append(parts, fmt.Appendf(nil, "%q:%s", key, rewrite(members[key])))
			}
			return fmt.Appendf(nil, "{%s}", bytes.Join(parts, []byte(",")))
		}
		return value
	}
	return eachValue(data, rewrite)
}

func replacing(old, with string) func([]byte) []byte {
	return func(data []byte) []byte { return bytes.ReplaceAll(data, []byte(old), []byte(with)) }
}

var shapes = map[string]func([]byte) []byte{
	"gzip":                  gzipped,
	"gzip in two members":   func(d []byte) []byte { return append(gzipped(d[:1000]), gzipped(d[1000:])...) },
	"zstd":                  zstded,
	"pzstd":                 func(d []byte) []byte { return append([]byte("\x50\x2a\x4d\x18\x04\x00\x00\x00size"), zstded(d)...) },
	"a byte-order mark":     func(d []byte) []byte { return append([]byte("\ufeff"), d...) },
	"CRLF":                  crlf,
	"a PowerShell redirect": func(d []byte) []byte { return powerShell(crlf(d)) },
	"UTF-16, then gzip":     func(d []byte) []byte { return gzipped(powerShell(d)) },
	"UTF-16BE":              utf16(unicode.BigEndian, unicode.UseBOM),
	"pretty-printed":        indented,
	"sorted keys":           func(d []byte) []byte { return reordered(d, func([]string) {}) },
	"runs before the cell":  func(d []byte) []byte { return reordered(d, slices.Reverse) },
	"blank lines":           func(d []byte) []byte { return append([]byte("\n \n"), replacing("\n", "\n\n")(d)...) },
	"no last newline":       bytes.TrimSpace,
	"escaped slashes":       replacing("/", `\/`),
	"an escaped kind":       replacing(`"req"`, `"r\u0065q"`),
	"whole numbers with a point": func(d []byte) []byte {
		return regexp.MustCompile(`(":\d+)([,}])`).ReplaceAll(d, []byte("$1.0$2"))
	},
	"an exponent":             replacing(`"d":1.5,`, `"d":15E-1,`),
	"keys of a later release": replacing(`{"ev":"req",`, `{"ev":"req","later":{"ev":"req","t":1,"o":"x","p":"p","n":"n"},`),
}

func sameRecord(want, got recordtest.Record) string {
	want.Stored, got.Stored = nil, nil
	return cmp.Diff(want, got)
}

func TestARecordIsTheSameInEveryShape(t *testing.T) {
	for _, file := range []string{ours, reference1, reference2} {
		want := recordtest.Decode(t, kept(file))
		for name, reshape := range shapes {
			got, err := recordtest.Read(iotest.OneByteReader(bytes.NewReader(reshape(kept(file)))))
			if err != nil {
				t.Errorf("%s as %s: %v", file, name, err)
			} else if diff := sameRecord(want, got); diff != "" || got.Stored == nil {
				t.Errorf("%s as %s, with the verdict %.20s:\n%s", file, name, got.Stored, diff)
			}
		}
	}
}

func TestKeysMayComeInAnyOrder(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		data := kept(rapid.SampledFrom([]string{ours, reference1, reference2}).Draw(r, "file"))
		got, err := recordtest.Read(bytes.NewReader(reordered(data, func(keys []string) { copy(keys, rapid.Permutation(keys).Draw(r, "keys")) })))
		if err != nil {
			r.Fatal(err)
		}
		if diff := sameRecord(recordtest.Decode(t, data), got); diff != "" {
			r.Fatal(diff)
		}
	})
}

func TestTheKeptSamplesLoadIntoOneModel(t *testing.T) {
	for file, format := range map[string]string{ours: record.Format, reference1: record.ReferenceFormat1, reference2: record.ReferenceFormat2} {
		read := recordtest.Decode(t, kept(file))
		h, last := read.Header, read.Runs[len(read.Runs)-1]
		got := fmt.Sprintln(h.Format, h.At.Year(), h.Cluster.Kubernetes, h.Cluster.MinSyncPeriod, h.Cluster.Nodes[0].Kernel, h.Subject.Service,
			h.Subject.Grace, h.Cell.Spec.Server.Shutdown.Drain, h.Cell.Spec.Clients.Rate, h.Cell.Spec.Fault.Kind,
			last.Start, *last.Acts.Fault, last.Target.IP, last.Target.Port, len(last.Requests), last.Requests[2].Outcome, last.Gaps, read.Warnings)
		if want := format + " 2026 v1.37.0 1s 6.12.0 lab 30s 15s 50 pod-deletion 20000 21000 10.244.1.2 8080 5 refused [] []\n"; got != want {
			t.Errorf("%s:\n got %swant %s", file, got, want)
		}
	}
	older, newer := recordtest.Decode(t, kept(reference1)), recordtest.Decode(t, kept(reference2))
	older.Header.Format = newer.Header.Format
	if diff := sameRecord(newer, older); diff != "" {
		t.Errorf("/1 and /2 differ:\n%s", diff)
	}
}

func TestUnitsConvertExactly(t *testing.T) {
	for text, want := range map[string]cell.Seconds{
		`{"value":0.03,"unit":"min"}`: 1.8, `{"value":9,"unit":"ms"}`: 0.009, `{"value":2.1,"unit":"ms"}`: 0.0021, `{"value":-1,"unit":"us"}`: -1e-6, `{"value":1,"unit":"wk"}`: 604800,
	} {
		read := recordtest.Decode(t, replacing(`{"value":309,"unit":"ms"}`, text)(kept(reference2)))
		if got := read.Header.Cell.Spec.Expect.End.Band.Hi; got != want {
			t.Errorf("%s is %v s, want %v", text, float64(got), float64(want))
		}
	}
}

// Workers decode each block before they know where its lines begin, so the text
// here holds what looks like lines, and falls across the blocks' edges at random.
func TestLongRunsComeBackAsTheyWereWritten(t *testing.T) {
	texts := []string{"", "reset by peer", `{"ev":"req","t":1,"o":"ok","p":"p","n":"n"}`, `\`, `"`, "é\n", strings.Repeat("{", 300)}
	rapid.Check(t, func(r *rapid.T) {
		run := sample.Run(0, 0)
		run.Requests, run.Lines = nil, nil
		stride := rapid.IntRange(1, 500).Draw(r, "stride")
		for i := range rapid.IntRange(1000, 2000).Draw(r, "requests") {
			run.Requests = append(run.Requests, lines.Request{
				Head: lines.Head{T: 1e6 + float64(i)/7}, Duration: float64(i) / 1000, Outcome: lines.Reset,
				Client: fmt.Sprint("client-", i%stride), Node: "worker", LocalPort: i, Error: texts[i/stride%len(texts)],
			})
		}
		data := recordtest.Encode(t, rapid.SampledFrom(recordtest.Formats).Draw(r, "format"), sample.Header("shop"), run, run)
		read, err := recordtest.Read(io.MultiReader(strings.NewReader(strings.Repeat(" ", stride)), bytes.NewReader(data)))
		if err != nil || len(read.Runs) != 2 {
			r.Fatalf("%d runs: %v", len(read.Runs), err)
		}
		for _, got := range read.Runs {
			if !slices.Equal(got.Requests, run.Requests) {
				r.Fatal(cmp.Diff(run.Requests, got.Requests))
			}
		}
	})
}

func TestABreakInASourcesNumberingIsAGap(t *testing.T) {
	for _, reshape := range []func([]byte) []byte{bytes.Clone, shapes["an escaped kind"]} {
		read := recordtest.Decode(t, reshape(replacing(`"t":11080.5,"by":"client","seq":4`, `"t":11080.5,"by":"client","seq":6`)(kept(ours))))
		if want := []record.Gap{{Source: "client", Want: 4, Got: 6}}; !slices.Equal(read.Runs[0].Gaps, want) || read.Runs[1].Gaps != nil {
			t.Errorf("the gaps are %v and %v", read.Runs[0].Gaps, read.Runs[1].Gaps)
		}
	}
}
