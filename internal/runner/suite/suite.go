// Package suite arranges a set of cells: it finds them, shares them out among
// shards and clusters, and keeps their records so that a set can be resumed.
package suite

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/catalog"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cellfile"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/yamlfile"
)

// Find returns the cells that the arguments name, each once, or every mistake in
// all of them. An argument is a file, a folder, - for stdin, or else a pattern of the catalog.
func Find(args []string, stdin io.Reader) ([]cell.Cell, error) {
	var (
		all      []cell.Cell
		problems []error
	)
	for _, arg := range args {
		cells, err := find(arg, stdin)
		problems = append(problems, err)
		for _, c := range cells {
			name := c.Metadata.Name
			i := slices.IndexFunc(all, func(other cell.Cell) bool { return other.Metadata.Name == name })
			switch hidden := record.Redacted(c); {
			case len(hidden) > 0:
				problems = append(problems, fmt.Errorf("%s: a record keeps only a digest of %s: put the real value back", arg, strings.Join(hidden, ", ")))
			case i < 0:
				all = append(all, c)
			case !reflect.DeepEqual(all[i], c):
				problems = append(problems, fmt.Errorf("%s: two different cells are called %s: change one's metadata.name", arg, name))
			}
		}
	}
	return all, errors.Join(problems...)
}

func find(arg string, stdin io.Reader) ([]cell.Cell, error) {
	if arg == "-" {
		data, err := yamlfile.ReadAll("standard input", stdin)
		if err != nil {
			return nil, err
		}
		return cellfile.Parse("stdin", data)
	}
	builtIn, notBuiltIn := catalog.Select(arg)
	_, missing := os.Stat(arg)
	switch {
	case missing == nil:
		cells, err := cellfile.Load(arg)
		// A project's own folder grpc/ should not hide the family of that name.
		if errors.Is(err, cellfile.ErrNoCell) && notBuiltIn == nil {
			return builtIn, nil
		}
		return cells, err
	case notBuiltIn == nil:
		return builtIn, nil
	case !errors.Is(missing, fs.ErrNotExist) && !strings.Contains(arg, "*"):
		return nil, missing
	case strings.ContainsAny(arg, `/\`) || slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(arg)):
		return nil, fmt.Errorf("%s: there is no such file or folder", arg)
	}
	return nil, notBuiltIn
}
