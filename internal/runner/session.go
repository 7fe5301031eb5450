// Package runner runs cells on a cluster: it deploys, waits for rest, carries out a
// fault's plan and collects the lines into a record.
//
// A Session holds the cluster. Each cell becomes an Experiment, whose runs can
// alternate with those of another. An Experiment has a stage, which is what it
// deployed and the way of its traffic, and each Step is a trial.
package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kind"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kube"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/labimage"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/labparts"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/mesh"
	"github.com/kubectl-lab/kubectl-lab/internal/predict"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/undo"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/calibration"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/doctor"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/perform"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
	"github.com/kubectl-lab/kubectl-lab/internal/wait"
)

// cleanupLimit bounds the undoing that follows an error or an interrupt.
const cleanupLimit = 2 * time.Minute

// ErrUnsupported marks a cell that this cluster or its kernel cannot run.
var ErrUnsupported = errors.New("this cluster cannot run the cell")

// Session is one lab's hold on a cluster. Its methods are not for concurrent use.
type Session struct {
	cluster  *kube.Cluster
	claim    *undo.Claim
	system   *labparts.System
	image    string
	about    record.Cluster
	istio    *mesh.Installation // nil without one
	progress func(string)
	// deafen ends the listening for an interrupt.
	deafen func()
	// kept is the stage whose clients wait for the next, or nil.
	kept *stage
	// focus is the stage whose Service the agents and the watcher follow.
	focus atomic.Pointer[stage]
}

// Open claims the cluster, installs the lab's parts and undoes what an earlier lab
// left. The note tells a second lab what this one is doing. Use the returned
// context, which ends if the claim is lost, and Close the session.
func Open(ctx context.Context, kind *kube.Cluster, note string, progress func(string)) (*Session, context.Context, error) {
	ctx = wait.Narrated(ctx, progress)
	if err := doctor.Quick(ctx, kind); err != nil {
		return nil, nil, err
	}
	return open(ctx, kind, labimage.Ensure, note, progress)
}

// imageLoader puts labd's image into the nodes. Only it and the quick checks reach the cluster other than through its API.
type imageLoader func(context.Context, []corev1.Node, func(string)) (ref string, err error)

func open(ctx context.Context, kind *kube.Cluster, load imageLoader, note string, progress func(string)) (*Session, context.Context, error) {
	if err := labparts.EnsureNamespace(ctx, kind); err != nil {
		return nil, nil, err
	}
	store, err := undo.NewStore(kind.Config)
	if err != nil {
		return nil, nil, err
	}
	held, claim, err := store.Acquire(ctx, fmt.Sprintf("%s (process %d)", note, os.Getpid()), progress)
	if err != nil {
		return nil, nil, err
	}
	s := &Session{cluster: kind, claim: claim, progress: progress}
	s.deafen = s.answerInterrupt(ctx, store)
	if err := s.start(held, load); err != nil {
		return nil, nil, errors.Join(err, s.Close())
	}
	return s, held, nil
}

func (s *Session) start(ctx context.Context, load imageLoader) (err error) {
	if s.image, err = load(ctx, s.cluster.Nodes, s.progress); err != nil {
		return err
	}
	if err := labparts.Install(ctx, s.cluster, s.image); err != nil {
		return err
	}
	s.system, err = labparts.Attach(ctx, s.cluster, func(batch []json.RawMessage) {
		if stage := s.focus.Load(); stage != nil {
			stage.feed.receive(batch)
		}
	})
	if err != nil {
		return err
	}
	if err := s.heal(ctx, "left by an earlier lab: "); err != nil {
		return err
	}
	return s.describe(ctx)
}

// heal undoes all that is in force. An agent that is out of reach ends its own faults.
func (s *Session) heal(ctx context.Context, prefix string) error {
	agents := maps.Clone(s.system.Agents)
	maps.DeleteFunc(agents, func(_ string, agent *wire.Conn) bool { return !agent.Health().DownSince.IsZero() })
	ctx, cancel := context.WithTimeout(ctx, cleanupLimit)
	defer cancel()
	defer wait.Begin(ctx, cleanupLimit, "some changes are not undone yet").End()
	healed, err := perform.Heal(ctx, s.claim, agents)
	for _, what := range healed {
		s.progress(prefix + what)
	}
	return err
}

// answerInterrupt says at once that an interrupt was heard, and what will be undone. It returns a way to stop listening.
func (s *Session) answerInterrupt(ctx context.Context, store *undo.Store) (stop func()) {
	answered := make(chan struct{})
	unheard := context.AfterFunc(ctx, func() {
		defer close(answered)
		what := "the lab's changes"
		if stage := s.focus.Load(); stage != nil {
			what = stage.cell.Spec.Fault.Kind + " and the lab's other changes"
		}
		s.progress("interrupted: undoing " + what)
		brief, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		entries, _ := store.Entries(brief) // the undoing reports an API server that fails
		for _, entry := range slices.Backward(entries) {
			s.progress("to undo: " + entry.String())
		}
	})
	return func() {
		if !unheard() {
			<-answered
		}
	}
}

// Cluster returns the cluster that the session holds.
func (s *Session) Cluster() *kube.Cluster { return s.cluster }

// Claim returns the way to change the cluster so that the change cannot outlive the lab.
func (s *Session) Claim() *undo.Claim { return s.claim }

// About describes the cluster as a record does.
func (s *Session) About() record.Cluster { return s.about }

// Close undoes every change that is still stored, and frees the cluster.
func (s *Session) Close() error {
	s.deafen()
	ctx, cancel := context.WithTimeout(wait.Narrated(context.Background(), s.progress), cleanupLimit)
	defer cancel()
	defer wait.Begin(ctx, cleanupLimit, "some changes are not undone yet").End()
	err := s.Dismiss(ctx)
	if s.system != nil {
		s.system.Close()
	}
	return errors.Join(err, s.claim.Release(ctx))
}

// now reads the cluster's clock.
func (s *Session) now(ctx context.Context) (float64, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, orderLimit, errors.New("the watcher does not answer"))
	defer cancel()
	defer wait.Begin(ctx, orderLimit, "the lab's watcher has not answered").End()
	return wire.Call(ctx, s.system.Watcher, wire.Now, wire.None{})
}

// flush returns once the watcher and the agents have sent all their lines so far.
func (s *Session) flush(ctx context.Context) error {
	if _, err := s.now(ctx); err != nil {
		return err
	}
	_, err := callAll(ctx, s.system.Agents, wire.Now, wire.None{})
	return err
}

func (s *Session) nodeNames() []string { return slices.Sorted(maps.Keys(s.system.Agents)) }

func (s *Session) describe(ctx context.Context) error {
	infos, err := callAll(ctx, s.system.Agents, wire.Describe, wire.None{})
	if err != nil {
		return fmt.Errorf("ask the agents about their nodes: %w", err)
	}
	proxy, err := kind.ReadProxy(ctx, s.cluster.Client)
	if err != nil {
		return err
	}
	if s.istio, err = mesh.Find(ctx, s.cluster.Client); err != nil {
		return err
	}
	version, err := s.cluster.Client.Discovery().ServerVersion()
	if err != nil {
		return fmt.Errorf("read the API server's version: %w", err)
	}
	first := &s.cluster.Nodes[0]
	info := infos[first.Name]
	s.about = record.Cluster{
		Context: s.cluster.Context, Kubernetes: version.GitVersion,
		Dataplane: cmp.Or(info.Dataplane, proxy.Dataplane), MinSyncPeriod: cell.Duration(proxy.MinSyncPeriod),
		Architecture: first.Status.NodeInfo.Architecture, CPUs: info.CPUs, Cgroups: info.Cgroups,
		LabImage: s.image, Missing: map[string]string{},
	}
	if s.about.DNSCache, err = kind.ReadDNSCache(ctx, s.cluster.Client); err != nil {
		return err
	}
	for _, node := range s.cluster.Nodes {
		if infos[node.Name].Clock != info.Clock {
			return fmt.Errorf("nodes %s and %s do not share one monotonic clock, so their stamps cannot be compared: use a kind cluster whose nodes run on one kernel, without time namespaces",
				first.Name, node.Name)
		}
		maps.Copy(s.about.Missing, infos[node.Name].Missing)
		about := node.Status.NodeInfo
		s.about.Nodes = append(s.about.Nodes, record.Node{
			Name: node.Name, Kubelet: about.KubeletVersion, Kernel: about.KernelVersion, Runtime: about.ContainerRuntimeVersion, OS: about.OSImage,
		})
	}
	return nil
}

// Facts returns what the laws need to know of the cluster.
func (s *Session) Facts(ctx context.Context) (predict.Facts, error) {
	measured, err := calibration.Load(ctx, s.cluster.Client)
	return predict.Facts{
		Dataplane: s.about.Dataplane, MinSyncPeriod: s.about.MinSyncPeriod, Nodes: len(s.about.Nodes),
		Kubernetes: s.about.Kubernetes, DNSCache: s.about.DNSCache, Calibration: measured,
	}, err
}

// Run runs a cell to its verdict. Once the record exists the result is not nil,
// even with an error: it judges the runs that were complete.
func (s *Session) Run(ctx context.Context, c cell.Cell, options Options) (*analysis.Result, error) {
	e, err := s.Begin(ctx, c, options)
	if err != nil {
		return nil, err
	}
	for err == nil && !e.Done() {
		err = e.Step(ctx)
	}
	result, finishErr := e.Finish(ctx)
	return result, errors.Join(err, finishErr)
}
