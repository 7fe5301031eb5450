package tune

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/amend"
	"github.com/kubectl-lab/kubectl-lab/internal/render/phrase"
	"github.com/kubectl-lab/kubectl-lab/internal/render/report"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/text/safetext"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/explain"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
	"github.com/kubectl-lab/kubectl-lab/pkg/stats"
)

// final is the side that has the setting, or that needs none.
func (o *Outcome) final() *analysis.Result { return cmp.Or(o.After, o.Before) }

// Status is the exit status: that of the workload with the setting.
func (o *Outcome) Status() int {
	if o.Obstacle != "" {
		return analysis.StatusFails
	}
	return o.final().Status()
}

// bound returns the greatest chance that a run with the setting loses a request, or nil if one did.
func (o *Outcome) bound() *float64 {
	if o.Status() != analysis.StatusOK {
		return nil
	}
	return new(stats.FailureBound(o.final().Verdict.Counted, judge.Confidence))
}

func (o *Outcome) command() string {
	return shellescape.QuoteCommand([]string{"kubectl", "patch", "-n", o.Workload.Namespace, o.Workload.Ref(), "-p", o.Setting.JSON()})
}

// WriteText writes the outcome for a terminal.
func (o *Outcome) WriteText(out io.Writer) error {
	var text strings.Builder
	if o.Obstacle != "" {
		fmt.Fprintf(&text, "NO SLEEP CAN HELP: %s\n", o.Obstacle)
	} else {
		o.writeMeasurements(&text)
		o.writeConclusion(&text)
	}
	_, err := io.WriteString(out, safetext.Block(text.String()))
	return err
}

func (o *Outcome) writeMeasurements(text *strings.Builder) {
	short := func(d time.Duration) time.Duration { return d.Round(time.Millisecond) }
	fmt.Fprintf(text, "Every node stopped routing to a deleted pod within %s with kube-proxy idle, and %s with it busy (minSyncPeriod %s).\n",
		short(o.Idle), short(o.Busy), o.SyncPeriod)
	if o.Via != "" {
		fmt.Fprintf(text, "The proxy of %s sent to a deleted pod for up to %s.\n", o.Via, short(o.Proxy))
	}
	extra := ""
	if o.Extra > 0 {
		extra = fmt.Sprintf(", plus %s of extra propagation", o.Extra)
	}
	fmt.Fprintf(text, "The longest%s, with %s to spare (half of it, and at least 1s), rounds up to a sleep of %d s.\n\n", extra, short(o.Margin), o.LeastSleep)
	if o.After != nil {
		comparison := analysis.Compare(o.Before, o.After)
		comparison.Differences = nil                       // the setting, and the names of the copies
		_ = report.Compare(text, report.Table, comparison) // a Builder takes every write
		text.WriteString("\n")
		for _, cause := range o.Before.Causes {
			fmt.Fprintf(text, "Cause before (%d): %s.\n", cause.Failures, cause.Summary)
		}
	}
	for _, cause := range o.final().Causes {
		fmt.Fprintf(text, "Cause left (%d): %s.\n", cause.Failures, cause.Summary)
		if cause.Fix != "" {
			fmt.Fprintf(text, "Fix: %s\n", cause.Fix)
		}
	}
	if o.After == nil { // else the comparison has them
		for _, warning := range o.Before.Warnings {
			fmt.Fprintf(text, "Warning: %s\n", warning)
		}
	}
	for _, note := range o.Notes {
		fmt.Fprintf(text, "Note: %s\n", note)
	}
}

func (o *Outcome) writeConclusion(text *strings.Builder) {
	final := o.final()
	with := "With the setting"
	if o.Setting.Empty() {
		with = "There is no sleep or grace to add. As it is"
	}
	counts := fmt.Sprintf("%s, %s of %s failed in %s", with, words.Decimal(float64(final.Failures)), words.Plural(final.Requests, "request"), words.Plural(final.Verdict.Counted, "run"))
	switch bound := o.bound(); {
	case bound != nil:
		fmt.Fprintf(text, "\nHOLDS: %s.\n%s\n", counts, phrase.CleanRuns(final.Verdict.Counted))
	case o.Status() == analysis.StatusFails:
		fmt.Fprintf(text, "\nFAILS: %s. A longer sleep is no cure for the causes that are left.\n", counts)
	default:
		fmt.Fprintf(text, "\nINCONCLUSIVE: %s\n", final.Verdict.Why)
	}
	if !o.Setting.Empty() {
		fmt.Fprintf(text, "\nApply it:\n  %s\n\nOr put it in the chart:\n  %s\n", o.command(), strings.ReplaceAll(strings.TrimSpace(o.Setting.YAML()), "\n", "\n  "))
	}
	text.WriteString("\nProduction may be slower: a load balancer, an ingress controller or a longer minSyncPeriod keeps routing\n" +
		"to a pod for longer. Add that time with --extra-propagation.\n")
	fmt.Fprintf(text, "Records: %s\n", filepath.Dir(final.File))
}

// side is one side of the comparison in JSON.
type side struct {
	File     string          `json:"file"`
	Runs     int             `json:"runs"`
	Requests int             `json:"requests"`
	Failures int             `json:"failures"`
	Decision judge.Decision  `json:"decision"`
	Causes   []explain.Cause `json:"causes"`
	Warnings []string        `json:"warnings"`
}

func sideOf(r *analysis.Result) *side {
	if r == nil {
		return nil
	}
	return &side{r.File, r.Verdict.Counted, r.Requests, r.Failures, r.Verdict.Decision, r.Causes, r.Warnings}
}

// WriteJSON writes the outcome for a script.
func (o *Outcome) WriteJSON(out io.Writer) error {
	type propagation struct {
		Idle   cell.Duration `json:"idle"`
		Busy   cell.Duration `json:"busy"`
		Extra  cell.Duration `json:"extra"`
		Margin cell.Duration `json:"margin"`
		Proxy  cell.Duration `json:"proxy,omitempty"`
	}
	result := struct {
		Workload     string          `json:"workload"`
		Namespace    string          `json:"namespace"`
		Obstacle     string          `json:"obstacle,omitempty"`
		Propagation  propagation     `json:"propagation,omitzero"`
		SleepSeconds int64           `json:"sleepSeconds,omitempty"`
		GraceSeconds int64           `json:"graceSeconds,omitempty"`
		Patch        json.RawMessage `json:"patch,omitempty"`
		Command      string          `json:"command,omitempty"`
		Before       *side           `json:"before,omitempty"`
		After        *side           `json:"after,omitempty"`
		FailureBound *float64        `json:"failureBound,omitempty"`
		Notes        []string        `json:"notes"`
	}{
		Workload: o.Workload.Ref(), Namespace: o.Workload.Namespace, Obstacle: o.Obstacle,
		Propagation:  propagation{cell.Duration(o.Idle), cell.Duration(o.Busy), cell.Duration(o.Extra), cell.Duration(o.Margin), cell.Duration(o.Proxy)},
		SleepSeconds: o.Sleep, GraceSeconds: cmp.Or(o.Setting.Grace, amend.GraceOf(&o.Workload.Template.Spec)),
		Before: sideOf(o.Before), After: sideOf(o.After), FailureBound: o.bound(), Notes: append([]string{}, o.Notes...),
	}
	if !o.Setting.Empty() {
		result.Patch, result.Command = json.RawMessage(o.Setting.JSON()), o.command()
	}
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(result)
}
