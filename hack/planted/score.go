package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"text/tabwriter"
)

// judged is the part of labjudge's answer that is scored.
type judged struct {
	Requests int `json:"requests"`
	Failures int `json:"failures"`
	Verdict  struct {
		Counted int `json:"counted"`
	} `json:"verdict"`
	Causes []cause `json:"causes"`
}

type cause struct {
	Name     string `json:"cause"`
	Failures int    `json:"failures"`
}

func (j judged) leading() string {
	if len(j.Causes) == 0 {
		return ""
	}
	return slices.MaxFunc(j.Causes, func(a, b cause) int { return cmp.Compare(a.Failures, b.Failures) }).Name
}

type mark string

const (
	right   mark = "right"
	wrong   mark = "wrong"
	unknown mark = "unknown"
	// harmless is a flaw that lost no request in its one run, so that there was nothing to explain.
	harmless   mark = "lost nothing"
	clean      mark = "clean"
	notClean   mark = "not clean"
	notCounted mark = "void"
	notRun     mark = "not run"
)

func (c planted) mark(j judged) mark {
	switch leading := j.leading(); {
	case j.Verdict.Counted == 0:
		return notCounted
	case len(c.Causes) == 0 && j.Failures == 0 && leading == "":
		return clean
	case len(c.Causes) == 0:
		return notClean
	case j.Failures == 0:
		return harmless
	case slices.Contains(c.Causes, leading):
		return right
	case leading == "unknown" || leading == "":
		return unknown
	}
	return wrong
}

func judge(ctx context.Context, record string) (judged, error) {
	cmd := command(ctx, nil, "labjudge", "-o", "json", record)
	cmd.Stderr = os.Stderr
	said, failed := cmd.Output() // the exit status is the verdict's
	var answer struct {
		Cells []judged `json:"cells"`
	}
	if err := json.Unmarshal(said, &answer); err != nil || len(answer.Cells) != 1 {
		return judged{}, fmt.Errorf("labjudge gave no verdict on %s: %w", record, errors.Join(failed, err))
	}
	return answer.Cells[0], nil
}

// score prints each case's mark and the sums, and fails if they miss the goal.
func score(ctx context.Context, cases []planted, folder string, out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "CASE\tMARK\tFAILED\tLEADING CAUSE")
	marks := map[mark]int{}
	for _, c := range cases {
		if _, err := os.Stat(c.recordIn(folder)); err != nil {
			marks[notRun]++
			fmt.Fprintf(table, "%s\t%s\t\t\n", c.Name, notRun)
			continue
		}
		j, err := judge(ctx, c.recordIn(folder))
		if err != nil {
			return err
		}
		marks[c.mark(j)]++
		fmt.Fprintf(table, "%s\t%s\t%d of %d\t%s\n", c.Name, c.mark(j), j.Failures, j.Requests, j.leading())
	}
	scored := marks[right] + marks[wrong] + marks[unknown]
	fmt.Fprintf(table, "\nOf %d flaws that lost requests: %d right, %d wrong, %d unknown. Flaws that lost nothing: %d.\n",
		scored, marks[right], marks[wrong], marks[unknown], marks[harmless])
	fmt.Fprintf(table, "Sound versions: %d clean, %d not. Void: %d. Not run: %d.\n", marks[clean], marks[notClean], marks[notCounted], marks[notRun])
	if err := table.Flush(); err != nil {
		return err
	}
	if scored == 0 || marks[right]*10 < scored*9 || marks[wrong]+marks[notClean]+marks[notCounted]+marks[notRun] > 0 {
		return errors.New("the goal is missed: every case run, 90% right, none wrong, and no cause for a sound version")
	}
	return nil
}
