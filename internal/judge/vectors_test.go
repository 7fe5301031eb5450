package judge_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kubectl-lab/kubectl-lab/internal/judge"
	"github.com/kubectl-lab/kubectl-lab/internal/record"
)

// The vectors are synthetic records of the reference, each with the verdict that its own judge gave.
func vectors(t *testing.T) []string {
	paths, err := filepath.Glob("testdata/vectors/*.json.gz")
	if err != nil || len(paths) != 45 {
		t.Fatalf("found %d vectors: %v", len(paths), err)
	}
	return paths
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func load(t *testing.T, path string) (header *record.Header, runs []*record.Run, stored []byte) {
	t.Helper()
	reader := must(record.NewReader(bytes.NewReader(must(os.ReadFile(path)))))
	defer reader.Close()
	for {
		run, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return reader.Header(), runs, reader.Stored()
		}
		runs = append(runs, must(run, err))
	}
}

func assess(header *record.Header, runs ...*record.Run) []judge.Assessment {
	var assessments []judge.Assessment
	for _, run := range runs {
		assessments = append(assessments, judge.Assess(header, run))
	}
	return assessments
}

// plain decodes JSON with its wording blanked, and if bare, with numbers in place of quantities as in format /1.
func plain(data []byte, bare bool) any {
	var strip func(any) any
	strip = func(v any) any {
		switch v := v.(type) {
		case []any:
			for i := range v {
				v[i] = strip(v[i])
			}
		case map[string]any:
			if bare && v["unit"] != nil {
				return v["value"]
			}
			for key := range v {
				if v[key] = strip(v[key]); key == "why" || key == "tail" {
					v[key] = ""
				}
			}
		}
		return v
	}
	var v any
	if err := json.Unmarshal(data, &v); err != nil {
		panic(err)
	}
	return strip(v)
}

var aSentence = regexp.MustCompile(`^[A-Z0-9][^%<{]* [^%<{]*\.$`)

func TestVectorsGetTheReferencesVerdictCheckByCheck(t *testing.T) {
	for _, path := range vectors(t) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			header, runs, stored := load(t, path)
			verdict, bare := judge.Decide(header, assess(header, runs...)), header.Format == record.ReferenceFormat1
			if diff := cmp.Diff(plain(stored, bare), plain(must(json.Marshal(verdict)), bare)); diff != "" {
				t.Errorf("-stored +ours:\n%s", diff)
			}
			whys := []string{verdict.Why}
			for _, check := range verdict.Checks {
				whys = append(whys, check.Why)
			}
			for _, why := range whys {
				if !aSentence.MatchString(why) || strings.Contains(why, "  ") {
					t.Errorf("not a sentence: %q", why)
				}
			}
		})
	}
}

func TestCalibrationSpreadsAreTheReferences(t *testing.T) {
	var values map[string]struct{ Calibration json.RawMessage }
	if err := json.Unmarshal(must(os.ReadFile("testdata/vectors/report-values.json")), &values); err != nil {
		t.Fatal(err)
	}
	compared := 0
	for name, want := range values {
		if want.Calibration == nil {
			continue
		}
		compared++
		header, runs, _ := load(t, "testdata/vectors/"+name)
		got := must(json.Marshal(judge.Calibrate(header, assess(header, runs...))))
		if diff := cmp.Diff(plain(want.Calibration, false), plain(got, false)); diff != "" {
			t.Errorf("%s: -stored +ours:\n%s", name, diff)
		}
	}
	if compared < 2 {
		t.Errorf("only %d calibrations were compared", compared)
	}
}

// The Search is also used on runs that are incomplete, so no prefix of a run may upset it.
func TestAnyPartOfARunCanBeAssessed(t *testing.T) {
	for _, path := range vectors(t) {
		header, runs, _ := load(t, path)
		for _, whole := range runs {
			for cut := range len(whole.Lines) + 1 {
				part := &record.Run{Opening: whole.Opening, Requests: whole.Requests[:min(cut, len(whole.Requests))], Lines: whole.Lines[:cut]}
				if cut%2 == 0 {
					part.Closing = whole.Closing
				}
				for _, window := range judge.NewSearch(header, part).Windows() {
					if math.IsNaN(window.Low) || math.IsNaN(window.High) {
						t.Fatalf("%s: window %+v", path, window)
					}
				}
				must(json.Marshal(judge.Decide(header, assess(header, part))))
			}
		}
	}
}
