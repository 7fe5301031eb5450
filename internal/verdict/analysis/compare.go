package analysis

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
	"github.com/kubectl-lab/kubectl-lab/pkg/stats"
)

// Comparison sets two records side by side.
type Comparison struct {
	Before, After *Result
	// Metrics has those that both records measured.
	Metrics []Metric
	// Differences are what else differs: any of them may be the cause of a change.
	Differences []Difference
	// Shared counts the runs that are in both records, and so cannot show a change.
	Shared int
}

// Metric is one measure of a run, before and after.
type Metric struct {
	judge.Measure
	Before Sample `json:"before"`
	After  Sample `json:"after"`
	stats.Comparison
	// Detected says that P is small enough to call the two different.
	Detected bool `json:"detected"`
}

// Sample is the median of a measure over the runs that have it.
type Sample struct {
	Runs int `json:"runs"`
	stats.Estimate
}

// Difference is a setting that the two records do not share. An unset one is empty.
type Difference struct {
	Setting string `json:"setting"`
	Before  string `json:"before"`
	After   string `json:"after"`
}

// metric reads a measure from a check that has it.
type metric struct {
	judge.Measure
	read func(*judge.Check) *float64
}

var metrics = []metric{
	{judge.Measure{Name: "failed requests", Unit: judge.Requests}, func(c *judge.Check) *float64 { return new(float64(c.Facts.Failures)) }},
	{judge.Measure{Name: "time from the first failure to the last", Unit: judge.Time}, func(c *judge.Check) *float64 {
		if c.Facts.First == nil {
			return nil
		}
		return new((*c.Facts.Last - *c.Facts.First) / 1000)
	}},
	{judge.Measure{Name: "time until the listener closed", Unit: judge.Time}, func(c *judge.Check) *float64 { return (*float64)(c.Facts.IntakeAfterDeletion) }},
	{judge.Measure{Name: "time until the last node dropped the pod", Unit: judge.Time}, func(c *judge.Check) (slowest *float64) {
		for _, delay := range c.Facts.Propagation {
			if delay == nil {
				return nil
			}
			if slowest == nil || float64(delay.By) > *slowest {
				slowest = (*float64)(&delay.By)
			}
		}
		return slowest
	}},
}

// Compare tests each measure of the counted runs for a change.
func Compare(before, after *Result) Comparison {
	c := Comparison{Before: before, After: after, Metrics: []Metric{}, Differences: differences(before.Header, after.Header)}
	sharedRuns([]*Result{before, after}, func(_, _ *Result, runs int) { c.Shared = runs })
	wanted := metrics
	if main := before.Measure(); main == after.Measure() && main != metrics[0].Measure {
		wanted = slices.Insert(slices.Clone(metrics), 1, metric{main, func(c *judge.Check) *float64 {
			if c.Value == nil {
				return nil
			}
			return &c.Value.Value
		}})
	}
	for _, m := range wanted {
		a, b := m.values(before), m.values(after)
		if len(a) == 0 || len(b) == 0 {
			continue
		}
		test := stats.Compare(a, b, judge.Confidence)
		c.Metrics = append(c.Metrics, Metric{
			Measure:    m.Measure,
			Before:     Sample{len(a), stats.Median(a, judge.Confidence)},
			After:      Sample{len(b), stats.Median(b, judge.Confidence)},
			Comparison: test,
			Detected:   test.P <= 1-judge.Confidence,
		})
	}
	return c
}

// MostRunsToSettle is how far RunsToSettle looks.
const MostRunsToSettle = 30

// RunsToSettle returns how many runs a side would show a change in the failed requests,
// if the runs to come repeated those so far. It is 0 if not even MostRunsToSettle would.
func (c Comparison) RunsToSettle() int {
	before, after := c.Before.FailuresByRun(), c.After.FailuresByRun()
	extend := func(runs []float64, n int) []float64 { return slices.Repeat(runs, n/len(runs)+1)[:max(n, len(runs))] }
	for n := min(len(before), len(after)) + 1; n > 1 && n <= MostRunsToSettle; n++ {
		if stats.Compare(extend(before, n), extend(after, n), judge.Confidence).P <= 1-judge.Confidence {
			return n
		}
	}
	return 0
}

func (m metric) values(r *Result) []float64 {
	var values []float64
	for i := range r.Verdict.Checks {
		if value := m.read(&r.Verdict.Checks[i]); value != nil {
			values = append(values, *value)
		}
	}
	return values
}

// incidental are the settings that differ between any two records, or that cannot move a measurement.
var incidental = []string{"cell.seed", "subject.namespace", "subject.clusterIP", "subject.selector."}

func differences(before, after *record.Header) []Difference {
	a, b := settings(before), settings(after)
	names := maps.Clone(a)
	maps.Copy(names, b)
	found := []Difference{}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if a[name] != b[name] && !strings.HasSuffix(name, ".why") &&
			!slices.ContainsFunc(incidental, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			found = append(found, Difference{name, a[name], b[name]})
		}
	}
	return found
}

// settings flattens a header into dotted names.
func settings(header *record.Header) map[string]string {
	flat := map[string]string{"format": header.Format, "tool": header.Tool}
	cluster := header.Cluster
	cluster.Nodes = nil
	parts := map[string]any{"cell": header.Cell.Spec, "cluster": cluster}
	if header.Cell.Spec.Server == nil { // the built-in server's pods only repeat its cell
		parts["subject"] = header.Subject
	}
	for name, part := range parts {
		var generic any
		if encoded, err := json.Marshal(part); err == nil && json.Unmarshal(encoded, &generic) == nil {
			flatten(flat, name, generic)
		}
	}
	flat["cluster.nodes"] = fmt.Sprint(len(header.Cluster.Nodes))
	for _, trait := range NodeTraits(header.Cluster) {
		flat["cluster.nodes."+trait.Name] = trait.Value
	}
	return flat
}

func flatten(flat map[string]string, name string, value any) {
	switch v := value.(type) {
	case map[string]any:
		for key, item := range v {
			flatten(flat, name+"."+key, item)
		}
	case []any:
		for i, item := range v {
			object, _ := item.(map[string]any)
			label, _ := object["name"].(string)
			flatten(flat, fmt.Sprintf("%s[%s]", name, cmp.Or(label, fmt.Sprint(i))), item)
		}
	case nil:
	default:
		flat[name] = fmt.Sprint(v)
	}
}

// Trait is something that nodes have, with its distinct values joined.
type Trait struct {
	Name, Value string
}

// NodeTraits sums up the nodes of a cluster, which are nearly always alike.
func NodeTraits(cluster record.Cluster) []Trait {
	distinct := func(read func(record.Node) string) string {
		values := map[string]bool{}
		for _, node := range cluster.Nodes {
			values[read(node)] = true
		}
		return strings.Join(slices.Sorted(maps.Keys(values)), " and ")
	}
	return []Trait{
		{"kubelet", distinct(func(n record.Node) string { return n.Kubelet })},
		{"kernel", distinct(func(n record.Node) string { return n.Kernel })},
		{"runtime", distinct(func(n record.Node) string { return n.Runtime })},
		{"os", distinct(func(n record.Node) string { return n.OS })},
	}
}
