//go:build unix

package judgecmd

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"testing"
	"time"

	sample "github.com/kubectl-lab/kubectl-lab/internal/record/sampletest"
)

// chromium is one tab of a headless browser, which takes DevTools commands over a pipe.
type chromium struct {
	commands *os.File
	answers  *bufio.Reader
	sent     int
	session  string
}

// object is the parameters of a command.
type object map[string]any

func startChromium(t *testing.T) *chromium {
	path, err := exec.LookPath(cmp.Or(os.Getenv("KUBECTL_LAB_BROWSER"), "chromium"))
	if err != nil {
		t.Skipf(`%v: run "hack/setup browser", or name one in KUBECTL_LAB_BROWSER`, err)
	}
	args := []string{
		"--headless", "--remote-debugging-pipe", "--user-data-dir=" + t.TempDir(), "--disable-gpu", "--no-first-run", "--no-proxy-server",
		"--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND",
	}
	if os.Geteuid() == 0 { // it does not start as root otherwise
		args = append(args, "--no-sandbox")
	}
	theirIn, commands, inErr := os.Pipe()
	answers, theirOut, outErr := os.Pipe()
	ctx, cancel := context.WithTimeout(context.Background(), 8*time.Minute)
	process := exec.CommandContext(ctx, path, args...)
	process.ExtraFiles = []*os.File{theirIn, theirOut}
	sample.Must(t, errors.Join(inErr, outErr, process.Start(), theirIn.Close(), theirOut.Close()))
	t.Cleanup(func() {
		_ = commands.Close() // which makes it exit
		_ = process.Wait()
		_ = answers.Close()
		cancel()
	})

	b := &chromium{commands: commands, answers: bufio.NewReader(answers)}
	var tab struct{ TargetID, SessionID string }
	b.do(t, "Target.createTarget", object{"url": "about:blank"}, &tab)
	b.do(t, "Target.attachToTarget", object{"targetId": tab.TargetID, "flatten": true}, &tab)
	b.session = tab.SessionID
	b.do(t, "Page.enable", object{}, nil)
	return b
}

type message struct {
	ID      int             `json:"id"`
	Session string          `json:"sessionId,omitempty"`
	Method  string          `json:"method"`
	Params  object          `json:"params"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   json.RawMessage `json:"error,omitempty"`
}

func (b *chromium) send(t *testing.T, method string, params object) {
	b.sent++
	_, err := b.commands.Write(append(must(json.Marshal(message{ID: b.sent, Session: b.session, Method: method, Params: params})), 0))
	sample.Must(t, err)
}

func (b *chromium) await(t *testing.T, wanted func(message) bool) message {
	for {
		data, err := b.answers.ReadBytes(0)
		sample.Must(t, err)
		var m message
		if sample.Must(t, json.Unmarshal(data[:len(data)-1], &m)); m.Error != nil {
			t.Fatalf("the browser says %s", m.Error)
		} else if wanted(m) {
			return m
		}
	}
}

func (b *chromium) do(t *testing.T, method string, params object, result any) {
	b.send(t, method, params)
	if answer := b.await(t, func(m message) bool { return m.ID == b.sent }); result != nil {
		sample.Must(t, json.Unmarshal(answer.Result, result))
	}
}

func (b *chromium) open(t *testing.T, path string) {
	b.send(t, "Page.navigate", object{"url": "file://" + path})
	b.await(t, func(m message) bool { return m.Method == "Page.loadEventFired" })
}
