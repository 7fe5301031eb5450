package pools

import (
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/text/safetext"
)

// Tree writes the rule for people: a line for each rule, pool and pod, and each pod's share of some keys.
func (v View) Tree(out io.Writer, rule *cell.Rule) error {
	const sample = 10_000
	owned := map[Pod]int{}
	for n := range sample {
		for _, pod := range v.Owners(rule, Key(n)) {
			owned[pod]++
		}
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ROUTE\tADDRESS\tKEYS")
	var write func(rule *cell.Rule, indent string)
	write = func(rule *cell.Rule, indent string) {
		if !rule.IsPool() {
			fmt.Fprintf(table, "%s%s\t\t\n", indent, rule.Kind())
			for _, inner := range rule.Members() {
				write(&inner, indent+"  ")
			}
			return
		}
		fmt.Fprintf(table, "%ssvc/%s\t\t\n", indent, rule.Service)
		for _, pod := range v[rule.Service] {
			fmt.Fprintf(table, "%s  %s\t%s\t%.0f%%\n", indent, safetext.Line(pod.Name), pod.Address, 100*float64(owned[pod])/sample)
		}
	}
	write(rule, "")
	return table.Flush()
}
