// Package kernel reports what the kernel sees of tracked containers: signals,
// exits, listeners, resets and retransmissions, each stamped as it happens.
//
// All nodes of a kind cluster share one kernel, and so every tracepoint. The
// programs here pick out a node's own by its PID namespace and its pods' network
// namespaces.
package kernel

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync"

	"github.com/cilium/ebpf/ringbuf"
	"golang.org/x/sys/unix"

	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
	"github.com/kubectl-lab/kubectl-lab/image/internal/container"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// Tracer emits the events of the processes and pods that it is told to follow.
type Tracer struct {
	// Missing maps each source that this kernel cannot give to the reason.
	Missing map[string]error

	emit   func(lines.Line)
	opened []io.Closer
	maps   *shared // nil if every source is missing
	// networkErr is why pods' networks cannot be followed.
	networkErr error

	mu        sync.Mutex
	processes map[uint32]*followed
	networks  map[uint64]*network
}

// followed is the first process of a container.
type followed struct {
	lines.Process
	uid string // its pod's
}

// Start attaches to the kernel until ctx ends. It goes on without what the kernel lacks.
func Start(ctx context.Context, emit func(lines.Line)) *Tracer {
	t := &Tracer{Missing: map[string]error{}, emit: emit, processes: map[uint32]*followed{}, networks: map[uint64]*network{}}
	a, ring, err := t.prepare()
	t.networkErr = cmp.Or(err, cookiesWork())
	for _, p := range probes {
		problem := err
		if p.network {
			problem = t.networkErr
		}
		if problem == nil {
			problem = t.attach(a, p)
		}
		if problem != nil {
			t.Missing[p.source] = problem
		}
	}
	if _, problem := ownListeners(); problem != nil {
		t.Missing[listeners] = problem
	}
	if err == nil {
		t.maps = a.shared
		go t.receive(ring)
	}
	context.AfterFunc(ctx, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		for _, opened := range t.opened {
			_ = opened.Close()
		}
	})
	return t
}

// Lost counts the events that came faster than the agent could read them.
func (t *Tracer) Lost() (count uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.maps != nil {
		_ = t.maps.lost.Lookup(uint32(0), &count) // fails only once closed
	}
	return count
}

// FollowProcess emits a process's signals and its exit, until stop is called.
func (t *Tracer) FollowProcess(pod Pod, containerName string, process container.Process) (stop func(), err error) {
	if t.maps == nil {
		return func() {}, nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	pid := uint32(process.PID)
	if err := t.maps.processes.Put(pid, true); err != nil {
		return nil, fmt.Errorf("follow process %d: %w", pid, err)
	}
	// If the exit came first and nothing took the PID out again, it would name a stranger one day.
	if _, gone := process.State(); gone != nil && t.maps.processes.Delete(pid) == nil {
		return nil, gone
	}
	name := followed{lines.Process{Pod: pod.Name, Container: containerName}, pod.UID}
	t.processes[pid] = &name
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.processes[pid] == &name {
			delete(t.processes, pid)
			_ = t.maps.processes.Delete(pid) // it may just have exited
		}
	}, nil
}

func (t *Tracer) receive(ring *ringbuf.Reader) {
	var record ringbuf.Record
	for {
		var e event
		err := ring.ReadInto(&record)
		if err == nil {
			_, err = binary.Decode(record.RawSample, binary.NativeEndian, &e)
		}
		if err != nil {
			if !errors.Is(err, os.ErrClosed) {
				slog.Error("stopped following the kernel", "error", err)
			}
			return
		}
		t.handle(&e)
	}
}

var segmentNames = map[eventKind]string{resetSent: "reset-sent", resetReceived: "reset-received", retransmitted: "retransmit"}

func (t *Tracer) handle(e *event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	head := lines.Head{T: clock.FromKernel(e.Time)}
	switch e.Kind {
	case signalled:
		if process := t.processes[e.PID]; process != nil {
			name := cmp.Or(unix.SignalName(unix.Signal(e.Signal)), fmt.Sprint("SIG", e.Signal))
			t.emit(&lines.Signal{Head: head, Process: process.Process, UID: process.uid, Signal: name, Ignored: e.Result == signalIgnored})
		}
	case exited:
		if process := t.processes[e.PID]; process != nil {
			t.emit(&lines.Exit{Head: head, Process: process.Process, UID: process.uid})
			delete(t.processes, e.PID)
		}
	case listenerChanged:
		if t.Missing[listeners] == nil {
			t.listenerChanged(head, e)
		}
	default:
		if n := t.networks[e.Network]; n != nil && n.followers > 0 {
			local, remote := e.ends()
			t.emit(&lines.Segment{Head: head, What: segmentNames[e.Kind], Pod: n.pod.Name, UID: n.pod.UID, Local: local.String(), Remote: remote.String()})
		}
	}
}
