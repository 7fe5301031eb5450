package inject

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/image/internal/container/containertest"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

func TestKillEndsOneContainer(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	shop := r.pod("shop")
	doomed := containertest.Sleeper()
	r.inject(wire.NodeFault{Op: wire.OpKill, Containers: []wire.Container{shop.Run(t, doomed, containertest.Sleeper())}})
	r.awaitWhole()
	r.wantEvidence(wire.OpKill, "2 of 2 processes ended")
	if err := doomed.Wait(); err == nil || !strings.Contains(err.Error(), "killed") {
		t.Errorf("the process ended with %v", err)
	}
	r.find(shop) // the pod's other container still runs
}

func TestStopResumesOnlyWhatItStopped(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	shop, debugged := r.pod("shop"), containertest.Sleeper()
	shop.app = shop.Run(t, containertest.Sleeper(), containertest.Sleeper(), debugged)
	r.must(debugged.Process.Signal(syscall.SIGSTOP))
	r.awaitStopped(shop, 1)

	r.inject(wire.NodeFault{Op: wire.OpStop, Containers: on(shop)})
	r.awaitStopped(shop, 3)
	r.wantEvidence(wire.OpStop, "3 of 3 processes were in state T")
	if stopped := r.stopped(shop); stopped != 1 {
		t.Errorf("%d processes are stopped, want the one that was before", stopped)
	}
}

// limit gives a pod and its container a CPU limit, as the kubelet would.
func (r *rig) limit(p *pod, limit string) {
	s := &site{undo: undo{Container: r.find(p)}, node: r.host.node}
	if _, err := readLimit(s); err != nil {
		r.Skipf("needs CPU quotas: %v", err)
	}
	r.must(writeLimit(s, limit))
	s.Container.Cgroup = p.Cgroup
	r.must(writeLimit(s, limit))
}

func TestThrottleRestoresTheExactLimit(t *testing.T) {
	t.Parallel()
	// The last has a period so short that the fault's quota would exceed the pod's limit in it.
	for _, former := range []string{"", "25000 100000", "1000 5000"} {
		t.Run(former, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			shop := r.podOn("veth", "shop", exec.Command("sh", "-c", "while :; do :; done"))
			if former != "" {
				r.limit(shop, former)
			}
			before := r.state(shop)
			r.inject(wire.NodeFault{Op: wire.OpThrottle, Containers: on(shop), CPUQuota: 2 * cell.Millisecond, CPUPeriod: 200 * cell.Millisecond})
			if during := r.state(shop); !strings.Contains(during, "limit 2000 200000,") {
				t.Errorf("during the fault: %s", during)
			}
			meter := throttle{at: &site{undo: undo{Container: r.find(shop)}}}
			meter.sample()
			periods := meter.last.periods
			containertest.Eventually(t, "it is throttled", func() bool { meter.sample(); return meter.last.periods > periods+1 })
			if undone := r.undo(wire.OpThrottle); !undone.Effective || strings.Contains(undone.Evidence, "for 0s") {
				t.Errorf("got %+v", undone)
			}
			if after := r.state(shop); after != before {
				t.Errorf("left %s\nwant %s", after, before)
			}
		})
	}
}

func TestThrottleNeverRaisesALimit(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	shop := r.pod("shop")
	r.limit(shop, "10000 100000")
	_, err := r.try(wire.NodeFault{Op: wire.OpThrottle, Containers: on(shop), CPUQuota: 50 * cell.Millisecond})
	if err == nil || !strings.Contains(err.Error(), "0.5 CPUs, more than its limit of 0.1") {
		t.Errorf("got %v", err)
	}
}

func TestRetriesChangesOnlyThePod(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	shop := r.pod("shop")
	r.within(shop.Netns, func() error { return writeSetting(retriesFile, "9") })
	node := r.network(r.host.netns)
	r.inject(wire.NodeFault{Op: wire.OpRetries, Containers: on(shop), Retries: 4})
	if !strings.Contains(r.state(shop), "tcp_retries2 4,") || r.network(r.host.netns) != node {
		t.Errorf("the pod has %s, and the node %s", r.state(shop), r.network(r.host.netns))
	}
	r.wantEvidence(wire.OpRetries, "read 4 in place of 9")
	if after := r.state(shop); !strings.Contains(after, "tcp_retries2 9,") {
		t.Errorf("left %s", after)
	}
}

func TestSeamLastsAsLongAsTheFault(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	// A container with a file system of its own, where the test plays the server.
	process := exec.Command("sh", "-c", "mount -t tmpfs none /tmp && : >/tmp/mounted-$$ && exec sleep 600")
	process.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	shop := r.podOn("veth", "shop", process)
	server, err := r.find(shop).First()
	r.must(err)
	containertest.Eventually(t, "it has its /tmp", func() bool {
		_, err := os.Stat(server.Path(filepath.Join("/tmp", fmt.Sprint("mounted-", server.PID))))
		return err == nil
	})
	fault := wire.NodeFault{Op: wire.OpSeam, Containers: on(shop), Seam: wire.SeamStall}
	if _, err := r.try(fault); err == nil || !strings.Contains(err.Error(), "only the built-in server") {
		t.Errorf("without a server: got %v", err)
	}

	listener, err := net.Listen("unix", server.Path(wire.SeamSocket))
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	held := make(chan net.Conn, 1)
	go func() {
		if conn, err := listener.Accept(); err == nil {
			if asked, _ := bufio.NewReader(conn).ReadString('\n'); asked == "stall\n" {
				_, _ = fmt.Fprintln(conn, "ok")
			}
			held <- conn
		}
	}()
	r.inject(fault)
	conn := <-held
	defer conn.Close()
	if !silent(conn) {
		t.Error("the seam ended before the fault")
	}
	r.wantEvidence(wire.OpSeam, "confirmed the seam stall")
	if err := receive(conn); !errors.Is(err, io.EOF) {
		t.Errorf("after the fault: got %v, want EOF", err)
	}
}

func TestAgentDoesNotStopItself(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	agent := r.pod("agent")
	r.host.pid = agent.process.Process.Pid
	r.startAgent()
	if _, err := r.try(wire.NodeFault{Op: wire.OpStop, Containers: on(agent)}); err == nil || !strings.Contains(err.Error(), "is the lab's agent") {
		t.Errorf("got %v", err)
	}
}
