package client

import (
	"cmp"
	"context"
	"errors"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/mix"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

const (
	triesAtOnce  = 4
	mostFailures = 5
	// slowTry is how long the slow request may take when it is tried.
	slowTry = 30 * time.Second
)

// menu is a mix that is ready to send.
type menu struct {
	requests []mix.Request
	host     string
	// fixed has the requests that are the same each time, with their bytes. The others are nil.
	fixed []*request
	login *login    // nil without one
	deck  *mix.Deck // the traffic deals from it, under its own lock
}

func newMenu(spec wire.Traffic, to *target) (*menu, error) {
	m := &menu{requests: spec.Mix, host: to.request.host, fixed: make([]*request, len(spec.Mix))}
	// No two clients have the same phase, so each has an order of its own.
	if m.deck = mix.NewDeck(spec.Mix, uint64(spec.Seed), math.Float64bits(spec.Phase)); m.deck == nil {
		return nil, errors.New("no request of the mix has a weight")
	}
	if i := slices.IndexFunc(spec.Mix, func(r mix.Request) bool { return r.Login }); i >= 0 {
		m.login = newLogin(m, i, to)
		return m, nil
	}
	for i := range m.requests {
		if !m.requests[i].Varies() {
			m.fixed[i] = m.fill(i, nil)
			m.fixed[i].ready(to.clients)
		}
	}
	return m, nil
}

// request returns request i as it is to be sent now.
func (m *menu) request(i int) *request {
	if m.fixed[i] != nil {
		return m.fixed[i]
	}
	return m.fill(i, m.login.credentials())
}

func (m *menu) fill(i int, with *credentials) *request {
	from := &m.requests[i]
	r := &request{method: from.Method, host: cmp.Or(from.Host, m.host), accept: from.Accept, header: make(http.Header, len(from.Headers)+2), ofMix: true, sentWith: with}
	var blanks mix.Filler
	if with != nil {
		blanks.Login = with.values
	}
	r.path, r.body, r.contains = mix.EscapeTarget(blanks.Fill(from.Target)), blanks.Fill(from.Body), blanks.Fill(from.Contains)
	for _, h := range from.Headers {
		r.header[h.Name] = append(r.header[h.Name], string(blanks.Fill(h.Value)))
	}
	if with != nil && len(with.cookies) > 0 && !from.Login {
		r.header["Cookie"] = []string{withCookies(r.header["Cookie"], with.cookies)}
	}
	if from.Login || len(r.contains) > 0 {
		delete(r.header, "Accept-Encoding") // the client reads these answers, and unpacks nothing
	}
	r.nameAgent()
	return r
}

// withCookies puts the login's cookies in place of a request's own of the same names.
func withCookies(own []string, set []*http.Cookie) string {
	var pairs []string
	for pair := range strings.SplitSeq(strings.Join(own, ";"), ";") {
		name, _, _ := strings.Cut(strings.TrimSpace(pair), "=")
		if name != "" && !slices.ContainsFunc(set, func(c *http.Cookie) bool { return c.Name == name }) {
			pairs = append(pairs, strings.TrimSpace(pair))
		}
	}
	for _, cookie := range set {
		if cookie.Quoted {
			pairs = append(pairs, cookie.Name+`="`+cookie.Value+`"`)
		} else {
			pairs = append(pairs, cookie.Name+"="+cookie.Value)
		}
	}
	return strings.Join(pairs, "; ")
}

// send sends request i as a call.
func (m *menu) send(i int, c *call, over lane) {
	r := m.request(i)
	if m.login != nil && r.sentWith == nil && i != m.login.index {
		c.fail("login", failure{lines.Error, "it has not succeeded"})
		return
	}
	c.ask(r)
	over.send(c)
	if r.sentWith != nil && c.status == http.StatusUnauthorized && c.Outcome != lines.OK && i != m.login.index {
		r.sentWith.refused.Store(true)
	}
}

// ordinary returns the first ordinary request of the traffic that is preferred, or else the first.
func (m *menu) ordinary(preferred func(mix.Request) bool) int {
	is := func(r mix.Request) bool { return r.Weight > 0 && !r.Slow && !r.Login }
	return max(0, slices.IndexFunc(m.requests, is), slices.IndexFunc(m.requests, func(r mix.Request) bool { return is(r) && preferred(r) }))
}

// quick returns a request to send beside a held one.
func (m *menu) quick() int {
	return m.ordinary(func(r mix.Request) bool { return r.Method == http.MethodGet })
}

// toKeepBack returns a request to keep unfinished, which tells most if it has a body.
func (m *menu) toKeepBack() int {
	return m.ordinary(func(r mix.Request) bool { return len(r.Body) > 0 })
}

// slowest returns the request to hold, and whether it is slow by itself.
func (m *menu) slowest() (held int, slow bool) {
	if held = slices.IndexFunc(m.requests, func(r mix.Request) bool { return r.Slow }); held >= 0 {
		return held, true
	}
	return m.toKeepBack(), false
}

func (c *client) try(ctx context.Context, timeout cell.Duration) ([]wire.Failed, error) {
	t, err := c.current()
	if err != nil {
		return nil, err
	}
	m := t.to.menu
	if m == nil {
		return nil, errors.New("the traffic has no mix")
	}
	if failed := m.login.ensure(); failed != nil {
		return []wire.Failed{{Request: m.login.index, Answer: *failed}}, nil
	}
	var (
		mu     sync.Mutex
		failed []wire.Failed
	)
	group, trying := errgroup.WithContext(ctx)
	group.SetLimit(triesAtOnce)
	for i, r := range m.requests {
		patience := timeout.Std()
		if r.Slow && r.Weight == 0 {
			patience = max(patience, slowTry)
		}
		group.Go(func() error {
			if trying.Err() != nil || r.Login {
				return nil
			}
			answer := t.to.sendApart(newCall(patience), m.request(i))
			mu.Lock()
			defer mu.Unlock()
			if answer.Outcome != lines.OK {
				failed = append(failed, wire.Failed{Request: i, Answer: answer})
			}
			if len(failed) >= mostFailures {
				return errors.New("enough have failed")
			}
			return nil
		})
	}
	_ = group.Wait()
	slices.SortFunc(failed, func(a, b wire.Failed) int { return a.Request - b.Request })
	return failed[:min(len(failed), mostFailures)], ctx.Err()
}
