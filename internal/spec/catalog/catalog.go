// Package catalog holds the built-in cells: ordinary cell files, one for each family.
package catalog

import (
	"embed"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cellfile"
)

//go:embed cells/*.yaml
var files embed.FS

var load = sync.OnceValues(func() ([]cell.Cell, error) {
	entries, err := files.ReadDir("cells")
	if err != nil {
		return nil, err
	}
	var all []cell.Cell
	for _, entry := range entries {
		data, err := files.ReadFile("cells/" + entry.Name())
		if err != nil {
			return nil, err
		}
		cells, err := cellfile.Parse(entry.Name(), data)
		if err != nil {
			return nil, err
		}
		all = append(all, cells...)
	}
	return all, nil
})

// Select returns the cells that a pattern names. A name is made of parts joined
// by dots, and a pattern is a name or its first parts, in which * stands for any text.
// The cells share their sections with every other caller's.
func Select(pattern string) ([]cell.Cell, error) {
	all, err := load()
	if err != nil {
		return nil, err
	}
	var chosen []cell.Cell
	for _, c := range all {
		// A pattern that is malformed matches nothing, and gets the same advice.
		whole, _ := path.Match(pattern, c.Metadata.Name)
		start, _ := path.Match(pattern+".*", c.Metadata.Name)
		if whole || start {
			chosen = append(chosen, c)
		}
	}
	if len(chosen) > 0 {
		return chosen, nil
	}
	advice := "`kubectl lab catalog` lists them"
	if near := cellfile.Closest(pattern, beginnings(all)); near != "" {
		advice = fmt.Sprintf("did you mean %s?", near)
	}
	return nil, fmt.Errorf("no built-in cell is called %q: %s", pattern, advice)
}

// Family returns the first part of a cell's name.
func Family(c cell.Cell) string {
	family, _, _ := strings.Cut(c.Metadata.Name, ".")
	return family
}

// beginnings lists every pattern without a star that selects something.
func beginnings(cells []cell.Cell) []string {
	var all []string
	for _, c := range cells {
		parts := strings.Split(c.Metadata.Name, ".")
		for i := range parts {
			all = append(all, strings.Join(parts[:i+1], "."))
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}
