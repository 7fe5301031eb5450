// Package check puts a whole system through what it meets in an ordinary week, and
// searches for the changes to its manifests that end the losses.
package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/manifest"
	"github.com/kubectl-lab/kubectl-lab/internal/predict"
	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/runner"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/checkup"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

// Options say what to check.
type Options struct {
	// Clients is the traffic, and Way the entry, if the user named it, and the waits.
	Clients   cell.Clients
	Way       cell.Workload
	Manifests manifest.Set
	Narrowing
	// Accept picks the losses that do not fail the check.
	Accept []Selector
	// Runs is the most that a rollout or a restart gets.
	Runs int
	Fix  bool
	// Folder takes the records, and the patches in FixFolder.
	Folder string
	// Analysis says what the results must keep.
	Analysis analysis.Options
	// Say reports progress, Warn what the user must not miss, and Recording each new record.
	Say, Warn, Recording func(string)
}

// faultsOf has the worst timing that the lab knows for each event.
var faultsOf = map[record.Event]faults.Spec{
	record.Rollout: {Kind: "rolling-update", BusyProxy: true},
	record.Restart: {Kind: "pod-deletion", BusyProxy: true},
	record.Drained: {Kind: "node-drain", BusyProxy: true, WholeNode: true},
}

// Cell returns the cell of a disruption, aimed at the entry. With it a command can validate its flags.
func (o *Options) Cell(d record.Disruption) cell.Cell {
	c, way := cell.New(string(d.Event)), o.Way
	c.Spec.Server, c.Spec.Workload, c.Spec.Clients, c.Spec.Runs = nil, &way, o.Clients, o.Runs
	c.Spec.Fault = faultsOf[d.Event]
	c.Spec.Fault.Node = d.Node
	c.Spec.Expect = new(predict.Lossless(c.Spec.Fault.Kind, 0))
	return c
}

type checker struct {
	Options
	session *runner.Session
	check   record.Check
	members []*member
	// broke says that a trial has kept a workload from becoming ready.
	broke bool
}

// Run checks a system and leaves it as it was. The checkup is nil until there is a plan, and is partial with an error.
func Run(ctx context.Context, session *runner.Session, options Options) (*checkup.Checkup, error) {
	c := &checker{Options: options, session: session}
	if err := c.survey(ctx); err != nil {
		return nil, err
	}
	for _, warning := range warnings(c.members, c.check.Plan) {
		c.Warn(warning)
	}
	c.Say(outline(&c.check, c.members, c.Runs))
	results, err := c.disruptAll(ctx, c.check.Plan, 0)
	found := checkup.New(&c.check, results)
	if err == nil {
		err = c.amend(ctx, found)
	}
	return found, errors.Join(err, c.restore(ctx, results))
}

func (c *checker) disruptAll(ctx context.Context, plan []record.Disruption, trial int) (results []*analysis.Result, _ error) {
	for _, d := range plan {
		if d.Skipped != "" {
			continue
		}
		result, err := c.disrupt(ctx, d, trial)
		if result != nil {
			results = append(results, result)
		}
		if err != nil {
			return results, fmt.Errorf("%s: %w", d, err)
		}
		// Every later run would only show the same again.
		if result.Unrecovered() {
			if err := c.revive(ctx); err != nil {
				return results, fmt.Errorf("the system did not recover from the %s, nor from a restart after it: %w", d, err)
			}
		}
	}
	return results, nil
}

// disrupt repeats one disruption until it has its runs, or has shown a loss.
func (c *checker) disrupt(ctx context.Context, d record.Disruption, trial int) (*analysis.Result, error) {
	check := c.check
	check.This, check.Trial = d, trial
	experiment := c.Cell(d)
	experiment.Metadata.Name, experiment.Spec.Runs = c.nameOf(d), runsOf(&check, c.Runs)
	if m := c.member(d.Owned); m != nil {
		w := experiment.Spec.Workload
		w.Ref, w.Namespace, w.Service, w.Container = m.Workload, m.Namespace, m.subject.Service, m.subject.Container
		if w.Service != "" {
			w.Port = strconv.Itoa(m.subject.Port)
		}
	}
	folder, label := c.Folder, d.String()
	if trial > 0 {
		folder, label = filepath.Join(folder, fmt.Sprint("trial-", trial)), fmt.Sprintf("trial %d, %s", trial, d)
		experiment.Metadata.Name += "-" + filepath.Base(folder)
	}
	e, err := c.session.Begin(ctx, experiment, runner.Options{
		Record: filepath.Join(folder, c.nameOf(d)+".jsonl"), Label: label, Recording: c.Recording,
		Check: &check, Keep: true, Analysis: c.Analysis,
	})
	if err != nil {
		return nil, err
	}
	soFar, err := analysis.New(e.Header(), analysis.Options{})
	for added := (*record.Run)(nil); err == nil && !e.Done() && soFar.Result().Status() != analysis.StatusFails; {
		if err = e.Step(ctx); e.LastRun() != added {
			added = e.LastRun()
			soFar.Add(added)
		}
	}
	result, finishErr := e.Finish(ctx)
	return result, errors.Join(err, finishErr)
}

// nameOf is a disruption's in file names and reports. No two of a plan share one.
func (c *checker) nameOf(d record.Disruption) string {
	name := cmp.Or(d.Node, path.Base(d.Workload))
	for _, m := range c.members {
		if m.Owned != d.Owned && path.Base(m.Workload) == path.Base(d.Workload) {
			name = d.Namespace + "-" + strings.ReplaceAll(d.Workload, "/", "-")
		}
	}
	return name + "-" + string(d.Event)
}

func (c *checker) member(w record.Owned) *member {
	for _, m := range c.members {
		if m.Owned == w && m.Untested == "" {
			return m
		}
	}
	return nil
}

func (c *checker) readyTimeout() time.Duration { return runner.ReadyTimeout(c.Way) }
