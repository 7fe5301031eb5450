package report

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"sigs.k8s.io/yaml"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/render/diagram"
	"github.com/kubectl-lab/kubectl-lab/internal/render/phrase"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/checkup"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/explain"
)

// checkupPage is a check as every format for people shows it.
type checkupPage struct {
	*checkup.Checkup
	Word, Verdict string
	System        diagram.Diagram
	Sections      []phrase.Section
	Facts         []phrase.Fact
	Snippets      []snippet
}

// snippet is one proven change, as the lines to put into a chart.
type snippet struct{ Title, YAML string }

func checkupPageOf(c *checkup.Checkup) checkupPage {
	page := checkupPage{Checkup: c, Sections: phrase.Sections(c), Facts: phrase.Checked(c)}
	page.Word, page.Verdict = phrase.Safety(c)
	if len(c.Results) > 0 {
		var causes []explain.Cause
		for _, r := range c.Results {
			causes = append(causes, r.Causes...)
		}
		page.System = diagram.Of(c.Results[0].Header, causes)
	}
	for _, change := range c.Changes {
		title := c.Name(change.Owner())
		if change.Template != "" {
			title += ", in " + change.Template
		}
		for _, document := range append([]json.RawMessage{change.Patch}, change.Objects...) {
			if text, err := yaml.JSONToYAML(document); change.Tried && err == nil && string(text) != "null\n" {
				page.Snippets = append(page.Snippets, snippet{title, strings.TrimSpace(string(text))})
			}
		}
	}
	slices.SortStableFunc(page.Snippets, func(a, b snippet) int { return cmp.Compare(a.Title, b.Title) })
	return page
}

// WriteCheckup reports on one check. Errors are those of the files beside its records, as for Write.
func WriteCheckup(out io.Writer, format Format, c *checkup.Checkup, errs ...*analysis.FileError) error {
	switch page := checkupPageOf(c); format {
	case Table:
		return page.writeText(out)
	case Markdown:
		return page.writeMarkdown(out, errs)
	case HTML:
		return page.writeHTML(out)
	case JSON:
		return checkupAsJSON(out, c, errs)
	}
	for _, d := range c.Missing() {
		errs = append(errs, &analysis.FileError{File: d.String(), Err: errors.New("it was planned, and has no record"), Skipped: true})
	}
	return Write(out, format, c.Results, errs...)
}

// CheckupLines is the text of a check below its verdict, for a view of some width.
func CheckupLines(c *checkup.Checkup, width int) []string {
	var p page
	checkupPageOf(c).tell(&p, width)
	return strings.Split(strings.TrimSuffix(wrap(p.text.String(), width), "\n"), "\n")
}

func (c checkupPage) writeText(out io.Writer) error {
	var p page
	p.line("%s: %s", c.Word, c.Verdict)
	p.gap()
	c.tell(&p, 100)
	if p.gap(); c.Status() == analysis.StatusFails { // the list of changes may have pushed the answer off the screen
		p.line("%s as it is.", c.Word)
	}
	if len(c.Results) > 0 {
		c.tellFiles(&p, filepath.Dir(c.Results[0].File))
	}
	return p.writeTo(out)
}

func (c checkupPage) tell(p *page, width int) {
	for _, line := range c.System.Lines(width - 2) {
		p.line("  %s", line)
	}
	p.gap()
	p.table("  ", phrase.TableOf(c.Checkup))
	for _, section := range c.Sections {
		p.gap()
		p.line("%s:", section.Title)
		for _, item := range section.Items {
			if p.line("  %s", strings.TrimPrefix(item.Name+": ", ": ")+item.Text); item.Detail != "" {
				p.line("    %s", item.Detail)
			}
		}
	}
	for i, s := range c.Snippets {
		if i == 0 || s.Title != c.Snippets[i-1].Title {
			p.gap()
			p.line("For the manifest of %s:", s.Title)
		} else {
			p.line("%s---", yamlIndent)
		}
		for line := range strings.Lines(s.YAML) {
			p.line("%s%s", yamlIndent, strings.TrimSuffix(line, "\n"))
		}
	}
	p.gap()
	for _, fact := range c.Facts {
		p.line("%s: %s", fact.Label, fact.Text)
	}
}

// tellFiles names what a check has left beside its records.
func (c checkupPage) tellFiles(p *page, folder string) {
	exists := func(name string) bool { _, err := os.Stat(filepath.Join(folder, name)); return err == nil }
	if exists(checkup.FixFolder) {
		p.line("Patches: %s (a Kustomize component: list it under components)", filepath.Join(folder, checkup.FixFolder))
	}
	if exists(checkup.ReportName) {
		p.line("Report: %s", filepath.Join(folder, checkup.ReportName))
	}
	if c.Status() != analysis.StatusOK {
		p.line("For the timeline of each loss: kubectl lab judge explain %s", shellescape.Quote(folder))
	}
}

func (c checkupPage) writeMarkdown(out io.Writer, errs []*analysis.FileError) error {
	p := page{verbatim: true}
	p.line("**%s**: %s", c.Word, markdown(c.Verdict))
	p.markdownTable(phrase.TableOf(c.Checkup))
	for _, section := range c.Sections {
		p.line("### %s", markdown(section.Title))
		p.gap()
		for _, item := range section.Items {
			name := ""
			if item.Name != "" {
				name = "**" + markdown(item.Name) + "**: "
			}
			p.line("- %s%s", name, markdown(strings.TrimSpace(item.Text+" "+item.Detail)))
		}
		p.gap()
	}
	for _, s := range c.Snippets {
		p.line("For the manifest of %s:", markdown(s.Title))
		p.gap()
		for line := range strings.Lines(s.YAML) { // indented, since no text can close that kind of block
			p.line("    %s", strings.TrimSuffix(line, "\n"))
		}
		p.gap()
	}
	for _, fact := range c.Facts {
		p.line("- %s: %s", fact.Label, markdown(fact.Text))
	}
	for _, failure := range errs {
		p.line("- **Not judged**: %s", markdown(failure.Error()))
	}
	return p.writeTo(out)
}

func (c checkupPage) writeHTML(out io.Writer) error {
	return renderHTML(out, "checkup", struct {
		checkupPage
		Title, Tone string
		Columns     []string
	}{c, "Does " + c.Namespace + " survive its deploys, restarts and drains?", string(phrase.Tone(c.Status())), phrase.EventTitles})
}

type jsonWorkload struct {
	Workload  string         `json:"workload"`
	Namespace string         `json:"namespace"`
	Tested    bool           `json:"tested"`
	Why       string         `json:"why,omitempty"`
	Accepts   []record.Event `json:"acceptsLossIn,omitempty"`
}

func checkupAsJSON(out io.Writer, c *checkup.Checkup, errs []*analysis.FileError) error {
	word, _ := phrase.Safety(c)
	document := struct {
		Verdict string `json:"verdict"`
		Entry   string `json:"entry"`
		jsonDocument
		Workloads []jsonWorkload      `json:"workloads"`
		Changes   []checkup.Change    `json:"changes"`
		Proof     *checkup.Proof      `json:"proof,omitempty"`
		NotRun    []record.Disruption `json:"notRun,omitempty"`
	}{
		Verdict: strings.ToLower(word), Entry: c.Entry, jsonDocument: documentOf(c.Results, errs),
		Workloads: []jsonWorkload{}, Changes: append([]checkup.Change{}, c.Changes...), Proof: c.Proof,
		NotRun: append(slices.DeleteFunc(slices.Clone(c.Plan), func(d record.Disruption) bool { return d.Skipped == "" }), c.Missing()...),
	}
	for _, m := range c.Members {
		document.Workloads = append(document.Workloads, jsonWorkload{m.Workload, m.Namespace, c.Tested(m.Owned), m.Untested, m.Accepts})
	}
	for i := range document.Changes {
		document.Changes[i].Objects = append([]json.RawMessage{}, document.Changes[i].Objects...)
	}
	return EncodeJSON(out, document)
}
