package tui

import "os"

// inBackground is false because Windows has no job control.
func inBackground(*os.File) bool { return false }
