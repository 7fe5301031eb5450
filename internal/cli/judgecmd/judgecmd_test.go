package judgecmd

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/record/recordtest"
	sample "github.com/kubectl-lab/kubectl-lab/internal/record/sampletest"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
)

// outcome is what one command line gave.
type outcome struct {
	*testing.T
	status      int
	out, errOut string
}

func labjudge(t *testing.T, stdin []byte, args ...string) outcome {
	var out, errOut strings.Builder
	status := Run(t.Context(), bytes.NewReader(stdin), &out, &errOut, args)
	return outcome{t, status, out.String(), errOut.String()}
}

// gives tests the status, and that standard output has each text. Runs of spaces count as one.
func (o outcome) gives(status int, texts ...string) outcome {
	o.Helper()
	if o.status != status {
		o.Errorf("the status is %d, want %d:\n%s%s", o.status, status, o.out, o.errOut)
	}
	for _, text := range texts {
		if !strings.Contains(strings.Join(strings.Fields(o.out), " "), text) {
			o.Errorf("the output lacks %q:\n%s", text, o.out)
		}
	}
	return o
}

func (o outcome) complains(texts ...string) outcome {
	o.Helper()
	for _, text := range texts {
		if !strings.Contains(o.errOut, text) {
			o.Errorf("standard error lacks %q:\n%s", text, o.errOut)
		}
	}
	return o
}

func (o outcome) decode(into any) {
	o.Helper()
	sample.Must(o, json.Unmarshal([]byte(o.out), into))
}

// recordOf returns a finished record with a run for each count of failures. A negative count is a void run.
func recordOf(t *testing.T, header *record.Header, failures ...int) []byte {
	header.Cell.Spec.Runs = len(failures)
	var runs []*record.Run
	for i, count := range failures {
		if runs = append(runs, sample.Run(i, count)); count < 0 {
			runs[i].Void = new("the cluster never came to rest")
		}
	}
	data := recordtest.Encode(t, record.Format, header, runs...)
	result, err := analysis.Read("", bytes.NewReader(data), analysis.Options{})
	sample.Must(t, err)
	verdict, err := json.Marshal(result.Verdict)
	sample.Must(t, err)
	return slices.Concat(data, []byte(`{"ev":"verdict","verdict":`), verdict, []byte("}\n"))
}

func write(t *testing.T, path string, data []byte) string {
	sample.Must(t, os.MkdirAll(filepath.Dir(path), 0o777))
	sample.Must(t, os.WriteFile(path, data, 0o666))
	return path
}

// inFolderOfRecords moves to a folder with one file for each exit status.
func inFolderOfRecords(t *testing.T) {
	t.Chdir(t.TempDir())
	measured := sample.Header("search")
	measured.Cell.Spec.Expect.Kind = cell.Measured
	write(t, "holds.jsonl", recordOf(t, sample.Header("cart"), 0, 0))
	write(t, "fails.jsonl", recordOf(t, sample.Header("shop"), 7, 4, -1))
	write(t, "void.jsonl", recordOf(t, sample.Header("mail"), 0, -1, -1))
	write(t, "measured.jsonl", recordOf(t, measured, 3))
	write(t, "bad.jsonl", []byte(`{"format":oops}`))
}

func TestTheWorstStatusWins(t *testing.T) {
	inFolderOfRecords(t)
	for names, want := range map[string]int{"holds measured": 0, "holds void": 3, "void fails holds": 1, "fails bad void": 2, "absent holds": 2} {
		var paths []string
		for name := range strings.FieldsSeq(names) {
			paths = append(paths, name+".jsonl")
		}
		for _, format := range []string{"table", "json", "markdown", "junit", "html"} {
			labjudge(t, nil, append(paths, "-o", format)...).gives(want)
		}
		labjudge(t, nil, append([]string{"explain"}, paths...)...).gives(want)
	}
}

func TestBadUsageIsExplained(t *testing.T) {
	inFolderOfRecords(t)
	sample.Must(t, os.Mkdir("empty", 0o777))
	for line, want := range map[string]string{
		"":                                       "name a record",
		"-o xml holds.jsonl":                     "one of table, json, markdown, junit, html",
		"empty":                                  "empty: the folder holds no record",
		"-":                                      "standard input: the file is empty",
		"compare holds.jsonl":                    "name two records",
		"compare -o junit holds.jsonl bad.jsonl": "one of table, json, markdown, html",
		"compare holds.jsonl bad.jsonl":          "bad.jsonl: line 1",
		"cell":                                   "name one record",
		"cell absent":                            "absent: no such file",
	} {
		labjudge(t, nil, strings.Fields(line)...).gives(2).complains(want)
	}
}

func TestAFolderIsJudgedDespiteItsOtherFiles(t *testing.T) {
	inFolderOfRecords(t)
	write(t, "deep/er/attachment", recordOf(t, sample.Header("unnamed"), 0))
	write(t, ".git/copy.jsonl", recordOf(t, sample.Header("hidden"), 0))
	write(t, "notes.txt", []byte("notes"))
	write(t, "report.json", []byte(`{"cells":[]}`))
	o := labjudge(t, nil, ".").gives(2, "unnamed pod-deletion", "5 cells: 2 holds, 1 fails, 1 void, 1 measured.")
	if want := "note: skipped report.json, which is not a record\nerror: bad.jsonl: line 1, column 11: bad JSON"; !strings.HasPrefix(o.errOut, want) || strings.Count(o.errOut, "\n") != 2 {
		t.Errorf("standard error is %q", o.errOut)
	}
}

func TestACutRecordOnStandardInputIsJudgedOnItsCompleteRuns(t *testing.T) {
	data := recordOf(t, sample.Header("shop"), 7, 4, 1)
	labjudge(t, data[:len(data)*5/6], "-").gives(1, "fails 2 11 of 800", "Warning: The record is cut off at line")
	labjudge(t, data[:bytes.LastIndex(data, []byte(`{"ev":"verdict"`))], "-").gives(1, "fails 3 12 of 1,200", "ends before its verdict")
	labjudge(t, data[:len(data)/2], "-").gives(3, "Only 1 of 3 planned runs")
}
