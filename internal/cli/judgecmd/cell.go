package judgecmd

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cellfile"
	"github.com/kubectl-lab/kubectl-lab/internal/text/safetext"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
)

func newCell(name string) *cobra.Command {
	return &cobra.Command{
		Use:   "cell RECORD",
		Short: "Print a record's cell, ready to run again",
		Long: `Print the cell of a record as YAML, with its prediction and its seed. A record holds
only a digest of each request header, body and query: comments name those to fill in again.`,
		Example: examples(name, "cell shop.jsonl > shop.yaml") + "\n  kubectl lab run shop.yaml",
		Args: func(_ *cobra.Command, paths []string) error {
			if len(paths) != 1 {
				return errors.New("name one record")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, paths []string) error {
			result, err := single(cmd, paths[0], analysis.Options{})
			if err != nil {
				return err
			}
			c, todo := runnable(result.Header)
			text, err := cellfile.Marshal(c)
			if err != nil {
				return err
			}
			var comments strings.Builder
			for _, note := range todo {
				cmd.PrintErrln("note:", safetext.Line(note))
				fmt.Fprintln(&comments, "#", safetext.Line(note))
			}
			_, err = fmt.Fprint(cmd.OutOrStdout(), comments.String(), safetext.Block(string(text)))
			return err
		},
	}
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// runnable returns the header's cell, and what stands between it and a new run.
func runnable(header *record.Header) (c cell.Cell, todo []string) {
	c = header.Cell
	for _, field := range record.Redacted(c) {
		todo = append(todo, "Fill in "+field+" again: a record holds only its digest.")
	}
	if header.Format != record.Format {
		const longestName = 63
		name := strings.Trim(notInName.ReplaceAllString(strings.ToLower(c.Metadata.Name), "-"), "-")
		c.Metadata = cell.Metadata{Name: strings.TrimRight(name[:min(len(name), longestName)], "-"), Description: c.Metadata.Name}
		todo = append(todo, "Converted from "+header.Format+". Its bands were predicted for that lab's server and clusters: remove spec.expect to derive ours.")
	}
	for _, setting := range header.LeftOut {
		todo = append(todo, "Left out, for want of a counterpart: "+setting+".")
	}
	if err := c.Validate(); err != nil {
		for problem := range strings.Lines(err.Error()) {
			todo = append(todo, "This release cannot run it as it is: "+strings.TrimSpace(problem))
		}
	}
	return c, todo
}
