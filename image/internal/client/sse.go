package client

import (
	"context"
	"io"
	"math"
	"mime"
	"net/http"
	"time"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

const eventStream = "text/event-stream"

func openSSE(ctx context.Context, t *target, c *call) func() ending {
	s, release := t.hook(ctx, c)
	if s == nil {
		return nil
	}
	answers := newAnswerReader(s)
	response := askForEvents(t, c, s, answers) //nolint:bodyclose // release closes the connection
	if response == nil {
		release()
		return nil
	}
	answers.budget = math.MaxInt64
	_ = s.SetDeadline(time.Time{})
	return func() ending {
		defer release()
		switch _, err := io.Copy(io.Discard, response.Body); {
		case err != nil:
			return cutBy(err)
		case response.ContentLength < 0 && len(response.TransferEncoding) == 0:
			return ending{kind: lines.StreamAnnounced, how: "a close, which is the only end that its body can have"}
		}
		return ending{kind: lines.StreamClosed, how: "the end of the body"}
	}
}

func askForEvents(t *target, c *call, s *socket, answers *answerReader) *http.Response {
	r := *t.request
	if r.header = r.header.Clone(); r.header.Get("Accept") == "" {
		r.header.Set("Accept", eventStream)
	}
	if _, err := s.Write(r.http1(false)); err != nil {
		c.fail(stageWrite, err)
		return nil
	}
	response, err := http.ReadResponse(answers.buffer, nil)
	if err != nil {
		c.fail(stageRead, err)
		return nil
	}
	if media, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type")); media == eventStream && response.StatusCode == http.StatusOK {
		return response
	}
	c.turnedDown(response, "the answer is not an event stream")
	return nil
}

// turnedDown fails a call that asked for a stream and got an ordinary answer.
func (c *call) turnedDown(response *http.Response, why string) {
	_, _ = io.CopyN(c.body(), response.Body, excerptLimit)
	if c.status, c.Outcome = response.StatusCode, statusOutcome(response.StatusCode); c.status < http.StatusMultipleChoices {
		c.fail(stageRead, failure{lines.Error, why})
	}
}
