package plugin

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/traits"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

// questions are what users want to find out. A kind is listed under the first that fits it.
var questions = []struct {
	text string
	fits func(faults.Kind, traits.Fault) bool
}{
	{"Do deploys, drains and scaling lose requests?", func(_ faults.Kind, f traits.Fault) bool { return f.Graceful || f.Autoscales() }},
	{"What if a dependency, such as the database, fails?", func(_ faults.Kind, f traits.Fault) bool { return f.HitsDependency() }},
	{"What if a container dies?", ofFamily("lifecycle")},
	{"What if a pod is slow, stuck or unhealthy?", ofFamily("process")},
	{"What if the network fails?", ofFamily("network")},
	{"What if the service mesh changes?", ofFamily("mesh")},
}

func ofFamily(name string) func(faults.Kind, traits.Fault) bool {
	return func(kind faults.Kind, _ traits.Fault) bool { return kind.Family == name }
}

func listKinds(out io.Writer) error {
	kinds, width := append(faults.Kinds(), faults.Exec), 0
	for _, kind := range kinds {
		width = max(width, len(kind.Name))
	}
	var list strings.Builder
	for _, question := range questions {
		fmt.Fprintln(&list, question.text)
		kinds = slices.DeleteFunc(kinds, func(kind faults.Kind) bool {
			fits := question.fits(kind, traits.Of(faults.Spec{Kind: kind.Name}))
			if fits {
				fmt.Fprintf(&list, "  %-*s  %s\n", width, kind.Name, kind.Summary)
			}
			return fits
		})
		fmt.Fprintln(&list)
	}
	_, err := io.WriteString(out, list.String()+`To test a deploy, use rolling-update. rollout is a different fault: a deploy during an outage.
Run one with "kubectl lab fault KIND [TYPE/NAME]". Each has its own --help.
`)
	return err
}
