package tui

import (
	"regexp"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/kubectl-lab/kubectl-lab/internal/render/diagram"
	"github.com/kubectl-lab/kubectl-lab/internal/render/phrase"
	"github.com/kubectl-lab/kubectl-lab/internal/render/report"
	"github.com/kubectl-lab/kubectl-lab/internal/render/timeline"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/checkup"
)

// checkView is the table and the changes of a check. It stands above the table of that check's records.
type checkView struct {
	// of is nil unless all the records are of one check.
	of *checkup.Checkup
	// partial says that some records have yet to be read.
	partial bool
	// left says that the user has gone on to the records.
	left   bool
	scroll cellView
}

func (m *model) showsCheck() bool {
	return m.check.of != nil && !m.check.left && m.screen == tableScreen
}

// field matches a whole line of prose, or one column of a table's row.
var field = regexp.MustCompile(`\S+( \S+)*`)

func (m *model) checkPage() page {
	inks := map[string]ink{}
	for _, row := range m.check.of.Table() {
		for _, mark := range row.Marks {
			inks[mark.String()] = m.tones[badges[mark.Tone()].tone]
		}
	}
	for _, section := range phrase.Sections(m.check.of) {
		inks[section.Title+":"] = m.strong
		for _, item := range section.Items {
			inks[item.Detail] = m.faint
		}
	}
	lines := report.CheckupLines(m.check.of, m.width)
	for i, line := range lines {
		line = field.ReplaceAllStringFunc(line, func(text string) string { return inks[text].paint(text) })
		lines[i] = diagram.Marks.ReplaceAllStringFunc(line, m.tones[timeline.Bad].paint)
	}
	return page{lines: lines}
}

// pressOnCheck reports whether the key was one for the check's view.
func (m *model) pressOnCheck(msg tea.KeyMsg) bool {
	switch {
	case m.check.of == nil:
		return false
	case m.showsCheck() && key.Matches(msg, keyOpen):
		m.check.left = true
	case m.showsCheck():
		lowest := max(0, len(m.checkPage().lines)-m.bodyHeight())
		m.check.scroll.top = moved(msg, min(m.check.scroll.top, lowest), lowest+1, m.bodyHeight())
	case key.Matches(msg, keyCheck), m.screen == tableScreen && m.table.filter == "" && key.Matches(msg, keyBack):
		m.screen, m.check.left = tableScreen, false
	default:
		return false
	}
	return true
}
