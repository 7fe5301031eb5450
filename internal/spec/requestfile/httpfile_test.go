package requestfile

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func allSent(f *File) (all []string) {
	for _, r := range f.Mix.Requests {
		all = append(all, sent(r))
	}
	return all
}

func write(t *testing.T, folder string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestWhatTheEditorsWrite(t *testing.T) {
	folder := t.TempDir()
	write(t, folder, map[string]string{"an order.json": "\uFEFF{\"by\": \"{{PASSWORD}}\"}\n", "photo": "\xff{{x}}"})
	for text, want := range map[string][]string{
		"http://localhost:8080":                                        {"GET /"},
		"get shop.example?a=1#top HTTP/2 (Prior Knowledge)":            {"GET /?a=1"},
		"  GET /a\n  Host: shop.example\n  Content-Length: 3":          {"GET /a"},
		"GET http://a.example\n  /b\n  /c?d=1&\n  e=2\nA: b":           {"GET /b/c?d=1&e=2 | A: b"},
		"GET http://a.example/\n###\nGET http://b.example/":            {"GET /", "GET b.example/"},
		"@n = a & b\nGET /{{%n}}?{{ n }}":                              {"GET /a%20%26%20b?a & b"},
		"@v = 1\nGET /{{v}}\n###\n@v = 2\nGET /{{v}}/{{w}}\n###\n@w=3": {"GET /1", "GET /2/3"},
		"@PASSWORD = {{PASSWORD}}\nGET /{{PASSWORD}}\n###\n@x={{NO}}":  {"GET /hunter2"},
		"GET /{{$processEnv PASSWORD}}/{{$env.PASSWORD}}":              {"GET /hunter2/hunter2"},
		"GET /\nAuthorization: Basic ann {{PASSWORD}}":                 {"GET / | Authorization: Basic YW5uOmh1bnRlcjI="},
		"GET /\nAuthorization: Basic YW5uOmh1bnRlcjI=":                 {"GET / | Authorization: Basic YW5uOmh1bnRlcjI="},
		"GET http://ann:hunter2@shop/":                                 {"GET / | Authorization: Basic YW5uOmh1bnRlcjI="},
		"POST /\n\n{\"a\":{\"n\":{{$random.integer(1, 9)}}}}":          {`POST / | {"a":{"n":<integer>}}`},
		"POST /\n\n{{$guid}} {{$datetime iso8601 1 y}} {{\"a\"}}":      {`POST / | <uuid> <iso-time> {{"a"}}`},
		"POST /\n\n<a>\n\n</a>\n\n>> out.json\n<> 2024.200.json\n":     {"POST / | <a>\n\n</a>"},
		"POST /\n\n< ./an order.json\n":                                {"POST / | {\"by\": \"hunter2\"}\n"},
		"POST /\nContent-Type: multipart/form-data; boundary=b\n\n--b\nA: b\n\n< .\\photo\n--b--\n": {
			"POST / | Content-Type: multipart/form-data; boundary=b | --b\r\nA: b\r\n\r\n\xff{{x}}\r\n--b--\r\n"},
		"### Sign in\nPOST /in\n\nme\n\n> {%\n  // keep it\n  client.global.set(\"t\", response.body.keys[0][\"a.b\"]);\n  client.global.set('h', response.headers.valueOf('X-T'))\n%}\n###\nGET /{{t}}/{{h}}": {
			"POST /in | me", "GET /<from-body keys 0 a.b>/<from-header X-T>"},
		"# @name = in\nPOST /in\n\nme\n\n@t = {{in.response.body.*}}\n###\nGET /{{t}}": {"POST /in | me", "GET /<from-body>"},
	} {
		t.Run(text, func(t *testing.T) {
			f := mustParse(t, text, Options{Path: filepath.Join(folder, "f.http")})
			same(t, want, allSent(f))
			same(t, nil, f.LeftOut)
		})
	}
}

func TestWhatAnHTTPFileLeavesOut(t *testing.T) {
	f := mustParse(t, `# @slow
###
# @timeout 5
# @no-redirect
# @host = old
GET /a

> {% client.test("ok", function() {}); %}
###
GET /a
###
WEBSOCKET ws://shop/live

=== wait-for-server
###
curl -H 'Cookie: hunter2' https://shop/`, Options{})
	same(t, []string{
		"", "6 GET /a ×1", "GET /a", "10 GET /a #2 ×1", "GET /a",
		"Left out 2 requests (WEBSOCKET /live, curl /): not plain HTTP.",
		"The comment on line 1 sets nothing, since no request follows it before the next ###.",
		"@timeout on line 3 has no effect: the lab reads @name, @weight, @accept, @contains, @slow, @login.",
		"Scripts and their tests are not run (line 8): check an answer with # @accept or # @contains.",
	}, describe(f))
}

func TestTheLayoutOfAFileChangesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var lines, want []string
		one := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "choice") }
		noise := func() {
			lines = append(lines, rapid.SliceOfN(rapid.SampledFrom([]string{"", " \t", "# GET /no", "// a: b", "@unused = {{NO}}"}), 0, 3).Draw(t, "noise")...)
		}
		for i := range rapid.IntRange(1, 5).Draw(t, "requests") {
			method, path := one("GET", "POST", "DELETE"), rapid.StringMatching(`(/[a-z0-9]{1,6}){1,3}(\?a=[a-z%]{1,4})?`).Draw(t, "path")
			value, body := rapid.StringMatching(`[a-z:#/=@ ]{0,8}[a-z]`).Draw(t, "value"), rapid.StringMatching(`(\{"[a-zé #]{0,6}":\n\n? 1\})?`).Draw(t, "body")
			weight := rapid.IntRange(1, mostWeight).Draw(t, "weight")
			lines = append(lines, one("###", "######", "### A title"))
			noise()
			lines = append(lines, fmt.Sprintf("%s@name r%d", one("# ", "//", "#"), i), fmt.Sprintf("# @weight%s%d", one(" ", " = ", ": "), weight), fmt.Sprintf("@v%d = %s", i, value))
			noise()
			lines = append(lines, method+one(" ", "\t ")+one("", "localhost:80", "https://127.0.0.1")+path+one("", " HTTP/1.1", "  "))
			want = append(want, fmt.Sprintf("%d r%d ×%d", len(lines), i, weight), strings.TrimSuffix(method+" "+path+" | A: "+strings.TrimSpace(value)+" | "+body, " | "))
			lines = append(lines, one("A: ", "a:")+one(value, fmt.Sprintf("{{v%d}}", i)), one("", "  "))
			lines = append(lines, strings.Split(body, "\n")...)
			noise()
		}
		got := describe(mustParse(t, one("", "\uFEFF")+strings.Join(lines, one("\n", "\r\n", "\r")), Options{}))[1:]
		if fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}
