// Package containertest makes containers for tests without a runtime: real
// processes, in cgroups named as the kubelet names them and in a network
// namespace of their own.
package containertest

import (
	"crypto/rand"
	"encoding/hex"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/kubectl-lab/kubectl-lab/image/internal/container"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
)

// Node returns this machine as a node. It skips the test unless that may make cgroups and namespaces.
func Node(t testing.TB) container.Node {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("needs root, to make cgroups and network namespaces")
	}
	node, err := container.OpenNode("/")
	if err != nil {
		t.Skipf("needs cgroups: %v", err)
	}
	if node.Cgroups == 2 {
		// Where this fails, tests of CPU limits find no cpu.max and skip.
		_ = os.WriteFile(filepath.Join(node.Dir, "cgroup.subtree_control"), []byte("+cpu"), 0)
	}
	return node
}

// Pod is a sandbox process that holds a new network namespace.
type Pod struct {
	Name   string
	Cgroup string
	Netns  *container.Netns
	uid    string
}

// NewPod starts a pod that ends with the test.
func NewPod(t testing.TB, node container.Node, name string) *Pod {
	t.Helper()
	uid := randomHex(16)
	pod := &Pod{Name: name, uid: uid, Cgroup: filepath.Join(node.Dir, "labtest-pod"+uid+".slice")}
	makeCgroup(t, pod.Cgroup)
	if node.Cgroups == 2 {
		_ = os.WriteFile(filepath.Join(pod.Cgroup, "cgroup.subtree_control"), []byte("+cpu"), 0)
	}
	sandbox := exec.Command("sleep", "600")
	sandbox.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	if err := sandbox.Start(); err != nil {
		t.Skipf("needs to make a network namespace: %v", err)
	}
	adopt(t, filepath.Join(pod.Cgroup, "cri-containerd-"+randomHex(32)+".scope"), sandbox)
	ns, err := container.OpenNetns("/proc/" + strconv.Itoa(sandbox.Process.Pid) + "/ns/net")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = ns.Close() })
	pod.Netns = ns
	return pod
}

// Run starts a container of the pod with one process for each command, in order.
func (p *Pod) Run(t testing.TB, commands ...*exec.Cmd) wire.Container {
	t.Helper()
	id := randomHex(32)
	for _, command := range commands {
		if err := p.Netns.Do(command.Start); err != nil {
			t.Fatal(err)
		}
		adopt(t, filepath.Join(p.Cgroup, "cri-containerd-"+id+".scope"), command)
	}
	return wire.Container{Namespace: "test", Pod: p.Name, PodUID: p.uid, Name: "app", ID: "containerd://" + id}
}

// Sleeper returns a command that does nothing for longer than any test.
func Sleeper() *exec.Cmd { return exec.Command("sleep", "600") }

// Eventually waits for a condition, and fails the test if that takes a minute.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func adopt(t testing.TB, cgroup string, started *exec.Cmd) {
	t.Helper()
	// Also before makeCgroup's cleanup is registered, since that may skip the test.
	end := func() { _, _ = started.Process.Kill(), started.Wait() }
	t.Cleanup(end)
	if _, err := os.Stat(cgroup); err != nil {
		makeCgroup(t, cgroup)
		t.Cleanup(end)
	}
	if err := os.WriteFile(filepath.Join(cgroup, "cgroup.procs"), []byte(strconv.Itoa(started.Process.Pid)), 0); err != nil {
		t.Fatal(err)
	}
}

func makeCgroup(t testing.TB, dir string) {
	t.Helper()
	if err := os.Mkdir(dir, 0o755); err != nil {
		t.Skipf("needs to make a cgroup: %v", err)
	}
	t.Cleanup(func() {
		Eventually(t, dir+" is empty", func() bool {
			err := os.Remove(dir)
			return err == nil || os.IsNotExist(err)
		})
	})
}

func randomHex(bytes int) string {
	random := make([]byte, bytes)
	_, _ = rand.Read(random)
	return hex.EncodeToString(random)
}
