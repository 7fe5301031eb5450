package lint

import (
	"fmt"
	"io"
	"slices"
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
	switch {
	case p.File == "":
		return name
	case p.Line == 0:
		return p.File + ": " + name
	}
	return fmt.Sprintf("%s:%d: %s", p.File, p.Line, name)
}

// grouped gathers the items that have the same key, in the order of each group's first.
func grouped[T any, K comparable](items []T, key func(T) K) (groups [][]T) {
	at := map[K]int{}
	for _, item := range items {
		i, seen := at[key(item)]
		if !seen {
			i, at[key(item)] = len(groups), len(groups)
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}

// alike is the same for findings that differ only in their places and in the names of things.
func alike(f Finding) [3]string { return [3]string{f.Rule, f.Arithmetic, f.Fix} }

// mostNamed is how many workloads a repeated note names.
const mostNamed = 12

type page struct{ strings.Builder }

func (p *page) line(format string, args ...any) {
	p.WriteString(safetext.Line(fmt.Sprintf(format, args...)) + "\n")
}

func (p *page) finding(f Finding, label string) {
	p.line("%s: %s%s", f.Place, label, f.Rule)
	p.line("  %s", f.Problem)
	for _, part := range [][2]string{{"Why: ", f.Arithmetic}, {"Fix: ", f.Fix}, {"Show:", f.Command}} {
		if part[1] != "" {
			p.line("  %s %s", part[0], part[1])
		}
	}
}

func (p Place) workload() string { return p.Workload }

// sameFor names the workloads of a group but for the first.
func sameFor[T interface{ workload() string }](p *page, group []T) {
	var names []string
	for _, same := range grouped(group[1:], T.workload) {
		names = append(names, same[0].workload())
	}
	if len(names) > mostNamed {
		names = slices.Concat(names[:mostNamed], []string{"and others that -o json lists"})
	}
	if len(names) > 0 {
		p.line("  The same in %d more: %s", len(group)-1, strings.Join(names, ", "))
	}
}

// WriteText writes the report for a terminal. What repeats is told once, with each of its places.
func (r Report) WriteText(w io.Writer) error {
	var p page
	for _, group := range grouped(r.Findings, alike) {
		if p.finding(group[0], ""); len(group) > 1 {
			p.line("  The same in %d more:", len(group)-1)
		}
		for _, f := range group[1:] {
			p.line("    %s: %s", f.Place, f.Rule)
		}
		p.line("")
	}
	for _, group := range grouped(r.Notes, alike) {
		p.finding(group[0], "note: ")
		sameFor(&p, group)
		p.line("")
	}
	for _, group := range grouped(r.Unchecked, func(n Note) string { return n.Why }) {
		p.line("%s: not checked: %s", group[0].Place, group[0].Why)
		sameFor(&p, group)
	}
	if len(r.Unchecked) > 0 {
		p.line("")
	}
	p.line("%s in %s.", words.Plural(len(r.Findings), "finding"), words.Plural(r.Workloads, "workload"))
	_, err := io.WriteString(w, p.String())
	return err
}
