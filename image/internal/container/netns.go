package container

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/sys/unix"
)

const threadNetns = "/proc/thread-self/ns/net"

// Netns is an open network namespace. It keeps the namespace alive until Close.
type Netns struct {
	file *os.File
	// Inode is equal for two handles of one namespace.
	Inode uint64
}

// OpenNetns opens the namespace at a path such as /proc/PID/ns/net.
func OpenNetns(path string) (*Netns, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	var stat unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &stat); err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("stat %s: %w", path, err)
	}
	return &Netns{file: file, Inode: stat.Ino}, nil
}

// OwnNetns opens the caller's namespace, which in an agent is the node's.
func OwnNetns() (*Netns, error) { return OpenNetns(threadNetns) }

// Netns opens the network namespace of the container's pod, or gives ErrGone.
// That outlives the container, so this works for as long as the pod has a process.
func (c Container) Netns() (*Netns, error) {
	if c.Cgroup == "" {
		return nil, fmt.Errorf("%s: %w", c, ErrGone)
	}
	// A process that cannot be opened has most likely just ended, and the next one serves as well.
	for _, process := range processesUnder(filepath.Dir(c.Cgroup)) {
		ns, err := OpenNetns(fmt.Sprintf("/proc/%d/ns/net", process.PID))
		_, ended := process.State()
		switch {
		case ended == nil && !os.IsNotExist(err):
			return ns, err
		case err == nil:
			_ = ns.Close()
		}
	}
	return nil, fmt.Errorf("the pod of %s: %w", c, ErrGone)
}

// Fd returns the descriptor, for netlink libraries that enter a namespace themselves.
func (ns *Netns) Fd() int { return int(ns.file.Fd()) }

// Close releases the namespace.
func (ns *Netns) Close() error { return ns.file.Close() }

// Do runs f on a thread inside the namespace. Sockets that f opens stay in it,
// and /proc/thread-self/net and /proc/sys/net show it. Goroutines that f starts run outside.
func (ns *Netns) Do(f func() error) error {
	done := make(chan error, 1)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() {
			// /proc/self/net follows the main thread, so that one is held here and another moves.
			defer runtime.UnlockOSThread()
			done <- ns.Do(f)
			return
		}
		done <- ns.visit(f)
	}()
	return <-done
}

// visit unlocks its thread only once that is home again. Otherwise the thread ends with the goroutine.
func (ns *Netns) visit(f func() error) error {
	home, err := OwnNetns()
	if err != nil {
		return err
	}
	defer home.Close()
	if err := unix.Setns(ns.Fd(), unix.CLONE_NEWNET); err != nil {
		return fmt.Errorf("enter a network namespace: %w", err)
	}
	err = f()
	if unix.Setns(home.Fd(), unix.CLONE_NEWNET) == nil {
		runtime.UnlockOSThread()
	}
	return err
}

// NewNetns makes an empty network namespace, which ends with Close.
func NewNetns() (made *Netns, err error) {
	home, err := OwnNetns()
	if err != nil {
		return nil, err
	}
	defer home.Close()
	err = home.Do(func() error {
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return fmt.Errorf("make a network namespace: %w", err)
		}
		made, err = OwnNetns()
		return err
	})
	return made, err
}
