package proxies

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const (
	// tailEvery is short beside the second for which Envoy holds its lines back.
	tailEvery = 100 * time.Millisecond
	// longestMessage is far above an access log's line. The rest of a longer message is dropped.
	longestMessage = 64 << 10
)

// tail hands on each message that a container logs from now on, across rotations and restarts, until ctx ends.
func tail(ctx context.Context, folder string, handle func(string)) error {
	file, err := os.Open(newestLog(folder))
	if err != nil {
		return fmt.Errorf("open the sidecar's log: %w", err)
	}
	if _, err := file.Seek(0, io.SeekEnd); err != nil {
		_ = file.Close()
		return err
	}
	go func() {
		log := containerLog{handle: handle}
		for tick := time.Tick(tailEvery); ctx.Err() == nil; <-tick {
			// The runtime writes to a rotated file until it has made the next, so that is looked for first.
			next := successor(folder, file)
			if log.read(file); next != nil {
				_ = file.Close()
				file, log.unended = next, ""
			}
		}
		_ = file.Close()
	}()
	return nil
}

// newestLog returns the file of a container's latest start. They are 0.log, 1.log and so on.
func newestLog(folder string) string {
	entries, _ := os.ReadDir(folder) // opening the result gives the same error
	newest := 0
	for _, entry := range entries {
		start, _, _ := strings.Cut(entry.Name(), ".")
		if n, err := strconv.Atoi(start); err == nil {
			newest = max(newest, n)
		}
	}
	return filepath.Join(folder, strconv.Itoa(newest)+".log")
}

// successor opens the file that has taken another's place, if one has.
func successor(folder string, file *os.File) *os.File {
	path := newestLog(folder)
	newest, err := os.Stat(path)
	if current, _ := file.Stat(); err != nil || os.SameFile(current, newest) {
		return nil
	}
	next, _ := os.Open(path) // if it fails, the next look tries again
	return next
}

// containerLog decodes the CRI's lines: TIME STREAM TAG TEXT, where the tag P says that the text goes on.
type containerLog struct {
	handle           func(string)
	unended, message string
}

func (l *containerLog) read(from io.Reader) {
	for reader := bufio.NewReader(from); ; {
		line, err := reader.ReadString('\n')
		if l.unended += line; err != nil {
			return
		}
		fields := strings.SplitN(strings.TrimSuffix(l.unended, "\n"), " ", 4)
		if l.unended = ""; len(fields) < 4 || fields[1] != "stdout" {
			continue
		}
		if len(l.message) < longestMessage {
			l.message += fields[3]
		}
		if fields[2] != "P" {
			l.handle(l.message)
			l.message = ""
		}
	}
}
