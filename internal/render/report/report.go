// Package report writes analysed records for people and for programs.
//
// A record's text is untrusted: each format escapes it in its own way.
package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/render/timeline"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
)

// Format is a form of output. It is a pflag.Value.
type Format string

// The formats.
const (
	Table    Format = "table"
	JSON     Format = "json"
	Markdown Format = "markdown"
	JUnit    Format = "junit"
)

// writer is how one format is written.
type writer struct {
	format Format
	write  func(io.Writer, []*analysis.Result, []*analysis.FileError) error
	// needs is what the analysis must keep.
	needs analysis.Options
}

var writers = []writer{
	{Table, writeTable, analysis.Options{}},
	{JSON, writeJSON, analysis.Options{}},
	{Markdown, writeMarkdown, analysis.Options{}},
	{JUnit, writeJUnit, analysis.Options{Draw: timeline.Summary}},
	{HTML, writeHTML, analysis.Options{KeepRuns: true}},
}

// Formats lists the names of the formats.
func Formats() []string {
	names := make([]string, len(writers))
	for i, w := range writers {
		names[i] = string(w.format)
	}
	return names
}

func (f Format) writer() (writer, error) {
	for _, w := range writers {
		if w.format == f {
			return w, nil
		}
	}
	return writer{}, fmt.Errorf("the format must be one of %s", strings.Join(Formats(), ", "))
}

func (f *Format) String() string { return string(*f) }

// Type implements pflag.Value.
func (*Format) Type() string { return "FORMAT" }

// Set implements pflag.Value.
func (f *Format) Set(name string) error {
	w, err := Format(name).writer()
	if err == nil {
		*f = w.format
	}
	return err
}

// Options returns what an analysis must keep for Write in this format.
func (f Format) Options() analysis.Options {
	w, _ := f.writer() // Write reports an unknown format
	return w.needs
}

// Write reports on some cells. The formats that programs read also list the
// files that gave no result; telling people of those is left to the caller.
func Write(out io.Writer, format Format, results []*analysis.Result, errs ...*analysis.FileError) error {
	w, err := format.writer()
	if err != nil {
		return err
	}
	return w.write(out, results, errs)
}
