// Package cellfile reads and writes cells as YAML.
//
// A file holds one or more documents. Each is laid over the defaults of
// cell.New, and a matrix turns it into several cells.
package cellfile

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/yamlfile"
)

// ErrNoCell is the error for a file or a folder that is empty, or holds only other things.
var ErrNoCell = errors.New("there is no cell in it")

// Parse returns the cells in a file's content. If anything is wrong, the error
// lists all of it, each line as "file:line: problem".
func Parse(file string, data []byte) ([]cell.Cell, error) {
	cells, err := parse(file, data, func(*yaml.Node) bool { return true })
	if err == nil && len(cells) == 0 {
		err = fmt.Errorf("%s: %w", file, ErrNoCell)
	}
	return cells, err
}

// Load reads a cell file, or the cells in the YAML files under a folder, where
// other documents such as manifests are passed over. A workload's manifests are
// found relative to the file that names them.
func Load(path string) ([]cell.Cell, error) {
	files, err := yamlfile.Read(path)
	if err != nil {
		return nil, err
	}
	var (
		all      []cell.Cell
		problems []error
	)
	for _, file := range files {
		inFolder := file.Name != path
		cells, err := parse(file.Name, file.Data, func(doc *yaml.Node) bool { return !inFolder || looksLikeCell(doc) })
		if err != nil && (!inFolder || mentionsCell(file.Data) || len(cells) > 0 || errors.As(err, new(fileMistakes))) {
			problems = append(problems, err)
		}
		for i := range cells {
			c := &cells[i]
			anchorManifests(c.Spec.Workload, filepath.Dir(file.Name))
			for _, named := range c.Spec.Clients.Files() {
				if *named != "" && !filepath.IsAbs(*named) {
					*named = filepath.Join(filepath.Dir(file.Name), *named)
				}
			}
		}
		all = append(all, cells...)
	}
	if len(problems) > 0 {
		return nil, errors.Join(problems...)
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("%s: %w", path, ErrNoCell)
	}
	return all, nil
}

func parse(file string, data []byte, wanted func(doc *yaml.Node) bool) ([]cell.Cell, error) {
	var cells []cell.Cell
	found := &mistakes{file: file}
	lineOf := map[string]int{}
	roots, syntaxErr := yamlfile.Documents(file, data)
	for _, root := range roots {
		if !wanted(root) {
			continue
		}
		for _, c := range expand(root, nameOf(file), found) {
			if line, taken := lineOf[c.Metadata.Name]; taken {
				found.add(root.Line, "the name %s is taken by the cell at line %d", c.Metadata.Name, line)
			}
			lineOf[c.Metadata.Name] = root.Line
			cells = append(cells, c)
		}
	}
	if syntaxErr != nil {
		return cells, errors.Join(found.err(), syntaxErr)
	}
	return cells, found.err()
}

var notInName = regexp.MustCompile(`[^a-z0-9.]+`)

// slug makes text fit for a cell's name.
func slug(text string) string {
	return strings.Trim(notInName.ReplaceAllString(strings.ToLower(text), "-"), "-.")
}

// nameOf is the name of a cell that gives none.
func nameOf(file string) string {
	if name := slug(strings.TrimSuffix(filepath.Base(file), filepath.Ext(file))); name != "" {
		return name
	}
	return "cell"
}

// looksLikeCell tells a cell, however faulty, from the other documents that a folder may hold.
func looksLikeCell(doc *yaml.Node) bool {
	if version := yamlfile.Find(doc, "apiVersion"); version != nil {
		kind := yamlfile.Find(doc, "kind")
		return strings.HasPrefix(version.Value, "kubectl-lab") || kind != nil && kind.Value == cell.Kind
	}
	return yamlfile.Find(doc, "spec", "fault") != nil
}

// mentionsCell guesses whether a file that is not even YAML was meant as a cell, and not as a chart's template.
func mentionsCell(data []byte) bool {
	return bytes.Contains(data, []byte("kubectl-lab/")) || bytes.Contains(data, []byte("fault:"))
}

func anchorManifests(w *cell.Workload, dir string) {
	if w == nil {
		return
	}
	for i, path := range w.Manifests {
		if path != "-" && !filepath.IsAbs(path) {
			w.Manifests[i] = filepath.Join(dir, path)
		}
	}
}
