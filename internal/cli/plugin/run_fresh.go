package plugin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kind"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kube"
	"github.com/kubectl-lab/kubectl-lab/internal/predict"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/suite"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

// clusterLifeCost is about what it takes to create a cluster, install the lab in it and delete it.
const clusterLifeCost = time.Minute

// runOnFreshClusters makes clusters one at a time, with a kubeconfig of their own, so that the user's stays as it is.
func (s *cellSet) runOnFreshClusters(ctx context.Context, cells []cell.Cell) error {
	s.progress(s.forecast(cells, predict.Facts{}))
	dir, err := os.MkdirTemp("", "kubectl-lab-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	manager := kind.Manager{Kubeconfig: filepath.Join(dir, "kubeconfig"), Progress: s.progress}
	// One name for them all gives the nodes the same names in each part of a record.
	name := "lab-run-" + rand.String(5)
	for _, group := range suite.Groups(cells) {
		spec := kind.Default()
		spec.Name, spec.Workers, spec.Mesh = name, group.Cluster.Workers, group.Cluster.Mesh
		spec.Dataplane, spec.MinSyncPeriod = group.Cluster.Dataplane, group.Cluster.MinSyncPeriod.Std()
		spec.MetricsServer = slices.ContainsFunc(group.Cells, func(c cell.Cell) bool { return c.Spec.Fault.Needs().Metrics })
		if err := s.runGroup(ctx, manager, spec, group.Cells); err != nil {
			return err
		}
	}
	return nil
}

func (s *cellSet) runGroup(ctx context.Context, manager kind.Manager, spec kind.Spec, cells []cell.Cell) error {
	n := s.options.freshClusters
	for i := range n {
		var jobs []suite.Job
		for _, c := range cells {
			if shares := suite.NewJob(c, s.folder).Shares(n); i < len(shares) && !s.isUnjudged(c) && !shares[i].Done() {
				jobs = append(jobs, shares[i])
			}
		}
		if len(jobs) == 0 {
			continue
		}
		if err := s.runOnFreshCluster(ctx, manager, spec, jobs); err != nil {
			return err
		}
	}
	for _, c := range cells {
		job := suite.NewJob(c, s.folder)
		if shares := job.Shares(n); len(shares) > 1 && !s.isUnjudged(c) {
			if err := job.Merge(shares); err != nil {
				return fmt.Errorf("join the records of %s: %w", c.Metadata.Name, err)
			}
		}
	}
	return nil
}

func (s *cellSet) runOnFreshCluster(ctx context.Context, manager kind.Manager, spec kind.Spec, jobs []suite.Job) (err error) {
	defer func() {
		if ctx.Err() != nil {
			err = errors.Join(errInterrupted, without(err, errInterrupted, ctx.Err(), context.Cause(ctx)))
		}
		cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), clusterLifeCost)
		defer cancel()
		// With no engine there was never a cluster, and err says so already.
		if existed, downErr := manager.Down(cleanup, spec.Name); existed || err == nil {
			err = errors.Join(err, downErr)
		}
	}()
	if _, err := manager.Up(ctx, spec); errors.Is(err, kind.ErrKernel) || errors.Is(err, kind.ErrUnavailable) {
		for _, job := range jobs {
			s.skip(job.Cell, err)
		}
		return nil
	} else if err != nil {
		return err
	}
	flags := genericclioptions.NewConfigFlags(true)
	flags.KubeConfig, flags.Context, flags.Namespace = &manager.Kubeconfig, new(spec.Context()), s.flags.Namespace
	target, err := kube.Connect(ctx, flags)
	if err != nil {
		return err
	}
	return s.runJobs(ctx, target, jobs)
}
