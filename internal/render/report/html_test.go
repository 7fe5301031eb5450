package report

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/record/sampletest"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/explain"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// htmlOf returns every node of the page about three runs, in which name stands wherever a record has text.
func htmlOf(t *testing.T, name string) []*html.Node {
	header := sampletest.Header(name)
	header.Cell.Spec.Fault.Kind, header.Cluster.Dataplane, header.Cluster.Context = name, name, name
	analyzer, err := analysis.New(header, HTML.Options())
	sampletest.Must(t, err)
	runs := []*record.Run{sampletest.Run(0, 7), sampletest.Run(1, 4), sampletest.Run(2, 0)}
	runs[0].Lines[4].(*lines.Signal).Signal, runs[0].Requests[102].Error, runs[2].Void = name, name, &name
	for _, run := range runs {
		analyzer.Add(run)
	}
	result := analyzer.Result()
	result.Warnings, result.Causes = []string{name}, []explain.Cause{{Failures: 11, Summary: name, Evidence: name, Fix: name}}
	var page strings.Builder
	sampletest.Must(t, Write(&page, HTML, []*analysis.Result{result}, &analysis.FileError{File: name, Err: errors.New(name)}))
	document, err := html.Parse(strings.NewReader(page.String()))
	sampletest.Must(t, err)
	return slices.Collect(document.Descendants())
}

func htmlText(nodes []*html.Node) string {
	var text strings.Builder
	for _, node := range nodes {
		if node.Type == html.TextNode {
			text.WriteString(node.Data)
		}
	}
	return text.String()
}

func TestHTMLHasTheVerdictTheCausesAndTheDrawings(t *testing.T) {
	nodes := htmlOf(t, "shop")
	for _, want := range []string{
		"11 of 800 requests failed (1%)", "2 runs (+1 void)", "A run lost from 4 to 7, with a median of 5.5.", "Cause (11): shop.", "Fix: shop.", "Run 3 void shop",
		"Failed requests, run by run", "rules worker2", "+657.00 ms dropped shop-old", "+20.00 ms refused after 0.8 ms",
	} {
		if !strings.Contains(htmlText(nodes), want) {
			t.Errorf("the page lacks %q", want)
		}
	}
	drawings := 0
	for _, node := range nodes {
		if node.Type == html.ElementNode && node.Data == "svg" {
			drawings++
		}
		for _, a := range node.Attr {
			if a.Key == "src" || a.Key == "href" && !strings.HasPrefix(a.Val, "#") && a.Val != "data:," {
				t.Errorf("<%s> refers to %s", node.Data, a.Val)
			}
		}
	}
	if drawings != 7 {
		t.Errorf("the page has %d drawings, want the distribution and two for each of three runs", drawings)
	}
	if strings.Contains(htmlStyle, "url(") || strings.Contains(htmlStyle, "@import") {
		t.Error("the style refers to another file")
	}
}

func TestHTMLKeepsARecordsTextAsText(t *testing.T) {
	const hostile = `"'></title></text></svg><script>alert(1)</script><img src=x>`
	shape := func(nodes []*html.Node) (elements []string) {
		for _, node := range nodes {
			// How many labels fit on a lane depends on their length.
			if node.Type == html.ElementNode && node.Data != "text" {
				elements = append(elements, node.Data)
			}
		}
		return elements
	}
	nodes := htmlOf(t, hostile+"\u202e")
	if !slices.Equal(shape(nodes), shape(htmlOf(t, "shop"))) {
		t.Error("the text changed the page's elements")
	}
	if text := htmlText(nodes); !strings.Contains(text, hostile) || strings.Contains(text, "\u202e") {
		t.Error("the text was lost, or can still reorder its neighbours")
	}
}
