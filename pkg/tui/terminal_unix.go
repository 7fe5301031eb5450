//go:build unix

package tui

import (
	"os"

	"golang.org/x/sys/unix"
)

// inBackground reports whether reading the terminal would stop the process, as it does under `timeout` or `&`.
func inBackground(terminal *os.File) bool {
	foreground, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	own, _ := unix.Getpgid(0)
	return err == nil && foreground != own
}
