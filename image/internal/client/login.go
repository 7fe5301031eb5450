package client

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/mix"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

const (
	// longestUse bounds the use of a token whose life is unknown. Its expiry would be put down to the fault.
	longestUse = time.Minute
	// The least time between two logins, and that after a refusal, since repeats could lock the account.
	loginPause  = 500 * time.Millisecond
	refusedWait = 15 * time.Second

	loginAnswerLimit = 1 << 20
)

// credentials are what one login gave.
type credentials struct {
	values  map[string]string // by mix.Value.Key
	cookies []*http.Cookie
	renewAt time.Time
	// refused says that a request with them got 401.
	refused atomic.Bool
}

func (c *credentials) good() bool {
	return c != nil && !c.refused.Load() && time.Now().Before(c.renewAt)
}

// login keeps a client logged in, as a real one stays. Its own calls are no part of the traffic, and never hold that up.
type login struct {
	menu   *menu
	index  int
	to     *target
	wanted []*mix.Value
	latest atomic.Pointer[credentials]

	mu        sync.Mutex // held throughout a login
	notBefore time.Time
	failed    *wire.Answer // of the last one
}

func newLogin(m *menu, index int, to *target) *login {
	l := &login{menu: m, index: index, to: to}
	for _, r := range m.requests {
		for _, text := range r.Texts() {
			l.wanted = append(l.wanted, slices.DeleteFunc(text.Values(), func(v *mix.Value) bool { return !v.FromLogin() })...)
		}
	}
	return l
}

// credentials returns the latest at once, or nil if there are none. If they are due, it starts a login.
func (l *login) credentials() *credentials {
	if l == nil {
		return nil
	}
	latest := l.latest.Load()
	if !latest.good() && l.mu.TryLock() {
		go func() {
			defer l.mu.Unlock()
			l.renew()
		}()
	}
	return latest
}

// ensure waits for a login if one is due. It returns why there are no good credentials, or nil.
func (l *login) ensure() *wire.Answer {
	if l == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.renew()
	return l.failed
}

func (l *login) renew() {
	if l.latest.Load().good() || time.Now().Before(l.notBefore) {
		return
	}
	c := newCall(l.to.patience())
	c.header, c.whole = http.Header{}, &excerpt{limit: loginAnswerLimit}
	answer := l.to.sendApart(c, l.menu.fill(l.index, nil))
	l.failed, l.notBefore = &answer, time.Now().Add(loginPause)
	if slices.Contains([]int{http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusTooManyRequests}, c.status) {
		l.notBefore = time.Now().Add(refusedWait)
	}
	if answer.Outcome != lines.OK {
		return
	}
	got, lacks := l.read(c.header, c.whole.kept)
	if got == nil {
		l.failed = &wire.Answer{Outcome: lines.WrongBody, Error: "the answer has no " + lacks}
		return
	}
	l.failed = nil
	l.latest.Store(got)
}

// read takes the credentials from an answer, or names what it lacks.
func (l *login) read(header http.Header, body []byte) (_ *credentials, lacks string) {
	got, life := &credentials{values: map[string]string{}}, 2*longestUse
	lasts := func(d time.Duration) {
		if d > 0 {
			life = min(life, d)
		}
	}
	for _, v := range l.wanted {
		value := header.Get(strings.Join(v.Path, ""))
		if v.Kind == mix.FromBody {
			value = fieldOf(body, v.Path)
		}
		if value == "" || !httpguts.ValidHeaderFieldValue(value) {
			return nil, v.Key + " that is one line of text"
		}
		got.values[v.Key] = value
		lasts(lifeOfJWT(value))
	}
	for _, cookie := range (&http.Response{Header: header}).Cookies() {
		if cookie.MaxAge >= 0 && cookie.Value != "" {
			got.cookies = append(got.cookies, cookie)
			lasts(time.Duration(cookie.MaxAge) * time.Second)
		}
	}
	if len(got.values)+len(got.cookies) == 0 {
		return nil, "cookie, and no request refers to another part of it"
	}
	lasts(seconds(fieldOf(body, []string{"expires_in"})))
	got.renewAt = time.Now().Add(life / 2)
	return got, ""
}

// fieldOf follows keys and indexes into JSON. It returns a string's text, or any other value as it is written.
func fieldOf(document []byte, path []string) string {
	for _, step := range path {
		var (
			object map[string]json.RawMessage
			list   []json.RawMessage
		)
		if i, err := strconv.Atoi(step); err == nil && json.Unmarshal(document, &list) == nil && i >= 0 && i < len(list) {
			document = list[i]
		} else if json.Unmarshal(document, &object) == nil {
			document = object[step]
		} else {
			return ""
		}
	}
	var text string
	if json.Unmarshal(document, &text) == nil {
		return text
	}
	return string(bytes.TrimSpace(document))
}

// lifeOfJWT returns how long a token has left, or zero if it does not say.
func lifeOfJWT(token string) time.Duration {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return 0
	}
	claims, _ := base64.RawURLEncoding.DecodeString(parts[1])
	return max(0, time.Until(time.Unix(0, 0).Add(seconds(fieldOf(claims, []string{"exp"})))))
}

func seconds(number string) time.Duration {
	d, _ := time.ParseDuration(number + "s")
	return d
}
