//go:build e2e

package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/explain"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
)

// commandLimit bounds every program that a test starts, and so its traffic.
const commandLimit = 10 * time.Minute

// slow skips a test unless "make e2e-full" runs it.
func slow(t *testing.T) {
	t.Helper()
	if os.Getenv("KUBECTL_LAB_E2E_FULL") != "1" {
		t.Skip(`too slow for CI: run it with "make e2e-full"`)
	}
}

// outcome is how a program ended.
type outcome struct {
	Stdout, Stderr string
	Status         int
}

func (o outcome) wantStatus(t *testing.T, status int) outcome {
	t.Helper()
	if o.Status != status {
		t.Fatalf("exit status %d, want %d\nstdout:\n%.4000s\nstderr:\n%s", o.Status, status, o.Stdout, o.Stderr)
	}
	return o
}

// process is a program under way. It is interrupted when its test ends.
type process struct {
	*exec.Cmd
	stdout, stderr bytes.Buffer
	ended          chan struct{}
}

// start runs "kubectl-lab" or "labjudge", in a folder of its own.
func start(t *testing.T, program string, args ...string) *process {
	t.Helper()
	p := &process{Cmd: exec.Command(filepath.Join(binaries, program), args...), ended: make(chan struct{})}
	p.Dir, p.Stdout, p.Stderr = t.TempDir(), &p.stdout, &p.stderr
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = p.Wait() // the status is in ProcessState
		close(p.ended)
	}()
	stop := sync.OnceFunc(func() {
		_ = p.Process.Signal(os.Interrupt)
		select {
		case <-p.ended:
		case <-time.After(time.Minute):
			_ = p.Process.Kill()
		}
	})
	limit := time.AfterFunc(commandLimit, stop)
	t.Cleanup(func() {
		limit.Stop()
		stop()
	})
	return p
}

func (p *process) wait() outcome {
	<-p.ended
	return outcome{Stdout: p.stdout.String(), Stderr: p.stderr.String(), Status: p.ProcessState.ExitCode()}
}

// awaitText waits until the file that the process writes holds text, count times.
func (p *process) awaitText(t *testing.T, path, text string, count int) {
	t.Helper()
	for {
		if data, _ := os.ReadFile(path); bytes.Count(data, []byte(text)) >= count {
			return
		}
		select {
		case <-p.ended:
			t.Fatalf("it ended before %s had %q: %+v", path, text, p.wait())
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// lab runs "kubectl lab ARGS".
func lab(t *testing.T, args ...string) outcome {
	t.Helper()
	return start(t, "kubectl-lab", args...).wait()
}

func labjudge(t *testing.T, args ...string) outcome {
	t.Helper()
	return start(t, "labjudge", args...).wait()
}

// kubectl runs the real kubectl, which must succeed, and returns what it printed.
func kubectl(t *testing.T, stdin string, args ...string) string {
	t.Helper()
	command := exec.Command("kubectl", args...)
	command.Stdin = strings.NewReader(stdin)
	output, err := command.Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		t.Fatalf("kubectl %v: %v\n%s", args, err, failed.Stderr)
	} else if err != nil {
		t.Fatal(err)
	}
	return string(output)
}

// eventually waits until missing returns nothing, and else fails with what it last said.
func eventually(t *testing.T, limit time.Duration, missing func() string) {
	t.Helper()
	deadline := time.Now().Add(limit)
	for what := missing(); what != ""; what = missing() {
		if time.Now().After(deadline) {
			t.Fatalf("after %s: %s", limit, what)
		}
		time.Sleep(200 * time.Millisecond)
	}
}

// cellResult is one cell of "-o json".
type cellResult struct {
	Name, File         string
	Requests, Failures int
	Verdict            judge.Verdict
	Causes             []explain.Cause
	Warnings           []string
	ByRequest          []analysis.RequestTally
}

func (o outcome) cell(t *testing.T) cellResult {
	t.Helper()
	var output struct{ Cells []cellResult }
	if err := json.Unmarshal([]byte(o.Stdout), &output); err != nil || len(output.Cells) != 1 {
		t.Fatalf("want the JSON of one cell (%v), got exit status %d\nstdout:\n%.4000s\nstderr:\n%s", err, o.Status, o.Stdout, o.Stderr)
	}
	return output.Cells[0]
}

// measurement is a finished "kubectl lab fault".
type measurement struct {
	outcome
	cellResult
	Header *record.Header
	// Runs are the counted runs, which Verdict.Checks match one to one.
	Runs []*record.Run
}

// fault runs "kubectl lab fault ARGS", which must give a verdict, and reads its record.
func fault(t *testing.T, args ...string) measurement {
	t.Helper()
	path := filepath.Join(t.TempDir(), "record.jsonl")
	m := measurement{outcome: lab(t, append([]string{"fault", "--record", path, "-o", "json"}, args...)...)}
	t.Cleanup(func() { keep(t, path) })
	m.cellResult = m.cell(t)
	t.Logf("fault %v: %s, %d of %d requests failed\n%s", args, m.Verdict.Decision, m.Failures, m.Requests, m.Stderr)
	var runs []*record.Run
	m.Header, runs = readRecord(t, path)
	for _, run := range runs {
		if judge.Assess(history.New(m.Header, run)).Counted() {
			m.Runs = append(m.Runs, run)
		}
	}
	return m
}

// keep saves the record of a test that failed, or every record if KUBECTL_LAB_E2E_RECORDS names a folder.
func keep(t *testing.T, path string) {
	folder := os.Getenv("KUBECTL_LAB_E2E_RECORDS")
	if data, err := os.ReadFile(path); err == nil && (t.Failed() || folder != "") {
		kept := filepath.Join(cmp.Or(folder, os.TempDir()), "kubectl-lab-"+strings.ReplaceAll(t.Name(), "/", "-")+".jsonl")
		if os.WriteFile(kept, data, 0o644) == nil {
			t.Logf("the record is kept as %s", kept)
		}
	}
}

// readRecord returns the header and the complete runs of an uncompressed record.
func readRecord(t *testing.T, path string) (*record.Header, []*record.Run) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var assembler record.Assembler
	var runs []*record.Run
	for line := range bytes.Lines(data) {
		wasOpen := assembler.Open
		if _, err := assembler.Add(bytes.TrimSpace(line)); err != nil {
			t.Fatalf("%s: %v", path, err)
		}
		if wasOpen && !assembler.Open {
			runs = append(runs, assembler.Run)
		}
	}
	return assembler.Header, runs
}
