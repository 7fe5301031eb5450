package plugin

import (
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

// A flag that is added to the clients, and not to record.Header.Command, fails here.
func TestAPrintedCommandGivesOrNamesEveryTrafficFlag(t *testing.T) {
	// The first two name what is in the cluster by now, and the third is for the built-in server.
	needless := []string{"filename", "kustomize", "on-target"}
	alias := map[string]string{"header": "-H", "data": "--body"}
	samples := []string{"7", "7s", "true", "sharded"}

	all := pflag.NewFlagSet("", pflag.ContinueOnError)
	bindCell(all, new(cell.New("")), &cell.Workload{})
	all.VisitAll(func(flag *pflag.Flag) {
		if group := groupOf(flag); group != groupClients && group != groupWorkload || slices.Contains(needless, flag.Name) {
			return
		}
		c, own, flags := cell.ForFault(faults.Spec{Kind: "crash"}), cell.Workload{}, pflag.NewFlagSet("", pflag.ContinueOnError)
		bindCell(flags, &c, &own)
		if !slices.ContainsFunc(samples, func(sample string) bool { return flags.Set(flag.Name, sample) == nil }) {
			t.Errorf("--%s takes none of the samples", flag.Name)
		}
		useWorkload(&c, own, "deploy/shop")
		header := record.Header{Cell: record.Redact(c), Subject: record.Subject{Workload: "deploy/shop"}}
		want := alias[flag.Name]
		if want == "" {
			want = "--" + flag.Name
		}
		if line := header.Command("fault crash", header.Subject); !strings.Contains(line, " "+want) {
			t.Errorf("%s is dropped without a word: %s", want, line)
		}
	})
}
