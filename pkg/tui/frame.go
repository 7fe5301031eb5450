package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/bubbles/key"
	"github.com/charmbracelet/x/ansi"

	"github.com/kubectl-lab/kubectl-lab/internal/render/phrase"
	"github.com/kubectl-lab/kubectl-lab/internal/render/timeline"
	"github.com/kubectl-lab/kubectl-lab/internal/text/safetext"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
)

// roomyHeight is the height from which a blank line sets the heading off from the body.
const roomyHeight = 30

func (m *model) View() string {
	if m.width == 0 {
		return ""
	}
	var lines []string
	if m.helping {
		lines = append(exactly(m.helpView(), m.height-1), m.faint.paint("Any key goes back."))
	} else {
		heading := exactly([]string{m.heading(), m.status()}, m.height-m.bodyHeight()-1)
		lines = slices.Concat(heading, exactly(m.body(), m.bodyHeight()), []string{m.footer()})
	}
	for i := range lines {
		lines[i] = clip(lines[i], m.width)
	}
	return strings.Join(lines, "\n")
}

func (m *model) bodyHeight() int {
	if m.height >= roomyHeight || m.screen != runScreen && m.height >= 16 {
		return m.height - 4
	}
	return max(0, m.height-3)
}

func (m *model) chart() chart { return chart{m.theme, &m.run, m.framed, m.width, m.bodyHeight()} }

// idle reports whether there is nothing to show yet but the messages.
func (m *model) idle() bool {
	return len(m.cells) == 0 || m.following && len(m.cells) == 1 && len(m.cells[0].Runs) == 0 && m.cells[0].Undecided()
}

func (m *model) body() []string {
	switch {
	case m.idle():
		return m.log()
	case m.showsCheck():
		return m.check.scroll.view(m.theme, m.checkPage(), m.width, m.bodyHeight())
	case m.screen == tableScreen:
		return m.table.view(m.theme, m.cells, m.width, m.bodyHeight())
	case m.screen == cellScreen:
		return m.cell.view(m.theme, m.page(m.current(), m.cell.run, m.width), m.width, m.bodyHeight())
	case m.framed == nil:
		return []string{m.faint.paint("Reading the record again…")}
	}
	chart := m.chart().view()
	// One run follows hard on another, so any room that is left shows those that are over.
	if c := m.current(); m.following && len(c.Runs) > 1 && m.bodyHeight()-len(chart) > len(c.Runs)+2 {
		page := m.page(c, m.cell.run, m.width)
		return slices.Concat(chart, []string{""}, page.lines[page.runAt[0]-1:])
	}
	return chart
}

// log is the latest messages of the work.
func (m *model) log() []string {
	var lines []string
	for _, message := range m.messages[max(0, len(m.messages)-m.height):] {
		lines = append(lines, paragraph("  ", message, m.width)...)
	}
	if len(m.cells) == 1 && m.cells[0].Header != nil {
		lines = slices.Concat(lines, []string{""}, paragraph("  ", m.cells[0].Why(), m.width))
	}
	return lines[max(0, len(lines)-m.bodyHeight()):]
}

// heading says where the user is and, at the right, the verdict so far.
func (m *model) heading() string {
	c := m.current()
	if m.screen == tableScreen || m.idle() {
		return m.strong.say(m.title)
	}
	place := m.strong.say(c.Name())
	if run := m.currentRun(); m.screen == runScreen && run != nil {
		place += m.faint.paint(" › ") + m.strong.paint(run.Name())
	}
	verdict := m.tones[badgeOf(c).tone].paint(badgeOf(c).text)
	if c.Verdict.Median != nil {
		verdict = m.faint.paint(c.MedianPhrase()) + "  " + verdict
	}
	place = abridge(place, min(ansi.StringWidth(place), m.width-ansi.StringWidth(verdict)-2))
	return spread(place, verdict, m.width)
}

// tally counts the cells by verdict.
func (m *model) tally() string {
	counts := map[badge]int{}
	var kinds []badge
	for _, c := range m.cells {
		b := badgeOf(c)
		if counts[b]++; counts[b] == 1 {
			kinds = append(kinds, b)
		}
	}
	slices.SortStableFunc(kinds, func(a, b badge) int { return cmp.Compare(a.rank, b.rank) })
	var parts []string
	for _, b := range kinds {
		parts = append(parts, m.tones[b.tone].paint(fmt.Sprint(counts[b], " ", strings.TrimLeft(b.text, "✗✓?!… "))))
	}
	return dotted(parts...)
}

// status says what the lab is doing or, when it is at rest, what is shown.
func (m *model) status() string {
	var right string
	if run := m.currentRun(); m.screen == runScreen && run != nil {
		right = failedOf(run) + " failed"
		if check := checkOf(run); !run.Open || run.CutShort {
			right += "  " + m.tones[check.tone].paint(check.text)
		}
	}
	c := m.current()
	switch doing := m.doing(); {
	case doing != "":
		return spread(m.tones[timeline.Accent].paint(m.spinner.View())+" "+safetext.Line(doing), right, m.width)
	case m.showsCheck():
		word, sentence := phrase.Safety(m.check.of)
		return m.tones[badges[phrase.Tone(m.check.of.Status())].tone].paint(word) + " " + safetext.Line(sentence)
	case m.screen == tableScreen:
		results := make([]*analysis.Result, len(m.cells))
		for i, c := range m.cells {
			results[i] = &c.Result
		}
		return m.faint.paint(words.Plural(len(results), phrase.Noun(results...))+": ") + m.tally()
	case c.Header == nil:
		return m.faint.say(c.Path)
	case c.Died():
		return spread(m.tones[timeline.Bad].paint("The writer stopped before the verdict."), right, m.width)
	}
	var finished string
	if m.mode == watching && c.Err == nil && !c.Growing() {
		finished = "finished"
	}
	return spread(m.faint.say(dotted(finished, c.Header.Cell.Spec.Fault.Kind, c.Header.Subject.Workload, c.Header.Cluster.Dataplane, c.Header.Cluster.Context)), right, m.width)
}

func (m *model) doing() string {
	c := m.active()
	switch {
	case m.stopping:
		return dotted("Stopping", cmp.Or(m.news, "undoing the fault and cleaning up"))
	case c != nil:
		return dotted(c.RunOfRuns(), c.TimeLeft(), cmp.Or(m.news, c.Progress.Phase, "being written"))
	case m.mode == working:
		return cmp.Or(m.news, "Working")
	case m.idle() && m.mode == watching:
		return "Waiting for a record"
	case m.idle(), m.showsCheck() && m.check.partial:
		return "Reading"
	}
	return ""
}

func (m *model) footer() string {
	var keys []key.Binding
	if m.mode != browsing && !m.following {
		keys = append(keys, bind("f", "follow", "f"))
	}
	if m.check.of != nil && !m.showsCheck() {
		keys = append(keys, bind("c", "check", "c"))
	}
	switch {
	case m.table.typing:
		return "/" + safetext.Line(m.table.filter) + "▏ " + m.faint.paint("enter keeps the filter, esc clears it")
	case m.idle():
	case m.showsCheck():
		keys = append(keys, bind("enter", "records", "enter"), keyDown)
	case m.screen == tableScreen && m.table.filter != "":
		keys = append(keys, keyOpen, bind("esc", "clear /"+safetext.Short(m.table.filter, 20), "esc"), keySort)
	case m.screen == tableScreen:
		keys = append(keys, keyOpen, keyFilter, keySort)
	case m.screen == cellScreen:
		keys = append(keys, bind("enter", "timeline", "enter"), keyBack)
	default:
		keys = append(keys, keyNextFailure, hintZoom, keyBack, keyNextEvent, hintRun, keyWhole)
	}
	return m.hints(keys...)
}
