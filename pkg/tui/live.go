package tui

import (
	"context"
	"fmt"
	"sync"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/kubectl-lab/kubectl-lab/internal/render/live"
	"github.com/kubectl-lab/kubectl-lab/internal/text/safetext"
)

// Feed is how work tells the live view what to show. It is safe for concurrent use.
type Feed struct {
	terminal Terminal
	library  *live.Library

	mu      sync.Mutex
	program *tea.Program // nil when the output is plain
	kept    []string
}

// Say shows a message about progress. Without a terminal it prints a line.
func (f *Feed) Say(message string) { f.tell(message, false) }

// Warn is Say for a message that must also remain in the scrollback.
func (f *Feed) Warn(message string) { f.tell(message, true) }

// Follow adds a record, or a folder of records, which need not exist yet.
// Without a terminal it does nothing.
func (f *Feed) Follow(path string) { f.library.Add(path) }

func (f *Feed) tell(message string, keep bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.program == nil {
		fmt.Fprintln(f.terminal.Out, safetext.Block(message))
		return
	}
	if keep {
		f.kept = append(f.kept, message)
	}
	f.program.Send(sayMsg(message))
}

// goPlain prints what must remain, and makes later messages plain lines.
func (f *Feed) goPlain() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.program = nil
	for _, message := range f.kept {
		fmt.Fprintln(f.terminal.Out, safetext.Block(message))
	}
}

// Live calls work, shows the records that it writes meanwhile, and returns its error.
//
// When the user quits, work's context is cancelled and the view stays until work
// has cleaned up. Quitting again gives the terminal back, and Live still waits.
// Unless t is Interactive, the feed's messages are printed as plain lines.
func Live(ctx context.Context, t Terminal, title string, work func(context.Context, *Feed) error) error {
	if !t.Interactive() {
		return work(ctx, &Feed{terminal: t, library: live.Watch()})
	}
	ctx, stop := untilSignalled(ctx)
	defer stop()
	return showWork(ctx, t, title, work)
}

func showWork(ctx context.Context, t Terminal, title string, work func(context.Context, *Feed) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	library := live.Watch()
	m := newModel(t, working, library, title)
	m.cancel = cancel
	program := newProgram(t, m)
	feed := &Feed{terminal: t, library: library, program: program}
	defer context.AfterFunc(ctx, func() { program.Send(stoppingMsg{}) })()

	showing, hide := context.WithCancel(context.WithoutCancel(ctx))
	var view sync.WaitGroup
	view.Go(func() {
		_, err := show(showing, program, library)
		feed.goPlain()
		if err != nil {
			feed.Say("The live view has failed, and the work goes on: " + err.Error())
		} else if showing.Err() == nil {
			feed.Say("Still cleaning up.")
		}
	})
	// Deferred, so that the terminal is restored if work panics.
	defer view.Wait()
	defer hide()
	return work(ctx, feed)
}
