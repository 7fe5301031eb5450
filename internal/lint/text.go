package lint

import (
	"fmt"
	"io"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/text/safetext"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
)

func (p Place) String() string {
	name := p.Workload
	if p.Namespace != "" {
		name += " in " + p.Namespace
	}
	if p.Template != "" {
		name += " (" + p.Template + ")"
	}
	if p.File == "" {
		return name
	}
	return fmt.Sprintf("%s:%d: %s", p.File, p.Line, name)
}

// WriteText writes the report for a terminal.
func (r Report) WriteText(w io.Writer) error {
	var out strings.Builder
	line := func(format string, args ...any) { out.WriteString(safetext.Line(fmt.Sprintf(format, args...)) + "\n") }
	for _, f := range r.Findings {
		line("%s: %s", f.Place, f.Rule)
		line("  %s", f.Problem)
		line("  Why:  %s", f.Arithmetic)
		line("  Fix:  %s", f.Fix)
		line("  Show: %s", f.Command)
		line("")
	}
	for _, note := range r.Unchecked {
		line("%s: not checked: %s", note.Place, note.Why)
	}
	if len(r.Unchecked) > 0 {
		line("")
	}
	line("%s in %s.", words.Plural(len(r.Findings), "finding"), words.Plural(r.Workloads, "workload"))
	_, err := io.WriteString(w, out.String())
	return err
}
