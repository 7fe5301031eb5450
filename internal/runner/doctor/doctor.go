// Package doctor checks what a run needs, and gives the remedy for each miss.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kube"
	"github.com/kubectl-lab/kubectl-lab/internal/text/safetext"
)

// Level says how much a finding matters.
type Level int

// The levels, from best to worst.
const (
	OK Level = iota
	// Warn marks something that some runs can do without.
	Warn
	// Fail marks something that no run can.
	Fail
)

// Finding is one answer of a check.
type Finding struct {
	Check          string
	Level          Level
	Detail, Remedy string
}

func good(format string, args ...any) Finding { return Finding{Detail: fmt.Sprintf(format, args...)} }

func warning(detail, remedy string) Finding {
	return Finding{Level: Warn, Detail: detail, Remedy: remedy}
}

func failure(detail, remedy string) Finding {
	return Finding{Level: Fail, Detail: detail, Remedy: remedy}
}

// failed reports one of the lab's errors, which carry their own remedies.
func failed(err error) []Finding { return []Finding{failure(err.Error(), "")} }

// Write prints the finding as a row of a table.
func (f Finding) Write(w io.Writer) {
	const row = "%-5s %-12s %s\n"
	fmt.Fprintf(w, row, [...]string{"ok", "warn", "FAIL"}[f.Level], f.Check, safetext.Line(f.Detail))
	if f.Remedy != "" {
		fmt.Fprintf(w, row, "", "", "Fix: "+safetext.Line(f.Remedy))
	}
}

// exam is what the checks know, and what the earlier ones learn for the later.
type exam struct {
	// cluster is nil, and unreachable says why, when there is no kind cluster to check.
	cluster     *kube.Cluster
	unreachable error
	progress    func(string)

	// checkAgents fills in the rest. busy says that another lab holds the cluster.
	agents    []agentReport
	leftovers []string
	busy      bool
}

type check struct {
	name string
	run  func(*exam, context.Context) []Finding
	// quick checks only read, and every run makes them.
	quick bool
	// gate marks a check that the later ones cannot do without.
	gate bool
}

var checks = []check{
	{name: "engine", run: (*exam).checkEngine, quick: true},
	{name: "inotify", run: (*exam).checkInotify},
	{name: "context", run: (*exam).checkContext, gate: true},
	{name: "addresses", run: (*exam).checkAddresses, quick: true},
	{name: "permissions", run: (*exam).checkPermissions, quick: true, gate: true},
	{name: "runtime", run: (*exam).checkRuntime, quick: true},
	{name: "nodes", run: (*exam).checkNodes, gate: true},
	{name: "room", run: (*exam).checkRoom, gate: true},
	{name: "agents", run: (*exam).checkAgents, gate: true},
	{name: "clock", run: (*exam).checkClock},
	{name: "dataplane", run: (*exam).checkDataplane},
	{name: "mesh", run: (*exam).checkMesh},
	{name: "cgroups", run: (*exam).checkCgroups},
	{name: "faults", run: (*exam).checkFaults},
	{name: "sources", run: (*exam).checkSources},
	{name: "leftovers", run: (*exam).checkLeftovers},
}

// Examine makes every check, reports each finding as it comes, and returns the worst level.
// To ask the nodes' kernel it installs the agents, as a run would.
func Examine(ctx context.Context, connect func(context.Context) (*kube.Cluster, error), progress func(string), report func(Finding)) (Level, error) {
	e := &exam{progress: progress}
	e.cluster, e.unreachable = connect(ctx)
	worst := OK
	for i, check := range checks {
		findings := check.run(e, ctx)
		if ctx.Err() != nil {
			return Fail, context.Cause(ctx)
		}
		level := OK
		for _, finding := range findings {
			finding.Check, level = check.name, max(level, finding.Level)
			report(finding)
		}
		worst = max(worst, level)
		if check.gate && level == Fail {
			progress("Not checked until that is mended: " + names(checks[i+1:]) + ".")
			break
		}
	}
	return worst, nil
}

func names(checks []check) string {
	var all []string
	for _, check := range checks {
		all = append(all, check.name)
	}
	return strings.Join(all, ", ")
}

// Quick makes the checks that only read, and returns the first miss that no run can survive.
func Quick(ctx context.Context, cluster *kube.Cluster) error {
	e := &exam{cluster: cluster}
	for _, check := range checks {
		if !check.quick {
			continue
		}
		for _, finding := range check.run(e, ctx) {
			if finding.Level == Fail {
				return errors.New(strings.TrimSuffix(finding.Detail+": "+finding.Remedy, ": "))
			}
		}
	}
	return nil
}
