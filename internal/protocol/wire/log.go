package wire

import (
	"crypto/rand"
	"encoding/json"
	"log/slog"
	"slices"
	"sync"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// logLimit bounds the lines that wait for the plugin: minutes of a busy client.
const logLimit = 200_000

// Log numbers a source's lines and keeps them until the plugin has them.
type Log struct {
	name  string
	epoch string
	// grown wakes a connection that sleeps because there was nothing to send.
	grown chan struct{}

	mu   sync.Mutex
	kept []json.RawMessage
	last uint64 // the sequence number of the last of kept
}

// NewLog returns the log of the source called name.
func NewLog(name string) *Log {
	return &Log{name: name, epoch: rand.Text(), grown: make(chan struct{}, 1)}
}

// Emit appends a line. It never waits for the plugin: past the limit the oldest
// lines go, and the gap in their numbers shows it.
func (l *Log) Emit(line lines.Line) {
	l.mu.Lock()
	defer l.mu.Unlock()
	head := line.Header()
	head.By, head.Seq = l.name, l.last+1
	encoded, err := lines.Marshal(line)
	if err != nil {
		slog.Error("dropped a line", "error", err)
		// The number stays used, so that the loss shows as a gap.
		encoded = []byte("{}")
	}
	l.last++
	l.kept = append(l.kept, encoded)
	if len(l.kept) > logLimit {
		l.kept = l.kept[1:]
	}
	select {
	case l.grown <- struct{}{}:
	default:
	}
}

// since returns the kept lines after a sequence number, and the number of the last.
func (l *Log) since(after uint64) ([]json.RawMessage, uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.kept[l.indexAfter(after):]), l.last
}

// forget drops the lines up to a sequence number.
func (l *Log) forget(upTo uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.kept = l.kept[l.indexAfter(upTo):]
}

func (l *Log) indexAfter(seq uint64) int {
	newer := l.last - min(seq, l.last)
	return len(l.kept) - int(min(newer, uint64(len(l.kept))))
}

func (l *Log) latest() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.last
}
