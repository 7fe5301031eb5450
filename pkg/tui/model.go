package tui

import (
	"context"
	"slices"

	"github.com/charmbracelet/bubbles/key"
	"github.com/charmbracelet/bubbles/spinner"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/kubectl-lab/kubectl-lab/internal/render/live"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/explain"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// mode is the command that the program serves.
type mode int

const (
	browsing mode = iota
	watching
	working
)

// screen is how deep the user has gone.
type screen int

const (
	tableScreen screen = iota
	cellScreen
	runScreen
)

type (
	sayMsg      string
	stoppingMsg struct{}
	causeMsg    struct {
		of    *lines.Request
		cause explain.Cause
	}
)

// model is the whole program. Nothing in Update or View reads a file or judges a run.
type model struct {
	theme
	mode    mode
	title   string
	library *live.Library
	// cancel asks the work to stop. It is nil unless the mode is working.
	cancel context.CancelFunc

	width, height int
	cells         []*live.Cell
	messages      []string
	// news is the latest message, until the record tells of a later phase.
	news    string
	spinner spinner.Model

	screen  screen
	check   checkView
	table   table
	cell    cellView
	run     runView
	helping bool
	// following moves the screens along with the work, until the user takes over.
	following, stopping bool
	// framed is the run for which the run view was set up, and asked the failure whose cause is being found.
	framed *live.Run
	asked  *lines.Request
}

func (m *model) Init() tea.Cmd {
	if m.mode == browsing {
		return nil
	}
	return m.spinner.Tick
}

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.width, m.height = msg.Width, msg.Height
		if m.width == 0 || m.height == 0 { // a serial line, or a pseudo-terminal that nobody sized
			m.width, m.height = 80, 24
		}
	case tea.KeyMsg:
		cmd = m.typed(msg)
	case spinner.TickMsg:
		m.spinner, cmd = m.spinner.Update(msg)
	case live.Snapshot:
		m.check.of, m.check.partial = msg.Check, m.mode == browsing && !msg.Complete
		m.receive(msg.Cells)
		if m.mode == browsing && msg.Complete && !slices.ContainsFunc(m.cells, func(c *live.Cell) bool { return c.Err == nil }) {
			cmd = tea.Quit // there is nothing to look at but errors
		}
	case sayMsg:
		m.messages, m.news = append(m.messages, string(msg)), string(msg)
	case stoppingMsg:
		m.stopping = true
	case causeMsg:
		if m.asked = nil; msg.of == m.run.failure {
			m.run.cause = &msg.cause
		}
	}
	if m.following {
		m.follow()
	}
	m.frameRun()
	return m, tea.Batch(cmd, m.findCause())
}

func (m *model) receive(cells []*live.Cell) {
	before := m.active()
	m.cells = cells
	m.table.name(cells)
	if now := m.active(); now != nil && (before == nil || before.Progress != now.Progress) {
		m.news = ""
	}
	if m.current() == nil {
		m.screen = tableScreen
	} else if m.currentRun() == nil { // its file was replaced
		m.screen, m.cell = min(m.screen, cellScreen), cellView{}
	}
}

// typed handles keys that came together, as over a slow link, one by one.
func (m *model) typed(msg tea.KeyMsg) tea.Cmd {
	if msg.Type != tea.KeyRunes || msg.Paste || len(msg.Runes) == 1 {
		return m.press(msg)
	}
	var cmds []tea.Cmd
	for _, r := range msg.Runes {
		cmds = append(cmds, m.press(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune{r}}))
		m.frameRun()
	}
	return tea.Batch(cmds...)
}

func (m *model) press(msg tea.KeyMsg) tea.Cmd {
	switch {
	case m.table.typing && msg.Type != tea.KeyCtrlC:
		m.table.edit(msg)
	case m.helping && msg.Type != tea.KeyCtrlC:
		m.helping = false
	case key.Matches(msg, keyQuit):
		if m.cancel == nil || m.stopping {
			return tea.Quit
		}
		m.stopping, m.helping, m.table.typing, m.news = true, false, false, ""
		m.cancel()
	case key.Matches(msg, keySuspend) && m.mode != working: // stopped work would let its lease run out
		return tea.Suspend
	case key.Matches(msg, keyHelp):
		m.helping = true
	case key.Matches(msg, keyFollow) && m.mode != browsing:
		m.following, m.framed = true, nil
	case len(m.cells) > 0:
		m.following = !m.navigate(msg) && m.following
	}
	return nil
}

// navigate gives a key to the screen, and reports whether the user has thereby taken over.
func (m *model) navigate(msg tea.KeyMsg) bool {
	c := m.current()
	switch {
	case m.pressOnCheck(msg):
	case m.screen == runScreen && m.run.expanded && key.Matches(msg, keyBack):
		m.run.expanded = false
	case m.screen != tableScreen && key.Matches(msg, keyBack):
		m.screen--
	case m.screen == tableScreen && key.Matches(msg, keyOpen):
		if rows := m.table.rows(m.cells); len(rows) > 0 {
			m.open(rows[m.table.cursor(rows)])
		}
	case m.screen == tableScreen:
		m.table.press(msg, m.cells, m.bodyHeight())
	case m.screen == cellScreen && key.Matches(msg, keyOpen):
		if len(c.Runs) > 0 {
			m.screen = runScreen
		}
	case m.screen == cellScreen:
		m.cell.press(msg, m.page(c, m.cell.run, m.width), m.bodyHeight())
	case key.Matches(msg, keyNextRun):
		m.cell.run = min(m.cell.run+1, len(c.Runs)-1)
	case key.Matches(msg, keyPrevRun):
		m.cell.run = max(m.cell.run-1, 0)
	case m.framed == nil:
		return false
	default:
		chart := m.chart()
		tracks, shown := chart.fitted()
		handled := m.run.press(msg, m.framed.Timeline, chart.columns())
		m.run.topLane = min(m.run.topLane, len(tracks)-shown)
		return handled
	}
	return true
}

func (m *model) open(c *live.Cell) {
	m.table.selected, m.screen, m.framed = c.Path, cellScreen, nil
	m.cell = cellView{run: firstOfNote(c.Runs)}
	if p := m.page(c, m.cell.run, m.width); len(p.runAt) > 0 {
		m.cell.top = scrolled(0, p.runAt[m.cell.run], len(p.lines), m.bodyHeight()-1)
	}
	m.library.Want(c.Path)
}

// follow shows the latest run while a record grows, and the verdicts when none does.
func (m *model) follow() {
	c := m.active()
	switch {
	case c != nil && len(c.Runs) > 0:
		m.table.selected, m.cell.run, m.screen = c.Path, len(c.Runs)-1, runScreen
	case len(m.cells) == 1 && m.check.of == nil:
		m.table.selected, m.screen = m.cells[0].Path, cellScreen
	default:
		m.screen = tableScreen
	}
}

// frameRun sets the run view up anew when its run is another one, or has grown while the view tracks it.
func (m *model) frameRun() {
	run := m.currentRun()
	switch {
	case m.screen != runScreen || run == nil || run.Timeline == nil:
		run = nil
	case run == m.framed:
	case m.framed == nil || m.framed.Timeline.From != run.Timeline.From || m.framed.Number != run.Number || m.run.tracking:
		m.run = newRunView(run)
	}
	m.framed = run
}

// findCause explains the selected failure off the main loop, one failure at a time.
func (m *model) findCause() tea.Cmd {
	if m.framed == nil || m.framed.Open || m.run.failure == nil || m.run.cause != nil || m.asked != nil {
		return nil
	}
	m.asked = m.run.failure
	run, failure := m.framed.Full, m.run.failure
	return func() tea.Msg { return causeMsg{failure, explain.Request(run, failure)} }
}

// active is the growing cell that the lab last turned to, or nil.
func (m *model) active() (latest *live.Cell) {
	for _, c := range m.cells {
		if c.Growing() && (latest == nil || !c.Stirred.Before(latest.Stirred)) {
			latest = c
		}
	}
	return latest
}

func (m *model) current() *live.Cell {
	if i := slices.IndexFunc(m.cells, func(c *live.Cell) bool { return c.Path == m.table.selected }); i >= 0 {
		return m.cells[i]
	}
	return nil
}

func (m *model) currentRun() *live.Run {
	if c := m.current(); c != nil && m.cell.run >= 0 && m.cell.run < len(c.Runs) {
		return c.Runs[m.cell.run]
	}
	return nil
}
