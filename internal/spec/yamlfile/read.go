package yamlfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// MostBytes is the limit on a file or a stream. Parsed, YAML takes tens of times its size.
const MostBytes = 32 << 20

// File is a file's name and content.
type File struct {
	Name string
	Data []byte
}

// ReadAll reads a stream of at most MostBytes. The name is for errors.
func ReadAll(name string, stream io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(stream, MostBytes+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", name, err)
	case len(data) > MostBytes:
		return nil, fmt.Errorf("%s is %w: YAML may have at most %d MiB: split it into several files", name, ErrTooLarge, MostBytes>>20)
	}
	return data, nil
}

// ReadFile reads a file of at most MostBytes.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return ReadAll(path, file)
}

// Read reads the files that List names. Beside an error, it returns those that could be read.
func Read(path string) ([]File, error) {
	names, err := List(path)
	var files []File
	problems := []error{err}
	for _, name := range names {
		data, err := ReadFile(name)
		if problems = append(problems, err); err == nil {
			files = append(files, File{name, data})
		}
	}
	return files, errors.Join(problems...)
}

// List returns a file's own path, or the .yaml, .yml and .json files under a folder, in the order of their names,
// with those called Kustomization. It passes over what is hidden, and follows links, but enters each folder once.
// Its error names what it could not look into.
func List(path string) ([]string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return []string{path}, nil
	}
	l := listing{entered: map[string]bool{}}
	// A link that leads up is a cycle too, and would bring in all that lies beside the folder.
	for folder := Real(path); folder != filepath.Dir(folder); {
		folder = filepath.Dir(folder)
		l.entered[folder] = true
	}
	l.enter(path)
	return l.names, errors.Join(l.problems...)
}

// Real returns the one name of a path, absolute and free of links, as far as the path exists.
func Real(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	return path
}

type listing struct {
	names    []string
	problems []error
	entered  map[string]bool
}

func (l *listing) enter(folder string) {
	if l.entered[Real(folder)] {
		return
	}
	l.entered[Real(folder)] = true
	entries, err := os.ReadDir(folder)
	l.problems = append(l.problems, err)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		path := filepath.Join(folder, entry.Name())
		switch info, err := os.Stat(path); {
		case err != nil:
			l.problems = append(l.problems, fmt.Errorf("%s was not read: %w: mend or remove it", path, errors.Unwrap(err)))
		case info.IsDir():
			l.enter(path)
		case entry.Name() != "Kustomization" && !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path))):
		case !info.Mode().IsRegular(): // a pipe would keep us waiting
			l.problems = append(l.problems, fmt.Errorf("%s was not read: it is not a regular file", path))
		default:
			l.names = append(l.names, path)
		}
	}
}
