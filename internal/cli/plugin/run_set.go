package plugin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubectl-lab/kubectl-lab/internal/cli/judgecmd"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kube"
	"github.com/kubectl-lab/kubectl-lab/internal/predict"
	"github.com/kubectl-lab/kubectl-lab/internal/render/report"
	"github.com/kubectl-lab/kubectl-lab/internal/runner"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/suite"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
	"github.com/kubectl-lab/kubectl-lab/pkg/tui"
)

// mostErrorsInARow is how many cells may end in an error before the cluster is taken to be at fault.
const mostErrorsInARow = 3

// cellSet is the cells of one run command, on their way to the verdict table.
type cellSet struct {
	*env
	options runOptions
	folder  string
	jobs    []suite.Job
	// unjudged has the cells that were skipped or ended in an error.
	unjudged []*analysis.FileError
}

// forecast says how long the cells will take.
func (s *cellSet) forecast(cells []cell.Cell, facts predict.Facts) string {
	n := s.options.freshClusters
	var total time.Duration
	for _, c := range cells {
		for _, share := range suite.NewJob(c, s.folder).Shares(n) {
			total += predict.Estimate(share.Cell, facts)
		}
	}
	what := words.Plural(len(cells), "cell")
	if clusters := n * len(suite.Groups(cells)); clusters > 0 {
		what += " on " + words.Plural(clusters, "fresh cluster")
		total += time.Duration(clusters) * clusterLifeCost
	}
	return fmt.Sprintf("%s, about %s. Records go to %s.", what, total, s.folder)
}

func (s *cellSet) runOnCurrentCluster(ctx context.Context, cells []cell.Cell) error {
	target, err := s.connect(ctx)
	if err != nil {
		return err
	}
	facts, err := readFacts(ctx, target.Client)
	if err != nil {
		return err
	}
	var (
		jobs    []suite.Job
		fitting []cell.Cell
	)
	for _, c := range cells {
		if want := c.Spec.Cluster.Dataplane; want != "" && want != facts.Dataplane && facts.Dataplane != "" {
			s.skip(c, fmt.Errorf("it needs the dataplane %s and the cluster has %s: add --fresh-clusters 1", want, facts.Dataplane))
			continue
		}
		jobs, fitting = append(jobs, suite.NewJob(c, s.folder)), append(fitting, c)
	}
	if len(jobs) == 0 {
		return nil
	}
	s.progress(s.forecast(fitting, facts))
	return s.runJobs(ctx, target, jobs)
}

func (s *cellSet) skip(c cell.Cell, why error) {
	s.unjudged = append(s.unjudged, &analysis.FileError{File: c.Metadata.Name, Err: why, Skipped: true})
}

func (s *cellSet) isUnjudged(c cell.Cell) bool {
	return slices.ContainsFunc(s.unjudged, func(u *analysis.FileError) bool { return u.File == c.Metadata.Name })
}

// runJobs runs jobs on one cluster. One cell's error does not stop the others.
func (s *cellSet) runJobs(ctx context.Context, target *kube.Cluster, jobs []suite.Job) error {
	return s.measure(ctx, target, "kubectl lab run", func(ctx context.Context, session *runner.Session, feed *tui.Feed) error {
		errorsInARow := 0
		for i, job := range jobs {
			if err := job.SetAside(); err != nil {
				return err
			}
			name, began := job.Cell.Metadata.Name, time.Now()
			feed.Say(fmt.Sprintf("cell %d of %d: %s", i+1, len(jobs), name))
			result, err := session.Run(ctx, job.Cell, runner.Options{Record: job.Record, AwaitQuiet: s.options.awaitQuiet, Recording: feed.Follow})
			switch {
			case ctx.Err() != nil:
				return errors.Join(err, context.Cause(ctx))
			case errors.Is(err, runner.ErrUnsupported):
				s.skip(job.Cell, err)
			case err != nil:
				s.unjudged = append(s.unjudged, &analysis.FileError{File: name, Err: err})
				feed.Say(fmt.Sprintf("%s: error: %v", name, err))
				if errorsInARow++; errorsInARow == mostErrorsInARow {
					return fmt.Errorf(`%d cells in a row ended in an error: check the cluster with "kubectl lab doctor"`, errorsInARow)
				}
			default:
				errorsInARow = 0
				feed.Say(fmt.Sprintf("%s: %s, after %s", name, result.Verdict.Decision, time.Since(began).Round(time.Second)))
			}
		}
		return nil
	})
}

// conclude judges the set from its files, as labjudge would, and returns what sets the exit status.
func (s *cellSet) conclude(stopped error) error {
	var results []*analysis.Result
	for _, job := range s.jobs {
		// Of a set that was stopped, a record that is not complete may be an earlier attempt's.
		if !job.Started() || s.isUnjudged(job.Cell) || stopped != nil && !job.Done() {
			continue
		}
		result, err := analysis.File(job.Record, s.options.format.Options())
		if err != nil {
			stopped = errors.Join(stopped, err)
			continue
		}
		results = append(results, result)
	}
	if stopped != nil && slices.ContainsFunc(s.jobs, suite.Job.Started) {
		s.progress("To go on, repeat the command with: --resume --records " + shellescape.Quote(s.folder))
	}
	if stopped != nil && len(results) == 0 && len(s.unjudged) == 0 {
		return stopped
	}
	if s.options.gate {
		analysis.Gate(results)
	}
	s.progress("")
	err := errors.Join(stopped, report.Write(s.Out, s.options.format, results, s.unjudged...))
	for _, unjudged := range s.unjudged {
		if !unjudged.Skipped {
			err = errors.Join(err, unjudged)
		}
	}
	status := analysis.ExitStatus(results)
	if s.options.gate && status == analysis.StatusOK && len(results) < len(s.jobs) {
		s.progress(fmt.Sprintf("The gate cannot pass, because only %d of %d cells ran.", len(results), len(s.jobs)))
		status = analysis.StatusInconclusive
	}
	if status == analysis.StatusOK || without(err, errInterrupted) != nil || err != nil && status != analysis.StatusFails {
		return err
	}
	return judgecmd.Status(status)
}
