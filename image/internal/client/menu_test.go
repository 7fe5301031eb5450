package client

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/mix"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

func get(path string, weight int) mix.Request {
	return mix.Request{Name: path[1:], Method: http.MethodGet, Target: mix.Fixed(path), Weight: weight}
}

func post(path string, weight int) mix.Request {
	r := get(path, weight)
	r.Method, r.Body = http.MethodPost, mix.Text{{Fixed: []byte("id=")}, {Blank: &mix.Value{Kind: mix.UUID}}}
	return r
}

func eachHTTP(t *testing.T, test func(*testing.T, func(address string, requests ...mix.Request) wire.Traffic)) {
	for name, style := range map[string]cell.Clients{"fresh": {Protocol: cell.HTTP1}, "kept": {Protocol: cell.HTTP1, Connections: 2}, "h2c": {Protocol: cell.H2C}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, func(address string, requests ...mix.Request) wire.Traffic {
				spec := trafficTo(address, style.Protocol, style.Connections)
				spec.Mix = requests
				return spec
			})
		})
	}
}

func TestEachRequestOfAMixIsSentAndJudgedAsItsOwn(t *testing.T) {
	eachHTTP(t, func(t *testing.T, trafficOf func(string, ...mix.Request) wire.Traffic) {
		var bodies sync.Map
		_, address := serveHTTP(t, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			if _, again := bodies.LoadOrStore(string(body), true); r.Method == http.MethodPost && (again || len(body) != 39) {
				t.Errorf("a write has the body %q", body)
			}
			if strings.HasPrefix(r.URL.Path, "/gone") {
				w.WriteHeader(http.StatusGone)
			}
			fmt.Fprintf(w, "%s at %s", strings.Repeat(".", 70_000), r.Host)
		})
		requests := []mix.Request{post("/write", 4), get("/gone", 1), get("/gone-ok", 1), get("/found", 1), get("/lacks", 1), get("/head", 1), get("/other", 1), get("/held", 0)}
		requests[2].Accept, requests[5].Method = []string{"4xx"}, http.MethodHead
		requests[3].Contains, requests[4].Contains = mix.Fixed("at shop"), mix.Fixed("at home")
		requests[6].Contains, requests[6].Host = mix.Fixed("at other"), "other"
		r := newRig(t)
		spec := trafficOf(address, requests...)
		must(t, r.start(spec))
		r.requests(40)
		failed, err := r.try(t.Context(), long)
		must(t, err)
		if len(failed) != 2 || failed[0].Request != 1 || failed[1].Request != 4 || failed[1].Answer.Body != "" {
			t.Errorf("the tries that failed: %+v", failed)
		}
		must(t, r.ledger.settle(t.Context(), wire.Cutoff{Before: clock.Now(), Patience: long}))

		deck := mix.NewDeck(requests, 0, 0)
		for i, line := range r.requests(40)[:40] {
			want := requests[deck.Next()].Name
			if outcome := cmp.Or(map[string]lines.Outcome{"gone": "status-410", "lacks": lines.WrongBody}[want], lines.OK); line.Name != want || line.Outcome != outcome {
				t.Fatalf("request %d is %+v, want %s with %s", i, line, want, outcome)
			}
		}
	})
}

func withLogin() []mix.Request {
	login, read := post("/login", 0), get("/read", 1)
	login.Login = true
	read.Headers = []mix.Header{
		{Name: "Authorization", Value: mix.Text{{Blank: &mix.Value{Kind: mix.FromBody, Key: "body.$.keys[0]", Path: []string{"keys", "0"}}}}},
		{Name: "Cookie", Value: mix.Fixed("session=stale; theme=dark")},
	}
	return []mix.Request{login, read}
}

// serveLogin takes only the tokens that were issued since the epoch last changed.
func serveLogin(t *testing.T, extra string) (address string, epoch, logins *atomic.Int32) {
	epoch, logins = new(atomic.Int32), new(atomic.Int32)
	_, address = serveHTTP(t, func(w http.ResponseWriter, r *http.Request) {
		token := fmt.Sprint("token-", epoch.Load())
		if r.URL.Path == "/login" {
			logins.Add(1)
			http.SetCookie(w, &http.Cookie{Name: "session", Value: token})
			fmt.Fprintf(w, `{%s"keys": [%q]}`, extra, token)
		} else if r.Header.Get("Authorization") != token || r.Header.Get("Cookie") != "theme=dark; session="+token {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	return address, epoch, logins
}

func TestALoginSuppliesTheOthersAndIsRepeatedWhenItIsLost(t *testing.T) {
	eachHTTP(t, func(t *testing.T, trafficOf func(string, ...mix.Request) wire.Traffic) {
		address, epoch, logins := serveLogin(t, "")
		r := newRig(t)
		must(t, r.start(trafficOf(address, withLogin()...)))
		failed := func(line *lines.Request) bool { return line.Outcome != lines.OK || line.Name != "read" }
		if seen := r.requests(20); slices.ContainsFunc(seen, failed) || logins.Load() != 1 {
			t.Fatalf("after %d logins: %+v", logins.Load(), seen[0])
		}
		epoch.Add(1)
		eventually(t, "a loss, and then success", func() bool {
			seen := r.requests(1)
			return slices.ContainsFunc(seen, failed) && !slices.ContainsFunc(seen[len(seen)-10:], failed)
		})
		if logins.Load() != 2 {
			t.Errorf("%d logins", logins.Load())
		}
	})
}

func TestALoginIsRepeatedBeforeItExpires(t *testing.T) {
	t.Parallel()
	address, _, logins := serveLogin(t, `"expires_in": 1, `)
	r, spec := newRig(t), trafficTo(address, cell.HTTP1, 0)
	spec.Mix = withLogin()
	must(t, r.start(spec))
	eventually(t, "more logins", func() bool { return logins.Load() >= 3 })

	claims := base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp": %d}`, time.Now().Unix()+100))
	if life := lifeOfJWT("e30." + claims + ".c2ln"); life < 50*time.Second || life > 100*time.Second {
		t.Errorf("a token for 100 s has %s left", life)
	}
}

func TestALoginThatFailsIsNamedAndNothingPasses(t *testing.T) {
	for status, want := range map[int]wire.Answer{
		http.StatusForbidden: {Outcome: "status-403", Body: `{"token": "issued"}`},
		http.StatusOK:        {Outcome: lines.WrongBody, Error: "the answer has no body.$.keys[0] that is one line of text"},
	} {
		var logins atomic.Int32
		_, address := serveHTTP(t, func(w http.ResponseWriter, _ *http.Request) {
			logins.Add(1)
			w.WriteHeader(status)
			_, _ = io.WriteString(w, `{"token": "issued"}`)
		})
		r, spec := newRig(t), trafficTo(address, cell.HTTP1, 0)
		spec.Mix = withLogin()
		must(t, r.start(spec))
		for _, line := range r.requests(150) {
			if line.Error != "login: it has not succeeded" {
				t.Fatalf("got %+v", line)
			}
		}
		failed, err := r.try(t.Context(), long)
		if err != nil || !slices.Equal(failed, []wire.Failed{{Request: 0, Answer: want}}) {
			t.Errorf("got %+v, %v", failed, err)
		}
		if status == http.StatusForbidden && logins.Load() != 1 {
			t.Errorf("a refused password was sent %d times", logins.Load())
		}
	}
}

func TestASlowGETIsHeldBesidePOSTs(t *testing.T) {
	t.Parallel()
	for graceful, want := range map[bool]lines.HeldResult{true: lines.HeldFinished, false: lines.HeldCut} {
		address, stop := goServer(graceful, func(_ http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet {
				time.Sleep(1500 * time.Millisecond)
			}
		})(t)
		spec := trafficTo(closedAddress(t), cell.HTTP1, 0)
		spec.Behind, spec.Mix = &wire.Behind{Address: address, Protocol: cell.HTTP1}, []mix.Request{post("/write", 1), get("/report", 0)}
		spec.Mix[1].Slow, spec.Clients.Rate = true, minRate
		wantHeldBehind(t, spec, stop, want)
	}
}

// wantHeldBehind holds a request on the pod behind the entry, and stops it.
func wantHeldBehind(t *testing.T, spec wire.Traffic, stop func(), want lines.HeldResult) {
	t.Helper()
	r := newRig(t)
	must(t, r.start(spec))
	must(t, r.hold(t.Context(), wire.Holding{Pod: "pod-a", Address: spec.Behind.Address}))
	signal := clock.Now()
	go stop()
	must(t, r.release(t.Context(), wire.Releasing{Pod: "pod-a", Signal: &signal}))
	if held := emitted[*lines.Held](r)[0]; held.Result != want {
		t.Errorf("got %+v, want %s", held, want)
	}
}

func TestAPodThatLacksTheSlowRequestIsStillTested(t *testing.T) {
	t.Parallel()
	for graceful, want := range map[bool]lines.HeldResult{true: lines.HeldFinished, false: lines.HeldCut} {
		address, stop := goServer(graceful, func(w http.ResponseWriter, r *http.Request) {
			if _, _ = io.Copy(io.Discard, r.Body); r.Method == http.MethodGet {
				http.NotFound(w, r)
			}
		})(t)
		spec := trafficTo(closedAddress(t), cell.HTTP1, 0)
		spec.Behind, spec.Mix = &wire.Behind{Address: address, Protocol: cell.HTTP1}, []mix.Request{get("/", 1), post("/write", 1), get("/report", 0)}
		spec.Mix[0].Contains, spec.Mix[2].Slow, spec.Clients.Rate = mix.Fixed("home"), true, minRate
		wantHeldBehind(t, spec, stop, want)
	}
}

func TestATextIsFoundHoweverTheAnswerIsCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text, pieces := rapid.StringMatching(`[ab]{1,6}`).Draw(t, "text"), rapid.SliceOf(rapid.StringMatching(`[ab]{0,8}`)).Draw(t, "pieces")
		s := &seeker{text: []byte(text)}
		for _, piece := range pieces {
			_, _ = io.WriteString(s, piece)
		}
		if s.found != strings.Contains(strings.Join(pieces, ""), text) {
			t.Fatalf("found is %t", s.found)
		}
	})
}

func TestAQuotedAnswerEchoesNoSecret(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secret := rapid.StringMatching(`[QXZ7-9]{3,12}([-./+=@ é][QXZ7-9]{3,12}){0,2}`).Draw(t, "secret")
		encoded, _ := json.Marshal(secret)
		sent := rapid.SampledFrom([]*request{
			{header: http.Header{"Authorization": {"Bearer " + secret}}},
			{header: http.Header{"Authorization": {"Basic " + base64.StdEncoding.EncodeToString([]byte("ann:"+secret))}}},
			{header: http.Header{"Cookie": {"a=1; s=" + url.QueryEscape(secret)}}},
			{path: "/a?key=" + url.QueryEscape(secret)},
			{path: "/" + mix.EscapeValue(secret), ofMix: true},
			{body: fmt.Appendf(nil, `{"password": %s}`, encoded)},
		}).Draw(t, "request")
		echo := rapid.SampledFrom([]string{secret, string(encoded), url.QueryEscape(secret), strings.ToLower(secret), strings.ReplaceAll(secret, "é", `\u00e9`), strings.ReplaceAll(secret, "+", "&#43;")}).Draw(t, "echo")
		answer := newExcerpt()
		fmt.Fprintf(answer, "denied%s%s", strings.Repeat(" ", rapid.OneOf(rapid.Just(1), rapid.IntRange(470, 505)).Draw(t, "gap")), echo)
		if got := quote(answer, sent); !strings.HasPrefix(got, "denied") || strings.ContainsAny(got, "QXZqxz789") {
			t.Fatalf("quoted %q", strings.Fields(got))
		}
	})
}

func TestASampleOfOneRequestIsQuotedWithoutItsHeaders(t *testing.T) {
	_, address := serveHTTP(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		http.Error(w, fmt.Sprintf("%d bytes, and %s has expired", len(body), r.Header.Get("Authorization")), http.StatusUnauthorized)
	})
	spec := trafficTo(address, cell.HTTP1, 0)
	spec.Clients.Headers, spec.Body = []string{"Authorization: Bearer example-token"}, []byte{0xff, 0, 0xfe}
	answer, err := newRig(t).sample(t.Context(), spec)
	if err != nil || answer.Body != "3 bytes, and *** has expired\n" {
		t.Errorf("got %+v, %v", answer, err)
	}
}
