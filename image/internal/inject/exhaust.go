package inject

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/kubectl-lab/kubectl-lab/image/internal/container"
)

// HogRole is the argument on which the agent's own program must call Hog.
const HogRole = "hog"

// exhaustLimit allows for many gigabytes, in a cgroup with a small CPU quota.
const exhaustLimit = time.Minute

// exhaust puts a child of the agent into a container's memory cgroup, where it takes memory
// until the kernel has killed the container. The child ends when its input does, so
// it ends with a killed agent and needs no restore.
type exhaust struct {
	plain
	at    *site
	limit uint64
	first container.Process
	hog   *exec.Cmd
	order io.WriteCloser
	ended chan struct{}
}

func planExhaust(s *site) (harm, error) {
	limit, limitErr := s.node.MemoryLimit(s.Container)
	used, usedErr := s.node.Usage(s.Container)
	first, firstErr := s.Container.First()
	if err := errors.Join(limitErr, usedErr, firstErr); err != nil {
		return nil, err
	}
	if limit == 0 {
		return nil, errors.New("its cgroup has no memory limit: set resources.limits.memory")
	}
	return &exhaust{at: s, limit: limit, first: first}, checkRoom(limit - min(limit, used.Memory))
}

// checkRoom keeps the host's own OOM killer out of it, which could choose any process.
func checkRoom(needed uint64) error {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return err
	}
	memory, err := proc.Meminfo()
	if err != nil || memory.MemAvailableBytes == nil {
		return fmt.Errorf("cannot tell how much memory the host has free: %w", cmp.Or(err, fs.ErrNotExist))
	}
	if free := *memory.MemAvailableBytes; needed > free/4*3 {
		return fmt.Errorf("reaching its memory limit takes %d MiB, and the host has only %d MiB free: lower the limit for this test", needed>>20, free>>20)
	}
	return nil
}

func (e *exhaust) stage() (err error) {
	hog := exec.Command("/proc/self/exe", HogRole)
	if e.order, err = hog.StdinPipe(); err != nil {
		return err
	}
	if err := hog.Start(); err != nil {
		return fmt.Errorf("start the process that takes the memory: %w", err)
	}
	e.hog, e.ended = hog, make(chan struct{})
	go func() {
		_ = hog.Wait() // it is killed
		close(e.ended)
	}()
	// The kernel must choose the container's processes. Without CAP_SYS_RESOURCE
	// the hog cannot be exempt, but a pod that is not Guaranteed still ranks above it.
	pid := strconv.Itoa(hog.Process.Pid)
	for _, score := range []string{"-1000", "0"} {
		if os.WriteFile(filepath.Join("/proc", pid, "oom_score_adj"), []byte(score), 0) == nil {
			break
		}
	}
	return os.WriteFile(filepath.Join(e.at.node.CgroupOf(e.at.Container, "memory"), "cgroup.procs"), []byte(pid), 0)
}

func (e *exhaust) apply() error {
	// Twice the limit, since a cgroup may have as much swap again.
	if _, err := fmt.Fprintln(e.order, 2*e.limit); err != nil {
		return err
	}
	await(exhaustLimit, func() bool {
		select {
		case <-e.ended:
			return true
		default:
			return e.dead()
		}
	})
	e.stopHog() // the runtime cannot remove a cgroup that has a process
	// Where the kernel kills a whole cgroup, the hog may be the first to go.
	if await(deathLimit, e.dead); !e.dead() {
		return fmt.Errorf("the container outlived a full cgroup of %d MiB: check that its processes are not exempt from the OOM killer, and that it has no swap", e.limit>>20)
	}
	return nil
}

func (e *exhaust) dead() bool {
	_, err := e.first.State()
	return errors.Is(err, container.ErrGone)
}

func (e *exhaust) stopHog() {
	if e.hog != nil {
		_ = e.hog.Process.Kill()
		<-e.ended
	}
}

func (e *exhaust) finish() evidence {
	e.stopHog()
	return evidence{effective: e.dead(), words: fmt.Sprintf("its cgroup was filled to the limit of %d MiB", e.limit>>20)}
}

// Hog reads a number of bytes from its input, and takes that much memory unless its input ends first.
// The memory is a file that it never maps, so the OOM killer does not count it as the hog's.
func Hog() error {
	var bytes uint64
	if _, err := fmt.Fscanln(os.Stdin, &bytes); err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}()
	file, err := unix.MemfdCreate(HogRole, 0)
	if err != nil {
		return err
	}
	const chunk = 1 << 20
	for taken := int64(0); uint64(taken) < bytes; taken += chunk {
		if err := unix.Fallocate(file, 0, taken, chunk); errors.Is(err, unix.EINTR) {
			taken -= chunk
		} else if err != nil {
			return err
		}
	}
	return nil
}
