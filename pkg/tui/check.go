package tui

import (
	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/kubectl-lab/kubectl-lab/internal/render/report"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/checkup"
)

// checkView is the table and the changes of a check. It stands above the table of that check's records.
type checkView struct {
	// of is nil unless all the records are of one check.
	of *checkup.Checkup
	// left says that the user has gone on to the records.
	left   bool
	scroll cellView
}

func (m *model) showsCheck() bool {
	return m.check.of != nil && !m.check.left && m.screen == tableScreen
}

func (m *model) checkPage() page { return page{lines: report.CheckupLines(m.check.of, m.width)} }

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
