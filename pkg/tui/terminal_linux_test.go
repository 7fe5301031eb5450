package tui

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	sample "github.com/kubectl-lab/kubectl-lab/internal/record/sampletest"
)

const (
	roleVariable = "TUI_TEST_ROLE"
	leaveScreen  = "\x1b[?1049l"
)

// TestMain lets a test run this binary as a command, on a terminal of its own.
func TestMain(m *testing.M) {
	terminal, status := Terminal{os.Stdin, os.Stdout}, 0
	switch role := os.Getenv(roleVariable); role {
	case "":
		status = m.Run()
	case "start":
		fmt.Println("TERM is", os.Getenv("TERM"))
	case "browse":
		status, _ = Browse(context.Background(), terminal, os.Args[1])
	default:
		fmt.Println("summary:", Live(context.Background(), terminal, "the work", func(ctx context.Context, feed *Feed) error {
			feed.Warn("mind this")
			feed.Follow(os.Args[1])
			<-ctx.Done()
			if role == "panic" {
				panic("a bug in the work")
			}
			feed.Say("healing")
			_, _ = io.ReadAll(os.NewFile(3, "clean-up")) // it lasts until the test lets it end
			return ctx.Err()
		}))
	}
	os.Exit(status)
}

// session is a command on a terminal that answers no query.
type session struct {
	*testing.T
	command            *exec.Cmd
	keyboard, terminal *os.File
	cleanUp            io.Closer
	output             transcript
}

func onTerminal(t *testing.T, role, path string, environment ...string) *session {
	keyboard, terminal, err := pty.Open()
	if err != nil {
		t.Skip("no pseudo-terminal:", err)
	}
	sample.Must(t, pty.Setsize(keyboard, &pty.Winsize{Cols: 80, Rows: 24}))
	waits, cleanUp, err := os.Pipe()
	sample.Must(t, err)
	s := &session{T: t, command: exec.CommandContext(t.Context(), os.Args[0], path), keyboard: keyboard, terminal: terminal, cleanUp: cleanUp}
	s.command.Env = append([]string{roleVariable + "=" + role, "TERM=xterm-256color"}, environment...)
	s.command.Stdin, s.command.Stdout, s.command.Stderr, s.command.ExtraFiles = terminal, terminal, terminal, []*os.File{waits}
	s.command.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	sample.Must(t, s.command.Start())
	go func() { _, _ = io.Copy(&s.output, keyboard) }()
	t.Cleanup(func() {
		for _, file := range []*os.File{keyboard, terminal, waits, cleanUp} {
			_ = file.Close()
		}
	})
	return s
}

func (s *session) sees(texts ...string) {
	s.Helper()
	eventually(s.T, s.output.String, texts...)
}

func (s *session) types(keys string) {
	_, err := s.keyboard.WriteString(keys)
	sample.Must(s, err)
}

// ends waits for the command, and checks that it left the terminal fit for a shell.
func (s *session) ends(status int) {
	s.Helper()
	s.sees(leaveScreen)
	_ = s.command.Wait() // the status is checked below
	modes, err := unix.IoctlGetTermios(int(s.keyboard.Fd()), unix.TCGETS)
	sample.Must(s, err)
	const cooked = unix.ICANON | unix.ECHO | unix.ISIG
	if got := s.command.ProcessState.ExitCode(); got != status || modes.Lflag&cooked != cooked {
		s.Errorf("it ended with status %d and terminal modes %#x, want status %d and %#x", got, modes.Lflag, status, cooked)
	}
}

func TestStartingAsksTheTerminalNothing(t *testing.T) {
	s := onTerminal(t, "start", "")
	s.sees("TERM is xterm-256color", "!\x1b")
	sample.Must(t, s.command.Wait())
}

func TestEveryWayOutRestoresTheTerminal(t *testing.T) {
	dir := folder(t)
	for name, quit := range map[string]func(*session){
		"q":       func(s *session) { s.types("q") },
		"ctrl+c":  func(s *session) { s.types("/\x03") },
		"SIGTERM": func(s *session) { sample.Must(s, s.command.Process.Signal(syscall.SIGTERM)) },
	} {
		t.Run(name, func(t *testing.T) {
			s := onTerminal(t, "browse", dir)
			s.sees("3 cells", "\x1b[32m1 holds", "\x1b[36m1 holds, loss as predicted")
			quit(s)
			s.ends(1)
		})
	}
}

func TestNoColorLeavesNoStyle(t *testing.T) {
	s := onTerminal(t, "browse", folder(t), "NO_COLOR=1")
	s.sees("3 cells")
	s.types("j\r\r")
	s.sees("✗ disagrees", "×")
	s.types("q")
	s.ends(1)
	if slices.ContainsFunc(strings.Split(s.output.String(), "\x1b["), func(after string) bool {
		return strings.HasPrefix(strings.TrimLeft(after, "0123456789;"), "m")
	}) {
		t.Errorf("the output has a style: %q", s.output.String())
	}
}

func growing(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "shop.jsonl")
	sample.Create(t, path, sample.Header("shop"), sample.Run(0, 7))
	return path
}

func TestLiveShowsTheCleanUpAndLeavesTheSummary(t *testing.T) {
	s := onTerminal(t, "work", growing(t))
	s.sees("7 of 400 failed")
	s.types("\x03")
	s.sees("Stopping", "healing", "!"+leaveScreen)
	sample.Must(t, s.cleanUp.Close())
	s.sees(leaveScreen, "mind this", "summary: context canceled")
	s.ends(0)
}

func TestLiveGivesTheTerminalBackOnASecondQuitAndStillWaits(t *testing.T) {
	s := onTerminal(t, "work", growing(t))
	s.sees("7 of 400 failed")
	s.types("qq")
	s.sees(leaveScreen, "Still cleaning up.", "!summary")
	sample.Must(t, s.cleanUp.Close())
	s.sees("summary")
	s.ends(0)
}

func TestLiveRestoresTheTerminalWhenTheWorkPanics(t *testing.T) {
	s := onTerminal(t, "panic", growing(t))
	s.sees("7 of 400 failed")
	s.types("q")
	s.sees(leaveScreen, "a bug in the work")
	s.ends(2)
}

func TestLivePrintsPlainLinesOnADumbTerminal(t *testing.T) {
	s := onTerminal(t, "work", growing(t), "TERM=dumb")
	s.sees("mind this", "!\x1b")
	sample.Must(t, s.command.Process.Kill())
	_ = s.command.Wait() // it was killed
}
