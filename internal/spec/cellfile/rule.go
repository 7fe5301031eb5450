package cellfile

import (
	"fmt"
	"reflect"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/yamlfile"
)

// ParseRule reads a routing rule: a file of its own, or the route of the one cell in a file.
func ParseRule(file string, data []byte) (*cell.Rule, error) {
	docs, err := yamlfile.Documents(file, data)
	switch {
	case err != nil:
		return nil, err
	case len(docs) == 0:
		return nil, fmt.Errorf("%s has no rule: write one, such as \"sharded: [{service: cache}]\"", file)
	case len(docs) > 1:
		return nil, fmt.Errorf("%s:%d: a second document begins here: keep one rule in a file, and nest the others in it", file, docs[1].Line)
	case looksLikeCell(docs[0]):
		return routeOfCell(file, data)
	}
	var rule cell.Rule
	d := &decoder{found: &mistakes{file: file}, lines: map[string]int{"": docs[0].Line}}
	d.decode(docs[0], reflect.ValueOf(&rule).Elem(), "route")
	d.report(rule.Validate())
	if err := d.found.err(); err != nil {
		return nil, err
	}
	return &rule, nil
}

func routeOfCell(file string, data []byte) (*cell.Rule, error) {
	cells, err := Parse(file, data)
	switch {
	case err != nil:
		return nil, err
	case len(cells) > 1:
		return nil, fmt.Errorf("%s has %d cells: put the rule in a file of its own", file, len(cells))
	case cells[0].Spec.Clients.Route == nil:
		return nil, fmt.Errorf("%s is a cell with no spec.clients.route: add one, or name a file that has a rule", file)
	}
	return cells[0].Spec.Clients.Route, nil
}
