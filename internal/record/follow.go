package record

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"
)

// WriterState is what a Follower knows of the process that writes its record.
type WriterState int

// The states of a writer.
const (
	Awaited WriterState = iota // the file does not exist, or has no header yet
	Writing
	Done // the verdict is written
	Died // the writer went away before the verdict
)

const (
	// patience is how long a file that nobody locks may stand still before its
	// writer counts as dead. Copies and network file systems grow without a lock.
	patience = 10 * time.Second
	// followChunk bounds one read, so that a caller can draw while it catches up.
	followChunk = 1 << 20
	// longestFollowedLine keeps a file without newlines from filling the memory.
	longestFollowedLine = 64 << 20
)

// Follower reads a record that another process is still writing. It reads each byte once.
type Follower struct {
	Assembler
	State WriterState

	path    string
	file    *os.File    // nil before the file exists and after the verdict
	opened  fs.FileInfo // nil before the file exists
	offset  int64
	line    int
	pending []byte // the start of a line whose newline is still to come
	locked  bool   // a Writer has been seen to hold the file
	grew    time.Time
}

// Follow returns a Follower of a file, which need not exist yet.
func Follow(path string) *Follower { return &Follower{path: path} }

// ErrReplaced says that the path now names another file, or a shorter one. Follow it anew.
var ErrReplaced = errors.New("the record was replaced")

// Poll reads some of what has been appended, and calls step for each whole line.
// It never waits. More is true if it should be called again at once.
func (f *Follower) Poll(step func(Step)) (more bool, err error) {
	if f.opened == nil {
		if err := f.open(); err != nil || f.opened == nil {
			return false, err
		}
	} else if now, err := os.Stat(f.path); err == nil && (!os.SameFile(now, f.opened) || now.Size() < f.offset) {
		return false, ErrReplaced
	}
	if f.file == nil {
		return false, nil
	}
	// The lock is tested first: whatever a writer wrote before it let go is then read below.
	held := BeingWritten(f.file)
	f.locked = f.locked || held

	buffer := bytes.NewBuffer(f.pending)
	n, err := buffer.ReadFrom(io.LimitReader(f.file, followChunk))
	if err != nil {
		return false, fmt.Errorf("read the record: %w", err)
	}
	if n > 0 && f.offset+n > f.opened.Size() {
		f.grew = time.Now()
	}
	f.offset += n
	if err := f.consume(buffer.Bytes(), step); err != nil {
		return false, fmt.Errorf("line %d: %w", f.line, err)
	}
	more = n == followChunk
	gone := !held && !more && (f.locked || time.Since(f.grew) > patience)
	if gone && f.Verdict == nil && bytes.HasSuffix(bytes.TrimSpace(f.pending), []byte("}")) {
		// An editor may have dropped the last newline. A line that was cut short is left alone.
		if last, err := f.Add(f.pending); err == nil {
			f.pending = nil
			step(last)
		}
	}
	switch {
	case f.Verdict != nil:
		f.State = Done
		return false, f.Close()
	case gone && (f.Header != nil || f.locked || len(f.pending) > 0):
		f.State = Died
	case f.Header != nil:
		f.State = Writing
	}
	return more, nil
}

func (f *Follower) open() error {
	file, err := os.Open(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err != nil {
		return errors.Join(err, file.Close())
	}
	f.file, f.opened, f.grew = file, info, info.ModTime()
	if now := time.Now(); f.grew.After(now) { // another machine's clock
		f.grew = now
	}
	return nil
}

func (f *Follower) consume(data []byte, step func(Step)) error {
	rest := data
	for {
		line, after, whole := bytes.Cut(rest, []byte("\n"))
		if !whole {
			break
		}
		f.line++
		done, err := f.Add(line)
		if err != nil {
			return err
		}
		step(done)
		rest = after
	}
	if len(rest) > longestFollowedLine {
		f.line++
		return fmt.Errorf("the line is longer than %d MiB, so this is not a record", longestFollowedLine>>20)
	}
	f.pending = data[:copy(data, rest)]
	return nil
}

// Close releases the file. What was read stays.
func (f *Follower) Close() error {
	file := f.file
	f.file, f.pending = nil, nil
	if file == nil {
		return nil
	}
	return file.Close()
}
