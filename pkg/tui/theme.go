package tui

import (
	"cmp"
	"strings"

	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"

	"github.com/kubectl-lab/kubectl-lab/internal/render/timeline"
	"github.com/kubectl-lab/kubectl-lab/internal/text/safetext"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
)

// theme uses only the terminal's own palette and never sets a background, so it
// suits light and dark terminals without knowing which this one is.
type theme struct {
	tones                  [timeline.Accent + 1]ink
	faint, strong, reverse ink
}

// ink is a style, reduced to the codes that switch it on and off: a frame has thousands of spans.
type ink struct{ on, off string }

func newTheme(renderer *lipgloss.Renderer) theme {
	style := renderer.NewStyle()
	inkOf := func(s lipgloss.Style) ink {
		on, off, _ := strings.Cut(s.Render("x"), "x")
		return ink{on, off}
	}
	colour := func(index string) ink { return inkOf(style.Foreground(lipgloss.Color(index))) }
	t := theme{faint: inkOf(style.Faint(true)), strong: inkOf(style.Bold(true)), reverse: inkOf(style.Reverse(true))}
	t.tones[timeline.Faint] = t.faint
	t.tones[timeline.Good] = colour("2")
	t.tones[timeline.Warn] = colour("5") // yellow is unreadable on white
	t.tones[timeline.Bad] = inkOf(style.Foreground(lipgloss.Color("1")).Bold(true))
	t.tones[timeline.Accent] = colour("6")
	return t
}

// paint styles text that is already safe.
func (i ink) paint(text string) string {
	if text == "" {
		return ""
	}
	return i.on + text + i.off
}

// say styles untrusted text.
func (i ink) say(text string) string { return i.paint(safetext.Line(text)) }

// crossed is what the cursor's line makes of the glyphs that it can cross.
var crossed = map[rune]rune{' ': '│', '·': '│', '─': '┼', '╌': '┼', '═': '╪', '━': '┿'}

// row paints a drawn row, with the cursor at a column, or nowhere if that is negative.
func (t theme) row(row timeline.Row, cursor int) string {
	var out strings.Builder
	var current ink
	for column, cell := range row {
		next := t.tones[cell.Tone]
		if column == cursor {
			switch cell.Glyph = cmp.Or(crossed[cell.Glyph], cell.Glyph); cell.Glyph {
			case '│':
				next = t.faint
			case '×':
				next = ink{next.on + t.reverse.on, t.reverse.off}
			}
		}
		if next != current {
			out.WriteString(current.off + next.on)
			current = next
		}
		out.WriteRune(cell.Glyph)
	}
	return out.String() + current.off
}

// clip cuts styled text to a width.
func clip(text string, width int) string { return ansi.Truncate(text, max(0, width), "…") }

// pad makes styled text exactly width columns wide.
func pad(text string, width int) string {
	text = clip(text, width)
	return text + strings.Repeat(" ", max(0, width-ansi.StringWidth(text)))
}

// spread sets one text at the left of a line and one at its right. The left one gives way.
func spread(left, right string, width int) string {
	if right == "" {
		return clip(left, width)
	}
	return pad(left, width-ansi.StringWidth(right)-2) + "  " + right
}

// paragraph wraps untrusted text after a styled lead, with a hanging indent.
// It breaks only at spaces, so that a flag or a pod's name can be copied whole.
func paragraph(lead, text string, width int) []string {
	const longestLead = 24 // a longer one would squeeze the text, and gets a line of its own
	indent := ansi.StringWidth(lead)
	if indent > longestLead {
		return append([]string{lead}, paragraph("    ", text, width)...)
	}
	room := max(10, width-indent)
	var lines []string
	for _, given := range strings.Split(safetext.Block(text), "\n") {
		line, used := "", 0
		for i, word := range strings.Split(given, " ") {
			length := ansi.StringWidth(word)
			switch {
			case i == 0:
				line, used = word, length
			case used+1+length <= room:
				line, used = line+" "+word, used+1+length
			default:
				lines, line, used = append(lines, line), word, length
			}
		}
		lines = append(lines, line)
	}
	lines = strings.Split(ansi.Hardwrap(strings.Join(lines, "\n"), room, true), "\n")
	for i := range lines {
		lines[i] = lead + lines[i]
		lead = strings.Repeat(" ", indent)
	}
	return lines
}

// abridge makes styled text exactly width columns wide. It cuts the middle, since names tend to differ at both ends.
func abridge(text string, width int) string {
	if excess := ansi.StringWidth(text) - width; excess > 0 && width > 2 {
		head := width / 3
		text = ansi.Truncate(text, head, "") + "…" + ansi.TruncateLeft(text, head+excess+1, "")
	}
	return pad(text, width)
}

// exactly cuts or pads lines to a height.
func exactly(lines []string, height int) []string {
	out := make([]string, max(0, height))
	copy(out, lines)
	return out
}

// scrolled is the first of total lines to show in a height, moved from top just enough to show the cursor.
func scrolled(top, cursor, total, height int) int {
	return max(0, min(max(top, cursor-height+1), cursor, total-height))
}

// dotted joins the parts that are not empty.
func dotted(parts ...string) string { return words.Join(" · ", parts...) }
