package requestfile

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
)

func TestParametersFollowTheirStyle(t *testing.T) {
	for parameter, want := range map[string]string{
		`"in": "path", "example": ["a/b", 2]`:                                           "/x/a%2Fb,2",
		`"in": "path", "style": "label", "explode": true, "example": [1, 2]`:            "/x/.1.2",
		`"in": "path", "style": "matrix", "example": 1.5`:                               "/x/;p=1.5",
		`"in": "query", "explode": false, "example": [1, 2]`:                            "/x?p=1,2",
		`"in": "query", "style": "pipeDelimited", "example": [1, 2]`:                    "/x?p=1%7C2",
		`"in": "query", "example": {"b": false, "a": 0}`:                                "/x?a=0&b=false",
		`"in": "query", "style": "deepObject", "example": {"a": 1}`:                     "/x?p%5Ba%5D=1",
		`"in": "query", "schema": {"type": ["string", "null"], "examples": ["\u00e9"]}`: "/x?p=%C3%A9",
		`"in": "query", "schema": {"default": 1}`:                                       "/x",
		`"in": "query", "content": {"application/json": {"example": {"a": 1}}}`:         "/x?p=%7B%22a%22%3A1%7D",
		`"in": "cookie", "required": true, "schema": {"anyOf": [{"const": "c"}]}`:       "/x | Cookie: p=c",
	} {
		path := `\/x`
		if strings.Contains(parameter, `"path"`) {
			path += "/{p}"
		}
		f := mustParse(t, fmt.Sprintf("{\n\t\"openapi\": \"3.1.0\",\n\t\"paths\": {\"%s\": {\"get\": {\"parameters\": [{\"name\": \"p\", %s}]}}}}", path, parameter), Options{})
		same(t, []string{"GET " + want}, allSent(f))
	}
}

func TestReferencesLeadToFilesAndNeverToANetwork(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a reference was fetched") }))
	defer server.Close()
	folder := t.TempDir()
	write(t, folder, map[string]string{"shared.yaml": "\uFEFFid: {name: id, in: query, example: 7}"})
	document := func(ref string) string {
		return "openapi: 3.0.0\npaths:\n  /a: {get: {parameters: [{$ref: 'shared.yaml#/id'}]}}\n  /b:\n    get:\n      parameters:\n        - $ref: " + ref
	}
	options := Options{Path: filepath.Join(folder, "api.yaml")}
	f := mustParse(t, document(server.URL+"/p.yaml"), options)
	same(t, []string{"GET /a?id=7"}, allSent(f))
	same(t, []string{"Left out 1 request (GET /b): a parameter is not valid, or is at a URL, which the lab does not fetch."}, f.LeftOut)

	if _, err := parse([]byte(document(">-\n            "+server.URL+"/p.yaml")), options); err == nil || !strings.Contains(err.Error(), "the lab fetches no URL") {
		t.Errorf("got %v", err)
	}
}
