package phrase

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/checkup"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
)

// EventTitles head the columns of a check's table.
var EventTitles = []string{"rollout", "restart", "node drain"}

// Section is a part of a check's list.
type Section struct {
	Title string
	Items []Item
}

// Item is something to do or to know about one workload.
type Item struct {
	Name, Text string
	// Detail says what was seen.
	Detail string
}

// Sections lists a check's changes, and all that its verdict does not cover.
func Sections(c *checkup.Checkup) []Section {
	changes := func(keep func(checkup.Change) bool) (items []Item) {
		for _, change := range c.Changes {
			if keep(change) {
				items = append(items, Item{c.Name(change.Owner()), change.Summary, seen(change)})
			}
		}
		return items
	}
	open := "Changes to make, not yet tried (--fix tries them)"
	proven, notes := "", []Item(nil)
	if c.Proof != nil {
		open, proven = "Changes to make, not proven", "Changes, proven together ("+proofOf(c.Proof)+")"
		for _, note := range c.Proof.Notes {
			notes = append(notes, Item{Text: note})
		}
	}
	return slices.DeleteFunc([]Section{
		{proven, changes(func(c checkup.Change) bool { return c.Proven })},
		{open, changes(func(c checkup.Change) bool { return c.Measured && c.InManifest && !c.Proven })},
		{"Yours to change, since no patch does it", changes(func(c checkup.Change) bool { return !c.InManifest })},
		{"Read from the manifests, not measured", changes(func(c checkup.Change) bool { return !c.Measured })},
		{"From the trials", notes},
		{"Accepted losses", accepted(c)},
		{"Trouble", trouble(c)},
		{"Not tested", untested(c)},
	}, func(s Section) bool { return len(s.Items) == 0 })
}

func seen(c checkup.Change) string {
	if c.Saves == 0 {
		return c.Why
	}
	return words.Plural(c.Saves, "request") + " lost. " + c.Why
}

func proofOf(p *checkup.Proof) string {
	counts := fmt.Sprintf("%s of %s failed", words.Decimal(float64(p.Failures)), words.Plural(p.Requests, "request"))
	switch p.Failures {
	case 0:
		return counts
	case p.Accepted:
		return counts + ", all accepted"
	}
	return counts + ", for other reasons, below"
}

func accepted(c *checkup.Checkup) (items []Item) {
	for _, m := range c.Members {
		lost, events := 0, []string{}
		for _, r := range c.Results {
			for _, cause := range r.Causes {
				if r.Accepts(cause) && r.Blames(cause) == m.Owned {
					lost += cause.Failures
				}
			}
		}
		for _, event := range m.Accepts {
			events = append(events, string(event))
		}
		if len(events) > 0 && m.Untested == "" {
			items = append(items, Item{Name: c.Name(m.Owned), Text: fmt.Sprintf("%s lost. You accept a loss in: %s.", words.Plural(lost, "request"), strings.Join(events, ", "))})
		}
	}
	return items
}

// trouble has the verdicts that the table and the changes do not explain.
func trouble(c *checkup.Checkup) (items []Item) {
	for _, r := range c.Results {
		explained := r.Failures > r.Accepted && !r.Verdict.Overruled && r.Blocked() == ""
		if r.Status() == analysis.StatusInconclusive || r.Status() == analysis.StatusFails && !explained {
			items = append(items, Item{Name: r.Header.Check.This.String(), Text: r.Verdict.Why})
		}
	}
	return items
}

func untested(c *checkup.Checkup) (items []Item) {
	add := func(name, why string) {
		if i := slices.IndexFunc(items, func(item Item) bool { return item.Text == words.Sentence(why) }); i >= 0 {
			items[i].Detail += ", " + name
		} else {
			items = append(items, Item{Text: words.Sentence(why), Detail: name})
		}
	}
	for _, m := range c.Members {
		if m.Untested != "" {
			add(c.Name(m.Owned), m.Untested)
		}
	}
	for _, d := range c.Plan {
		if d.Skipped != "" {
			add(d.String(), d.Skipped)
		}
	}
	for _, d := range c.Missing() {
		add(d.String(), "it was planned, and has no record")
	}
	for i, item := range items {
		items[i] = Item{Text: item.Detail + ": " + strings.ToLower(item.Text[:1]) + item.Text[1:]}
	}
	return items
}

// Safety is a check's verdict: its word, and a sentence that follows it.
func Safety(c *checkup.Checkup) (word, sentence string) {
	requests, failures, accepted := c.Totals()
	runs := 0
	for _, r := range c.Results {
		runs += r.Verdict.Counted
	}
	counts := fmt.Sprintf("%s of %s failed in %s", words.Decimal(float64(failures)), words.Plural(requests, "request"), words.Plural(runs, "run"))
	if runs == 0 {
		counts = "No run counts"
	} else if accepted > 0 && accepted == failures {
		counts += ", all of them accepted"
	} else if accepted > 0 {
		counts += fmt.Sprintf(", %s of them accepted", words.Decimal(float64(accepted)))
	}
	if slices.ContainsFunc(c.Members, func(m record.Member) bool { return !c.Tested(m.Owned) }) {
		counts += ". Some workloads were not tested"
	} else if slices.ContainsFunc(c.Plan, func(d record.Disruption) bool { return d.Skipped != "" }) {
		counts += `. See "Not tested" for what was left out`
	}
	switch c.Status() {
	case analysis.StatusOK:
		return "SAFE", counts + "."
	case analysis.StatusFails:
		if failures == accepted {
			counts += `. See "Trouble" for what else went wrong`
		}
		if c.Proof != nil && c.Proof.Safe {
			counts += ". With the proven changes, the disruptions that failed pass"
		}
		return "NOT SAFE", counts + "."
	}
	return "UNCLEAR", "not every disruption gave an answer. " + counts + "."
}

// Tone is the decision that a check's verdict is coloured as.
func Tone(status int) judge.Decision {
	return map[int]judge.Decision{analysis.StatusOK: judge.Holds, analysis.StatusFails: judge.Fails, analysis.StatusInconclusive: judge.Void}[status]
}

// Checked says what a check sent, and where.
func Checked(c *checkup.Checkup) []Fact {
	if len(c.Results) == 0 {
		return nil
	}
	r := c.Results[len(c.Results)-1]
	h := r.Header
	return []Fact{
		{"Traffic", list(requests(h)+" to "+c.Entry+" in "+c.Namespace, rate(r))},
		{"Cluster", list(h.Cluster.Context, prefixed("Kubernetes ", h.Cluster.Kubernetes), routedBy(h), h.At.UTC().Format("2 January 2006"))},
	}
}

// TableOf has a check's table as text, under its heading.
func TableOf(c *checkup.Checkup) [][]string {
	rows := [][]string{append([]string{""}, EventTitles...)}
	for _, row := range c.Table() {
		fields := []string{row.Name}
		for _, mark := range row.Marks {
			fields = append(fields, mark.String())
		}
		rows = append(rows, fields)
	}
	return rows
}
