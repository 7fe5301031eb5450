package requestfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/mix"
)

var sources = Sources{
	Env: func(name string) (string, bool) {
		value, set := map[string]string{"PASSWORD": "hunter2", "TOKEN": "from-env\n", "TWO_LINES": "hunter2\nhunter2"}[name]
		return value, set
	},
	Secret: func(name, key string) (string, error) {
		if name != "api" {
			return "", errors.New("there is no such Secret")
		}
		return name + "-" + key + "\n", nil
	},
}

func shown(t mix.Text) (s string) {
	for _, part := range t {
		if s += string(part.Fixed); part.Blank != nil {
			s += "<" + strings.Join(append([]string{string(part.Blank.Kind)}, part.Blank.Path...), " ") + ">"
		}
	}
	return s
}

// sent writes a request on one line.
func sent(r mix.Request) string {
	s := r.Method + " " + r.Host + shown(r.Target)
	for _, h := range r.Headers {
		s += " | " + h.Name + ": " + shown(h.Value)
	}
	if len(r.Body) > 0 {
		s += " | " + shown(r.Body)
	}
	return s
}

func describe(f *File) []string {
	all := []string{f.Mix.Host}
	for _, r := range f.Mix.Requests {
		about := fmt.Sprintf("%d %s ×%d", r.Line, r.Name, r.Weight)
		for word, is := range map[string]bool{" login": r.Login, " slow": r.Slow} {
			if is {
				about += word
			}
		}
		all = append(all, strings.TrimSpace(about+" "+strings.Join(r.Accept, ",")+shown(r.Contains)), sent(r))
	}
	return append(all, f.LeftOut...)
}

func sample(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func mustParse(t interface{ Fatal(...any) }, text string, options Options) *File {
	if options.Sources = sources; options.Path == "" {
		options.Path = "f"
	}
	f, err := parse([]byte(text), options)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func same(t *testing.T, want, got []string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

var samples = map[string][]string{
	"shop.http": {
		"shop.example.com",
		"6 login ×0 login", "POST /api/login | Content-Type: application/x-www-form-urlencoded | user=ann&password=hunter2",
		`19 List the orders ×6 "orders"`, "GET /api/orders?state=open&limit=10 | Authorization: Bearer <from-body data token>",
		"27 PUT /orders/{{id}} ×1 201,409",
		"PUT /api/orders/<uuid> | Authorization: Bearer <from-body data token> | Content-Type: application/json | {\n  \"id\": \"<uuid>\",\n  \"note\": \"café\"\n}",
		"39 report ×0 slow", "GET /api/report | X-Api-Key: api-key",
	},
	"shop.har": {
		"shop.example.com",
		"6 GET / ×1", "GET /",
		"10 GET /api/orders/{id} ×2", "GET /api/orders/17?key=a%20b | Cookie: a=1; b={{two}}",
		"16 POST /api/upload ×1", "POST /api/upload | Content-Type: application/octet-stream | \x00\xff\x01",
		"18 POST /api/cart ×1", "POST /api/cart | Cookie: s=1 | Content-Type: application/x-www-form-urlencoded | sku=a%26b&n=2",
		"Left out 2 requests: static assets.",
		"Left out 1 request (POST /api/photo): the file does not hold the body.",
		"Left out 2 requests (GET /gone, GET /cancelled): failed when the file was recorded.",
		"Left out 1 request (GET /live): streams, which need --protocol websocket or sse.",
		"Left out 1 request: not plain HTTP.",
		"Left out 6 requests (stats.example.org): not to the main host, shop.example.com. Choose another with -H \"Host: NAME\".",
	},
	"shop.yaml": {
		"eu.example.com",
		"9 listOrders ×1", "GET /v1/orders?state=open&tag=a%20b&tag=NO&since=2024-01-31 | X-Tenant: 9007199254740993",
		"29 GET /orders/{id} ×1", "GET /v1/orders/12000000",
		"Left out 2 requests (createOrder, DELETE /orders/{id}): only GETs are sent, since others may write. Add them by name or by method with --include-request.",
		"Left out 1 request (GET /users/{name}): a required parameter has no example.",
		"Some credentials that the document asks for are not sent: add -H 'Authorization: Bearer {{TOKEN}}'.",
	},
}

func TestEachFormatHoweverItIsSaved(t *testing.T) {
	for name, want := range samples {
		text := string(sample(t, name))
		crlf := strings.ReplaceAll(text, "\n", "\r\n")
		utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
		for how, saved := range map[string]string{"clean": text, "crlf": crlf, "bom": "\uFEFF" + crlf, "utf-16": utf16, "no last newline": strings.TrimSpace(text)} {
			t.Run(name+" "+how, func(t *testing.T) {
				same(t, want, describe(mustParse(t, saved, Options{Path: name})))
				same(t, want, describe(mustParse(t, saved, Options{Path: "requests.txt"})))
			})
		}
	}
}

func TestWhatIsLaidOverAFile(t *testing.T) {
	f := mustParse(t, string(sample(t, "shop.yaml")), Options{
		Headers: []string{"Authorization: Bearer {{TOKEN}}", "x-tenant: 2"}, SlowPath: "/v1/report?all",
		Include: []string{"post"}, Exclude: []string{"GET /orders/{id}"},
	})
	const headers = " | Authorization: Bearer from-env | X-Tenant: 2"
	same(t, []string{
		"eu.example.com",
		"9 listOrders ×1", "GET /v1/orders?state=open&tag=a%20b&tag=NO&since=2024-01-31" + headers,
		"20 createOrder ×1", "POST /v1/orders | Content-Type: application/json" + headers + ` | {"sku":"a"}`,
		"0 GET /v1/report ×0 slow", "GET /v1/report?all" + headers,
		"Left out 1 request (GET /orders/{id}): excluded by --exclude-request.",
	}, describe(f)[:8])

	f = mustParse(t, "GET http://a.example/x\n###\nGET http://b.example/y", Options{Headers: []string{"Host: localhost"}, SlowPath: "/y"})
	same(t, []string{"localhost", "1 GET /x ×1", "GET localhost/x", "3 GET /y ×0 slow", "GET localhost/y"}, describe(f))
}

func TestHeadersWithNoFile(t *testing.T) {
	got, err := fillHeaders([]string{"A: Bearer {{$secret api token}}", "B:{{$env.PASSWORD}} {{PASSWORD}}", "C:  {{$uuid}}"}, sources)
	if err != nil {
		t.Fatal(err)
	}
	same(t, []string{"A: Bearer api-token", "B: hunter2 {{PASSWORD}}", "C:  {{$uuid}}"}, got)
	if _, err := fillHeaders([]string{"A: {{$env.NOPE}}"}, sources); err == nil || !strings.Contains(err.Error(), "the header A: the variable NOPE is not set") {
		t.Errorf("got %v", err)
	}
}

func TestMistakesAreNamedAndQuoteNoValue(t *testing.T) {
	const head = "GET /a?k=hunter2\nCookie: hunter2\n"
	doubling := "@v0 = hunter2\n"
	for i := range 60 {
		doubling += fmt.Sprintf("@v%d = {{v%d}}{{v%[2]d}}\n", i+1, i)
	}
	for _, test := range []struct{ text, want string }{
		{"", "f: it has no request to send"},
		{head + "A: {{ONE}}\n\n{{TWO}} {{ONE}}", "f:3: the variable ONE is not set"},
		{head + "A: {{ONE}}\n\nx\n{{TWO}}", "f:6: the variable TWO is not set"},
		{"@a = {{b}}\n@b = {{a}}\nGET /{{a}}", "f:2: the variable a is not set"},
		{head + "A: {{TWO_LINES}}", "f:3: the value of A has a line break"},
		{head + "A: {{$secret other key}}", "f:3: there is no such Secret"},
		{head + "A: {{$secret hunter2}}", "{{$secret NAME KEY}}"},
		{head + "A: {{$aadToken hunter2}}", "f:3: the lab has no {{$aadToken}}"},
		{head + "A: {{$randomInt 5 5}}", "{{$randomInt 1 100}}"},
		{head + `{"password": "hunter2"}`, "f:3: this is not a header"},
		{head + "Bearer hunter2", "f:3: this is not a header"},
		{head + "\nPOST /b?hunter2", "f:4: this looks like another request"},
		{head + "\n# @weight 2\n###\nGET /b", "f:4: this comment comes after the request"},
		{head + "\n< missing.json", "f:4: cannot read missing.json"},
		{"hunter2 is my password", "f:1: this is not a request"},
		{"GET ftp://ann:hunter2@files/", "f:1: the URL is neither http nor https"},
		{"GET http://{{$uuid}}/hunter2", "f:1: the host must be the same each time"},
		{"# @weight 1.5\n" + head, "f:1: a weight is a whole number"},
		{"# @accept ok\n" + head, "f:1: list the good statuses"},
		{"# @contain hunter2\n" + head, "f:1: the lab has no @contain: did you mean @contains?"},
		{"# @slow\n" + head, "it has only a login or a slow request"},
		{"# @slow\nGET /a\n###\n# @slow\nGET /b\n###\nGET /c", `the slow one, and these are: "GET /a" (f:2), "GET /b" (f:5)`},
		{head + "A: {{login.response.body.token}}", "f:3: no request that is sent is named login"},
		{"# @name a\nGET /a\n###\n# @name b\nGET /b\n###\nGET /{{a.response.body.x}}/{{b.response.body.x}}", "only one request can supply values"},
		{"# @name a\nGET /a\n###\nGET /{{a.response.body.$..x}}", "f:4: the lab cannot read that part of an answer"},
		{doubling + "GET /{{v60}}", "over 8 MiB"},
		{strings.Repeat(head+"###\n", 1001), "it has 1001 requests, and the limit is 1000"},
		{"{\"log\": {\"entries\": [\n{\"request\": {\"url\": \"hunter2", "f:2: this is not valid JSON, or the file is cut short"},
		{"{\"log\": {\"entries\": [\n{\"request\": {\"headers\": \"hunter2\"}}]}}", "f:2: this entry's request.headers is not as HAR 1.2 has it"},
		{`{"log": {"entries": [{"request": {"url": "http://a/hunter2.css"}}]}}`, "no request to send. Left out 1 request: static assets."},
		{`{"info": {}, "item": []}`, "Postman"},
		{`["hunter2"]`, "neither a HAR file"},
		{"swagger: '2.0'\npaths: {}", "Swagger 2"},
		{"openapi: 3.0.0\npaths: hunter2", "cannot read it as OpenAPI 3"},
	} {
		_, err := parse([]byte(test.text), Options{Path: "f", Sources: sources})
		if err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.80q: got %v, want %q", test.text, err, test.want)
		}
	}
	for include, want := range map[string]string{"createOrdr": `it has "listOrders", "createOrder"`, "GET /users/{name}": "it cannot be sent: a required parameter"} {
		if _, err := parse(sample(t, "shop.yaml"), Options{Path: "f", Include: []string{include}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", include, err, want)
		}
	}
}

func TestOnlyAFileWithinTheLimitIsRead(t *testing.T) {
	large := filepath.Join(t.TempDir(), "large.har")
	if err := errors.Join(os.WriteFile(large, nil, 0o600), os.Truncate(large, 1<<36)); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{large: "over the limit of 64 MiB", os.DevNull: "name a file", "testdata": "name a file"} {
		if _, err := Load(Options{Path: path}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
}

func TestANameHoldsNothingThatMayBeAToken(t *testing.T) {
	for url, want := range map[string]string{
		"https://ann:pw@shop/api/v2/order-items/7?token=x": "/api/v2/order-items/{id}",
		"{{base}}/reset/4f9c2ab7e01d/confirm":              "/reset/{id}/confirm",
		"shop:8080/cart;jsessionid=abc":                    "/cart",
		"/users/ann@example.com/getProfile.json":           "/users/{id}/getProfile.json",
		"/hook/xKqPzRwLmNbVcXsDfGhJ/.well-known/oauth2":    "/hook/{id}/.well-known/oauth2",
		"/k/abcdefghijklmnopqrstuvwxyzabcdef":              "/k/{id}",
		"http://shop?next=/a":                              "/",
	} {
		if got := nameOf("GET", url); got != "GET "+want {
			t.Errorf("%s is named %q", url, got)
		}
	}
}

// fuzz checks that whatever a reader takes can be sent.
func fuzz(f *testing.F, name string) {
	f.Add(sample(f, name))
	path := filepath.Join(f.TempDir(), name)
	f.Fuzz(func(t *testing.T, data []byte) {
		if text := string(data); strings.Contains(text, "..") || absolutePath.MatchString(text) {
			t.Skip("it could name a file outside the test's folder")
		}
		file, err := parse(data, Options{Path: path, Sources: sources})
		if err != nil {
			return
		}
		if mix.NewDeck(file.Mix.Requests, 1, 1) == nil {
			t.Fatal("nothing has a weight")
		}
		for _, r := range file.Mix.Requests {
			var blanks mix.Filler
			head := r.Method + r.Host + file.Mix.Host + r.Name
			for _, text := range r.Texts() {
				blanks.Fill(text)
			}
			for _, h := range r.Headers {
				head += h.Name + string(blanks.Fill(h.Value))
			}
			if strings.ContainsAny(head, "\r\n\x00") || !strings.HasPrefix(string(blanks.Fill(r.Target)), "/") || r.Name == "" {
				t.Fatalf("cannot send %q: %q", r.Name, sent(r))
			}
		}
	})
}

var absolutePath = regexp.MustCompile(`(<\S*\s+|\$ref\W{1,4})[/\\]`)

func FuzzHTTP(f *testing.F)    { fuzz(f, "shop.http") }
func FuzzHAR(f *testing.F)     { fuzz(f, "shop.har") }
func FuzzOpenAPI(f *testing.F) { fuzz(f, "shop.yaml") }
