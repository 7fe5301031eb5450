package report

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/charmbracelet/x/term"
	"github.com/mattn/go-runewidth"

	"github.com/kubectl-lab/kubectl-lab/internal/text/safetext"
)

// page collects text for a terminal. Whatever is put on it is made safe there.
type page struct {
	text strings.Builder
	// verbatim is set where a line break has a meaning.
	verbatim bool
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

// table is columns whose first row is their heading.
func (p *page) table(indent string, rows [][]string) {
	heading := make([]string, len(rows[0]))
	for i, text := range rows[0] {
		heading[i] = strings.ToUpper(text)
	}
	p.columns(indent, append([][]string{heading}, rows[1:]...))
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

// writeTo wraps sentences if out is a terminal, which would break them in the middle of a word.
func (p *page) writeTo(out io.Writer) error {
	text := p.text.String()
	if file, isFile := out.(*os.File); isFile && !p.verbatim {
		if width, _, err := term.GetSize(file.Fd()); err == nil && width > 0 {
			text = wrap(text, width)
		}
	}
	_, err := io.WriteString(out, text)
	return err
}

// yamlIndent marks the lines of a manifest, in which a break would change the meaning.
const yamlIndent = "        "

// wrap breaks long lines at spaces. It leaves rows of columns alone, and a command whole, to be copied.
func wrap(text string, width int) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		body := strings.Trim(line, " \n")
		if runewidth.StringWidth(line) <= width || strings.Contains(body, "  ") || strings.HasPrefix(line, yamlIndent) || !strings.Contains(body, " ") || strings.HasPrefix(body, "kubectl ") {
			out.WriteString(line)
			continue
		}
		prose, command, found := strings.Cut(body, ": kubectl ")
		words := strings.Split(prose, " ")
		if found {
			words = append(strings.Split(prose+":", " "), "kubectl "+command)
		}
		indent := line[:strings.Index(line, body)]
		row := indent + words[0]
		for _, word := range words[1:] {
			if runewidth.StringWidth(row+" "+word) > width {
				out.WriteString(row + "\n")
				row = indent + " "
			}
			row += " " + word
		}
		out.WriteString(row + "\n")
	}
	return out.String()
}
