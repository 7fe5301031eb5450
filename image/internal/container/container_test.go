package container_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/image/internal/container"
	"github.com/kubectl-lab/kubectl-lab/image/internal/container/containertest"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
)

func TestFindsOnlyThatContainersProcesses(t *testing.T) {
	node := containertest.Node(t)
	pod := containertest.NewPod(t, node, "shop")
	pod.Run(t, containertest.Sleeper())
	first, second := containertest.Sleeper(), containertest.Sleeper()
	found, err := node.Find(pod.Run(t, first, second))
	if err != nil {
		t.Fatal(err)
	}
	processes, err := found.Processes()
	if err != nil || len(processes) != 2 || processes[0].PID != first.Process.Pid || processes[1].PID != second.Process.Pid {
		t.Errorf("got %v, %v; want PIDs %d and %d", processes, err, first.Process.Pid, second.Process.Pid)
	}
}

func TestPodsNetworkOutlivesTheContainer(t *testing.T) {
	node := containertest.Node(t)
	pod := containertest.NewPod(t, node, "shop")
	found, err := node.Find(pod.Run(t, containertest.Sleeper()))
	if err != nil {
		t.Fatal(err)
	}
	first, _ := found.First()
	if err := first.Signal(syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	containertest.Eventually(t, "the container is gone", func() bool {
		_, err := node.Find(found.Container)
		return errors.Is(err, container.ErrGone)
	})
	ns, err := found.Netns()
	if err != nil {
		t.Fatal(err)
	}
	defer ns.Close()
	err = ns.Do(func() error {
		inside, err := container.OwnNetns()
		if err != nil {
			return err
		}
		if inside.Inode != pod.Netns.Inode {
			t.Errorf("ran in namespace %d, want the pod's %d", inside.Inode, pod.Netns.Inode)
		}
		return inside.Close()
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestSignalSparesTheHeirOfAPID(t *testing.T) {
	heir := containertest.Sleeper()
	if err := heir.Start(); err != nil {
		t.Fatal(err)
	}
	err := container.Process{PID: heir.Process.Pid, Started: 1}.Signal(syscall.SIGKILL)
	if !errors.Is(err, container.ErrGone) {
		t.Errorf("got %v, want ErrGone", err)
	}
	_ = heir.Process.Signal(syscall.SIGTERM)
	if err := heir.Wait(); err == nil || !strings.Contains(err.Error(), "terminated") {
		t.Errorf("the heir ended with %v, want the test's own SIGTERM", err)
	}
}

func TestCgroupMustBeOneContainers(t *testing.T) {
	id := strings.Repeat("ab", 32)
	const uid = "0f3c2a9e-1111-2222-3333-444455556666"
	slice := "kubelet.slice/kubelet-kubepods-besteffort-pod" + strings.ReplaceAll(uid, "-", "_") + ".slice/"
	for path, want := range map[string]bool{
		slice + "cri-containerd-" + id + ".scope":                true,
		"kubepods/burstable/pod" + uid + "/" + id:                true,
		slice + "crio-conmon-" + id + ".scope":                   false,
		slice + "cri-containerd-" + id[:63] + "0.scope":          false,
		"system.slice/docker-" + id + ".scope":                   false,
		"kubelet-kubepods.slice/cri-containerd-" + id + ".scope": false,
	} {
		node := container.Node{Cgroups: 2, Dir: t.TempDir()}
		if err := os.MkdirAll(filepath.Join(node.Dir, path), 0o755); err != nil {
			t.Fatal(err)
		}
		found, _ := node.Find(wire.Container{ID: "containerd://" + id})
		if got := found.Cgroup == filepath.Join(node.Dir, path); got != want {
			t.Errorf("%s: taken = %v, want %v", path, got, want)
		}
	}
}

func TestRefusesWhatIsNoContainerID(t *testing.T) {
	for _, id := range []string{"", "containerd://", "containerd://abc", "containerd://..", strings.Repeat("a", 64)} {
		_, err := container.Node{Dir: t.TempDir()}.Find(wire.Container{ID: id})
		if err == nil || !strings.Contains(err.Error(), "not a container ID") {
			t.Errorf("%q: got %v", id, err)
		}
	}
}
