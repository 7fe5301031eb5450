// Package nodetest lets a test act as a node, against the real kernel, and
// collects the lines that a source emits.
package nodetest

import (
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

const insideVariable = "NODETEST_INSIDE"

// Main is a TestMain. As root, it runs the tests in network, PID and mount
// namespaces of their own, as a kind node has them, with no way out. Whatever
// they start ends with them.
func Main(m *testing.M) {
	if os.Geteuid() == 0 && os.Getenv(insideVariable) == "" {
		unshare := []string{"--net", "--pid", "--kill-child", "--mount-proc"}
		path, err := exec.LookPath("unshare")
		if err == nil && exec.Command(path, append(unshare, "true")...).Run() == nil {
			arguments := append(append([]string{path}, unshare...), os.Args...)
			panic(syscall.Exec(path, arguments, append(os.Environ(), insideVariable+"=1")))
		}
	}
	m.Run()
}

// Need skips the test unless Main could isolate it and the tools are installed.
func Need(t testing.TB, tools ...string) {
	t.Helper()
	if os.Getenv(insideVariable) == "" {
		t.Skip("needs root and unshare, to make namespaces")
	}
	for _, tool := range append(tools, "ip") {
		if _, err := exec.LookPath(tool); err != nil {
			t.Skipf("needs %s", tool)
		}
	}
	Run(t, "ip link set lo up", "")
}

// Run runs a command, given as words, with some input.
func Run(t testing.TB, command, input string) {
	t.Helper()
	words := strings.Fields(command)
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Stdin = strings.NewReader(input)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s\n%s", command, err, output, input)
	}
}

// Lines collects lines. Its zero value is ready.
type Lines struct {
	mu  sync.Mutex
	all []lines.Line
}

// Emit adds a line.
func (l *Lines) Emit(line lines.Line) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.all = append(l.all, line)
}

// All returns the lines of one type so far.
func All[L lines.Line](l *Lines) []L {
	l.mu.Lock()
	defer l.mu.Unlock()
	var found []L
	for _, line := range l.all {
		if typed, is := line.(L); is {
			found = append(found, typed)
		}
	}
	return found
}

// Await returns the lines of one type once there are at least count.
func Await[L lines.Line](t testing.TB, l *Lines, count int) []L {
	t.Helper()
	var found []L
	l.until(t, func() bool {
		found = All[L](l)
		return len(found) >= count
	})
	return found
}

// Find waits for the first line of one type that matches.
func Find[L lines.Line](t testing.TB, l *Lines, matches func(L) bool) (found L) {
	t.Helper()
	l.until(t, func() bool {
		for _, found = range All[L](l) {
			if matches(found) {
				return true
			}
		}
		return false
	})
	return found
}

func (l *Lines) until(t testing.TB, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			for _, line := range All[lines.Line](l) {
				encoded, _ := lines.Marshal(line)
				t.Logf("%s", encoded)
			}
			t.Fatal("the awaited line did not come")
		}
	}
}
