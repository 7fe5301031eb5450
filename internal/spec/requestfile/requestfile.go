// Package requestfile reads the requests that people already have: an .http
// file, a HAR file or an OpenAPI 3 document. It uses no network.
//
// Each format's reader gives drafts, and one builder turns those into a mix.
// Any value in a file may be a secret, so no error or note quotes one.
package requestfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/mix"
)

// The limits of a file, and of what the clients are given from it.
const (
	mostFileBytes    = 64 << 20 // a HAR file holds the answers too
	mostOpenAPIBytes = 16 << 20
	mostSentBytes    = 8 << 20
	mostRequests     = 1000
	mostWeight       = 1000
)

// Options say which file to read, and what to lay over it.
type Options struct {
	Path string
	// Headers, as "Name: value", replace those of the same name in every request.
	Headers []string
	// Include and Exclude hold names of requests, or methods.
	Include, Exclude []string
	// SlowPath marks the request with that path as the slow one, or else adds a GET of it.
	SlowPath string
	Sources
}

// Sources have the values that a file refers to.
type Sources struct {
	Env func(name string) (string, bool)
	// Secret reads a key of a Secret. If it is nil a word stands in, so that a file can be checked without a cluster.
	Secret func(name, key string) (string, error)
}

// File is what a file gave.
type File struct {
	Mix mix.Mix
	// LeftOut says, a sentence for each reason, what the file has that the clients will not do.
	LeftOut []string
}

// Load reads a file in any of the formats.
func Load(options Options) (*File, error) {
	data, err := readFile(options.Path, mostFileBytes)
	if err != nil {
		return nil, err
	}
	return parse(data, options)
}

func parse(data []byte, options Options) (*File, error) {
	data, err := decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", options.Path, err)
	}
	read, err := readerFor(options.Path, data)(options, data)
	if err != nil {
		return nil, err
	}
	return build(read, options)
}

func decode(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return text, err
}

var (
	jsonStart  = regexp.MustCompile(`^\s*(\{\s*["}]|\[)`)
	openAPIKey = regexp.MustCompile(`(?m)^["']?(openapi|swagger)["']?\s*:`)
)

func readerFor(path string, data []byte) func(Options, []byte) (*reading, error) {
	switch extension := strings.ToLower(filepath.Ext(path)); {
	case jsonStart.Match(data):
		return readJSON
	case extension == ".http" || extension == ".rest":
		return readHTTP
	case extension == ".har" || extension == ".json":
		return readJSON
	case extension == ".yaml" || extension == ".yml" || openAPIKey.Match(data):
		return readOpenAPI
	}
	return readHTTP
}

// readFile takes only a regular file, since it is read again for each experiment and named in printed commands.
func readFile(path string, limit int64) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot read %s: %w", path, cmp.Or(errors.Unwrap(err), err))
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is a folder, a pipe or a device: name a file", path)
	case info.Size() > limit:
		return nil, tooLarge(path, limit)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit))
}

func tooLarge(path string, limit int64) error {
	return fmt.Errorf("%s is over the limit of %d MiB: save a smaller part of it", path, limit>>20)
}

// readBody reads a file that is the body of a request. Text loses its byte order mark, which JSON forbids.
func readBody(path string) ([]byte, error) {
	data, err := readFile(path, mostSentBytes)
	if utf8.Valid(data) {
		data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	}
	return data, err
}

// place is where a problem lies: a line of a file, or a flag.
type place struct {
	file string
	line int
}

func (p place) errorf(format string, args ...any) error {
	if p.line > 0 {
		p.file = fmt.Sprintf("%s:%d", p.file, p.line)
	}
	return fmt.Errorf("%s: %w", p.file, fmt.Errorf(format, args...))
}
