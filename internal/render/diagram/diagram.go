// Package diagram lays a system out as a tree of who calls whom, with the hops that broke marked.
package diagram

import (
	"regexp"
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/text/safetext"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/explain"
)

// mostHops bounds a diagram, whatever a record holds. Broken hops are the last to be left out.
const mostHops = 40

// Diagram is a system. Its text is untrusted.
type Diagram struct {
	// Roots has the clients, and then any caller to which no hop leads.
	Roots []*Node
	// More counts the hops that were left out.
	More int
}

// Node is a workload, as one of its callers reaches it.
type Node struct {
	Name string
	// Failures counts the requests that broke on the hop from that caller.
	Failures int
	// Callees are listed only where the workload is nearest to the clients.
	Callees []*Node
}

// Of draws the system of a record. It is empty for the built-in server, which is nobody's system.
func Of(header *record.Header, causes []explain.Cause) Diagram {
	if header.Cell.Spec.Workload == nil {
		return Diagram{}
	}
	var hops []hop
	place := map[[2]string]int{}
	add := func(h hop) {
		if h.from == h.to {
			h.to += " itself"
		}
		if i, known := place[[2]string{h.from, h.to}]; known {
			hops[i].failures += h.failures
		} else {
			place[[2]string{h.from, h.to}], hops = len(hops), append(hops, h)
		}
	}
	for _, h := range knownHops(header) {
		add(h)
	}
	for _, cause := range causes {
		if cause.Hop.To != "" && cause.Failures > 0 {
			add(brokenHop(header, cause))
		}
	}
	kept := fewer(hops)
	return Diagram{Roots: grow(kept), More: len(hops) - len(kept)}
}

func fewer(hops []hop) []hop {
	broken := 0
	for _, h := range hops {
		broken += min(1, h.failures)
	}
	var kept []hop
	for sound := mostHops - broken; len(hops) > 0 && len(kept) < mostHops; hops = hops[1:] {
		if hops[0].failures == 0 {
			if sound--; sound < 0 {
				continue
			}
		}
		kept = append(kept, hops[0])
	}
	return kept
}

// grow goes breadth first and takes each hop once, so a cycle ends where it closes.
func grow(hops []hop) (roots []*Node) {
	hops = slices.Clone(hops)
	for root := explain.Clients; len(hops) > 0; {
		roots = append(roots, &Node{Name: root})
		for queue := slices.Clone(roots[len(roots)-1:]); len(queue) > 0; queue = queue[1:] {
			caller := queue[0]
			hops = slices.DeleteFunc(hops, func(h hop) bool {
				if h.from == caller.Name {
					caller.Callees = append(caller.Callees, &Node{Name: h.to, Failures: h.failures})
				}
				return h.from == caller.Name
			})
			queue = append(queue, caller.Callees...)
		}
		if len(hops) > 0 {
			root = hops[0].from
		}
	}
	return roots
}

// Mark is what stands on the hop to the node if it broke, and else nothing.
func (n *Node) Mark() string {
	if n.Failures == 0 {
		return ""
	}
	return "✗ " + words.Decimal(float64(n.Failures)) + " failed"
}

// Marks matches the arrows of the broken hops in Lines, for a view to colour.
var Marks = regexp.MustCompile(`─\[✗ [\d,]+ failed\]→`)

func (n *Node) arrow() string {
	if n.Failures == 0 {
		return "→ " + safetext.Line(n.Name)
	}
	return "─[" + n.Mark() + "]→ " + safetext.Line(n.Name)
}

// Lines draws the diagram for a terminal: on one line if it is a chain that fits the width, and else a hop to a line.
func (d Diagram) Lines(width int) (lines []string) {
	for _, root := range d.Roots {
		chain, last := safetext.Line(root.Name), root
		for len(last.Callees) == 1 {
			last = last.Callees[0]
			chain += " " + last.arrow()
		}
		if last.Callees == nil && runewidth.StringWidth(chain) <= width {
			lines = append(lines, chain)
		} else {
			lines = root.branches(append(lines, safetext.Line(root.Name)), "")
		}
	}
	if d.More > 0 {
		lines = append(lines, "and "+words.Plural(d.More, "more hop"))
	}
	return lines
}

func (n *Node) branches(lines []string, indent string) []string {
	for i, callee := range n.Callees {
		fork, below := "├─", "│   "
		if i == len(n.Callees)-1 {
			fork, below = "└─", "    "
		}
		lines = callee.branches(append(lines, indent+fork+strings.TrimPrefix(callee.arrow(), "─")), indent+below)
	}
	return lines
}
