// Package recordtest writes made-up runs in each format that can be read, and reads them back.
package recordtest

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/record/recordfile"
	"github.com/kubectl-lab/kubectl-lab/internal/record/sampletest"
)

// Formats lists every format that can be read.
var Formats = []string{record.Format, record.ReferenceFormat1, record.ReferenceFormat2}

// Encode returns a record of the runs. Ours has no verdict, and the reference's a void one.
func Encode(t testing.TB, format string, header *record.Header, runs ...*record.Run) []byte {
	t.Helper()
	if format != record.Format {
		return reference{bare: format == record.ReferenceFormat1}.record(format, header, runs)
	}
	path := filepath.Join(t.TempDir(), "record.jsonl")
	w, err := record.Create(path, *header)
	sampletest.Must(t, err)
	for _, run := range runs {
		err = errors.Join(err, w.StartRun(run.Opening), w.Append(sampletest.Lines(run)...), w.EndRun(run.Closing))
	}
	sampletest.Must(t, errors.Join(err, w.Close()))
	data, err := os.ReadFile(path)
	sampletest.Must(t, err)
	return data
}

// Record is all that a Reader gives.
type Record struct {
	Header   *record.Header
	Runs     []*record.Run
	Stored   []byte
	Warnings []string
}

// Read reads a whole record.
func Read(input io.Reader) (Record, error) {
	reader, err := recordfile.NewReader(input)
	if err != nil {
		return Record{}, err
	}
	defer reader.Close()
	var runs []*record.Run
	for {
		run, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return Record{reader.Header, runs, reader.Stored, reader.Warnings}, nil
		}
		if err != nil {
			return Record{}, err
		}
		runs = append(runs, run)
	}
}

// Decode is Read for a record that must be sound.
func Decode(t testing.TB, data []byte) Record {
	t.Helper()
	read, err := Read(bytes.NewReader(data))
	sampletest.Must(t, err)
	return read
}
