package checkup

import (
	"slices"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
)

// State is how a workload fared in one kind of event. A later one outranks an earlier.
type State int

// The states.
const (
	Unplanned State = iota
	Survived
	Accepted
	Pending
	Unclear
	// Cut lost none of the clients' requests, but dropped the one held on a stopping pod, or was killed.
	Cut
	Lost
	Blocked
	Unrecovered
)

// Mark is one field of the table.
type Mark struct {
	State State
	// Failures includes the accepted ones.
	Failures int
}

func (m Mark) String() string {
	lost := words.Decimal(float64(m.Failures)) + " lost"
	return [...]string{
		Unplanned: "-", Survived: "ok", Accepted: lost + ", accepted", Pending: "not run", Unclear: "unclear",
		Cut: "cuts requests", Lost: lost, Blocked: "blocked", Unrecovered: "stays broken",
	}[m.State]
}

// Tone is the decision that a mark is coloured as, if any.
func (m Mark) Tone() judge.Decision {
	switch {
	case m.State >= Cut:
		return judge.Fails
	case m.State >= Accepted:
		return judge.Void
	case m.State == Survived:
		return judge.Holds
	}
	return ""
}

// Row is a workload with a mark for each of record.Events.
type Row struct {
	Name  string
	Marks []Mark
}

// Table has a row for each member that was to be disrupted, and one for what a drain lost elsewhere.
func (c *Checkup) Table() (rows []Row) {
	for _, m := range c.Members {
		if m.Untested == "" {
			rows = append(rows, c.row(c.Name(m.Owned), m.Owned))
		}
	}
	if rest := c.row("elsewhere", record.Owned{}); rest.Marks[len(rest.Marks)-1].Failures > 0 {
		rows = append(rows, rest)
	}
	return rows
}

func (c *Checkup) row(name string, w record.Owned) Row {
	row := Row{name, make([]Mark, len(record.Events))}
	for _, d := range c.Plan {
		column := slices.Index(record.Events, d.Event)
		if column < 0 || d.Skipped != "" || !d.Hits(w) {
			continue
		}
		mark, results := &row.Marks[column], c.resultsOf(d)
		if len(results) == 0 {
			mark.State = max(mark.State, Pending)
		}
		for _, r := range results {
			own := markOf(r, w)
			mark.State, mark.Failures = max(mark.State, own.State), mark.Failures+own.Failures
		}
	}
	return row
}

func markOf(r *analysis.Result, w record.Owned) (m Mark) {
	check := r.Header.Check
	for _, cause := range r.Causes {
		if r.Blames(cause) == w {
			m.Failures += cause.Failures
		}
	}
	// What a drain did to one workload is not held against the others on its node.
	droppers := r.Droppers()
	unexplained := r.Failures == r.Accepted && len(droppers) == 0
	switch fails := r.Status() == analysis.StatusFails; {
	case fails && r.Unrecovered():
		m.State = Unrecovered
	case r.Blocked() != "":
		m.State = Blocked
	case m.Failures > 0 && check.Accepts(w):
		m.State = Accepted
	case m.Failures > 0:
		m.State = Lost
	case fails && r.Uncounted > 0 && r.Failures == 0:
		m.State, m.Failures = Lost, r.Uncounted
	case fails && (check.This.Owned == w || slices.Contains(droppers, w) || unexplained):
		m.State = Cut
	case r.Status() == analysis.StatusInconclusive:
		m.State = Unclear
	default:
		m.State = Survived
	}
	return m
}
