package kernel

import (
	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"
)

// probe is a program on a raw tracepoint, which needs no tracefs.
type probe struct {
	source     string // its name in wire.NodeInfo.Missing
	tracepoint string
	kind       eventKind
	body       func(*assembler)
	network    bool
}

const listeners = "listeners"

var probes = []probe{
	{"signals", "signal_generate", signalled, onSignal, false},
	{"exits", "sched_process_exit", exited, onExit, false},
	{listeners, "inet_sock_set_state", listenerChanged, onStateChange, true},
	{"resets", "tcp_send_reset", resetSent, onResetSent, true},
	{"resets", "tcp_receive_reset", resetReceived, onSegment(0), true},
	{"retransmissions", "tcp_retransmit_skb", retransmitted, onSegment(0), true},
	{"retransmissions", "tcp_retransmit_synack", retransmitted, onSegment(1), true},
}

// routineSignals are a process's own business, and may come thousands of times a second.
var routineSignals = []unix.Signal{unix.SIGCHLD, unix.SIGURG, unix.SIGIO, unix.SIGALRM, unix.SIGVTALRM, unix.SIGPROF}

// signalIgnored is the kernel's TRACE_SIGNAL_IGNORED.
const signalIgnored = 1

// pidLevels is how deep the node's PID namespace may lie. A kind node's is at level 1 or 2.
const pidLevels = 8

// onSignal takes (signal, info, task, to the whole process, result).
func onSignal(a *assembler) {
	a.argument(spare, 0, asm.Word)
	for _, signal := range routineSignals {
		a.add(asm.JEq.Imm(spare, int32(signal), done))
	}
	a.store(atSignal, spare, asm.Word)
	// A runtime signals its own threads. SIGKILL ends them all, whichever it is sent to. With SIGTERM
	// a runtime such as Node.js asks for the default action, which the kernel denies to a PID 1.
	a.argument(walker, 3, asm.Word)
	a.argument(subject, 4, asm.Word)
	a.add(asm.JNE.Imm(walker, 0, "wanted"), asm.JEq.Imm(spare, int32(unix.SIGKILL), "wanted"), asm.JNE.Imm(spare, int32(unix.SIGTERM), done))
	a.add(asm.Mov.Imm(subject, signalIgnored))
	a.label("wanted")
	a.store(atResult, subject, asm.Word)
	a.argument(subject, 2, asm.DWord)
	a.findPID()
	a.requireIn(a.processes, atPID)
}

// onExit takes (task), once for each thread.
func onExit(a *assembler) {
	a.argument(subject, 0, asm.DWord)
	a.load(walker, subject, "task_struct.signal", asm.DWord)
	a.load(walker, walker, "signal_struct.live", asm.Word)
	a.add(asm.JNE.Imm(walker, 0, done))
	a.findPID()
	// Two last threads may both get here, but only one can delete. It also frees the PID for reuse.
	a.call(asm.FnMapDeleteElem, a.processes, atPID)
	a.add(asm.JNE.Imm32(asm.R0, 0, done))
}

// findPID gives the event the subject's PID in the node's namespace, and ends the program for a task of another node.
func (a *assembler) findPID() {
	a.load(walker, subject, "task_struct.group_leader", asm.DWord)
	a.load(walker, walker, "task_struct.thread_pid", asm.DWord)
	a.load(subject, walker, "pid.level", asm.Word)
	a.add(asm.Add.Imm(walker, a.offset("pid.numbers")))
	for level := range int32(pidLevels) {
		a.add(asm.JLT.Imm(subject, level, done))
		a.load(spare, walker, "upid.ns", asm.DWord)
		a.load(spare, spare, "pid_namespace.ns.inum", asm.Word)
		a.add(asm.JEq.Imm32(spare, int32(a.pidns), "found"), asm.Add.Imm(walker, int32(a.structure("upid").Size)))
	}
	a.add(asm.Ja.Label(done))
	a.label("found")
	a.copy(atPID, 4, walker, "upid.nr")
}

// onStateChange takes (socket, old, new). It passes the listeners of every
// namespace, since a pod may listen before the plugin has heard of its container.
func onStateChange(a *assembler) {
	a.argument(walker, 1, asm.Word)
	a.argument(spare, 2, asm.Word)
	a.add(
		asm.JEq.Imm(spare, unix.BPF_TCP_LISTEN, "wanted"),
		// A new connection leaves LISTEN too, as a copy of its listener.
		asm.JNE.Imm(walker, unix.BPF_TCP_LISTEN, done),
		asm.JNE.Imm(spare, unix.BPF_TCP_CLOSE, done),
	)
	a.label("wanted")
	a.store(atState, spare, asm.Word)
	a.argument(subject, 0, asm.DWord)
	// An MPTCP listener, which Go opens by default, has a TCP one inside it.
	a.load(spare, subject, "sock.sk_protocol", asm.Half)
	a.add(asm.JNE.Imm(spare, unix.IPPROTO_TCP, done))
	a.store(atSocket, subject, asm.DWord)
	a.copy(atCookie, 8, subject, "sock_common.skc_cookie")
	a.findNetwork(subject, "sock_common.skc_net")
	a.copyEnds()
}

// onSegment takes a socket as its nth argument.
func onSegment(n int16) func(*assembler) {
	return func(a *assembler) {
		a.argument(subject, n, asm.DWord)
		a.findNetwork(subject, "sock_common.skc_net")
		a.requireIn(a.networks, atNetwork)
		a.copyEnds()
	}
}

// onResetSent takes (socket, packet), either of which may be null. A refusal
// has no socket, and Linux traces it since 6.10.
func onResetSent(a *assembler) {
	a.argument(subject, 0, asm.DWord)
	a.argument(spare, 1, asm.DWord)
	a.add(asm.JEq.Imm(subject, 0, "no socket"))
	a.findNetwork(subject, "sock_common.skc_net")
	a.copyEnds()
	a.add(asm.Ja.Label("located"))
	a.label("no socket")
	a.load(walker, spare, "sk_buff.dev", asm.DWord)
	a.findNetwork(walker, "net_device.nd_net")
	a.label("located")
	a.requireIn(a.networks, atNetwork)

	a.load(subject, spare, "sk_buff.head", asm.DWord)
	header := func(field string, to uintptr, size int) {
		a.load(walker, spare, field, asm.Half)
		a.add(asm.Add.Reg(walker, subject))
		a.read(eventAt+int16(to), size, walker, 0)
	}
	header("sk_buff.network_header", atIPHeader, len(event{}.IPHeader))
	header("sk_buff.transport_header", atPorts, len(event{}.Ports))
}

// findNetwork gives the event a namespace's cookie which, unlike its inode, is never reused.
func (a *assembler) findNetwork(base asm.Register, field string) {
	a.load(walker, base, field, asm.DWord)
	a.copy(atNetwork, 8, walker, "net.net_cookie")
}

func (a *assembler) copyEnds() {
	a.copy(atFamily, 2, subject, "sock_common.skc_family")
	a.copy(atBoundPort, 2, subject, "sock_common.skc_num")
	a.copy(atLocalPort, 2, subject, "inet_sock.inet_sport")
	a.copy(atRemotePort, 2, subject, "sock_common.skc_dport")
	a.copy(atLocal4, 4, subject, "sock_common.skc_rcv_saddr")
	a.copy(atRemote4, 4, subject, "sock_common.skc_daddr")
	a.copy(atLocal6, 16, subject, "sock_common.skc_v6_rcv_saddr")
	a.copy(atRemote6, 16, subject, "sock_common.skc_v6_daddr")
}
