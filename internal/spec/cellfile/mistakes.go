package cellfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

type mistake struct {
	line int
	text string
}

// mistakes collects what is wrong with one file. The cells of a matrix share
// most of their lines, so a mistake that repeats is kept once.
type mistakes struct {
	file string
	all  []mistake
}

func (m *mistakes) add(line int, format string, args ...any) {
	found := mistake{line, fmt.Sprintf(format, args...)}
	if len(m.all) < mostMistakes && !slices.Contains(m.all, found) {
		m.all = append(m.all, found)
	}
}

// mostMistakes keeps the report on a file that is no cell at all within reason.
const mostMistakes = 100

func (m *mistakes) err() error {
	if len(m.all) == 0 {
		return nil
	}
	slices.SortStableFunc(m.all, func(a, b mistake) int { return cmp.Compare(a.line, b.line) })
	texts := make([]string, len(m.all))
	for i, found := range m.all {
		texts[i] = fmt.Sprintf("%s:%d: %s", m.file, found.line, found.text)
	}
	return fileMistakes(strings.Join(texts, "\n"))
}

// fileMistakes is the error for a file that is YAML, and not a good cell.
type fileMistakes string

func (f fileMistakes) Error() string { return string(f) }
