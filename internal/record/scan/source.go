package scan

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// source is the text of a record as UTF-8, however it was compressed or encoded.
type source struct {
	text    io.Reader
	release func()
	// packed counts compressed bytes, and is nil for plain input.
	packed *countingReader
	size   int64
}

type countingReader struct {
	io.Reader
	count atomic.Int64
}

func (c *countingReader) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.count.Add(int64(n))
	return n, err
}

// Open scans text that may be gzip or zstd data, which it tells from the first bytes, never from a name.
func Open(input io.Reader) (*Scanner, error) {
	s := &source{release: func() {}}
	in := bufio.NewReader(input)
	magic, err := in.Peek(4)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	switch {
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		s.packed = &countingReader{Reader: in}
		unpacked, err := gzip.NewReader(s.packed)
		if err != nil {
			return nil, fmt.Errorf("the gzip data is damaged: %w", err)
		}
		in = bufio.NewReader(unpacked)
	case isZstd(magic):
		s.packed = &countingReader{Reader: in}
		unpacked, err := zstd.NewReader(s.packed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return nil, fmt.Errorf("the zstd data is damaged: %w", err)
		}
		in, s.release = bufio.NewReader(unpacked), unpacked.Close
	}
	if s.text, err = asUTF8(in); err != nil {
		s.release()
		return nil, err
	}
	return newScanner(s, s.release, Position{1, 1}), nil
}

// isZstd also knows the skippable frame with which pzstd begins.
func isZstd(magic []byte) bool {
	return len(magic) == 4 && (string(magic) == "\x28\xb5\x2f\xfd" || magic[0]&0xf0 == 0x50 && string(magic[1:]) == "\x2a\x4d\x18")
}

// otherFormats are files that people may hand over in place of a record.
var otherFormats = []struct {
	offset       int
	magic, error string
}{
	{0, "PK\x03\x04", "this is a zip archive: unpack it, and name the folder"},
	{257, "ustar", "this is a tar archive: unpack it, and name the folder"},
	{0, "\xfd7zXZ", "this is xz data: unpack it, or pipe it in with xz -dc"},
	{0, "BZh", "this is bzip2 data: unpack it, or pipe it in with bzip2 -dc"},
	{0, "\x1f\x8b", "the file was compressed twice: unpack it once"},
	{0, "\x28\xb5\x2f\xfd", "the file was compressed twice: unpack it once"},
	{0, "\xff\xfe\x00\x00", "this is UTF-32 text: save it as UTF-8"},
	{0, "\x00\x00\xfe\xff", "this is UTF-32 text: save it as UTF-8"},
	{0, "version https://git-lfs", "this is a Git LFS pointer: fetch the record with git lfs pull"},
	{0, "[", "this is a JSON list, not a record: if it holds a record's lines, pipe it in with jq -c '.[]'"},
	{0, "apiVersion:", "this is YAML, not a record: a cell file is run with kubectl lab run"},
}

func asUTF8(in *bufio.Reader) (io.Reader, error) {
	head, err := in.Peek(512)
	if err != nil && !errors.Is(err, io.EOF) && (len(head) == 0 || !errors.Is(err, io.ErrUnexpectedEOF)) {
		return nil, fmt.Errorf("the data cannot be read: %w", err)
	}
	for _, other := range otherFormats {
		if len(head) > other.offset && head[0] != '{' && bytes.HasPrefix(head[other.offset:], []byte(other.magic)) {
			return nil, errors.New(other.error)
		}
	}
	if bytes.HasPrefix(head, []byte("{")) { // spares the usual record a copy
		return in, nil
	}
	return transform.NewReader(in, unicode.BOMOverride(transform.Nop)), nil
}

func (s *source) Read(p []byte) (int, error) {
	n, err := s.text.Read(p)
	s.size += int64(n)
	switch {
	case s.size > MaxBytes:
		return 0, fmt.Errorf("the record is larger than the limit of %d GiB", MaxBytes>>30)
	case s.packed != nil && s.size > freeExpansion && s.size > maxExpansion*s.packed.count.Load():
		return 0, fmt.Errorf("the compressed data grows more than %d times, like a compression bomb: if you trust it, unpack it first", maxExpansion)
	case err != nil && s.packed != nil && !errors.Is(err, io.EOF):
		return n, fmt.Errorf("the compressed data is damaged: %w", err)
	}
	return n, err
}
