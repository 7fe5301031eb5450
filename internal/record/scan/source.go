package scan

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Plain is input without its compression, if it had any.
type Plain struct {
	io.Reader
	// Close releases the decompressor.
	Close func()
}

// Decompress unpacks gzip or zstd data, which it tells from the first bytes, never from a name.
func Decompress(input io.Reader) (Plain, error) {
	in, meter, release := bufio.NewReader(input), new(Meter), func() {}
	magic, err := in.Peek(4)
	if err != nil && !errors.Is(err, io.EOF) {
		return Plain{}, err
	}
	var unpacked io.Reader
	switch {
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		if unpacked, err = gzip.NewReader(meter.Packed(in)); err != nil {
			return Plain{}, fmt.Errorf("the gzip data is damaged: %w", err)
		}
	case isZstd(magic):
		decoder, err := zstd.NewReader(meter.Packed(in), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return Plain{}, fmt.Errorf("the zstd data is damaged: %w", err)
		}
		unpacked, release = decoder, decoder.Close
	default:
		return Plain{meter.Unpacked(in), release}, nil
	}
	return Plain{meter.Unpacked(readerFunc(func(p []byte) (int, error) {
		n, err := unpacked.Read(p)
		if err != nil && !errors.Is(err, io.EOF) {
			err = fmt.Errorf("the compressed data is damaged: %w", err)
		}
		return n, err
	})), release}, nil
}

// Open scans text that may be compressed.
func Open(input io.Reader) (*Scanner, error) {
	plain, err := Decompress(input)
	if err != nil {
		return nil, err
	}
	text, err := asUTF8(bufio.NewReader(plain))
	if err != nil {
		plain.Close()
		return nil, err
	}
	return newScanner(text, plain.Close, Position{1, 1}), nil
}

// isZstd also knows the skippable frame with which pzstd begins.
func isZstd(magic []byte) bool {
	return len(magic) == 4 && (string(magic) == "\x28\xb5\x2f\xfd" || magic[0]&0xf0 == 0x50 && string(magic[1:]) == "\x2a\x4d\x18")
}

// ErrPacked is the cause when the input is packed in a way that is not read, and so may hold records.
var ErrPacked = errors.New("unpack it")

// otherFormats are files that people may hand over in place of a record.
var otherFormats = []struct {
	offset int
	magic  string
	err    error
}{
	{0, "PK\x03\x04", fmt.Errorf("this is a zip archive: %w, and name the folder", ErrPacked)},
	{257, "ustar", fmt.Errorf("this is a tar archive: %w, and name the folder", ErrPacked)},
	{0, "7z\xbc\xaf", fmt.Errorf("this is a 7z archive: %w, and name the folder", ErrPacked)},
	{0, "Rar!\x1a", fmt.Errorf("this is a rar archive: %w, and name the folder", ErrPacked)},
	{0, "\xfd7zXZ", fmt.Errorf("this is xz data: %w, or pipe it in with xz -dc", ErrPacked)},
	{0, "BZh", fmt.Errorf("this is bzip2 data: %w, or pipe it in with bzip2 -dc", ErrPacked)},
	{0, "\x1f\x8b", fmt.Errorf("the file was compressed twice: %w once", ErrPacked)},
	{0, "\x28\xb5\x2f\xfd", fmt.Errorf("the file was compressed twice: %w once", ErrPacked)},
	{0, "\xff\xfe\x00\x00", errors.New("this is UTF-32 text: save it as UTF-8")},
	{0, "\x00\x00\xfe\xff", errors.New("this is UTF-32 text: save it as UTF-8")},
	{0, "version https://git-lfs", errors.New("this is a Git LFS pointer: fetch the record with git lfs pull")},
	{0, "[", errors.New("this is a JSON list, not a record: if it holds a record's lines, pipe it in with jq -c '.[]'")},
	{0, "apiVersion:", errors.New("this is YAML, not a record: a cell file is run with kubectl lab run")},
}

func asUTF8(in *bufio.Reader) (io.Reader, error) {
	head, err := in.Peek(512)
	if err != nil && !errors.Is(err, io.EOF) && (len(head) == 0 || !errors.Is(err, io.ErrUnexpectedEOF)) {
		return nil, fmt.Errorf("the data cannot be read: %w", err)
	}
	for _, other := range otherFormats {
		if len(head) > other.offset && head[0] != '{' && bytes.HasPrefix(head[other.offset:], []byte(other.magic)) {
			return nil, other.err
		}
	}
	if bytes.HasPrefix(head, []byte("{")) { // spares the usual record a copy
		return in, nil
	}
	return transform.NewReader(in, unicode.BOMOverride(transform.Nop)), nil
}
