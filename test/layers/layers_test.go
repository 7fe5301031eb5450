// Package layers_test keeps the order of the groups under internal/, which docs/architecture.md shows.
package layers_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/kubectl-lab/kubectl-lab/"

// groups are in order: each may import only itself and those after it.
var groups = []string{"cli", "runner", "render", "cluster", "lint", "verdict", "predict", "record", "protocol", "spec", "text", "wait", "version"}

// offline are the packages that work with no cluster, and so link none of clusterLibraries.
var (
	offline = []string{
		"cmd/labjudge", "internal/cli/judgecmd", "internal/render", "internal/verdict", "internal/predict", "internal/record",
		"internal/spec", "internal/text", "pkg",
	}
	clusterLibraries = []string{"k8s.io/client-go", "sigs.k8s.io/kind"}
)

// list returns one field of every package of the module. The module's own paths are relative.
func list(t *testing.T, field string) map[string][]string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .`+field+` " "}}`, module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	found := map[string][]string{}
	for line := range strings.Lines(strings.ReplaceAll(string(out), module, "")) {
		paths := strings.Fields(line)
		found[paths[0]] = paths[1:]
	}
	return found
}

func under(path string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return strings.HasPrefix(path+"/", root+"/") })
}

func rank(path string) int {
	return slices.IndexFunc(groups, func(group string) bool { return under(path, "internal/"+group) })
}

func TestEachGroupImportsOnlyThoseBelowIt(t *testing.T) {
	for path, imports := range list(t, "Imports") {
		if under(path, "internal") && rank(path) < 0 {
			t.Errorf("%s is in no group: move it into one, or add its group here and to docs/architecture.md", path)
		}
		for _, imported := range imports {
			if under(imported, "internal") && rank(imported) < rank(path) {
				t.Errorf("%s imports %s, which is above it", path, imported)
			}
		}
	}
}

func TestWhatWorksOfflineLinksNoClusterLibrary(t *testing.T) {
	for path, linked := range list(t, "Deps") {
		if i := slices.IndexFunc(linked, func(dep string) bool { return under(dep, clusterLibraries...) }); i >= 0 && under(path, offline...) {
			t.Errorf("%s links %s", path, linked[i])
		}
	}
}
