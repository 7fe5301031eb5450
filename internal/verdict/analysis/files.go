package analysis

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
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

// File analyses the record at path. Its error is a *FileError.
func File(path string, options Options) (*Result, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fileError(path, err)
	}
	defer file.Close()
	return Read(path, file, options)
}

// Read analyses a record that is known by the name file. Its error is a *FileError.
func Read(file string, input io.Reader, options Options) (*Result, error) {
	reader, err := recordfile.NewReader(input)
	if err != nil {
		return nil, fileError(file, err)
	}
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
	a.header = reader.Header
	return nil
}

// Batch is the outcome of several paths.
type Batch struct {
	Results []*Result
	Errors  []*FileError
	// Skipped lists the files in folders that are named like records and hold something else.
	Skipped []string
}

// Paths analyses files, folders with all that is below them, and Stdin. One bad
// file does not stop the others.
func Paths(paths []string, stdin io.Reader, options Options) Batch {
	var b Batch
	for _, path := range paths {
		if path == Stdin {
			b.add(Read(path, stdin, options))
		} else if info, err := os.Stat(path); err == nil && info.IsDir() {
			b.addFolder(path, options)
		} else {
			b.add(File(path, options))
		}
	}
	return b
}

func (b *Batch) add(result *Result, err error) {
	if failure, failed := errors.AsType[*FileError](err); failed {
		b.Errors = append(b.Errors, failure)
	} else {
		b.Results = append(b.Results, result)
	}
}

func (b *Batch) addFolder(folder string, options Options) {
	before := len(b.Results) + len(b.Errors)
	// The separator makes the walk enter a folder that is a symbolic link.
	root := folder + string(filepath.Separator)
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error { // it reports its own errors
		switch hidden := path != root && strings.HasPrefix(entry.Name(), "."); {
		case err != nil:
			b.Errors = append(b.Errors, fileError(path, err))
		case hidden && entry.IsDir():
			return filepath.SkipDir
		case !hidden:
			b.addFound(path, options)
		}
		return nil
	})
	if len(b.Results)+len(b.Errors) == before {
		b.Errors = append(b.Errors, &FileError{File: folder, Err: errors.New("the folder holds no record")})
	}
}

// addFound judges a file that nobody named. Its content decides whether it is a
// record; its name decides only whether it is worth a word when it is not.
func (b *Batch) addFound(path string, options Options) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return
	}
	name := strings.ToLower(path)
	for _, packed := range []string{".gz", ".zst", ".zstd"} {
		name = strings.TrimSuffix(name, packed)
	}
	if ext := filepath.Ext(name); ext != ".json" && ext != ".jsonl" && !opensAsRecord(path) {
		return
	}
	if result, err := File(path, options); errors.Is(err, record.ErrOtherJSON) {
		b.Skipped = append(b.Skipped, path)
	} else {
		b.add(result, err)
	}
}

func opensAsRecord(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	reader, err := recordfile.NewReader(file)
	if err == nil {
		reader.Close()
	}
	return err == nil
}
