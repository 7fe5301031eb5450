package tui

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/kubectl-lab/kubectl-lab/internal/render/live"
	"github.com/kubectl-lab/kubectl-lab/internal/render/phrase"
	"github.com/kubectl-lab/kubectl-lab/internal/text/safetext"
)

// layout is the width of each column. One of no width is left to the lines about the selected cell.
type layout struct {
	widths []int
	gap    int
}

func (l layout) total() (total int) {
	for _, width := range l.widths {
		if width > 0 {
			total += width + l.gap
		}
	}
	return total - l.gap
}

func (l layout) line(field func(column, width int) string) string {
	var fields []string
	for i, width := range l.widths {
		if width > 0 {
			fields = append(fields, field(i, width))
		}
	}
	return strings.Join(fields, strings.Repeat(" ", l.gap))
}

// layout gives each column what it needs. Where that is too much, it narrows the
// gaps, squeezes the columns with most to spare, and at last leaves columns out.
func (t *table) layout(cells []*live.Cell, room int) layout {
	needs := make([]int, len(columns))
	for i := range columns {
		needs[i] = ansi.StringWidth(t.title(i, room))
		for _, c := range cells {
			needs[i] = min(room, max(needs[i], ansi.StringWidth(safetext.Line(t.text(i, c)))))
		}
	}
	if l := (layout{needs, 2}); l.total() <= room {
		return l
	}
	for dispensable := []int{dataplaneColumn, predictionColumn, faultColumn}; ; dispensable = dispensable[1:] {
		l := layout{slices.Clone(needs), 1}
		if l.squeeze(room) || len(dispensable) == 0 {
			return l
		}
		needs[dispensable[0]] = 0
	}
}

func (l layout) squeeze(room int) (fits bool) {
	for l.total() > room {
		widest, most := -1, 1.0
		for i, col := range columns {
			if spare := float64(l.widths[i]) / float64(col.narrowest); col.narrowest > 0 && spare > most {
				widest, most = i, spare
			}
		}
		if widest < 0 {
			return false
		}
		l.widths[widest]--
	}
	return true
}

// title heads a column, with an arrow if it orders the rows.
func (t *table) title(i, width int) string {
	arrow := ""
	if t.sorted == i+1 && t.reversed {
		arrow = "↓"
	} else if t.sorted == i+1 {
		arrow = "↑"
	}
	return clip(columns[i].title, width-len([]rune(arrow))) + arrow
}

func (t *table) view(th theme, cells []*live.Cell, width, height int) []string {
	rows, l := t.rows(cells), t.layout(cells, width-2)
	out := []string{"  " + th.faint.paint(l.line(func(i, width int) string { return pad(t.title(i, width), width) }))}
	if len(rows) == 0 {
		return append(out, "", "  Nothing matches the filter. Esc clears it.")
	}
	at, room := t.cursor(rows), tableRoom(len(rows), height)
	top := scrolled(t.top, at, len(rows), room)
	for _, c := range rows[top : top+room] {
		marker, style := "  ", ink{}
		if c == rows[at] {
			marker, style = "› ", th.strong
		}
		out = append(out, style.paint(marker)+l.line(func(i, width int) string {
			text := safetext.Line(t.text(i, c))
			switch i {
			case nameColumn:
				return style.paint(abridge(text, width))
			case verdictColumn:
				return th.tones[badgeOf(c).tone].paint(pad(text, width))
			}
			return style.paint(pad(text, width))
		}))
	}
	place := fmt.Sprintf("%d/%d", at+1, len(rows))
	if t.sorted > 0 {
		place = "by " + strings.ToLower(t.title(t.sorted-1, width)) + "  " + place
	}
	return slices.Concat(out, []string{spread("", th.faint.paint(place), width)}, th.preview(rows[at], width))
}

// preview is the lines about the selected cell.
func (t theme) preview(c *live.Cell, width int) []string {
	about := dotted(columns[faultColumn].text(c), columns[dataplaneColumn].text(c), columns[predictionColumn].text(c), c.Path)
	out := slices.Concat([]string{"  " + t.strong.say(c.Name()) + "  " + t.faint.say(about)}, paragraph("  ", c.Why(), width))
	out = append(out, t.system(c, width)...)
	for _, cause := range c.Causes {
		out = append(out, paragraph("  "+safetext.Line(phrase.CauseLabel(cause))+": ", cause.Summary+".", width)...)
	}
	return out
}
