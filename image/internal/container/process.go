package container

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// Process names one process for good: a later one with its PID has another start.
type Process struct {
	// PID is in the node's PID namespace.
	PID int `json:"pid"`
	// Started is in clock ticks since the boot.
	Started uint64 `json:"started"`
}

// Processes lists the container's live processes, oldest first, or gives ErrGone.
func (c Container) Processes() ([]Process, error) {
	processes := processesUnder(c.Cgroup)
	if len(processes) == 0 {
		return nil, fmt.Errorf("%s: %w", c, ErrGone)
	}
	return processes, nil
}

// First returns the process that the runtime started, and signals at a deletion.
func (c Container) First() (Process, error) {
	processes, err := c.Processes()
	if err != nil {
		return Process{}, err
	}
	return processes[0], nil
}

func processesUnder(cgroup string) []Process {
	var processes []Process
	if cgroup == "" {
		return nil
	}
	walkCgroups(cgroup, func(dir string) error {
		listed, _ := os.ReadFile(filepath.Join(dir, "cgroup.procs")) // a cgroup that has gone has none
		for field := range strings.FieldsSeq(string(listed)) {
			pid, _ := strconv.Atoi(field)
			// The start is read first, so a PID that was reused in between fails one check or the other.
			if stat, err := readStat(pid); err == nil && inCgroup(pid, filepath.Base(cgroup)) {
				processes = append(processes, Process{PID: pid, Started: stat.Starttime})
			}
		}
		return nil
	})
	slices.SortFunc(processes, func(a, b Process) int {
		return cmp.Or(cmp.Compare(a.Started, b.Started), cmp.Compare(a.PID, b.PID))
	})
	return slices.Compact(processes)
}

// inCgroup compares by name, since the path depends on the reader's cgroup namespace.
func inCgroup(pid int, name string) bool {
	memberships, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid))
	return strings.Contains(strings.ReplaceAll(string(memberships), "\n", "/"), "/"+name+"/")
}

func readStat(pid int) (procfs.ProcStat, error) {
	proc, err := procfs.NewProc(pid)
	var stat procfs.ProcStat
	if err == nil {
		stat, err = proc.Stat()
	}
	// A zombie with other threads is only a leader that has returned.
	dead := stat.State == "X" || stat.State == "Z" && stat.NumThreads <= 1
	if dead || errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ESRCH) {
		return stat, fmt.Errorf("process %d: %w", pid, ErrGone)
	}
	return stat, err
}

// State returns the process's state as ps shows it, such as "T" for stopped, or ErrGone.
func (p Process) State() (string, error) {
	stat, err := readStat(p.PID)
	if err == nil && stat.Starttime != p.Started {
		return "", fmt.Errorf("process %d: %w", p.PID, ErrGone)
	}
	return stat.State, err
}

// Signal signals this process and never an heir of its PID, or gives ErrGone.
func (p Process) Signal(signal os.Signal) error {
	// The handle is a pidfd, so it stays with the process that the check below sees.
	handle, err := os.FindProcess(p.PID)
	if err != nil {
		return err
	}
	defer func() { _ = handle.Release() }()
	if _, err := p.State(); err != nil {
		return err
	}
	if err = handle.Signal(signal); errors.Is(err, os.ErrProcessDone) {
		return fmt.Errorf("process %d: %w", p.PID, ErrGone)
	}
	return err
}

// Path returns the agent's path to a file in the process's own file system.
func (p Process) Path(inside string) string {
	return filepath.Join("/proc", strconv.Itoa(p.PID), "root", inside)
}
