// Package tui shows records on a terminal: a table of verdicts, each cell's runs
// against its prediction, and each run as a timeline.
//
// Browse opens finished records, Watch follows records that another process
// writes, and Live shows the records of work that this process does. All three
// restore the terminal before they return.
package tui

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/charmbracelet/bubbles/spinner"
	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/lipgloss"

	"github.com/kubectl-lab/kubectl-lab/internal/render/live"
	"github.com/kubectl-lab/kubectl-lab/internal/render/report"
	"github.com/kubectl-lab/kubectl-lab/internal/text/safetext"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
)

// Browse opens the verdict table of records and folders of records. When the
// user quits, it returns the exit status that labjudge gives them.
func Browse(ctx context.Context, t Terminal, paths ...string) (status int, err error) {
	last, err := look(ctx, t, browsing, live.Open(paths...), strings.Join(paths, " "))
	if err == nil && last.Complete && len(last.Cells) == 0 {
		return analysis.StatusError, fmt.Errorf("there is no record in %s", strings.Join(paths, ", "))
	}
	_, _, status = last.Outcome()
	return status, err
}

// Watch is Browse for a record or a folder that is still being written or does not
// exist yet. It opens on the run in progress, and leaves the verdicts in the scrollback.
func Watch(ctx context.Context, t Terminal, path string) (status int, err error) {
	last, err := look(ctx, t, watching, live.Watch(path), path)
	status, writeErr := last.Report(t.Out, report.Table)
	return status, errors.Join(err, writeErr)
}

// look shows a library, and then tells of each file that could not be read.
func look(ctx context.Context, t Terminal, mode mode, library *live.Library, title string) (live.Snapshot, error) {
	ctx, stop := untilSignalled(ctx)
	defer stop()
	last, err := show(ctx, newProgram(t, newModel(t, mode, library, title)), library)
	_, failures, _ := last.Outcome()
	for _, failure := range failures {
		fmt.Fprintln(t.Out, "error:", safetext.Line(failure.Error()))
	}
	return last, err
}

// untilSignalled turns the signals that would end the process, with the terminal still raw, into the end of a context.
func untilSignalled(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
}

func newModel(t Terminal, mode mode, library *live.Library, title string) *model {
	// A slow spinner, because the lab shares this machine's CPUs with what it measures.
	slow := spinner.Spinner{Frames: spinner.MiniDot.Frames, FPS: time.Second / 4}
	return &model{
		theme: newTheme(lipgloss.NewRenderer(t.Out)), mode: mode, library: library, title: title,
		following: mode != browsing, spinner: spinner.New(spinner.WithSpinner(slow)),
	}
}

func newProgram(t Terminal, m *model) *tea.Program {
	return tea.NewProgram(m, tea.WithInput(t.In), tea.WithOutput(t.Out), tea.WithAltScreen(), tea.WithoutSignalHandler())
}

// show runs the program, fed by the library, until the user quits or ctx ends.
func show(ctx context.Context, program *tea.Program, library *live.Library) (last live.Snapshot, err error) {
	ctx, cancel := context.WithCancel(ctx)
	var feeding sync.WaitGroup
	var bug error
	feeding.Go(func() {
		defer program.Quit()
		defer live.Contain(&bug)
		last = library.Run(ctx, func(now live.Snapshot) bool {
			program.Send(now)
			return true
		})
	})
	_, err = program.Run()
	cancel()
	feeding.Wait()
	return last, errors.Join(err, bug)
}
