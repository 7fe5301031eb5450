package inject

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
	"github.com/kubectl-lab/kubectl-lab/image/internal/container"
	"github.com/kubectl-lab/kubectl-lab/image/internal/container/containertest"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// everyFault has each op that leaves something in a pod.
func everyFault(pods ...*pod) []wire.NodeFault {
	faults := []wire.NodeFault{
		{Op: wire.OpStop},
		{Op: wire.OpThrottle, CPUQuota: cell.Millisecond},
		{Op: wire.OpRetries, Retries: 3},
		{Op: wire.OpDrop},
		{Op: wire.OpReset},
		{Op: wire.OpForget, Silence: cell.Second},
		{Op: wire.OpDelay, Delay: cell.Millisecond},
	}
	for i := range faults {
		faults[i].ID, faults[i].For, faults[i].Containers = string(faults[i].Op), long, on(pods...)
	}
	return faults
}

func TestNoEndLeavesAnythingBehind(t *testing.T) {
	t.Parallel()
	injectAll := func(r *rig, faults []wire.NodeFault) {
		for _, fault := range faults {
			r.inject(fault)
		}
	}
	for name, end := range map[string]struct {
		run   func(*rig, []wire.NodeFault)
		early error
	}{
		"order": {run: func(r *rig, faults []wire.NodeFault) {
			injectAll(r, faults)
			for _, fault := range faults {
				r.undo(fault.Op)
			}
		}},
		"deadline": {run: func(r *rig, faults []wire.NodeFault) {
			for _, fault := range faults {
				fault.For = 50 * cell.Millisecond
				r.inject(fault)
			}
		}},
		"silence": {early: errSilence, run: func(r *rig, faults []wire.NodeFault) {
			injectAll(r, faults)
			r.silent.Store(true)
		}},
		"SIGTERM": {early: errAgentStopped, run: func(r *rig, faults []wire.NodeFault) {
			injectAll(r, faults)
			if r.agent.stop(); len(r.agent.leftovers()) > 0 {
				r.Errorf("stop returned before it undid %v", r.agent.leftovers())
			}
		}},
		"SIGKILL": {early: errAgentKilled, run: func(r *rig, faults []wire.NodeFault) {
			r.killAgentAmid(faults...)
			r.startAgent()
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			a, b := r.pod("a"), r.pod("b")
			r.limit(b, "50000 100000")
			before := r.state(a) + r.state(b)
			faults := everyFault(a, b)
			end.run(r, faults)
			r.awaitWhole()
			if after := r.state(a) + r.state(b); after != before {
				t.Errorf("left %s\nwant %s", after, before)
			}

			var early string
			var voiding int
			if end.early != nil {
				early, voiding = end.early.Error(), len(faults)
			}
			for _, fault := range faults {
				if undone := r.undo(fault.Op); undone.Early != early {
					t.Errorf("%s: early = %q, want %q", fault.Op, undone.Early, early)
				}
			}
			if len(r.emitted) != voiding {
				t.Errorf("got %d lines that void the run, want %d", len(r.emitted), voiding)
			}
		})
	}
}

// doomedEnv makes the test binary an agent that applies some faults and waits to be killed.
const doomedEnv = "INJECT_TEST_DOOMED_AGENT"

type doomedOrders struct {
	Journal string
	Faults  []wire.NodeFault
}

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == HogRole {
		_ = Hog() // the fault tells what came of it
		return
	}
	if orders := os.Getenv(doomedEnv); orders != "" {
		fmt.Println(beDoomedAgent(orders))
		time.Sleep(long.Std())
		return
	}
	m.Run()
}

func beDoomedAgent(encoded string) (err error) {
	var orders doomedOrders
	if err := json.Unmarshal([]byte(encoded), &orders); err != nil {
		return err
	}
	h := host{journal: journal{orders.Journal}, silence: func() time.Duration { return 0 }, patience: silenceLimit, emit: func(lines.Line) {}}
	if h.node, err = container.OpenNode("/"); err != nil {
		return err
	}
	if h.netns, err = container.OwnNetns(); err != nil {
		return err
	}
	agent, err := start(context.Background(), h)
	for _, fault := range orders.Faults {
		if err == nil {
			_, err = agent.inject(context.Background(), fault)
		}
	}
	return err
}

// doomedAgent starts a process in the rig's node that has taken the orders.
func (r *rig) doomedAgent(faults ...wire.NodeFault) *exec.Cmd {
	orders, err := json.Marshal(doomedOrders{r.host.journal.dir, faults})
	r.must(err)
	agent := exec.Command(os.Args[0])
	agent.Env = append(os.Environ(), doomedEnv+"="+string(orders))
	output, err := agent.StdoutPipe()
	r.must(err)
	r.within(r.host.netns, agent.Start)
	r.Cleanup(func() { kill9(agent) })
	if said, _ := bufio.NewReader(output).ReadString('\n'); said != "<nil>\n" {
		r.Fatalf("the agent said %q", said)
	}
	return agent
}

func kill9(process *exec.Cmd) { _, _ = process.Process.Kill(), process.Wait() }

func (r *rig) killAgentAmid(faults ...wire.NodeFault) { kill9(r.doomedAgent(faults...)) }

func TestKernelEndsIsolationWithoutAnAgent(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	outside := r.podOn("eth7", "outside", containertest.Sleeper())
	reached := func() bool { return r.arrives(outside.Netns, r.host.netns, outside.gateways[0]) }
	agent := r.doomedAgent(wire.NodeFault{ID: "zone", Op: wire.OpIsolate, For: 2 * cell.Second})
	containertest.Eventually(t, "the node is cut off", func() bool { return !reached() })
	kill9(agent)
	containertest.Eventually(t, "the node is back", reached)
	if !strings.Contains(r.network(r.host.netns), "table") {
		t.Error("the agent undid the fault, so the kernel's part was not tried")
	}
}

func TestDelayOfAKilledAgentBlocksNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	server, client := r.pod("server"), r.pod("client")
	r.killAgentAmid(wire.NodeFault{ID: "slow", Op: wire.OpDelay, Containers: on(server), Delay: cell.Millisecond, For: long})
	r.wantPasses("a packet", server.Netns, client.Netns, client.ips[0])
}

func TestFaultKeepsItsStampAndItsLength(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	shop := r.pod("shop")
	at := clock.Now() + 200
	applied := r.inject(wire.NodeFault{Op: wire.OpStop, Containers: on(shop), At: at, For: 300 * cell.Millisecond})
	r.awaitWhole()
	undone := r.undo(wire.OpStop)
	const rounding = 0.002
	if applied.Start < at-rounding || undone.Span.Start < applied.Start+300-rounding || undone.Applied != applied || !undone.Effective {
		t.Errorf("ordered for %.3f, applied %+v, undone %+v", at, applied, undone)
	}
	if again := r.undo(wire.OpStop); again != undone {
		t.Errorf("a second undo gives %+v, want %+v", again, undone)
	}
}

func TestWhatVanishesNeedsNoUndo(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	crashed := r.pod("crashed")
	network := r.network(crashed.Netns)
	cgroup := r.find(crashed).Cgroup
	t.Run("deleted pod", func(t *testing.T) {
		deleted := containertest.NewPod(t, r.host.node, "deleted")
		for _, fault := range everyFault(&pod{app: deleted.Run(t, containertest.Sleeper())}, crashed) {
			r.inject(fault)
		}
	})
	kill9(crashed.process)
	containertest.Eventually(t, "its cgroup is removed", func() bool { return os.Remove(cgroup) == nil })
	for _, fault := range everyFault() {
		r.undo(fault.Op)
	}
	r.awaitWhole()
	if after := r.network(crashed.Netns); after != network {
		t.Errorf("the pod that outlived its container has %s\nwant %s", after, network)
	}
}

func TestFailedUndoSkipsNoOtherAndIsRetried(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	a, b := r.pod("a"), r.pod("b")
	r.limit(a, "50000 100000")
	beforeB := r.state(b)
	r.killAgentAmid(everyFault(a, b)[:2]...)
	// A folder stands in for a's cgroup, with folders where the limit's files should be.
	blocked := t.TempDir()
	files := []string{"cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"}
	for _, file := range files {
		r.must(os.Mkdir(filepath.Join(blocked, file), 0o755))
	}
	entries, err := r.host.journal.load()
	r.must(err)
	for _, e := range entries {
		if e.Fault.Op == wire.OpThrottle {
			e.Undos[0].Container.Cgroup = blocked
			r.must(r.host.journal.store(e))
		}
	}

	r.startAgent()
	if r.state(b) != beforeB || r.stopped(a) != 0 {
		t.Errorf("a has %s\nb has %s", r.state(a), r.state(b))
	}
	if _, err := r.agent.undo(t.Context(), "throttle"); err == nil || len(r.agent.leftovers()) != 1 {
		t.Errorf("got %v and the leftovers %v", err, r.agent.leftovers())
	}
	r.must(os.RemoveAll(blocked))
	r.awaitWhole()
}

func TestOrderThatFailsLeavesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	shop := r.pod("shop")
	before := r.state(shop)
	gone := &pod{app: wire.Container{Pod: "gone", ID: "containerd://" + strings.Repeat("0", 64)}}
	for _, fault := range everyFault(shop, gone) {
		if _, err := r.try(fault); err == nil || !strings.Contains(err.Error(), "gone: not running on this node") {
			t.Errorf("%s: got %v", fault.Op, err)
		}
	}
	r.must(os.Remove(r.host.journal.dir))
	for _, fault := range everyFault(shop) {
		if _, err := r.try(fault); err == nil || !strings.Contains(err.Error(), "store the undo") {
			t.Errorf("%s with no journal: got %v", fault.Op, err)
		}
	}
	if after := r.state(shop); after != before || len(r.agent.leftovers()) > 0 {
		t.Errorf("left %s and %v\nwant %s", after, r.agent.leftovers(), before)
	}
}

func TestSecondFaultCannotTakeTheFirstForTheFormerState(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	first := wire.NodeFault{Op: wire.OpRetries, Containers: on(r.pod("shop")), Retries: 3}
	second := first
	second.ID = "second"
	r.inject(first)
	for _, fault := range []wire.NodeFault{first, second} {
		if _, err := r.try(fault); err == nil || !strings.Contains(err.Error(), "already in force") {
			t.Errorf("got %v", err)
		}
	}
	r.undo(wire.OpRetries)
	r.inject(first)
}
