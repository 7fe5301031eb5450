package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// labjudge is for people who have a record and no cluster.
func TestItLinksNeitherClientGoNorKind(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", ".").Output()
	linked := strings.Fields(string(out))
	if err != nil || !slices.Contains(linked, "github.com/spf13/cobra") {
		t.Fatalf("go list gave %d packages: %v", len(linked), err)
	}
	for _, path := range linked {
		if strings.HasPrefix(path, "k8s.io/client-go") || strings.HasPrefix(path, "sigs.k8s.io/kind") {
			t.Errorf("labjudge links %s", path)
		}
	}
}
