package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"time"
	"unicode/utf16"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/text/safetext"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/explain"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
	"github.com/kubectl-lab/kubectl-lab/pkg/stats"
)

// The JSON form is a promise: keys may be added, and never changed or removed.

type jsonCell struct {
	Name     string          `json:"name"`
	File     string          `json:"file"`
	Requests int             `json:"requests"`
	Failures int             `json:"failures"`
	Verdict  judge.Verdict   `json:"verdict"`
	Causes   []explain.Cause `json:"causes"`
	Warnings []string        `json:"warnings"`

	// Uncounted is the failures of the runs that do not count.
	Uncounted   int               `json:"uncountedFailures,omitempty"`
	Unrecovered []jsonUnrecovered `json:"unrecovered,omitempty"`

	Interval *stats.Estimate `json:"interval,omitempty"`
	// FailureBound is there when no request failed.
	FailureBound float64          `json:"failureBound,omitempty"`
	Void         []jsonVoid       `json:"void,omitempty"`
	Calibration  *judge.Spreads   `json:"calibration,omitempty"`
	Shutdown     explain.Shutdown `json:"shutdown,omitzero"`
	MeasuredOn   jsonSetting      `json:"measuredOn"`

	ByRequest []analysis.RequestTally `json:"byRequest"`
}

type jsonVoid struct {
	Run int    `json:"run"`
	Why string `json:"why"`
}

type jsonUnrecovered struct {
	Run int `json:"run"`
	*judge.Unrecovered
}

type jsonSetting struct {
	Format  string         `json:"format"`
	Tool    string         `json:"tool,omitempty"`
	At      time.Time      `json:"at,omitzero"`
	Cluster record.Cluster `json:"cluster"`
	Subject record.Subject `json:"subject"`
}

type jsonSkip struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

type jsonError struct {
	File  string `json:"file"`
	Error string `json:"error"`
}

func cellAsJSON(r *analysis.Result) jsonCell {
	h := r.Header
	c := jsonCell{
		Name: r.Name, File: r.File, Requests: r.Requests, Failures: r.Failures, Uncounted: r.Uncounted,
		Verdict: r.Verdict, Causes: r.Causes, Warnings: r.Warnings, Interval: r.Median(), Calibration: r.Calibration,
		Shutdown: r.Shutdown, MeasuredOn: jsonSetting{h.Format, h.Tool, h.At.UTC(), h.Cluster, h.Subject},
		ByRequest: r.ByRequest(),
	}
	if r.Clean() {
		c.FailureBound = stats.FailureBound(r.Verdict.Counted, judge.Confidence)
	}
	for _, run := range r.Runs {
		if run.Unrecovered != nil {
			c.Unrecovered = append(c.Unrecovered, jsonUnrecovered{run.Number, run.Unrecovered})
		}
		if run.Void != "" {
			c.Void = append(c.Void, jsonVoid{run.Number, run.Void})
		}
	}
	return c
}

type jsonDocument struct {
	Cells   []jsonCell  `json:"cells"`
	Errors  []jsonError `json:"errors,omitempty"`
	Skipped []jsonSkip  `json:"skipped,omitempty"`
}

func writeJSON(out io.Writer, results []*analysis.Result, errs []*analysis.FileError) error {
	return EncodeJSON(out, documentOf(results, errs))
}

func documentOf(results []*analysis.Result, errs []*analysis.FileError) jsonDocument {
	document := jsonDocument{Cells: []jsonCell{}}
	for _, r := range results {
		document.Cells = append(document.Cells, cellAsJSON(r))
	}
	for _, failure := range errs {
		if failure.Skipped {
			document.Skipped = append(document.Skipped, jsonSkip{failure.File, failure.Err.Error()})
			continue
		}
		document.Errors = append(document.Errors, jsonError{failure.File, failure.Err.Error()})
	}
	return document
}

// EncodeJSON also escapes the control characters that JSON allows raw, since it is often read on a terminal.
func EncodeJSON(out io.Writer, document any) error {
	var raw, safe bytes.Buffer
	encoder := json.NewEncoder(&raw)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(document); err != nil {
		return err
	}
	for _, r := range raw.String() {
		if r == '\n' || !safetext.Unsafe(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	_, err := safe.WriteTo(out)
	return err
}
