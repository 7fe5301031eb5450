package analysis

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/record/recordfile"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// FileError says why a file, or a cell, gave no result.
type FileError struct {
	File string
	Err  error
	// Skipped marks a cell that the cluster cannot run, which is no error. File is then its name.
	Skipped bool
}

func (e *FileError) Error() string {
	if e.Skipped {
		return e.File + ": skipped, since " + e.Err.Error()
	}
	if e.File == Stdin {
		return "standard input: " + e.Err.Error()
	}
	return e.File + ": " + e.Err.Error()
}

func (e *FileError) Unwrap() error { return e.Err }

func fileError(file string, err error) *FileError {
	if inner, ok := err.(*fs.PathError); ok && inner.Path == file { //nolint:errorlint // a wrapped one has words of its own
		err = inner.Err
	}
	return &FileError{File: file, Err: err}
}

// File analyses the record at a path, which may lead into an archive. Its error is a *FileError.
func File(path string, options Options) (result *Result, err error) {
	container := recordfile.Container(path)
	file, err := os.Open(container)
	if err != nil {
		return nil, fileError(path, err)
	}
	defer file.Close()
	if container == path {
		return Read(path, file, options)
	}
	err = fileError(path, fs.ErrNotExist)
	recordfile.Unpack(container, file, func(name string, content io.Reader, failure error) {
		if name == filepath.Clean(path) && failure != nil {
			result, err = nil, fileError(path, failure)
		} else if name == filepath.Clean(path) {
			result, err = Read(path, content, options)
		}
	})
	return result, err
}

// Read analyses a record that is known by the name file. Its error is a *FileError.
func Read(file string, input io.Reader, options Options) (*Result, error) {
	reader, err := recordfile.NewReader(input)
	if err != nil {
		return nil, fileError(file, err)
	}
	return analyse(file, reader, options)
}

func analyse(file string, reader *recordfile.Reader, options Options) (*Result, error) {
	defer reader.Close()
	analyzer, err := New(reader.Header, options)
	if err != nil {
		return nil, fileError(file, err)
	}
	if err := analyzer.addAll(reader); err != nil {
		return nil, fileError(file, err)
	}
	result := analyzer.Result()
	result.File = file
	losses := reader.Warnings
	if reader.Stored == nil && len(losses) == 0 && !options.Finishing {
		losses = []string{"The record ends before its verdict: it was cut off, or the lab has not finished. Its complete runs are judged."}
	}
	result.Warnings = slices.Insert(result.Warnings, 0, losses...)
	result.NoteStored(reader.Stored)
	return result, nil
}

// addAll reads each run while it analyses the one before, so that neither leaves a core idle.
func (a *Analyzer) addAll(reader *recordfile.Reader) error {
	var spent *record.Run
	run, err := reader.Next()
	for err == nil {
		if spent != nil && !a.options.KeepRuns {
			reader.Recycle(spent)
		}
		spent = run
		var reading sync.WaitGroup
		reading.Go(func() { run, err = reader.Next() })
		a.Add(spent)
		reading.Wait()
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	if a.header = reader.Header; reader.Cut != nil {
		a.AddCut(reader.Cut)
	}
	return nil
}
