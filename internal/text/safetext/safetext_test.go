package safetext

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestControlsAreSpelledOutAndTheRestIsKept(t *testing.T) {
	for in, want := range map[string]string{
		"shop-7d9f · 東京 ✓":    "shop-7d9f · 東京 ✓",
		"\x1b]0;title\a":      `\x1b]0;title\x07`,
		"a\r\n\tb\x7f":        `a\x0d\n\tb\x7f`,
		"\u009b2J\u202ecba":   `\u009b2J\u202ecba`,
		"\x9b lone \xff byte": "\ufffd lone \ufffd byte",
	} {
		if got := Line(in); got != want {
			t.Errorf("Line(%q) = %q, want %q", in, got, want)
		}
	}
	if got := Block("a\n\x1bb\n"); got != "a\n\\x1bb\n" {
		t.Errorf("Block gave %q", got)
	}
}

func FuzzLine(f *testing.F) {
	f.Add("\x1b[31m\xc2\x9b\xc2")
	f.Fuzz(func(t *testing.T, in string) {
		if got := Line(in); !utf8.ValidString(got) || strings.ContainsFunc(got, unicode.IsControl) || Line(got) != got {
			t.Errorf("Line(%q) = %q", in, got)
		}
	})
}
