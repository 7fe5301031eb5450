package main

import (
	"bytes"
	_ "embed"
	"text/template"
)

//go:embed manifest.yaml.tmpl
var manifestText string

// published is an archive as the manifest describes it.
type published struct {
	platform
	URI, SHA256, Bin string
}

func manifest(version string, archives []published) ([]byte, error) {
	var text bytes.Buffer
	err := template.Must(template.New("").Parse(manifestText)).Execute(&text, struct {
		Version  string
		Archives []published
	}{version, archives})
	return text.Bytes(), err
}
