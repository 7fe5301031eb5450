package tui

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/kubectl-lab/kubectl-lab/internal/render/live"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
)

// column is one column of the verdict table.
type column struct {
	title string
	text  func(*live.Cell) string
	// rank orders the cells. Without it they are ordered by text.
	rank func(*live.Cell) float64
	// narrowest is how far the column may be squeezed. Zero keeps it whole.
	narrowest int
}

// The places of the columns that are drawn in a way of their own.
const (
	nameColumn = iota
	faultColumn
	dataplaneColumn
	predictionColumn
	verdictColumn
)

var columns = []column{
	{title: "NAME", text: (*live.Cell).Name, narrowest: 14},
	{title: "FAULT", text: ofRead(func(c *live.Cell) string { return c.Header.Cell.Spec.Fault.Kind }), narrowest: 8},
	{title: "DATAPLANE", text: ofRead(func(c *live.Cell) string { return c.Header.Cluster.Dataplane }), narrowest: 8},
	{title: "EXPECTED", text: ofRead(predictionOf), narrowest: 8},
	{title: "VERDICT", text: func(c *live.Cell) string { return badgeOf(c).text }, rank: func(c *live.Cell) float64 { return badgeOf(c).rank }},
	{title: "RUNS", text: ofRead((*live.Cell).RunCount), rank: func(c *live.Cell) float64 { return float64(c.Verdict.Counted) }},
	{title: "MEDIAN", text: (*live.Cell).MedianWithUnit, rank: ofMedian(func(c *live.Cell) float64 { return c.Median.Value })},
	{title: "INTERVAL", text: (*live.Cell).IntervalText, rank: ofMedian(func(c *live.Cell) float64 { return c.Median.Hi - c.Median.Lo })},
}

// ofRead leaves a column empty for a record whose header has not been read.
func ofRead(text func(*live.Cell) string) func(*live.Cell) string {
	return func(c *live.Cell) string {
		if c.Header == nil {
			return ""
		}
		return text(c)
	}
}

// ofMedian ranks the cells that have no median first.
func ofMedian(rank func(*live.Cell) float64) func(*live.Cell) float64 {
	return func(c *live.Cell) float64 {
		if c.Verdict.Median == nil {
			return math.Inf(-1)
		}
		return rank(c)
	}
}

func predictionOf(c *live.Cell) string {
	p := c.Header.Cell.Spec.Expect
	switch {
	case p.Band != nil:
		return fmt.Sprintf("%s %s–%s s", p.Kind, words.Decimal(float64(p.Band.Lo)), words.Decimal(float64(p.Band.Hi)))
	case p.MaxFailures > 0:
		return fmt.Sprintf("≤ %d fail", p.MaxFailures)
	}
	return string(p.Kind)
}

// table is the list of cells, and the user's place in it.
type table struct {
	// selected is the path of the cell under the cursor, so that it stays selected when rows move.
	selected string
	top      int
	// sorted is 1 + the place of the column that orders the rows, or 0 for the order of the files.
	sorted   int
	reversed bool
	filter   string
	typing   bool
	// names has, by path, what each cell is called.
	names map[string]string
}

func (t *table) name(cells []*live.Cell) {
	results := make([]*analysis.Result, len(cells))
	for i, c := range cells {
		results[i] = &analysis.Result{Name: c.Name(), File: c.Path}
	}
	t.names = map[string]string{}
	for result, name := range analysis.DistinctNames(results) {
		t.names[result.File] = name
	}
}

// text is what a cell has in one column.
func (t *table) text(column int, c *live.Cell) string {
	if column == nameColumn {
		return t.names[c.Path]
	}
	return columns[column].text(c)
}

// rows returns the cells that have every word of the filter, in order.
func (t *table) rows(cells []*live.Cell) []*live.Cell {
	words := strings.Fields(strings.ToLower(t.filter))
	rows := slices.DeleteFunc(slices.Clone(cells), func(c *live.Cell) bool {
		row := t.names[c.Path]
		for _, col := range columns {
			row += " " + col.text(c)
		}
		row = strings.ToLower(row)
		return slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(row, word) })
	})
	if t.sorted > 0 {
		by := columns[t.sorted-1]
		slices.SortStableFunc(rows, func(a, b *live.Cell) int {
			if by.rank != nil {
				return cmp.Compare(by.rank(a), by.rank(b))
			}
			return cmp.Compare(t.text(t.sorted-1, a), t.text(t.sorted-1, b))
		})
	}
	if t.reversed {
		slices.Reverse(rows)
	}
	return rows
}

func (t *table) cursor(rows []*live.Cell) int {
	return max(0, slices.IndexFunc(rows, func(c *live.Cell) bool { return c.Path == t.selected }))
}

// edit handles a key while the filter is being typed.
func (t *table) edit(msg tea.KeyMsg) {
	switch msg.Type {
	case tea.KeyEnter:
		t.typing = false
	case tea.KeyEsc:
		t.filter, t.typing = "", false
	case tea.KeyCtrlU:
		t.filter = ""
	case tea.KeyBackspace, tea.KeyCtrlH:
		runes := []rune(t.filter)
		t.filter = string(runes[:max(0, len(runes)-1)])
	case tea.KeyRunes, tea.KeySpace:
		t.filter += string(msg.Runes)
	}
}

func (t *table) press(msg tea.KeyMsg, cells []*live.Cell, height int) {
	if rows := t.rows(cells); len(rows) > 0 && t.filter != "" {
		t.selected = rows[t.cursor(rows)].Path
	}
	switch {
	case key.Matches(msg, keyFilter):
		t.typing = true
	case key.Matches(msg, keySort):
		t.sorted = (t.sorted + 1) % (len(columns) + 1)
	case key.Matches(msg, keyReverse):
		t.reversed = !t.reversed
	case key.Matches(msg, keyBack):
		t.filter = ""
	}
	if rows := t.rows(cells); len(rows) > 0 {
		page := tableRoom(len(rows), height)
		at := moved(msg, t.cursor(rows), len(rows), page)
		t.selected, t.top = rows[at].Path, scrolled(t.top, at, len(rows), page)
	}
}

// moved is where a key takes the cursor in a list.
func moved(msg tea.KeyMsg, at, length, page int) int {
	switch {
	case key.Matches(msg, keyUp):
		at--
	case key.Matches(msg, keyDown):
		at++
	case key.Matches(msg, keyPageUp):
		at -= page
	case key.Matches(msg, keyPageDown):
		at += page
	case key.Matches(msg, keyFirst):
		at = 0
	case key.Matches(msg, keyLast):
		at = length
	}
	return max(0, min(at, length-1))
}

// tableRoom is how many rows fit between the heading and the few lines about the selected cell.
func tableRoom(rows, height int) int { return max(1, min(rows, height-6)) }
