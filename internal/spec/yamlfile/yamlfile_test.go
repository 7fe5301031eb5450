package yamlfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestInputPastALimitIsRefused(t *testing.T) {
	if _, err := ReadAll("zeros", endless{}); !errors.Is(err, ErrTooLarge) || !strings.Contains(err.Error(), "at most 32 MiB") {
		t.Errorf("an endless stream: %v", err)
	}
	laughs := "a0: &a0 [x, x]\n"
	for i := range 60 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for name, text := range map[string]string{"aliases of aliases": laughs, "a cycle": "&a [*a]"} {
		if _, err := Documents("f", []byte(text)); !errors.Is(err, ErrTooLarge) {
			t.Errorf("%s: %v", name, err)
		}
	}
	roots, _ := Documents("f", []byte(strings.Repeat("[", 300)+strings.Repeat("]", 300)))
	if _, err := JSON(roots[0]); !errors.Is(err, ErrTooLarge) {
		t.Errorf("deep nesting: %v", err)
	}
}

func TestJSONIsWhatKubectlWouldSend(t *testing.T) {
	for text, want := range map[string]string{
		"a: 2\na: 1":                            `{"a":1}`,
		"a: yes\nb: 'yes'":                      `{"a":true,"b":"yes"}`,
		"a: &a {x: 1, z: 1}\nb: {<<: *a, x: 2}": `{"a":{"x":1,"z":1},"b":{"x":2,"z":1}}`,
		"a: |\n\n   one\n   two\n":              `{"a":"\none\ntwo\n"}`,
	} {
		roots, err := Documents("f", []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := JSON(roots[0]); err != nil || string(got) != want {
			t.Errorf("%q: got %s, %v", text, got, err)
		}
	}
}

func TestLinkedFoldersAreReadOnceAndBrokenLinksNamed(t *testing.T) {
	t.Chdir(t.TempDir())
	err := errors.Join(os.MkdirAll("apps/.git", 0o750), os.Mkdir("shared", 0o750))
	for _, name := range []string{"apps/a.yaml", "apps/notes.txt", "apps/.git/b.yaml", "shared/c.YML", "beside.yaml"} {
		err = errors.Join(err, os.WriteFile(name, nil, 0o600))
	}
	for link, target := range map[string]string{"apps/linked": "../shared", "apps/linked-again": "../shared", "apps/up": "..", "apps/self": ".", "apps/lost": "../gone", "top": "apps"} {
		err = errors.Join(err, os.Symlink(target, link))
	}
	if err != nil {
		t.Fatal(err)
	}
	names, err := List("top")
	if got := filepath.ToSlash(strings.Join(names, " ")); got != "top/a.yaml top/linked/c.YML" || !strings.Contains(fmt.Sprint(err), "lost was not read") {
		t.Errorf("got %s, %v", got, err)
	}
}

func FuzzDocuments(f *testing.F) {
	f.Add("a: &a {x: [1, 2]}\nb: {<<: [*a], x: 2, x: 3}\n---\n")
	f.Fuzz(func(t *testing.T, text string) {
		roots, _ := Documents("f", []byte(text))
		for _, root := range roots {
			seen := map[string]bool{}
			for _, entry := range Entries(root) {
				if seen[entry.Key.Value] {
					t.Errorf("the key %q comes twice", entry.Key.Value)
				}
				seen[entry.Key.Value] = true
			}
			_, _ = JSON(root) // it may refuse, but not crash
		}
	})
}
