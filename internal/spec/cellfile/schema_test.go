package cellfile

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	kubeyaml "sigs.k8s.io/yaml"
)

var update = flag.Bool("update", false, "write "+schemaFile)

const schemaFile = "../../../docs/cell.schema.json"

func TestSchemaIsUpToDate(t *testing.T) {
	fresh, err := Schema()
	if err != nil {
		t.Fatal(err)
	}
	if *update {
		if err := os.WriteFile(schemaFile, fresh, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if stored, _ := os.ReadFile(schemaFile); !bytes.Equal(stored, fresh) {
		t.Errorf("%s is stale: run go test ./internal/spec/cellfile -update", schemaFile)
	}

	var root schema
	if err := json.Unmarshal(fresh, &root); err != nil {
		t.Fatal(err)
	}
	var walk func(*schema)
	walk = func(s *schema) {
		for key, property := range s.Properties {
			if property.Description == "" {
				t.Errorf("the key %s needs an entry in descriptions.go", key)
			}
			walk(property)
		}
		for _, definition := range s.Definitions {
			walk(definition)
		}
		if s.Items != nil {
			walk(s.Items)
		}
	}
	walk(&root)
}

func TestSchemaTakesGoodFilesAndRefusesBadOnes(t *testing.T) {
	compiled, err := jsonschema.NewCompiler().Compile(schemaFile)
	if err != nil {
		t.Fatal(err)
	}
	validate := func(document string) error {
		var value any
		if err := kubeyaml.Unmarshal([]byte(document), &value); err != nil {
			t.Fatal(err)
		}
		return compiled.Validate(value)
	}
	files, _ := filepath.Glob("../catalog/cells/*.yaml")
	for _, file := range append(files, "testdata/v1.yaml") {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for document := range strings.SplitSeq(string(text), "\n---\n") {
			if err := validate(document); err != nil {
				t.Errorf("%s: %v", file, err)
			}
		}
	}
	for _, bad := range []string{"spec: {clints: {}}", "spec: {fault: {kind: fire}}", "spec: {server: {grace: soon}}", "matrix: {a: {b: {runs: many}}}"} {
		if validate(bad) == nil {
			t.Errorf("the schema takes %s", bad)
		}
	}
}
