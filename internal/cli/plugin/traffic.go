package plugin

import (
	"fmt"
	"os"
	"slices"

	"github.com/spf13/pflag"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/requestfile"
	"github.com/kubectl-lab/kubectl-lab/internal/text/safetext"
)

// checkTraffic finds the mistakes in what a valid cell's clients are to send, before any cluster is needed.
// It warns of input that is taken another way than it was meant, and says what a file of requests leaves out.
func (e *env) checkTraffic(c cell.Cell, flags *pflag.FlagSet) error {
	payload, err := requestfile.PayloadOf(c.Spec.Clients, requestfile.Sources{Env: os.LookupEnv})
	if err != nil {
		return err
	}
	for _, warning := range slices.Concat(overridden(flags), requestfile.Surprises(c.Spec.Clients), unusedDependency(c.Spec)) {
		e.progress("Warning: " + safetext.Line(warning))
	}
	for _, note := range payload.LeftOut {
		e.progress(safetext.Line(c.Spec.Clients.Requests + ": " + note))
	}
	return nil
}

func unusedDependency(spec cell.Spec) []string {
	w := spec.Workload
	if w == nil || w.Dependency == "" || spec.Fault.Needs().Dependency {
		return nil
	}
	return []string{fmt.Sprintf("This %s hits %s, and does not use --dependency %s. To hit that, name its workload in place of %[2]s, and add --via with the entry point.",
		spec.Fault.Kind, w.Ref, w.Dependency)}
}

// lastWins is a flag of one text that notes whether it was given several.
type lastWins struct {
	pflag.Value
	given, overridden bool
}

func (f *lastWins) Set(text string) error {
	f.overridden = f.overridden || f.given && text != f.String()
	f.given = true
	return f.Value.Set(text)
}

// overridden warns of each flag that has lost a value. It quotes none, since any may be a secret.
func overridden(flags *pflag.FlagSet) (warnings []string) {
	flags.Visit(func(flag *pflag.Flag) {
		if value, is := flag.Value.(*lastWins); is && value.overridden {
			warning := fmt.Sprintf("--%s is given more than once, and only the last is used.", flag.Name)
			if slices.Contains([]string{"path", "method", "body", "body-file"}, flag.Name) {
				warning += " To send several requests, use --requests FILE."
			}
			warnings = append(warnings, warning)
		}
	})
	if flags.Changed("body") && flags.Changed("data") {
		warnings = append(warnings, "--body and --data set the same body, and only one of them is used.")
	}
	return warnings
}
