//go:build unix

package record

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// lock marks the file as being written until it is closed. A file system
// without locks costs only that mark, so its refusal is no error.
func lock(file *os.File) {
	for errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_EX), unix.EINTR) {
		continue
	}
}

// BeingWritten reports whether a Writer, in any process, has the file open.
// A Writer locks its file before it writes the first byte.
func BeingWritten(file *os.File) bool {
	fd := int(file.Fd())
	err := unix.Flock(fd, unix.LOCK_SH|unix.LOCK_NB)
	if err == nil {
		_ = unix.Flock(fd, unix.LOCK_UN)
	}
	return errors.Is(err, unix.EWOULDBLOCK)
}
