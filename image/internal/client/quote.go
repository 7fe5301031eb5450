package client

import (
	"encoding/base64"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

const excerptLimit = 512

// excerpt keeps the start of what is written to it.
type excerpt struct {
	limit int
	kept  []byte
}

func newExcerpt() *excerpt { return &excerpt{limit: excerptLimit} }

func (e *excerpt) Write(p []byte) (int, error) {
	e.kept = append(e.kept, p[:min(len(p), e.limit-len(e.kept))]...)
	return len(p), nil
}

func (e *excerpt) String() string { return strings.ToValidUTF8(string(e.kept), "\uFFFD") }

// sendApart sends a request that is no part of the traffic, and returns what the user may be shown of the answer.
func (t *target) sendApart(c *call, r *request) wire.Answer {
	apart := *t
	apart.reporter = silent
	way := apart.newLane()
	defer way.close()
	c.excerpt = newExcerpt()
	c.ask(r)
	way.send(c)
	answer := wire.Answer{Outcome: c.Outcome, Error: c.Error}
	// Below 400 the body is no complaint but the user's own data, such as a login's token.
	if t.menu == nil || c.Outcome != lines.OK && c.status >= http.StatusBadRequest {
		answer.Body = quote(c.excerpt, r)
	}
	return answer
}

const (
	hidden = "***"
	// sharedRun is how many characters in a row a word must share with a request to be taken for an echo.
	sharedRun = 6
)

var (
	word       = regexp.MustCompile(`[\pL\pN]+`)
	escape     = regexp.MustCompile(`(%[[:xdigit:]]{2})+|\\u[[:xdigit:]]{4}|&#?\w{2,6};`)
	lastWord   = regexp.MustCompile(`[\pL\pN\x{FFFD}%\\&#]+$`) // it may be cut inside an escape
	hiddenRuns = regexp.MustCompile(`\*\*\*([^\s"',:]{0,3}\*\*\*)+`)
	// publicHeaders hold no secret, and complaints often name their values.
	publicHeaders = []string{"Accept", "Content-Type", "User-Agent"}
)

// quote returns an excerpt without what it echoes of the request. It works by
// words, so it also finds a secret that comes back in part, escaped or cut off.
func quote(answer *excerpt, sent *request) string {
	text, secrets := escape.ReplaceAllStringFunc(answer.String(), unescape), sent.secrets()
	if len(answer.kept) == answer.limit {
		text = lastWord.ReplaceAllString(text, "")
	}
	for _, secret := range secrets {
		if len(secret) >= sharedRun {
			text = strings.ReplaceAll(text, secret, hidden)
		}
	}
	all := strings.ToLower(strings.Join(secrets, "\n"))
	known := map[string]bool{}
	for _, w := range word.FindAllString(all, -1) {
		known[w] = true
	}
	text = word.ReplaceAllStringFunc(text, func(w string) string {
		lower := strings.ToLower(w)
		echoed := known[lower]
		for i := 0; !echoed && i+sharedRun <= len(lower); i++ {
			echoed = strings.Contains(all, lower[i:i+sharedRun])
		}
		if echoed {
			return hidden
		}
		return w
	})
	return hiddenRuns.ReplaceAllString(text, hidden)
}

// quoteError is quote for an error that may hold the words of a server, or of the request.
func quoteError(err error, sent *request) string {
	text := newExcerpt()
	_, _ = text.Write([]byte(err.Error()))
	return quote(text, sent)
}

// unescape reads an escape of a URL, of JSON or of HTML, which would otherwise run into the word beside it.
func unescape(s string) string {
	if plain, err := strconv.Unquote(`"` + s + `"`); err == nil {
		s, _ = url.PathUnescape(plain) // an escape that gives a bare % is dropped
	}
	return strings.ToValidUTF8(html.UnescapeString(s), "\uFFFD")
}

// secrets returns what a server must not be quoted on, also as the server reads it.
func (r *request) secrets() []string {
	// A file can put a token into a path. One from --path is in the record anyway.
	_, target, _ := strings.Cut(r.path, "?")
	if r.ofMix {
		target = r.path
	}
	secrets := []string{target, string(r.body)}
	for name, values := range r.header {
		if !slices.Contains(publicHeaders, name) {
			secrets = append(secrets, values...)
		}
	}
	for _, secret := range secrets {
		if plain, err := url.QueryUnescape(secret); err == nil && plain != secret {
			secrets = append(secrets, plain)
		}
		if scheme, encoded, _ := strings.Cut(secret, " "); strings.EqualFold(scheme, "Basic") {
			plain, _ := base64.StdEncoding.DecodeString(encoded)
			secrets = append(secrets, string(plain))
		}
	}
	return secrets
}
