package judgecmd

import (
	"bufio"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/record/sampletest"
)

// watcher is labjudge watch without a terminal.
type watcher struct {
	*testing.T
	progress  *bufio.Scanner
	out       strings.Builder
	status    chan int
	interrupt context.CancelFunc
}

func startWatch(t *testing.T, args ...string) *watcher {
	progress, errOut := io.Pipe()
	ctx, cancel := context.WithCancel(t.Context())
	w := &watcher{T: t, progress: bufio.NewScanner(progress), status: make(chan int, 1), interrupt: cancel}
	go func() {
		defer errOut.Close()
		w.status <- Run(ctx, nil, &w.out, errOut, append([]string{"watch"}, args...))
	}()
	return w
}

func (w *watcher) says(lines ...string) {
	w.Helper()
	for _, want := range lines {
		if w.progress.Scan(); w.progress.Text() != want {
			w.Fatalf("it said %q, want %q", w.progress.Text(), want)
		}
	}
}

func (w *watcher) ends(status int, report string) {
	w.Helper()
	w.says("")
	if got := <-w.status; got != status || !strings.Contains(w.out.String(), report) {
		w.Errorf("it ended with status %d, want %d and %q in:\n%s", got, status, report, w.out.String())
	}
}

func TestWatchPrintsProgressAndThenTheReport(t *testing.T) {
	path := filepath.Join(t.TempDir(), "shop.jsonl")
	w := startWatch(t, "-o", "json", path)
	w.says("waiting for " + path)
	writer := sampletest.Create(t, path, sampletest.Header("shop"))
	sampletest.Must(t, writer.Progress(record.Progress{Phase: "fault", Run: 1, Runs: 2}))
	w.says("shop: fault, run 1 of 2")
	sampletest.Append(t, writer, sampletest.Run(0, 7))
	w.says("shop: run 1: 7 of 400 requests failed", "shop: fails so far, median 7")
	sampletest.Finish(t, writer)
	w.says("shop: finished: fails, median 7")
	w.ends(1, `"failures": 7`)
}

func TestWatchEndsWhenTheWriterDies(t *testing.T) {
	path := filepath.Join(t.TempDir(), "shop.jsonl")
	writer := sampletest.Create(t, path, sampletest.Header("shop"), sampletest.Run(0, 0))
	w := startWatch(t, path)
	w.says("shop: run 1: 0 of 400 requests failed", "shop: holds so far, median 0")
	sampletest.Must(t, writer.Close())
	w.says("shop: the writer stopped before the verdict")
	w.ends(3, "The writer stopped")
}

func TestWatchFollowsAFolderUntilItIsInterrupted(t *testing.T) {
	dir, elsewhere := t.TempDir(), t.TempDir()
	w := startWatch(t, dir)
	for _, name := range []string{"cart", "shop"} {
		whole := filepath.Join(elsewhere, name)
		sampletest.Finish(t, sampletest.Create(t, whole, sampletest.Header(name), sampletest.Run(0, 0)))
		sampletest.Must(t, os.Rename(whole, filepath.Join(dir, name+".jsonl")))
		w.says(name+": run 1: 0 of 400 requests failed", name+": finished: holds, median 0")
	}
	w.interrupt()
	w.ends(0, "2 cells")
}
