// Package counters samples what the kernel only counts: the packets that a node
// and its tracked pods dropped, the host's CPU load, and what a container uses.
package counters

import (
	"context"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
	"github.com/kubectl-lab/kubectl-lab/image/internal/container"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

const sampleEvery = time.Second

// Sampler emits lines.Drops and lines.Pressure.
type Sampler struct {
	node string
	emit func(lines.Line)
	// lost counts the kernel events that the agent itself dropped.
	lost func() uint64

	mu   sync.Mutex
	pods map[string]*pod
}

// pod is read through any of its processes that still runs.
type pod struct {
	processes []container.Process
	before    counts
}

// New returns a sampler that has not started. lost counts the agent's own lost kernel events.
func New(node string, lost func() uint64, emit func(lines.Line)) *Sampler {
	return &Sampler{node: node, emit: emit, lost: lost, pods: map[string]*pod{}}
}

// FollowPod adds the counters of the pod in which a process runs, until stop is called.
func (s *Sampler) FollowPod(name string, process container.Process) (stop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pods[name] == nil {
		s.pods[name] = &pod{before: networkDrops(process.PID)}
	}
	p := s.pods[name]
	p.processes = append(p.processes, process)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		p.processes = slices.DeleteFunc(p.processes, func(other container.Process) bool { return other == process })
		if len(p.processes) == 0 {
			delete(s.pods, name)
		}
	}
}

// Start samples until ctx ends. What was dropped before it is not reported.
func (s *Sampler) Start(ctx context.Context) {
	s.samplePods(func(lines.Line) {})
	drops, cpu := s.nodeDrops(), readLoad()
	go func() {
		for tick := time.Tick(sampleEvery); ; {
			select {
			case <-ctx.Done():
				return
			case <-tick:
			}
			before := cpu
			cpu = readLoad()
			if line := cpu.since(before); line != nil {
				s.emit(line)
			}
			if grown := drops.advance(s.nodeDrops()); len(grown) > 0 {
				s.emit(&lines.Drops{Head: lines.Head{T: clock.Now()}, Node: s.node, Grown: grown})
			}
			s.samplePods(s.emit)
		}
	}()
}

func (s *Sampler) nodeDrops() counts {
	drops := networkDrops(os.Getpid())
	maps.Copy(drops, conntrackDrops())
	drops["LabKernelEventsLost"] = s.lost()
	return drops
}

func (s *Sampler) samplePods(emit func(lines.Line)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, p := range s.pods {
		for _, process := range p.processes {
			now := networkDrops(process.PID)
			if _, gone := process.State(); gone != nil { // checked last, in case its PID was reused
				continue
			}
			if grown := p.before.advance(now); len(grown) > 0 {
				emit(&lines.Drops{Head: lines.Head{T: clock.Now()}, Node: s.node, Pod: name, Grown: grown})
			}
			break
		}
	}
}
