package plugin

import (
	"io"

	"github.com/spf13/cobra"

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

// addKind puts a kind's command under its question.
func addKind(fault *cobra.Command, kind faults.Kind, command *cobra.Command) {
	for _, question := range questions {
		if !fault.ContainsGroup(question.text) {
			fault.AddGroup(&cobra.Group{ID: question.text, Title: question.text})
		}
		if command.GroupID == "" && question.fits(kind, traits.Of(faults.Spec{Kind: kind.Name})) {
			command.GroupID = question.text
		}
	}
	fault.AddCommand(command)
}

func listKinds(out io.Writer, fault *cobra.Command) error {
	_, err := io.WriteString(out, groupedCommands(fault)+`
To test a deploy, use rolling-update. rollout is a different fault: a deploy during an outage.
Run one with "kubectl lab fault KIND [TYPE/NAME]". Each has its own --help.
`)
	return err
}
