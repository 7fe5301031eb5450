package judgecmd

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	sample "github.com/kubectl-lab/kubectl-lab/internal/record/sampletest"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
)

var readingCommands = []string{
	"-o json", "explain", "-o html", "-o markdown", "-o junit", "cell", "--gate", "compare -o json ../../record/testdata/record-1.jsonl",
}

func keptSamples(t testing.TB) (samples [][]byte) {
	paths, _ := filepath.Glob("../../record/testdata/re*.json*")
	for _, path := range paths {
		data, err := os.ReadFile(path)
		sample.Must(t, err)
		samples = append(samples, data)
	}
	return samples
}

// misconduct is empty if a command gave a report or blamed its input, and printed nothing on which a terminal would act.
func misconduct(t *testing.T, data []byte, command string) string {
	o := labjudge(t, data, append(strings.Fields(command), "-")...)
	if (o.status == analysis.StatusError) != strings.Contains("\n"+o.errOut, "\nerror: standard input: ") {
		return fmt.Sprintf("the status is %d, and standard error %q", o.status, o.errOut)
	}
	return unsafeText(o.out + o.errOut)
}

func FuzzLabjudge(f *testing.F) {
	for _, data := range keptSamples(f) {
		for i := range readingCommands {
			f.Add(data, uint8(i))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte, choice uint8) {
		if problem := misconduct(t, data, readingCommands[int(choice)%len(readingCommands)]); problem != "" {
			t.Error(problem)
		}
	})
}

// Random bytes seldom get past the reader. Sound JSON with absurd values reaches all that follows it.
func TestAbsurdValuesUpsetNoCommand(t *testing.T) {
	var (
		samples = keptSamples(t)
		scalar  = regexp.MustCompile(`":(-?[0-9.]+|"[^"]*")`)
		numbers = []string{"0", "-1", "1e-300", "11000", "1e15", "1e19", "1e30", "-1e30", "1.7e308", "null"}
		texts   = []string{`""`, `"\u001b"`, `"ok"`, `"lab-a"`, `"-1s"`, `"2000000h"`, `"measured"`, `"stalls"`, `"restarts"`, `"app-stall"`, "null"}
	)
	rapid.Check(t, func(r *rapid.T) {
		data := samples[rapid.IntRange(0, len(samples)-1).Draw(r, "sample")]
		for range rapid.IntRange(1, 4).Draw(r, "changes") {
			found := scalar.FindAllSubmatchIndex(data, -1)
			// Multiplying spreads the small numbers that rapid prefers over the whole file.
			at, choices := found[rapid.IntRange(0, len(found)).Draw(r, "value")*7919%len(found)], numbers
			if data[at[2]] == '"' {
				choices = texts
			}
			r.Logf("after %s", data[max(0, at[2]-60):at[2]])
			data = slices.Concat(data[:at[2]], []byte(rapid.SampledFrom(choices).Draw(r, "with")), data[at[3]:])
		}
		for _, command := range readingCommands {
			if problem := misconduct(t, data, command); problem != "" {
				r.Fatalf("%s: %s", command, problem)
			}
		}
	})
}
