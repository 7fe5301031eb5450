package tui

import (
	"bytes"
	"context"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/exp/teatest"

	"github.com/kubectl-lab/kubectl-lab/internal/render/live"
)

const patience = 30 * time.Second

// user drives the real program, fed by a real library.
type user struct {
	*testing.T
	program *teatest.TestModel
	screen  *atomic.Pointer[string]
}

// filmed keeps the latest whole frame, because the program's output has only the lines that changed.
type filmed struct {
	*model
	screen *atomic.Pointer[string]
}

func (f filmed) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	_, cmd := f.model.Update(msg)
	return f, cmd
}

func (f filmed) View() string {
	frame := f.model.View()
	f.screen.Store(&frame)
	return frame
}

func start(t *testing.T, mode mode, library *live.Library, width, height int) user {
	u := user{T: t, screen: new(atomic.Pointer[string])}
	u.screen.Store(new(""))
	m := newModel(Terminal{Out: io.Discard}, mode, library, "records")
	u.program = teatest.NewTestModel(t, filmed{m, u.screen}, teatest.WithInitialTermSize(width, height))
	ctx, cancel := context.WithCancel(context.Background())
	var feeding sync.WaitGroup
	feeding.Go(func() {
		library.Run(ctx, func(now live.Snapshot) bool {
			u.program.Send(now)
			return true
		})
	})
	t.Cleanup(func() {
		u.program.Send(keyOf("ctrl+c"))
		u.program.WaitFinished(t, teatest.WithFinalTimeout(patience))
		cancel()
		feeding.Wait()
	})
	return u
}

func keyOf(name string) tea.KeyMsg {
	named := map[string]tea.KeyType{"enter": tea.KeyEnter, "esc": tea.KeyEsc, "ctrl+c": tea.KeyCtrlC, "backspace": tea.KeyBackspace}
	if kind, ok := named[name]; ok {
		return tea.KeyMsg{Type: kind}
	}
	return tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune(name)}
}

func (u user) presses(keys ...string) user {
	for _, name := range keys {
		u.program.Send(keyOf(name))
	}
	return u
}

// sees waits for a frame that has the texts in order, however they are spaced. A text after "!" must be absent.
func (u user) sees(texts ...string) {
	u.Helper()
	eventually(u.T, func() string { return *u.screen.Load() }, texts...)
}

func eventually(t *testing.T, screen func() string, texts ...string) {
	t.Helper()
	for deadline := time.Now().Add(patience); !shows(screen(), texts); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited for %q, and the screen is:\n%s", texts, screen())
		}
	}
}

func shows(screen string, texts []string) bool {
	all := strings.Join(strings.Fields(screen), " ")
	rest := all
	for _, text := range texts {
		var found bool
		if absent, negated := strings.CutPrefix(text, "!"); negated {
			found = !strings.Contains(all, absent)
		} else {
			_, rest, found = strings.Cut(rest, text)
		}
		if !found {
			return false
		}
	}
	return true
}

// transcript collects output from several goroutines.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}
