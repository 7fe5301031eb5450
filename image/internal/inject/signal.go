package inject

import (
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/kubectl-lab/kubectl-lab/image/internal/container"
)

// deathLimit is how long a killed process may take to go.
const deathLimit = 2 * time.Second

// signalAll signals every process of a container, and those that they fork meanwhile.
func signalAll(c container.Container, signal syscall.Signal) (signalled []container.Process, err error) {
	for {
		before := len(signalled)
		processes, err := c.Processes()
		if err != nil && before == 0 {
			return nil, err
		}
		for _, process := range processes {
			if slices.Contains(signalled, process) {
				continue
			}
			if err := unlessGone(process.Signal(signal)); err != nil {
				return signalled, err
			}
			signalled = append(signalled, process)
		}
		if len(signalled) == before {
			return signalled, nil
		}
	}
}

// census sorts processes into the stopped and the number of those that still run.
func census(processes []container.Process) (stopped []container.Process, running int) {
	for _, process := range processes {
		switch state, err := process.State(); {
		case state == "T" || state == "t":
			stopped = append(stopped, process)
		case !errors.Is(err, container.ErrGone):
			running++
		}
	}
	return stopped, running
}

type kill struct {
	plain
	at     *site
	killed []container.Process
}

func planKill(s *site) (harm, error) { return &kill{at: s}, nil }

func (k *kill) apply() (err error) {
	k.killed, err = signalAll(k.at.Container, syscall.SIGKILL)
	return err
}

func (k *kill) finish() evidence {
	var left int
	await(deathLimit, func() bool {
		stopped, running := census(k.killed)
		left = len(stopped) + running
		return left == 0
	})
	return evidence{
		effective: len(k.killed) > 0 && left == 0,
		words:     fmt.Sprintf("%d of %d processes ended after SIGKILL", len(k.killed)-left, len(k.killed)),
	}
}

type stop struct {
	plain
	at        *site
	signalled []container.Process
	// stopped is the number seen stopped, and whole says that none ran beside them.
	stopped int
	whole   bool
}

func planStop(s *site) (harm, error) {
	processes, err := s.Container.Processes()
	s.Stopped, _ = census(processes)
	return &stop{at: s}, err
}

func (s *stop) apply() (err error) {
	s.signalled, err = signalAll(s.at.Container, syscall.SIGSTOP)
	return err
}

// sample keeps the last sight of the processes, since the kubelet may kill them before the fault ends.
func (s *stop) sample() {
	if stopped, running := census(s.signalled); running > 0 || len(stopped) >= s.stopped {
		s.stopped, s.whole = len(stopped), running == 0
	}
}

func (s *stop) lift() error { return unlessGone(resume(s.at)) }

func (s *stop) finish() evidence {
	return evidence{
		effective: s.stopped > 0 && s.whole,
		words:     fmt.Sprintf("%d of %d processes were in state T (stopped)", s.stopped, len(s.signalled)),
	}
}

// resume goes by the cgroup, so it needs no list of PIDs. Children go first, so
// that no parent wakes to find one stopped.
func resume(s *site) error {
	processes, err := s.Container.Processes()
	for _, process := range slices.Backward(processes) {
		if !slices.Contains(s.Stopped, process) {
			err = errors.Join(err, unlessGone(process.Signal(syscall.SIGCONT)))
		}
	}
	return err
}

// await polls until a condition holds or the limit has passed.
func await(limit time.Duration, holds func() bool) {
	for deadline := time.Now().Add(limit); !holds() && time.Now().Before(deadline); {
		time.Sleep(2 * time.Millisecond)
	}
}
