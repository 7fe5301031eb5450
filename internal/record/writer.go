package record

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// flushDelay is the longest that a line waits before a follower can see it.
const flushDelay = 50 * time.Millisecond

// Writer appends a record to a file as its runs happen. It is safe for
// concurrent use. After a write has failed, every call returns that error.
type Writer struct {
	mu    sync.Mutex
	file  *os.File
	out   *bufio.Writer
	flush *time.Timer // pending while out holds lines
	inRun bool
	err   error
}

// Create starts a record at path, making its folder if need be. If the file
// exists, the error matches fs.ErrExist. The header is stored with its cell
// redacted, and the file stays locked until Close, which BeingWritten tests.
func Create(path string, header Header) (*Writer, error) {
	header.Format = Format
	header.Cell = Redact(header.Cell)
	first, err := json.Marshal(header)
	if err != nil {
		return nil, fmt.Errorf("encode the record's header: %w", err)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, fmt.Errorf("make the record's folder: %w", err)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("record %s: %w: choose another name, or remove it", path, fs.ErrExist)
	}
	if err != nil {
		return nil, fmt.Errorf("create the record: %w", err)
	}
	lock(file)
	w := &Writer{file: file, out: bufio.NewWriterSize(file, 64<<10)}
	if err := errors.Join(w.AppendRaw(first), w.Flush()); err != nil {
		return nil, errors.Join(w.Close(), os.Remove(path))
	}
	return w, nil
}

// Path returns the name of the file.
func (w *Writer) Path() string { return w.file.Name() }

// StartRun opens a run. Readers ignore observations outside a run.
func (w *Writer) StartRun(opening Opening) error {
	return w.boundary(true, struct {
		envelope
		Opening
	}{envelope{kindRunStart}, opening})
}

// EndRun closes the open run and flushes it to the file.
func (w *Writer) EndRun(closing Closing) error {
	return w.boundary(false, struct {
		envelope
		Closing
	}{envelope{kindRunEnd}, closing})
}

func (w *Writer) boundary(opens bool, line any) error {
	data, err := json.Marshal(line)
	if err != nil {
		return fmt.Errorf("encode the boundary of a run: %w", err)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.inRun == opens {
		return errors.New("record: StartRun and EndRun must alternate")
	}
	w.inRun = opens
	w.write(data)
	return w.flushLocked()
}

// Append adds observations.
func (w *Writer) Append(observations ...lines.Line) error {
	for _, line := range observations {
		data, err := lines.Marshal(line)
		if err != nil {
			return err
		}
		if err := w.AppendRaw(data); err != nil {
			return err
		}
	}
	return nil
}

// AppendRaw adds observations that are already encoded, one JSON object a
// line. The last newline is optional.
func (w *Writer) AppendRaw(data []byte) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if data = bytes.TrimSpace(data); len(data) > 0 {
		w.write(data)
	}
	if w.err == nil && w.flush == nil {
		w.flush = time.AfterFunc(flushDelay, func() { _ = w.Flush() }) // the next call reports the error
	}
	return w.err
}

// Progress tells a live view what the lab is doing. It may come at any time.
func (w *Writer) Progress(progress Progress) error {
	return w.appendValue(struct {
		envelope
		Progress
	}{envelope{kindProgress}, progress})
}

// Finish stores the verdict, a judge.Verdict, as the last line.
func (w *Writer) Finish(verdict any) error {
	err := w.appendValue(struct {
		envelope
		Verdict any `json:"verdict"`
	}{envelope{kindVerdict}, verdict})
	if err != nil {
		return err
	}
	return w.Flush()
}

func (w *Writer) appendValue(line any) error {
	data, err := json.Marshal(line)
	if err != nil {
		return fmt.Errorf("encode a line of the record: %w", err)
	}
	return w.AppendRaw(data)
}

// Flush makes every line so far visible to readers.
func (w *Writer) Flush() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.flushLocked()
}

// Close flushes and unlocks the file. Closing again does nothing.
func (w *Writer) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if errors.Is(w.err, fs.ErrClosed) {
		return nil
	}
	err := errors.Join(w.flushLocked(), w.file.Close())
	w.err = fmt.Errorf("write the record: %w", fs.ErrClosed)
	return err
}

func (w *Writer) write(line []byte) {
	if w.err == nil {
		_, _ = w.out.Write(line) // a bufio.Writer repeats its error
		w.fail(w.out.WriteByte('\n'))
	}
}

func (w *Writer) flushLocked() error {
	if w.flush != nil {
		w.flush.Stop()
		w.flush = nil
	}
	if w.err == nil {
		w.fail(w.out.Flush())
	}
	return w.err
}

func (w *Writer) fail(err error) {
	if err != nil {
		w.err = fmt.Errorf("write the record: %w", err)
	}
}

// InUse reports whether a Writer, in any process, has the file at a path open.
func InUse(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return BeingWritten(file)
}
