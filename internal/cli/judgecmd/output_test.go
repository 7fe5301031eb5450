package judgecmd

import (
	"encoding/xml"
	"fmt"
	"math"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/record/recordtest"
	sample "github.com/kubectl-lab/kubectl-lab/internal/record/sampletest"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
	"github.com/kubectl-lab/kubectl-lab/pkg/stats"
)

func TestTable(t *testing.T) {
	inFolderOfRecords(t)
	labjudge(t, nil, "holds.jsonl", "fails.jsonl", "void.jsonl").gives(1,
		"CELL FAULT DATAPLANE VERDICT RUNS FAILED MEDIAN INTERVAL "+
			"cart pod-deletion iptables holds 2 0 of 800 0 failed requests 0 to 0 (50%) "+
			"shop pod-deletion iptables fails 2 (+1 void) 11 of 800 5.5 failed requests 4 to 7 (50%) "+
			"mail pod-deletion iptables void 1 (+2 void) 0 of 400 0 failed requests - An interval of 95% needs 6 runs.",
		"shop · fails.jsonl FAILS: 11 of 800 requests failed (1%) during pod-deletion of the built-in server. Cause (11):",
		"Warning: Not counted (run 3): the cluster never came to rest.", "3 cells: 1 holds, 1 fails, 1 void.")
	labjudge(t, recordOf(t, sample.Header("cart"), 0, 0, 0, 0, 0, 0), "-").gives(0, "cart · - HOLDS: None of 2,400", "from each client, a connection for each request. CELL FAULT", "0 to 0 (97%)")
}

func TestRecordsOfTheSameCellGoByTheirFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, path := range []string{"a/monday.jsonl", "a/shop.jsonl", "b/shop.jsonl"} {
		write(t, path, recordOf(t, sample.Header("shop"), 0))
	}
	for format, row := range map[string]string{"table": " %s pod-deletion", "markdown": "| %s |", "junit": `<testcase name="%s"`, "html": ">%s</a>"} {
		labjudge(t, nil, "-o", format, ".").gives(0, fmt.Sprintf(row, "monday.jsonl"), fmt.Sprintf(row, "a/shop.jsonl"), fmt.Sprintf(row, "b/shop.jsonl"))
	}
}

func TestJSON(t *testing.T) {
	inFolderOfRecords(t)
	o := labjudge(t, nil, "-o", "json", "fails.jsonl", "bad.jsonl", "holds.jsonl").gives(2,
		`{ "cells": [ { "name": "shop", "file": "fails.jsonl", "requests": 800, "failures": 11, "verdict": { "decision": "fails", "counted": 2, "voided": 1, "failed": 2, `+
			`"median": { "value": 5.5, "unit": "{request}" }`,
		`"causes": [ { "cause": "listener-closed-before-rules", "failures": 11,`, `"evidence": "`, `"fix": "`, `"causes": [],`,
		`"void": [ { "run": 3, "why": "the cluster never came to rest" } ]`, `"shutdown": { "marginMs": -646`,
		`"measuredOn": { "format": "kubectl-lab.record/1"`, `"errors": [ { "file": "bad.jsonl", "error": "line 1, column 11: `)
	var document struct {
		Cells []struct {
			Verdict      judge.Verdict
			Interval     stats.Estimate
			FailureBound float64
		}
	}
	o.decode(&document)
	fails, holds := document.Cells[0], document.Cells[1]
	if fails.Interval.Lo != 4 || fails.Interval.Hi != 7 || fails.FailureBound != 0 || len(fails.Verdict.Checks) != 2 {
		t.Errorf("%+v", fails)
	}
	if want := 1 - math.Sqrt(0.05); math.Abs(holds.FailureBound-want) > 1e-9 {
		t.Errorf("two clean runs bound the chance of a loss by %v, want %v", holds.FailureBound, want)
	}
	labjudge(t, nil, "-o", "json", "bad.jsonl").gives(2, `"cells": [],`)
}

func TestMarkdown(t *testing.T) {
	inFolderOfRecords(t)
	labjudge(t, nil, "-o", "markdown", "fails.jsonl", "bad.jsonl").gives(2,
		"| Cell | Dataplane | Fault | Prediction | Verdict | Runs | Median | Interval | Failed requests | |---|---|---|---|---|---|---|---|---| "+
			"| shop | iptables | pod-deletion | no failed request | fails | 2 (+1 void) | 5.5 failed requests | 4 to 7 (50%) | 11 of 800 |",
		"### shop **fails**: 11 of 800 requests failed (1%) during pod-deletion of the built-in server. - Cause (11):", "- Evidence:", "- Fix:", "- **Not judged**: bad.jsonl: line 1")
}

// The reference's own report takes the upper of two middle runs.
func TestTheReferencesMedianColumnIsKept(t *testing.T) {
	labjudge(t, nil, "../../record/testdata/reference-2.json").gives(0, "holds 2 3 of 9, as predicted 2 failed requests")
}

func TestTheReferencesClusterIsToldThoughItFollowsTheRuns(t *testing.T) {
	labjudge(t, nil, "explain", "../../record/testdata/reference-2.json").gives(0, "2026-01-02 03:04:05 UTC", "Kubernetes v1.37.0", "kernel 6.12.0")
}

type junit struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
	Cases    []struct {
		Name     string `xml:"name,attr"`
		Time     string `xml:"time,attr"`
		Children []struct {
			XMLName xml.Name
			Message string `xml:"message,attr"`
		} `xml:",any"`
	} `xml:"testsuite>testcase"`
}

func (o outcome) junit() (suites junit) {
	o.Helper()
	sample.Must(o, xml.Unmarshal([]byte(o.out), &suites))
	return suites
}

func TestJUnit(t *testing.T) {
	inFolderOfRecords(t)
	suites := labjudge(t, nil, "-o", "junit", "holds.jsonl", "fails.jsonl", "void.jsonl", "bad.jsonl").gives(2, `skipped="1"`, "Cause (11):").junit()
	got := fmt.Sprint(suites.Tests, suites.Failures, suites.Errors)
	for _, c := range suites.Cases {
		got += fmt.Sprintf("; %s %s %s %.11q", c.Name, c.Time, c.Children[0].XMLName.Local, c.Children[0].Message)
	}
	if want := `4 1 1; cart 8.000 system-out ""; shop 12.000 failure "11 of 800 r"; mail 12.000 skipped "void: Only "; bad.jsonl 0 error "line 1, col"`; got != want {
		t.Errorf(" got %s\nwant %s", got, want)
	}
}

func unsafeText(text string) string {
	i := strings.IndexFunc(text, func(r rune) bool { return r != '\n' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) })
	if i < 0 && utf8.ValidString(text) {
		return ""
	}
	return fmt.Sprintf("a terminal would act on %.60q", text[max(0, i):])
}

func (o outcome) isSafeOnATerminal() {
	o.Helper()
	if problem := unsafeText(o.out + o.errOut); problem != "" {
		o.Error(problem)
	}
}

func TestARecordsTextStaysText(t *testing.T) {
	const text = "x\x1b[2J\u009b\u202e\r\n| <b>]]></testcase> [y](z) `\\"
	header, run, void := sample.Header(text), sample.Run(0, 3), sample.Run(1, 0)
	header.Tool, header.Calibration, header.Cell.Metadata.Description, header.Cell.Spec.Fault.Kind = text, text, text, text
	header.Cell.Spec.Expect = &cell.Prediction{Kind: cell.None, Why: text, Outcomes: []lines.Outcome{text, lines.Refused}}
	header.Cluster = record.Cluster{Context: text, Dataplane: text, Nodes: []record.Node{{Kernel: text}}, Missing: map[string]string{text: text}}
	header.Subject.Workload, header.Subject.Containers = text, []record.Container{{Name: text, Image: text}}
	run.Requests[102].Outcome, run.Requests[104].Error, run.Requests[106].Client, void.Void = text, text, text, new(text)
	run.Lines[4].(*lines.Signal).Signal = text

	t.Chdir(t.TempDir())
	data := recordtest.Encode(t, record.Format, header, run, void)
	write(t, "plain.jsonl", recordOf(t, sample.Header("shop"), 0))
	for _, line := range []string{
		"-", "explain -", "cell -", "-o json -", "-o junit -", "-o html -", "-o markdown -",
		"compare - plain.jsonl", "compare -o json - plain.jsonl", "compare -o markdown - plain.jsonl", "compare -o html - plain.jsonl",
	} {
		o := labjudge(t, data, strings.Fields(line)...)
		if o.isSafeOnATerminal(); o.status == 2 || !strings.Contains(o.out, "2J") {
			t.Errorf("%s lost the text, with status %d: %s", line, o.status, o.errOut)
		}
		if strings.Contains(line, "markdown") {
			o.isPlainMarkdown()
		}
	}
	labjudge(t, []byte(text), "-").gives(2).isSafeOnATerminal()
	labjudge(t, nil, text).gives(2).isSafeOnATerminal()

	if cases := labjudge(t, data, "-o", "junit", "-").junit().Cases; len(cases) != 1 || !strings.Contains(cases[0].Name, "<b>]]></testcase>") {
		t.Errorf("the test cases are %+v", cases)
	}
	var document struct{ Cells []struct{ Name string } }
	if labjudge(t, data, "-o", "json", "-").decode(&document); document.Cells[0].Name != text {
		t.Errorf("JSON changed the name to %q", document.Cells[0].Name)
	}
}

// isPlainMarkdown tests that the rows of each table are equally long, and that there is no HTML, link or code.
func (o outcome) isPlainMarkdown() {
	o.Helper()
	unescaped, columns := strings.NewReplacer(`\\`, "", `\|`, "", `\[`, "", "\\`", "").Replace(o.out), 0
	for line := range strings.Lines(unescaped) {
		bars := strings.Count(line, "|")
		if strings.ContainsAny(line, "<[`") || bars > 0 && (line[0] != '|' || columns > 0 && bars != columns) {
			o.Errorf("markup got into %q", line)
		}
		columns = bars
	}
}
