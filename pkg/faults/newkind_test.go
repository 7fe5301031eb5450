package faults_test

import (
	"bytes"
	"strings"
	"testing"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/kubectl-lab/kubectl-lab/internal/cli/plugin"
	"github.com/kubectl-lab/kubectl-lab/internal/predict"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

func lab(t *testing.T, args ...string) string {
	t.Helper()
	var out bytes.Buffer
	plugin.Run(t.Context(), genericiooptions.IOStreams{In: strings.NewReader(""), Out: &out, ErrOut: &out}, args)
	return out.String()
}

func TestANewKindIsOneValueAndOneEntry(t *testing.T) {
	faults.AddKind(t, faults.StarveDependency)
	for command, want := range map[string]string{
		"fault":                                                 "Starve the dependency of CPU",
		"fault starve-dependency --help":                        "--cpu-quota",
		"fault starve-dependency --dry-run":                     "give the dependency 1ms of CPU in every 1s",
		"fault starve-dependency --dry-run -o yaml":             "redis:",
		"fault starve-dependency deploy/shop --dry-run -o yaml": "--dependency: starve-dependency hits a dependency",
	} {
		if got := lab(t, strings.Fields(command)...); !strings.Contains(got, want) {
			t.Errorf("%s: no %q in\n%s", command, want, got)
		}
	}
}

// Whatever told a kind from its twin would have gone by the name.
func TestAKindUnderAnotherNameIsTreatedAlike(t *testing.T) {
	for _, kind := range faults.Kinds() {
		t.Run(kind.Name, func(t *testing.T) {
			twin := kind
			twin.Name = "twin"
			faults.AddKind(t, twin)
			for _, flags := range []string{"-o yaml", "-o json", "-o yaml deploy/shop --via svc/front --dependency db --protocol memcached"} {
				of := func(name string) string {
					out := lab(t, append([]string{"fault", name, "--dry-run"}, strings.Fields(flags)...)...)
					return strings.Join(strings.Fields(strings.NewReplacer(kind.Name, "", twin.Name, "").Replace(out)), " ")
				}
				if got, want := of(twin.Name), of(kind.Name); got != want {
					t.Errorf("with %s the twin gets\n%s\nand the kind\n%s", flags, got, want)
				}
			}
			estimate := func(name string) any {
				c := cell.ForFault(faults.Spec{Kind: name})
				c.Spec.Expect = &cell.Prediction{Kind: cell.Measured} // a law is a kind's own
				return predict.Estimate(c, predict.Facts{})
			}
			if got, want := estimate(twin.Name), estimate(kind.Name); got != want {
				t.Errorf("the twin is estimated at %s, and the kind at %s", got, want)
			}
		})
	}
}
