// Package container finds a container on the node from its runtime ID: its
// cgroup, its processes and its network namespace. It asks the kernel alone, so
// it needs the node's PID namespace and no runtime socket.
package container

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
)

// NodeRoot is the node's file system, as a pod in the node's PID namespace sees it.
const NodeRoot = "/proc/1/root"

// ErrGone says that a container or a process no longer runs.
var ErrGone = errors.New("not running on this node")

// Node is the cgroup hierarchy that holds the node's CPU controller.
type Node struct {
	// Cgroups is the hierarchy's version, 1 or 2.
	Cgroups int
	// Dir is its top.
	Dir string
}

// OpenNode finds the hierarchy in the file system at root, which is NodeRoot in an agent.
func OpenNode(root string) (Node, error) {
	top := filepath.Join(root, "sys/fs/cgroup")
	if _, err := os.Stat(filepath.Join(top, "cgroup.controllers")); err == nil {
		return Node{Cgroups: 2, Dir: top}, nil
	}
	if _, err := os.Stat(filepath.Join(top, "cpu/cgroup.procs")); err != nil {
		return Node{}, fmt.Errorf("find the node's cgroups (the agent must be privileged, with hostPID): %w", err)
	}
	return Node{Cgroups: 1, Dir: filepath.Join(top, "cpu")}, nil
}

// Container is a container that was running when it was found.
type Container struct {
	wire.Container
	// Cgroup is the folder of this container alone in the Node's hierarchy.
	Cgroup string `json:"cgroup"`
}

var runtimeID = regexp.MustCompile(`^[a-z-]+://([0-9a-f]{64})$`)

// Find locates a container. Its cgroup is the one that bears its whole ID and
// lies directly in a pod's, so it is never the pod's or the node's.
func (n Node) Find(wanted wire.Container) (Container, error) {
	c := Container{Container: wanted}
	id := runtimeID.FindStringSubmatch(wanted.ID)
	if id == nil {
		return c, fmt.Errorf("%s: %q is not a container ID, which is RUNTIME:// and 64 hex digits", c, wanted.ID)
	}
	walkCgroups(n.Dir, func(dir string) error {
		if !namesContainer(dir, id[1]) {
			return nil
		}
		c.Cgroup = dir
		return fs.SkipAll
	})
	if c.Cgroup == "" {
		return c, fmt.Errorf("%s: %w", c, ErrGone)
	}
	_, err := c.Processes()
	return c, err
}

// String names the container for a message.
func (c Container) String() string {
	return fmt.Sprintf("container %s of %s/%s", c.Name, c.Namespace, c.Pod)
}

// podCgroup matches "podUID" and "kubepods-burstable-podUID.slice".
var podCgroup = regexp.MustCompile(`(^|-)pod[0-9a-f_-]{32,36}(\.slice)?$`)

// namesContainer knows the names of the kubelet's cgroupfs and systemd drivers.
func namesContainer(dir, id string) bool {
	switch strings.TrimSuffix(filepath.Base(dir), ".scope") {
	case id, "cri-containerd-" + id, "crio-" + id, "docker-" + id:
		return podCgroup.MatchString(filepath.Base(filepath.Dir(dir)))
	}
	return false
}

// walkCgroups visits top and the cgroups below it. They come and go meanwhile,
// so one that cannot be read is passed over.
func walkCgroups(top string, visit func(dir string) error) {
	// The slash follows a link such as cpu -> cpu,cpuacct.
	_ = filepath.WalkDir(top+"/", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return nil
		}
		return visit(filepath.Clean(path))
	})
}
