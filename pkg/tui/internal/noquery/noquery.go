// Package noquery keeps bubbletea v1 from asking the terminal for its background
// colour while the program starts.
//
// It asks in an init function, so every command would swallow what was typed
// ahead, and wait five seconds on a terminal that does not answer. It does not
// ask a terminal called "dumb". Go initialises, of the packages whose imports are
// ready, the one whose path sorts first. This one imports only os and sorts
// before github.com/muesli/termenv, which needs os and which bubbletea needs, so
// it is sure to run first.
package noquery

import "os"

var term, wasSet = os.LookupEnv("TERM")

func init() { _ = os.Setenv("TERM", "dumb") }

// Restore puts TERM back. Call it from the init function of a package that imports bubbletea.
func Restore() {
	if wasSet {
		_ = os.Setenv("TERM", term)
	} else {
		_ = os.Unsetenv("TERM")
	}
}
