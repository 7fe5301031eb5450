package kernel

import (
	"errors"
	"fmt"
	"io"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
	"github.com/cilium/ebpf/link"
	"github.com/cilium/ebpf/ringbuf"
	"golang.org/x/sys/unix"
)

const (
	// ringSize holds some thousand events.
	ringSize = 1 << 20
	// trackLimit is far above the containers that a node can run.
	trackLimit = 4096
	// license must allow the GPL, or the kernel lets no program read its memory.
	license = "Dual BSD/GPL"
)

// shared is the maps that the programs share with the agent.
type shared struct {
	events    *ebpf.Map
	lost      *ebpf.Map // one counter
	processes *ebpf.Map // the set of tracked PIDs
	networks  *ebpf.Map // the set of tracked namespaces' cookies
}

// keep closes what was opened along with the Tracer.
func keep[C io.Closer](t *Tracer, opened C, err error) (C, error) {
	if err == nil {
		t.opened = append(t.opened, opened)
	}
	return opened, err
}

// prepare makes what all probes need.
func (t *Tracer) prepare() (assembler, *ringbuf.Reader, error) {
	var pidns unix.Stat_t
	if err := unix.Stat("/proc/self/ns/pid", &pidns); err != nil {
		return assembler{}, nil, fmt.Errorf("identify the node's PID namespace: %w", err)
	}
	types, err := btf.LoadKernelSpec()
	if err != nil {
		return assembler{}, nil, fmt.Errorf("needs a kernel built with CONFIG_DEBUG_INFO_BTF: %w", err)
	}
	create := func(name string, kind ebpf.MapType, key, value, entries uint32) *ebpf.Map {
		m, problem := ebpf.NewMap(&ebpf.MapSpec{Name: name, Type: kind, KeySize: key, ValueSize: value, MaxEntries: entries})
		if _, problem = keep(t, m, problem); problem != nil {
			err = problem
		}
		return m
	}
	maps := &shared{
		events:    create("lab_events", ebpf.RingBuf, 0, 0, ringSize),
		lost:      create("lab_lost", ebpf.Array, 4, 8, 1),
		processes: create("lab_processes", ebpf.Hash, 4, 1, trackLimit),
		networks:  create("lab_networks", ebpf.Hash, 8, 1, trackLimit),
	}
	if err != nil {
		return assembler{}, nil, fmt.Errorf("needs BPF, on Linux 5.11 or later with a rootful engine: %w", err)
	}
	ring, err := ringbuf.NewReader(maps.events)
	ring, err = keep(t, ring, err)
	return assembler{shared: maps, types: types, pidns: uint32(pidns.Ino)}, ring, err
}

// attach pins nothing, so the kernel detaches the program when the agent ends, even by SIGKILL.
func (t *Tracer) attach(a assembler, p probe) error {
	code, err := a.assemble(p.kind, p.body)
	if err != nil {
		return err
	}
	program, err := ebpf.NewProgram(&ebpf.ProgramSpec{Name: "lab_" + p.tracepoint, Type: ebpf.RawTracepoint, Instructions: code, License: license})
	if err != nil {
		return fmt.Errorf("load the program for %s: %w", p.tracepoint, err)
	}
	defer program.Close() // the link holds it
	attached, err := link.AttachRawTracepoint(link.RawTracepointOptions{Name: p.tracepoint, Program: program})
	if _, err = keep(t, attached, err); errors.Is(err, unix.ENOENT) {
		return fmt.Errorf("this kernel has no tracepoint %s", p.tracepoint)
	}
	return err
}
