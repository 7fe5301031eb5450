package record_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/record/recordtest"
	sample "github.com/kubectl-lab/kubectl-lab/internal/record/sampletest"
)

func wantRefusal(t *testing.T, input io.Reader, want string) {
	t.Helper()
	if _, err := recordtest.Read(input); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v\nwant %s", err, want)
	}
}

var runEnd = regexp.MustCompile(`"run-end".*\}\}`)

func TestOurRecordKeepsItsCompleteRunsWhereverItIsCut(t *testing.T) {
	data := kept(ours)
	whole, header := recordtest.Decode(t, data), bytes.IndexByte(data, '\n')
	for name, finish := range map[string]func([]byte) []byte{
		"as it is":           bytes.Clone,
		"saved by an editor": func(d []byte) []byte { return slices.Concat(d, []byte("\r\n")) },
		"padded by a crash":  func(d []byte) []byte { return slices.Concat(d, make([]byte, 100)) },
		"in a UTF-16 unit":   func(d []byte) []byte { return append(powerShell(d), '{') },
	} {
		for cut := header; cut < len(data)-1; cut++ {
			// Every byte near the end of a line, and a sample of the others.
			if cut%97 != 0 && !bytes.Contains(data[cut-2:min(len(data), cut+3)], []byte("\n")) {
				continue
			}
			got, err := recordtest.Read(bytes.NewReader(finish(data[:cut])))
			complete := len(runEnd.FindAll(data[:cut], -1))
			if err != nil || len(got.Runs) != complete || got.Stored != nil {
				t.Fatalf("%s, cut after %q: %d runs, want %d: %v", name, data[cut-20:cut], len(got.Runs), complete, err)
			}
			if complete > 0 && !slices.Equal(got.Runs[complete-1].Requests, whole.Runs[complete-1].Requests) {
				t.Fatalf("%s, cut at %d: a complete run changed", name, cut)
			}
			if midLine := data[cut] != '\n' && data[cut-1] != '\n'; midLine && !strings.Contains(strings.Join(got.Warnings, ""), "cut off at line") {
				t.Fatalf("%s, cut at %d: the warnings are %q", name, cut, got.Warnings)
			}
		}
	}
}

func TestACompressedRecordOfOursMayBeCutToo(t *testing.T) {
	var runs []*record.Run
	for i := range 20 {
		runs = append(runs, sample.Run(i, i))
	}
	data := recordtest.Encode(t, record.Format, sample.Header("shop"), runs...)
	for _, packed := range [][]byte{gzipped(data), zstded(data)} {
		got := recordtest.Decode(t, packed[:len(packed)/2])
		if len(got.Runs) == 0 || len(got.Runs) == len(runs) || len(got.Warnings) != 1 {
			t.Errorf("%d runs, and the warnings %q", len(got.Runs), got.Warnings)
		}
	}
}

func TestACutHeaderOrRecordOfTheReferenceIsRefused(t *testing.T) {
	header, _, _ := bytes.Cut(kept(ours), []byte("\n"))
	for _, data := range [][]byte{header, bytes.TrimSpace(kept(reference2))} {
		for cut := len(data) - 1; cut > 0; cut -= 41 {
			wantRefusal(t, bytes.NewReader(data[:cut]), "cut off")
		}
	}
}

func TestADamagedRecordGetsThePlaceAndTheCause(t *testing.T) {
	for _, c := range []struct{ file, old, new, want string }{
		{ours, "record/1", "record/2", `line 1, column 11: unknown format "kubectl-lab.record/2"`},
		{ours, `"expect":{"kind":"none"},`, "", "no spec.expect"},
		{ours, `{"kind":"none"}`, `{"kind":"none","backlog":1}`, `the prediction has the key "backlog"`},
		{ours, `"rate":50`, `"rate":"50"`, `"cell.spec.clients.rate" must be a finite number`},
		{ours, `"t":10100.5,`, `"t":10100.5,,`, "line 7, column 25: bad JSON"},
		{ours, `"t":10100.5,`, `"t":NaN,`, "line 7, column 17: bad JSON"},
		{ours, `"t":10100.5,`, `"t":1e999,`, `line 7, column 17: a "req" line: "t": the number is larger than the limit of 1e+30`},
		{ours, `"t":10100.5,`, `"t":1` + strings.Repeat("0", 31) + ",", "larger than the limit"},
		{reference2, `"start":10000`, `"start":-1e31`, `"start": the number is larger than the limit`},
		{ours, `"t":10100.5,`, `"t":"10100.5",`, `line 7, column 1: a "req" line: "t" must be a number`},
		{ours, `"lp":40001`, `"lp":40001.5`, `"lp" must be a whole number`},
		{ours, `"o":"ok",`, "", `line 7, column 1: a "req" line: the key "o" is missing`},
		{ours, `"b":"lab-a"}`, `"b":"lab-a}`, "line 7, column 121: bad JSON"},
		{ours, `"b":"lab-a"}`, `"b":"lab-a"`, "line 8, column 1: bad JSON"},
		{ours, `{"ev":"conn"`, "Terminated\n" + `{"ev":"conn"`, `line 6, column 1: expected a line, which is a JSON object, but found "Terminated"`},
		{ours, `{"ev":"conn"`, "\x00\x00" + `{"ev":"conn"`, "line 6, column 1: expected a line"},
		{ours, `"ev":"conn",`, "", `line 6, column 1: a line needs a string "ev"`},
		{ours, "run-end", "other", `line 22, column 1: a run starts before run 0 has ended`},
		{ours, "run-start", "other", `line 20, column 1: a run ends that never started`},
		{ours, `{"ev":"progress"`, `{"format":"kubectl-lab.record/1"}` + "\n" + `{"ev":"progress"`, "line 2, column 1: a second record begins here"},

		{reference2, "record/2", "record/3", `unknown format "systems.kind-cell-record/3"`},
		{reference2, `"certain":false`, `"certain":false,"backlog":{}`, `cell.prediction has the key "backlog"`},
		{reference1, `"certain":false`, `"certain":false,"permits":null`, `cell.prediction has the key "permits"`},
		{reference2, `"prediction":{`, `"prediction":{"kind":"stays","why":"","failures":{"kind":"none","why":"","backlog":{}}},"was":{`, `cell.prediction.failures has the key "backlog"`},
		{reference2, `"kind":"window"`, `"kind":"reconnects"`, `not "reconnects"`},
		{reference2, `"certain":false,`, "", `cell.prediction lacks the key "certain"`},
		{reference2, `{"value":309,"unit":"ms"}`, "0.309", "cell.prediction.end.band.hi must be a time"},
		{reference1, "0.309", `{"value":309,"unit":"ms"}`, "a bare number in format /1"},
		{reference2, `309,"unit":"ms"`, `309,"unit":"jiffy"`, "cell.prediction.end.band.hi.unit must be one of"},
		{reference2, `309,"unit":"ms"`, `309,"unit":"ms","note":1`, "must be a time"},
		{reference2, `"workers":1`, `"workers":-1`, "cell.workers must be zero or more"},
		{reference2, `"warmup":false`, `"warmup":"no"`, "runs[1].warmup must be true or false"},
		{reference2, `"t":10100.5,`, "", `runs[1].lines[0]: a "req" line: "t" must be a number`},
		{reference2, `"b":["10.244.1.3:8080"]`, `"b":"10.244.1.3:8080"`, `runs[0].lines[7]: a "rules" line: "b" must be a list`},
		{reference2, `}],"dropped"`, `},],"dropped"`, "expected a value"},
		{reference2, `"loads"`, `"cell"`, `the key "cell" comes twice`},
		{reference2, `"verdict"`, `"was"`, `the key "verdict" is missing`},
		{reference2, `.000Z"}`, `.000Z"}{}`, "follows the end of the record"},
	} {
		data := string(kept(c.file))
		if !strings.Contains(data, c.old) {
			t.Fatalf("%s has no %s", c.file, c.old)
		}
		damaged := strings.Replace(data, c.old, c.new, 1)
		wantRefusal(t, strings.NewReader(damaged), c.want)
		wantRefusal(t, strings.NewReader(damaged), "line ")
	}
}

func TestThePlaceIsRightFarIntoARecord(t *testing.T) {
	const pairs, pair = 10_000, `{"ev":"conn","t":1}` + "\r\n" + `{"ev":"req","t":1,"o":"ok","p":"c","n":"w"}` + "\n"
	start := before(ours, `{"ev":"conn"`) + strings.Repeat(pair, pairs)
	wantRefusal(t, strings.NewReader(start+"  oops"), fmt.Sprintf("line %d, column 3: ", 6+2*pairs))
	wantRefusal(t, strings.NewReader(start+strings.Repeat(`{"ev":"conn","t":1} `, 2*pairs)+"oops"), fmt.Sprintf("line %d, column %d: ", 6+2*pairs, 1+40*pairs))
}

func TestWhatIsNotARecordIsNamed(t *testing.T) {
	data := kept(ours)
	_, body, _ := bytes.Cut(data, []byte("\n"))
	spoilt := gzipped(data)
	spoilt[len(spoilt)-8]++ // its checksum
	for input, want := range map[string]string{
		"":                                    "the file is empty",
		"\ufeff\r\n":                          "the file is empty",
		"<!DOCTYPE html>":                     `begins with "<!DOCTYPE html>"`,
		`{"cells":[]}`:                        "this is not a record",
		`[{"format":"kubectl-lab.record/1"}]`: "jq -c",
		"PK\x03\x04":                          "zip archive",
		"\xfd7zXZ":                            "xz data",
		"apiVersion: kubectl-lab/v1":          "kubectl lab run",
		"version https://git-lfs":             "git lfs pull",
		strings.Repeat("a", 257) + "ustar":    "tar archive",
		string(utf16(unicode.LittleEndian, unicode.IgnoreBOM)(data)): "line 1, column 2: bad JSON",
		string(body):                  "lost its first line",
		string(data) + string(data):   "a second record begins here",
		string(gzipped(zstded(data))): "compressed twice",
		string(spoilt):                "the compressed data is damaged",
	} {
		wantRefusal(t, strings.NewReader(input), want)
	}
	wantRefusal(t, io.MultiReader(bytes.NewReader(data[:5000]), iotest.ErrReader(errors.New("the disk failed"))), "the disk failed")
}

// endless repeats a text for ever, and counts what is taken of it.
type endless struct {
	text  string
	taken atomic.Int64
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.text[e.taken.Load()%int64(len(e.text)):])
	e.taken.Add(int64(n))
	return n, nil
}

// before returns a kept sample up to a text.
func before(file, text string) string {
	start, _, _ := strings.Cut(string(kept(file)), text)
	return start
}

func TestEndlessInputIsRefusedAtItsLimit(t *testing.T) {
	const mebibyte, readAhead = 1 << 20, 6
	inOurRun, inTheirRun := before(ours, `{"ev":"conn"`), before(reference2, `{"ev":"req"`)
	for _, c := range []struct {
		start, repeated, want string
		mebibytes             int64
	}{
		{inOurRun + `{"ev":"req","e":"`, "x", "longer than the limit of 16 MiB", 16},
		{inTheirRun + `{"ev":"req","t":1`, "1", "longer than the limit of 16 MiB", 16},
		{inOurRun, "\x00", "expected a line", 16},
		{inOurRun, " \n", "white space goes on", 16},
		{inOurRun + `{"ev":"later","x":`, "[", "nest deeper than the limit of 100", 0},
		{inTheirRun, `{"x":`, "nest deeper than the limit of 100", 0},
		{`{"runs":`, "[", "nest deeper than the limit of 100", 0},
		{before(ours, `{"ev":"progress"`), `{"ev":"run-start","start":1}{"ev":"run-end","end":2}`, "limit of 10000 runs", 1},
		{inTheirRun, `{"ev":"conn","t":1},`, "limit of 10 million lines", 191},
	} {
		input := &endless{text: strings.Repeat(c.repeated, 4096)}
		wantRefusal(t, io.MultiReader(strings.NewReader(c.start), input), c.want)
		if taken := input.taken.Load() / mebibyte; taken > c.mebibytes+readAhead {
			t.Errorf("%d MiB were read before %q", taken, c.want)
		}
	}
}

func TestACompressionBombIsRefusedEarly(t *testing.T) {
	line := `{"ev":"later","t":1,"x":"` + strings.Repeat("x", 1<<20) + `"}` + "\n"
	for _, pack := range []func([]byte) []byte{gzipped, zstded} {
		bomb := &endless{text: string(pack([]byte(line)))}
		wantRefusal(t, io.MultiReader(bytes.NewReader(pack([]byte(before(ours, `{"ev":"conn"`)))), bomb), "like a compression bomb")
		if lines := bomb.taken.Load() / int64(len(bomb.text)); lines > 100 {
			t.Errorf("%d lines of 1 MiB were read", lines)
		}
	}
	// This frame asks for a window of 2 GiB.
	wantRefusal(t, strings.NewReader("\x28\xb5\x2f\xfd\x00\xa8\x01\x00\x00"), "window size exceeded")
}
