// Package safetext makes untrusted text, such as a name in a shared record,
// safe to print on a terminal.
package safetext

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line returns s with every character that could move the cursor, start an
// escape sequence or reorder text spelled out, as in \x1b. It spans one line.
func Line(s string) string { return spellOut(s, false) }

// Block is Line for text whose line breaks are to stay.
func Block(s string) string { return spellOut(s, true) }

// Short is Line, cut to at most limit characters.
func Short(s string, limit int) string {
	runes := []rune(Line(s))
	if len(runes) <= limit {
		return string(runes)
	}
	if limit < 1 {
		return ""
	}
	return string(runes[:limit-1]) + "…"
}

// Unsafe reports whether r may not be printed as it is.
func Unsafe(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r == 0x7f
	}
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp, unicode.Noncharacter_Code_Point)
}

func spellOut(s string, keepNewlines bool) string {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, Unsafe) {
		return s
	}
	var out strings.Builder
	for _, r := range s { // an invalid byte comes out as U+FFFD
		switch {
		case !Unsafe(r), r == '\n' && keepNewlines:
			out.WriteRune(r)
		case r == '\n':
			out.WriteString(`\n`)
		case r == '\t':
			out.WriteString(`\t`)
		case r < utf8.RuneSelf:
			fmt.Fprintf(&out, `\x%02x`, r)
		default:
			fmt.Fprintf(&out, `\u%04x`, r)
		}
	}
	return out.String()
}
