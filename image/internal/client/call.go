package client

import (
	"crypto/tls"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// call is one request on its way. The lane that sends it fills in its line.
type call struct {
	lines.Request
	deadline time.Time // zero for none
	// port is apart from the line because a run's end reads it while the call is open.
	port atomic.Int32
	// status is the HTTP status, once the head of an answer has come.
	status int
	// onHead, if set, is called when it has.
	onHead func()
	// request is what it sends, if that is not the target's one request.
	request *request
	// Those of these that are set take the answer: a sample's start, a login's head and body, and any body that must hold a text.
	excerpt, whole *excerpt
	header         http.Header
	seeker         *seeker
	// command is what it does with which key, once that has been chosen.
	command command
}

func newCall(timeout time.Duration) *call {
	c := new(call)
	c.T = clock.Now()
	if timeout > 0 {
		c.deadline = time.Now().Add(timeout)
	}
	return c
}

func (c *call) elapsed() float64 { return since(c.T) }

func (c *call) expired() bool { return !c.deadline.IsZero() && !time.Now().Before(c.deadline) }

// expiry returns a channel that gets a value at the deadline.
func (c *call) expiry() <-chan time.Time {
	if c.deadline.IsZero() {
		return nil
	}
	return time.After(time.Until(c.deadline))
}

// ask gives the call its request.
func (c *call) ask(r *request) {
	if c.request = r; len(r.contains) > 0 {
		c.seeker = &seeker{text: r.contains}
	}
}

// body returns where the answer's body goes.
func (c *call) body() io.Writer { return (*answerBody)(c) }

type answerBody call

func (b *answerBody) Write(p []byte) (int, error) {
	if b.excerpt != nil {
		_, _ = b.excerpt.Write(p)
	}
	if b.whole != nil {
		_, _ = b.whole.Write(p)
	}
	if b.seeker != nil {
		_, _ = b.seeker.Write(p)
	}
	return len(p), nil
}

// ReadFrom borrows the buffers of io.Discard. Otherwise io.Copy would make one for each answer.
func (b *answerBody) ReadFrom(r io.Reader) (int64, error) {
	return io.Copy(io.Discard, io.TeeReader(r, b))
}

// The stages in which a call can fail. Each begins the line's error.
const (
	stageQueue   = "queue"
	stageConnect = "connect"
	stageTLS     = "tls"
	stageWrite   = "write"
	stageRead    = "read"
	stageBody    = "body"
)

func (c *call) fail(stage string, err error) {
	outcome, why := classify(err)
	if stage == stageBody && outcome == lines.Reset {
		outcome = lines.Truncated
	}
	c.Outcome, c.Error = outcome, stage+": "+why
}

// failure is an error in the client's own words.
type failure struct {
	outcome lines.Outcome
	why     string
}

func (f failure) Error() string { return f.why }

var errTimedOut = failure{lines.Timeout, "timed out"}

// classify names an error. It never quotes one that it does not know, because
// parsers put the server's bytes in their errors, and records are shared.
func classify(err error) (lines.Outcome, string) {
	if own, is := errors.AsType[failure](err); is {
		return own.outcome, own.why
	}
	if errno, is := errors.AsType[syscall.Errno](err); is {
		switch errno {
		case syscall.ECONNREFUSED:
			return lines.Refused, errno.Error()
		case syscall.ECONNRESET, syscall.EPIPE, syscall.ECONNABORTED:
			return lines.Reset, errno.Error()
		case syscall.EHOSTUNREACH, syscall.ENETUNREACH, syscall.EHOSTDOWN:
			return lines.Unreachable, errno.Error()
		case syscall.ETIMEDOUT:
			return lines.Timeout, errno.Error()
		default:
			return lines.Error, errno.Error()
		}
	}
	if os.IsTimeout(err) || errors.Is(err, os.ErrDeadlineExceeded) {
		return errTimedOut.outcome, errTimedOut.why
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, net.ErrClosed) {
		return lines.Reset, "closed by the server"
	}
	if _, is := errors.AsType[tls.RecordHeaderError](err); is {
		return lines.Error, "the server does not speak TLS"
	}
	if op, is := errors.AsType[*net.OpError](err); is && op.Op == "remote error" {
		return lines.Error, "the server sent the alert " + op.Err.Error() // Go's name for the alert's number
	}
	return lines.Error, "the answer does not follow the protocol"
}

// since returns the milliseconds from a stamp until now, in whole microseconds.
func since(stamp float64) float64 { return between(stamp, clock.Now()) }

func between(from, to float64) float64 { return math.Round((to-from)*1000) / 1000 }
