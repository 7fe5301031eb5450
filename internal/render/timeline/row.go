package timeline

import (
	"strings"

	"github.com/mattn/go-runewidth"

	"github.com/kubectl-lab/kubectl-lab/internal/text/safetext"
)

// Tone is how a cell is coloured. The glyph alone carries the meaning.
type Tone int

// The tones.
const (
	Plain Tone = iota
	Faint
	Good
	Warn
	Bad
	Accent
)

// Cell is one column of a drawn row.
type Cell struct {
	Glyph rune
	Tone  Tone
}

// Row is a line of cells, each one column wide.
type Row []Cell

// BlankRow returns a row of spaces.
func BlankRow(columns int) Row {
	row := make(Row, max(0, columns))
	for i := range row {
		row[i].Glyph = ' '
	}
	return row
}

func (r Row) String() string {
	var text strings.Builder
	for _, cell := range r {
		text.WriteRune(cell.Glyph)
	}
	return text.String()
}

// narrow measures runes the same way in every locale.
var narrow = runewidth.Condition{StrictEmojiNeutral: true}

// glyphs turns untrusted text into runes that are each one column wide.
func glyphs(text string) []rune {
	runes := []rune(safetext.Line(text))
	for i, r := range runes {
		if narrow.RuneWidth(r) != 1 {
			runes[i] = '?'
		}
	}
	return runes
}

// write puts as much of text as fits into the row, from a column on.
func (r Row) write(column int, text []rune, tone Tone) {
	for i, glyph := range text {
		if at := column + i; at >= 0 && at < len(r) {
			r[at] = Cell{glyph, tone}
		}
	}
}

// Fit pads or shortens a lane's title to a width. It keeps the first word and
// the end, because pods and nodes differ from their siblings in their last letters.
func Fit(title string, width int) string {
	runes := glyphs(title)
	if len(runes) <= width {
		return string(runes) + strings.Repeat(" ", width-len(runes))
	}
	if width < 1 {
		return ""
	}
	head := len([]rune(strings.SplitAfter(string(runes), " ")[0]))
	if head > width/2 {
		head = 0
	}
	return string(runes[:head]) + "…" + string(runes[len(runes)-(width-head-1):])
}
