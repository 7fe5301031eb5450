package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/mattn/go-runewidth"

	"github.com/kubectl-lab/kubectl-lab/internal/safetext"
)

// page collects text for a terminal. Whatever is put on it is made safe there.
type page struct {
	text strings.Builder
}

func (p *page) line(format string, args ...any) {
	p.text.WriteString(strings.TrimRight(safetext.Line(fmt.Sprintf(format, args...)), " "))
	p.text.WriteByte('\n')
}

// gap separates paragraphs by one blank line.
func (p *page) gap() {
	if text := p.text.String(); text != "" && !strings.HasSuffix(text, "\n\n") {
		p.text.WriteByte('\n')
	}
}

// columns aligns rows by the width that their text takes on a terminal.
func (p *page) columns(indent string, rows [][]string) {
	const widest = 100 // one long cell must not pad every row
	var widths []int
	for _, row := range rows {
		for i, text := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], min(widest, runewidth.StringWidth(safetext.Line(text))))
		}
	}
	for _, row := range rows {
		padded := make([]string, len(row))
		for i, text := range row {
			padded[i] = runewidth.FillRight(safetext.Line(text), widths[i])
		}
		p.line("%s%s", indent, strings.Join(padded, "   "))
	}
}

func (p *page) writeTo(out io.Writer) error {
	_, err := io.WriteString(out, p.text.String())
	return err
}
