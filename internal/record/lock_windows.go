package record

import (
	"errors"
	"math"
	"os"

	"golang.org/x/sys/windows"
)

// lockedByte lies far past the content, because Windows keeps readers out of a locked range.
func lockedByte() *windows.Overlapped { return &windows.Overlapped{OffsetHigh: math.MaxInt32} }

// lock marks the file as being written until it is closed. A file system
// without locks costs only that mark, so its refusal is no error.
func lock(file *os.File) {
	_ = windows.LockFileEx(windows.Handle(file.Fd()), windows.LOCKFILE_EXCLUSIVE_LOCK, 0, 1, 0, lockedByte())
}

// BeingWritten reports whether a Writer, in any process, has the file open.
// A Writer locks its file before it writes the first byte.
func BeingWritten(file *os.File) bool {
	handle := windows.Handle(file.Fd())
	err := windows.LockFileEx(handle, windows.LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0, lockedByte())
	if err == nil {
		_ = windows.UnlockFileEx(handle, 0, 1, 0, lockedByte())
	}
	return errors.Is(err, windows.ERROR_LOCK_VIOLATION)
}
