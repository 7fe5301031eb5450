package report

import (
	"encoding/xml"
	"fmt"
	"io"

	"github.com/kubectl-lab/kubectl-lab/internal/render/phrase"
	"github.com/kubectl-lab/kubectl-lab/internal/text/safetext"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
)

type junitCounts struct {
	Name     string `xml:"name,attr"`
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Errors   int    `xml:"errors,attr"`
}

type junitSuite struct {
	junitCounts
	Skipped int         `xml:"skipped,attr"`
	Cases   []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	File    string        `xml:"file,attr,omitempty"`
	Time    string        `xml:"time,attr"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
	Skipped *junitProblem `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr,omitempty"`
	Text    string `xml:",chardata"`
}

// writeJUnit makes a test case of each cell. An inconclusive one is skipped,
// not passed, and a file that gave no result is an error.
func writeJUnit(out io.Writer, results []*analysis.Result, errs []*analysis.FileError) error {
	const name = "kubectl-lab"
	suite := junitSuite{junitCounts: junitCounts{Name: name, Tests: len(results) + len(errs), Errors: len(errs)}}
	names := analysis.DistinctNames(results)
	for _, r := range results {
		var story page
		story.story(r)
		story.ending(r)
		var milliseconds float64
		for _, run := range r.Runs {
			milliseconds += max(0, run.Closing.End-run.Opening.Start)
		}
		c := junitCase{
			Name: safetext.Line(names[r]), Class: name + "." + safetext.Line(r.Header.Cell.Spec.Fault.Kind),
			File: safetext.Line(r.File), Time: fmt.Sprintf("%.3f", milliseconds/1000),
		}
		decision, why := string(r.Verdict.Decision), safetext.Line(phrase.Answer(r))
		switch r.Status() {
		case analysis.StatusFails:
			suite.Failures++
			c.Failure = &junitProblem{Message: why, Type: decision, Text: story.text.String()}
		case analysis.StatusInconclusive:
			suite.Skipped++
			c.Skipped, c.Output = &junitProblem{Message: decision + ": " + why}, story.text.String()
		default:
			c.Output = story.text.String()
		}
		suite.Cases = append(suite.Cases, c)
	}
	for _, failure := range errs {
		file := safetext.Line(failure.File)
		if failure.Skipped {
			suite.Errors, suite.Skipped = suite.Errors-1, suite.Skipped+1
			suite.Cases = append(suite.Cases, junitCase{Name: file, Class: name, Time: "0", Skipped: &junitProblem{Message: safetext.Line(failure.Err.Error())}})
			continue
		}
		suite.Cases = append(suite.Cases, junitCase{
			Name: file, Class: name, File: file, Time: "0", Error: &junitProblem{Message: safetext.Line(failure.Err.Error()), Type: "error"},
		})
	}
	document, err := xml.MarshalIndent(struct {
		XMLName xml.Name `xml:"testsuites"`
		junitCounts
		Suite junitSuite `xml:"testsuite"`
	}{junitCounts: suite.junitCounts, Suite: suite}, "", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "%s%s\n", xml.Header, document)
	return err
}
