package kind

import (
	"fmt"
	"strings"
	"unicode"

	"sigs.k8s.io/kind/pkg/log"
)

// kindLogger passes on the start of each of kind's steps, and its warnings.
type kindLogger struct{ progress func(string) }

func (l kindLogger) Warn(message string)               { l.progress("Warning: " + message) }
func (l kindLogger) Warnf(format string, args ...any)  { l.Warn(fmt.Sprintf(format, args...)) }
func (l kindLogger) Error(message string)              { l.Warn(message) }
func (l kindLogger) Errorf(format string, args ...any) { l.Warnf(format, args...) }
func (l kindLogger) Infof(format string, args ...any)  { l.Info(fmt.Sprintf(format, args...)) }
func (kindLogger) Enabled() bool                       { return true }

func (l kindLogger) V(level log.Level) log.InfoLogger {
	if level > 0 {
		return log.NoopInfoLogger{}
	}
	return l
}

// Info turns " • Preparing nodes 📦  ..." into a line like the lab's own.
func (l kindLogger) Info(message string) {
	if step, started := strings.CutPrefix(message, " • "); started {
		l.progress("  " + strings.TrimRightFunc(step, func(r rune) bool { return r > unicode.MaxASCII || r == '.' || unicode.IsSpace(r) }))
	}
}
