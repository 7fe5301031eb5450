package kernel

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
	"github.com/kubectl-lab/kubectl-lab/image/internal/container"
	"github.com/kubectl-lab/kubectl-lab/image/internal/container/containertest"
	"github.com/kubectl-lab/kubectl-lab/image/internal/nodetest"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

const roleVariable = "KERNEL_TEST_ROLE"

// TestMain also plays the tests' other processes, which print one line when they are ready.
func TestMain(m *testing.M) {
	switch os.Getenv(roleVariable) {
	case "":
		nodetest.Main(m)
		return
	case "unprivileged agent":
		_ = syscall.Setuid(65534)
		fallthrough
	case "agent":
		tracer := Start(context.Background(), func(lines.Line) {})
		_, processErr := tracer.FollowProcess(Pod{}, "", container.Process{})
		fmt.Println(len(tracer.Missing), processErr, tracer.Missing["signals"])
		defer runtime.KeepAlive(tracer)
	case "threads":
		_, _ = fmt.Scanln()
		for range 3 {
			thread := make(chan int)
			go func() { runtime.LockOSThread(); thread <- unix.Gettid() }() // the thread ends with it
			for id := <-thread; id != os.Getpid() && unix.Tgkill(os.Getpid(), id, 0) == nil; {
				time.Sleep(time.Millisecond)
			}
		}
		fmt.Println("ready")
	}
	time.Sleep(time.Hour)
}

func play(t *testing.T, role string, start func(*exec.Cmd)) (cmd *exec.Cmd, ready func() string) {
	t.Helper()
	cmd = exec.Command("/proc/self/exe")
	cmd.Env = append(os.Environ(), roleVariable+"="+role)
	output, err := cmd.StdoutPipe()
	must(t, err)
	start(cmd)
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	return cmd, func() string {
		line, err := bufio.NewReader(output).ReadString('\n')
		must(t, err)
		return line
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// node is a Tracer with pods to follow.
type node struct {
	*Tracer
	cgroups container.Node
	got     nodetest.Lines
}

func startNode(t *testing.T) *node {
	t.Helper()
	nodetest.Need(t)
	if _, err := os.Stat("/sys/kernel/btf/vmlinux"); err != nil {
		t.Skip("needs a kernel with BTF")
	}
	n := &node{cgroups: containertest.Node(t)}
	n.Tracer = Start(t.Context(), n.got.Emit)
	for source, why := range n.Missing {
		t.Fatalf("%s: %+v", source, why)
	}
	return n
}

func (n *node) run(t *testing.T, name string, cmd *exec.Cmd) (stop func()) {
	t.Helper()
	found, err := n.cgroups.Find(containertest.NewPod(t, n.cgroups, name).Run(t, cmd))
	must(t, err)
	first, err := found.First()
	must(t, err)
	stop, err = n.FollowProcess(Pod{Name: name}, "app", first)
	must(t, err)
	return stop
}

// during returns a check that a stamp lies within a call.
func during(t *testing.T, act func()) func(lines.Line) {
	before := clock.Now()
	act()
	after := clock.Now()
	return func(line lines.Line) {
		t.Helper()
		if at := line.Header().T; at < before || at > after {
			t.Errorf("%+v happened between %v and %v", line, before, after)
		}
	}
}

func firstProcess() *exec.Cmd {
	cmd := containertest.Sleeper()
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID}
	return cmd
}

func TestFirstProcessWithoutAHandlerIgnoresSIGTERM(t *testing.T) {
	n := startNode(t)
	// Each is PID 1 in a namespace of its own.
	shop, dropped := firstProcess(), firstProcess()
	n.run(t, "shop", shop)
	n.run(t, "dropped", dropped)()
	must(t, errors.Join(dropped.Process.Signal(unix.SIGHUP), shop.Process.Signal(unix.SIGURG)))
	must(t, unix.Tgkill(shop.Process.Pid, shop.Process.Pid, unix.SIGUSR1))
	checkTerm := during(t, func() { must(t, shop.Process.Signal(unix.SIGTERM)) })
	checkKill := during(t, func() { _, _ = shop.Process.Kill(), shop.Wait() })

	exit := nodetest.Await[*lines.Exit](t, &n.got, 1)[0]
	signals := nodetest.All[*lines.Signal](&n.got)
	var said []string
	for _, s := range signals {
		said = append(said, fmt.Sprint(s.Process, " ", s.Signal, " ", s.Ignored))
	}
	if got, want := strings.Join(said, ", "), "{shop app} SIGTERM true, {shop app} SIGKILL false"; got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
	checkTerm(signals[0])
	checkKill(signals[1])
	checkKill(exit)
	if exit.Process != signals[0].Process {
		t.Errorf("the exit is of %v", exit.Process)
	}
}

func TestAProcessExitsOnceWithItsLastThread(t *testing.T) {
	n := startNode(t)
	threads, ready := play(t, "threads", func(cmd *exec.Cmd) {
		wait, err := cmd.StdinPipe()
		must(t, err)
		n.run(t, "shop", cmd)
		must(t, wait.Close())
	})
	ready()
	check := during(t, func() { _, _ = threads.Process.Signal(unix.SIGTERM), threads.Wait() })
	last := containertest.Sleeper()
	n.run(t, "last", last)
	must(t, last.Process.Kill())

	exits := nodetest.Await[*lines.Exit](t, &n.got, 2)
	if exits[0].Pod != "shop" || exits[1].Pod != "last" {
		t.Errorf("the exits are of %s and %s", exits[0].Pod, exits[1].Pod)
	}
	check(exits[0])
	if signal := nodetest.All[*lines.Signal](&n.got)[0]; signal.Signal != "SIGTERM" || signal.Ignored {
		t.Errorf("got %+v, want a delivered SIGTERM", signal)
	}
	// Go's runtime catches it, and raises it again.
	if signal := nodetest.All[*lines.Signal](&n.got)[1]; signal.Pod != "shop" || signal.Signal != "SIGTERM" || !signal.Ignored {
		t.Errorf("got %+v, want the SIGTERM again", signal)
	}
}

func TestAnEndedProcessIsNotFollowed(t *testing.T) {
	n := startNode(t)
	_, err := n.FollowProcess(Pod{}, "", container.Process{PID: os.Getpid(), Started: 1})
	var present bool
	if !errors.Is(err, container.ErrGone) || n.maps.processes.Lookup(uint32(os.Getpid()), &present) == nil {
		t.Errorf("got %v, and the PID's heir is followed: %v", err, present)
	}
}

func TestEventsBeyondTheRingAreCounted(t *testing.T) {
	n := startNode(t)
	shop := firstProcess()
	n.run(t, "shop", shop)
	const sent = 10_000
	n.mu.Lock() // holds up the reader
	for range sent {
		_ = shop.Process.Signal(unix.SIGTERM)
	}
	n.mu.Unlock()
	// Other tests' listeners may have been lost too.
	lost := int(n.Lost())
	if kept := len(nodetest.Await[*lines.Signal](t, &n.got, sent-lost)); lost == 0 || kept == sent {
		t.Errorf("of %d events, %d were lost and %d kept", sent, lost, kept)
	}
}

func TestAKilledAgentLeavesNothingAttached(t *testing.T) {
	startNode(t)
	agent, ready := play(t, "agent", func(cmd *exec.Cmd) { must(t, cmd.Start()) })
	ready()
	var links []link.ID
	files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fdinfo/*", agent.Process.Pid))
	for _, file := range files {
		info, _ := os.ReadFile(file)
		if match := regexp.MustCompile(`link_id:\s*(\d+)`).FindSubmatch(info); match != nil {
			id, _ := strconv.Atoi(string(match[1]))
			links = append(links, link.ID(id))
		}
	}
	if len(links) != len(probes) {
		t.Fatalf("the agent holds %d links, want %d", len(links), len(probes))
	}
	must(t, agent.Process.Kill())
	for _, id := range links {
		containertest.Eventually(t, "the link is gone", func() bool {
			held, err := link.NewFromID(id)
			if err == nil {
				_ = held.Close()
			}
			return errors.Is(err, os.ErrNotExist)
		})
	}
}

func TestWithoutBPFEverySourceIsMissingWithAReason(t *testing.T) {
	startNode(t)
	if allowed, _ := os.ReadFile("/proc/sys/kernel/unprivileged_bpf_disabled"); string(allowed) == "0\n" {
		t.Skip("needs a kernel that refuses BPF to ordinary users")
	}
	_, ready := play(t, "unprivileged agent", func(cmd *exec.Cmd) { must(t, cmd.Start()) })
	if said := ready(); !strings.HasPrefix(said, "5 <nil> needs BPF") {
		t.Errorf("the agent says %q", said)
	}
}
