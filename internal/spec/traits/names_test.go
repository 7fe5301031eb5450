package traits

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

// mayKnowNames are the paths whose job is to go by a kind's name.
var mayKnowNames = []string{
	"pkg/faults/",
	"internal/predict/laws.go",          // a law belongs to one kind, and a kind without one says so
	"internal/record/reference",         // another program's names
	"internal/protocol/wire/builtin.go", // the built-in server has a seam called cannot-serve
}

// Naming a kind to run it, or to suggest it, is fine. Deciding by its name is not.
func TestNothingDecidesByTheNameOfAKind(t *testing.T) {
	const root = "../../.."
	files := token.NewFileSet()
	err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		name := filepath.ToSlash(strings.TrimPrefix(path, filepath.FromSlash(root+"/")))
		under := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") ||
			!slices.ContainsFunc([]string{"cmd/", "image/", "internal/", "pkg/"}, under) || slices.ContainsFunc(mayKnowNames, under) {
			return err
		}
		file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			for _, operand := range decidesBy(node) {
				if namesAKind(operand) {
					t.Errorf("%s:%d decides by the name of a kind: ask package traits what the fault does", name, files.Position(operand.Pos()).Line)
				}
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

// decidesBy returns what a node compares, switches on, looks up by or keeps for one of those.
func decidesBy(node ast.Node) []ast.Expr {
	switch node := node.(type) {
	case *ast.BinaryExpr:
		if node.Op == token.EQL || node.Op == token.NEQ {
			return []ast.Expr{node.X, node.Y}
		}
	case *ast.CaseClause:
		return node.List
	case *ast.KeyValueExpr:
		return []ast.Expr{node.Key}
	case *ast.ValueSpec:
		return node.Values
	case *ast.CallExpr:
		if callee, ok := node.Fun.(*ast.SelectorExpr); ok && callee.Sel.Name == "Contains" {
			if list, ok := node.Args[0].(*ast.CompositeLit); ok {
				return list.Elts
			}
		}
	}
	return nil
}

func namesAKind(operand ast.Expr) bool {
	switch operand := operand.(type) {
	case *ast.SelectorExpr: // faults.Exec.Name
		kind, ok := operand.X.(*ast.SelectorExpr)
		return ok && kind.Sel.Name == "Exec" && operand.Sel.Name == "Name"
	case *ast.BasicLit:
		text, _ := strconv.Unquote(operand.Value)
		// These are everyday words too, as for a probe's handler or a command of kubectl's.
		everyday := slices.Contains([]string{"exec", "idle", "latency", "rollout"}, text)
		_, err := faults.Lookup(text)
		return err == nil && !everyday
	}
	return false
}
