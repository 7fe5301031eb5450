package plugin

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/kubectl-lab/kubectl-lab/internal/predict"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/suite"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/catalog"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cellfile"
	"github.com/kubectl-lab/kubectl-lab/internal/text/safetext"
)

func newCatalog(e *env) *cobra.Command {
	var (
		output string
		schema bool
	)
	command := &cobra.Command{
		Use:   "catalog [CELL...]",
		Short: "List the built-in cells, with what the laws predict for them",
		Long: `Lists the built-in cells, or those that you name. It needs no cluster: times and predictions
are for an uncalibrated cluster with the default settings.

A name is made of parts joined by dots. Its first parts select every cell below them, and *
stands for any text. Your own files and folders can be listed too, which checks them.`,
		Example: `  kubectl lab catalog
  kubectl lab catalog 'kept.*.h2c.iptables' -o wide

  # Start a cell of your own from a built-in one
  kubectl lab catalog endpoints.deletion.hold-0s.iptables -o yaml > mine.yaml`,
		RunE: func(_ *cobra.Command, args []string) error {
			if schema {
				if len(args) > 0 {
					return errors.New("--schema takes no cells")
				}
				text, err := cellfile.Schema()
				if err == nil {
					_, err = e.Out.Write(text)
				}
				return err
			}
			cells, err := catalog.Select("*")
			if len(args) > 0 {
				cells, err = suite.Find(args, e.In)
			}
			if err != nil {
				return err
			}
			if err := listCells(e.Out, cells, predict.Facts{}, output); err != nil || len(args) > 0 || output != "table" {
				return err
			}
			return listFamilies(e.Out, cells)
		},
	}
	command.Flags().StringVarP(&output, "output", "o", "table", "table, wide (with each prediction's reasons), name, json or yaml")
	command.Flags().BoolVar(&schema, "schema", false, "print the JSON Schema of cell files, for an editor")
	completeFlag(command, "output", cobra.FixedCompletions([]string{"table", "wide", "name", "json", "yaml"}, cobra.ShellCompDirectiveNoFileComp))
	return command
}

// listedCell is a cell in the JSON of a listing.
type listedCell struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Seconds     float64         `json:"estimatedSeconds"`
	Prediction  cell.Prediction `json:"prediction"`
	Spec        cell.Spec       `json:"spec"`
}

func listCells(out io.Writer, cells []cell.Cell, facts predict.Facts, output string) error {
	switch output {
	case "table", "wide":
		return tabulateCells(out, cells, facts, output == "wide")
	case "json":
		listed := []listedCell{}
		for _, c := range cells {
			listed = append(listed, listedCell{c.Metadata.Name, c.Metadata.Description, predict.Estimate(c, facts).Seconds(), predict.Derive(c, facts), c.Spec})
		}
		return printJSON(out, map[string][]listedCell{"cells": listed})
	case "name", "yaml":
		var parts []string
		for _, c := range cells {
			text, err := cellfile.Marshal(c)
			if err != nil {
				return err
			}
			if output == "name" {
				text = []byte(c.Metadata.Name + "\n")
			} else if len(parts) > 0 {
				parts = append(parts, "---\n")
			}
			parts = append(parts, string(text))
		}
		_, err := io.WriteString(out, strings.Join(parts, ""))
		return err
	}
	return fmt.Errorf("cells cannot be listed as %q: choose table, wide, name, json or yaml", output)
}

func tabulateCells(out io.Writer, cells []cell.Cell, facts predict.Facts, wide bool) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	row := func(why string, columns ...string) {
		if wide {
			columns = append(columns, safetext.Line(why))
		}
		fmt.Fprintln(table, strings.Join(columns, "\t"))
	}
	row("WHY", "CELL", "FAULT", "PREDICTION", "RUNS", "TIME")
	for _, c := range cells {
		p := predict.Derive(c, facts)
		kind := string(p.Kind)
		if c.Spec.Workload != nil && p.Kind == cell.Measured && c.Spec.Expect == nil {
			kind, p.Why = "-", "It is derived when the cell runs, from the workload's own settings."
		}
		row(p.Why, c.Metadata.Name, c.Spec.Fault.Kind, kind, fmt.Sprint(c.Spec.Runs), predict.Estimate(c, facts).String())
	}
	return table.Flush()
}

func listFamilies(out io.Writer, cells []cell.Cell) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nFAMILY\tWHAT IT TESTS")
	for i, c := range cells {
		if i == 0 || catalog.Family(c) != catalog.Family(cells[i-1]) {
			fmt.Fprintf(table, "%s\t%s\n", catalog.Family(c), c.Metadata.Description)
		}
	}
	fmt.Fprintln(table, "\nRun a cell, or a whole family, with \"kubectl lab run NAME\".")
	return table.Flush()
}

func printJSON(out io.Writer, document any) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(document)
}
