// Package manual_test keeps the manual short, and its links whole.
package manual_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	link     = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	heading  = regexp.MustCompile(`(?m)^#+ (.+)$`)
	unspoken = regexp.MustCompile(`[^\w -]`)
)

func pages(t *testing.T, patterns ...string) map[string]string {
	t.Helper()
	texts := map[string]string{}
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(pattern) // the patterns are valid
		for _, path := range paths {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			texts[path] = string(text)
		}
	}
	return texts
}

func TestTheManualHasAtMost20000Words(t *testing.T) {
	words := 0
	for _, text := range pages(t, "../../README.md", "../../docs/*.md") {
		words += len(strings.Fields(text))
	}
	if words == 0 || words > 20_000 {
		t.Errorf("it has %d", words)
	}
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	all := pages(t, "../../README.md", "../../docs/*.md", "../../examples/*/README.md", "../../hack/*/README.md")
	for page, text := range all {
		for _, match := range link.FindAllStringSubmatch(text, -1) {
			target, anchor := page, match[2]
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			named := func(title []string) bool {
				return strings.ReplaceAll(unspoken.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-") == anchor
			}
			if _, err := os.Stat(target); err != nil || anchor != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(all[target], -1), named) {
				t.Errorf("%s: nothing is at %s", page, match[0])
			}
		}
	}
}
