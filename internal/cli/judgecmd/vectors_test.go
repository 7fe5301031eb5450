package judgecmd

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/zstd"

	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// unpacked returns the files of a .tar.zst in testdata, by name.
func unpacked(name string) map[string][]byte {
	data := must(must(zstd.NewReader(nil)).DecodeAll(must(os.ReadFile("testdata/"+name)), nil))
	files := map[string][]byte{}
	for archive := tar.NewReader(bytes.NewReader(data)); ; {
		entry, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		files[must(entry, err).Name] = must(io.ReadAll(archive))
	}
}

func TestTheVectorsGetTheReferencesVerdictAndReport(t *testing.T) {
	files := unpacked("vectors.tar.zst")
	var reports map[string]struct {
		MedianColumn string
		Calibration  *judge.Spreads
	}
	if must(0, json.Unmarshal(files["report-values.json"], &reports)); len(reports) != 45 {
		t.Fatalf("there are %d vectors", len(reports))
	}
	for name, want := range reports {
		t.Run(name, func(t *testing.T) {
			result := must(analysis.Read(name, bytes.NewReader(files[name]), analysis.Options{}))
			if warnings := strings.Join(result.Warnings, "\n"); strings.Contains(warnings, "verdict stored") {
				t.Error(warnings)
			}
			if diff := cmp.Diff(want.Calibration, result.Calibration); diff != "" {
				t.Error(diff)
			}
			labjudge(t, files[name], "-").gives(result.Status(), want.MedianColumn)
		})
	}
}
