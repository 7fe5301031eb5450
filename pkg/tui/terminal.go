package tui

import (
	"io"
	"os"

	"github.com/charmbracelet/x/term"

	"github.com/kubectl-lab/kubectl-lab/pkg/tui/internal/noquery"
)

func init() { noquery.Restore() }

// Terminal is where keys come from and where the views are drawn.
type Terminal struct {
	In  io.Reader
	Out io.Writer
}

// Interactive reports whether the views can be shown: both ends are a terminal
// that can move its cursor, and this process is not a background job.
func (t Terminal) Interactive() bool {
	in, inIsFile := t.In.(*os.File)
	out, outIsFile := t.Out.(*os.File)
	return inIsFile && outIsFile && term.IsTerminal(in.Fd()) && term.IsTerminal(out.Fd()) &&
		os.Getenv("TERM") != "dumb" && !inBackground(in)
}
