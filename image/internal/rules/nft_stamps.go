package rules

import (
	"fmt"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/link"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
)

// stampSlots is how many commits a reader may fall behind. It is a power of two.
const stampSlots = 1024

// commitStamps holds the times of the latest commits. Netlink stamps no message,
// but a socket's filter runs in the task that sends to it. So a filter reads the
// clock inside the commit, however late the agent gets a CPU.
type commitStamps struct{ slots *ebpf.Map }

type stampSlot struct{ Generation, Nanoseconds uint64 }

// CommitStamps says why the kernel cannot stamp kube-proxy's commits, or gives nil.
// Without that, a commit bears the time at which the agent heard of it.
func CommitStamps() error {
	if found, _ := detect(); found.legacy {
		return fmt.Errorf("kube-proxy uses iptables-legacy, which announces no change, so its rules are read every %s", pollEvery)
	}
	conn, err := netlink.Dial(unix.NETLINK_NETFILTER, nil)
	if err != nil {
		return err
	}
	defer conn.Close()
	stamps, err := stampCommits(conn)
	stamps.close()
	return err
}

func stampCommits(events *netlink.Conn) (*commitStamps, error) {
	slots, err := ebpf.NewMap(&ebpf.MapSpec{Name: "lab_commits", Type: ebpf.Array, KeySize: 4, ValueSize: 16, MaxEntries: stampSlots})
	if err != nil {
		return nil, err
	}
	filter, err := ebpf.NewProgram(&ebpf.ProgramSpec{Name: "lab_commit", Type: ebpf.SocketFilter, Instructions: stampProgram(slots), License: "Apache-2.0"})
	if err == nil {
		defer filter.Close() // the socket holds it
		err = link.AttachSocketFilter(events, filter)
	}
	if err != nil {
		_ = slots.Close()
		return nil, fmt.Errorf("attach a BPF socket filter: %w", err)
	}
	return &commitStamps{slots: slots}, nil
}

// stampProgram passes every message, and stamps the NFT_MSG_NEWGEN that ends a commit.
func stampProgram(slots *ebpf.Map) asm.Instructions {
	// The stack holds the slot's index and a copy of the message up to its first attribute, the generation.
	const (
		copied     = unix.SizeofNlMsghdr + 4 + unix.SizeofNlAttr + 4
		message    = -32
		kind       = message + 4
		generation = message + copied - 4
		index      = -36
	)
	return asm.Instructions{
		asm.Mov.Imm(asm.R2, 0),
		asm.Mov.Reg(asm.R3, asm.RFP),
		asm.Add.Imm(asm.R3, message),
		asm.Mov.Imm(asm.R4, copied),
		asm.FnSkbLoadBytes.Call(),
		asm.JNE.Imm(asm.R0, 0, "pass"),
		asm.LoadMem(asm.R1, asm.RFP, kind, asm.Half),
		asm.JNE.Imm(asm.R1, int32(nftType(unix.NFT_MSG_NEWGEN)), "pass"),

		asm.LoadMem(asm.R6, asm.RFP, generation, asm.Word),
		asm.HostTo(asm.BE, asm.R6, asm.Word),
		asm.Mov.Reg(asm.R1, asm.R6),
		asm.And.Imm(asm.R1, stampSlots-1),
		asm.StoreMem(asm.RFP, index, asm.R1, asm.Word),
		asm.LoadMapPtr(asm.R1, slots.FD()),
		asm.Mov.Reg(asm.R2, asm.RFP),
		asm.Add.Imm(asm.R2, index),
		asm.FnMapLookupElem.Call(),
		asm.JEq.Imm(asm.R0, 0, "pass"),

		asm.Mov.Reg(asm.R7, asm.R0),
		asm.StoreMem(asm.R7, 0, asm.R6, asm.DWord),
		asm.FnKtimeGetNs.Call(),
		asm.StoreMem(asm.R7, 8, asm.R0, asm.DWord),

		asm.Mov.Imm(asm.R0, -1).WithSymbol("pass"),
		asm.Return(),
	}
}

// of returns the kernel's stamp of a commit, or else the fallback.
func (s *commitStamps) of(generation uint32, fallback float64) float64 {
	var slot stampSlot
	if s == nil || s.slots.Lookup(generation%stampSlots, &slot) != nil || slot.Generation != uint64(generation) {
		return fallback
	}
	return clock.FromKernel(slot.Nanoseconds)
}

func (s *commitStamps) close() {
	if s != nil {
		_ = s.slots.Close()
	}
}
