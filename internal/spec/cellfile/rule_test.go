package cellfile

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
)

func TestARuleIsReadInEveryWayOfWritingIt(t *testing.T) {
	const want = `{"replicated":[{"sharded":[{"service":"a","port":"11211"}]},{"service":"shop/b","port":"memcache"}]}`
	const block = "replicated:\n- sharded:\n  - service: a\n    port: 11211\n- service: shop/b # far\n  port: memcache\n"
	for name, text := range map[string]string{
		"block":            block,
		"JSON":             want,
		"CRLF and a BOM":   "\ufeff" + strings.ReplaceAll(block, "\n", "\r\n"),
		"empty documents":  "---\n---\n" + block + "---\n# nothing\n",
		"inside of a cell": "spec: {workload: {ref: sts/a}, fault: {kind: crash}, clients: {route: " + want + "}}",
	} {
		rule, err := ParseRule("rule.yaml", []byte(text))
		if got, _ := json.Marshal(rule); err != nil || string(got) != want {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
	}
}

func TestABadRuleIsToldItsRemedy(t *testing.T) {
	bomb := "sharded:\n- &a0 {sharded: [{service: a}]}\n"
	for i := range 40 {
		bomb += fmt.Sprintf("- &a%d {sharded: [*a%d, *a%[2]d]}\n", i+1, i)
	}
	for text, want := range map[string]string{
		"# nothing":                             "rule.yaml has no rule",
		"service: a\n---\nservice: b":           "rule.yaml:3: a second document",
		"\nshard: [{service: a}]":               "rule.yaml:2",
		"sharded: []":                           "no member",
		"sharded: [{service: a}, {service: a}]": "twice",
		"{sharded: [{service: a}], service: b}": "one of sharded, replicated and a service",
		"service: svc/shop/a":                   "NAME or NAMESPACE/NAME",
		"port: 80":                              "name the service",
		"spec: {fault: {kind: crash}}":          "no spec.clients.route",
		"&self {sharded: [*self]}":              "rule.yaml:1",
		bomb:                                    "alias",
	} {
		if _, err := ParseRule("rule.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q gives %.300v, want %q", text, err, want)
		}
	}
}

func FuzzParseRule(f *testing.F) {
	f.Add([]byte("replicated: [{sharded: [{service: a, port: 80}]}, {}]"))
	f.Add([]byte("sharded:\n- &a {service: x/y}\n- <<: *a\n  service: z"))
	f.Fuzz(func(t *testing.T, data []byte) {
		rule, err := ParseRule("rule.yaml", data)
		if err != nil {
			return
		}
		text, _ := json.Marshal(rule)
		if again, err := ParseRule("rule.json", text); err != nil || !reflect.DeepEqual(again, rule) {
			t.Errorf("%s came back as %+v, %v", text, again, err)
		}
	})
}
