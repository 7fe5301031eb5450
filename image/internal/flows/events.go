package flows

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net/netip"

	"github.com/mdlayher/netlink"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// eventBuffer holds some seconds of a busy node's new connections.
const eventBuffer = 16 << 20

// subscribe returns a socket that tells of each new entry for an address.
func subscribe(to netip.Addr) (*netlink.Conn, error) {
	filter, err := destinedFor(to)
	if err != nil {
		return nil, err
	}
	events, err := netlink.Dial(unix.NETLINK_NETFILTER, nil)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(events.SetReadBuffer(eventBuffer), events.SetBPF(filter), events.JoinGroup(unix.NFNLGRP_CONNTRACK_NEW)); err != nil {
		return nil, errors.Join(fmt.Errorf("subscribe to conntrack: %w", err), events.Close())
	}
	return events, nil
}

// destinedFor keeps the entries of every other hop and lookup from waking the agent. It compares an address's last four bytes.
func destinedFor(to netip.Addr) ([]bpf.RawInstruction, error) {
	const (
		attributesAt = unix.NLMSG_HDRLEN + 4 // past struct nfgenmsg
		// The kernel's CTA_TUPLE_ORIG, CTA_TUPLE_IP, CTA_IP_V4_DST and CTA_IP_V6_DST.
		original, addresses, destination4, destination6 = 1, 1, 2, 4
	)
	address, destination := to.AsSlice(), uint32(destination4)
	if to.Is6() {
		destination = destination6
	}
	last := len(address) - 4
	return bpf.Assemble([]bpf.Instruction{
		bpf.LoadConstant{Dst: bpf.RegA, Val: attributesAt},
		bpf.LoadConstant{Dst: bpf.RegX, Val: original}, bpf.LoadExtension{Num: bpf.ExtNetlinkAttr},
		bpf.LoadConstant{Dst: bpf.RegX, Val: addresses}, bpf.LoadExtension{Num: bpf.ExtNetlinkAttrNested},
		bpf.LoadConstant{Dst: bpf.RegX, Val: destination}, bpf.LoadExtension{Num: bpf.ExtNetlinkAttrNested},
		bpf.TAX{}, bpf.LoadIndirect{Off: uint32(unix.NLA_HDRLEN + last), Size: 4},
		bpf.JumpIf{Val: binary.BigEndian.Uint32(address[last:]), SkipFalse: 1},
		bpf.RetConstant{Val: math.MaxUint32}, bpf.RetConstant{},
	})
}
