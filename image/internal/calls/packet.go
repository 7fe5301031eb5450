package calls

import (
	"encoding/binary"
	"net/netip"
	"slices"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// The sizes of headers, without options.
const (
	ipv4Size = 20
	ipv6Size = 40
	tcpSize  = 20
	udpSize  = 8
	icmpSize = 8
	// quotedSize is how much of a transport header an ICMP error is sure to quote.
	quotedSize = 8
)

const (
	dnsPort = 53
	// The type "destination unreachable" of ICMP and of ICMPv6, and some of its codes.
	unreachable4, closedPort4, tooBig4 = 3, 3, 4
	unreachable6, closedPort6          = 1, 4
)

// TCP's flags.
const (
	fin = 0x01
	syn = 0x02
	rst = 0x04
	ack = 0x10
)

// packet is what the headers say of a TCP segment, a DNS datagram or an ICMP error about either.
type packet struct {
	at       float64
	from, to netip.AddrPort
	udp      bool
	flags    uint8
	seq, ack uint32
	size     uint32 // of the payload
	// bounced is set on an ICMP error, which counts as coming from where the packet that it quotes was going.
	bounced lines.Outcome
}

func (p *packet) opens() bool { return p.flags&(syn|ack) == syn }

// mark is what a node's NAT leaves as it is, so that a packet is known again on its way out.
func (p *packet) mark() uint32 {
	if p.udp {
		return uint32(p.from.Port())
	}
	return p.seq
}

// headersOnly is a socket filter. The kernel cuts each packet where its headers end, so no payload reaches the agent.
func headersOnly() ([]bpf.RawInstruction, error) {
	type program = []bpf.Instruction
	when := func(value uint32, then ...bpf.Instruction) program {
		return append(program{bpf.JumpIf{Val: value, SkipFalse: uint8(len(then))}}, then...)
	}
	// X has the size of the IP header.
	keep := func(size uint32) program {
		return program{bpf.TXA{}, bpf.ALUOpConstant{Op: bpf.ALUOpAdd, Val: size}, bpf.RetA{}}
	}
	keepIf := func(offset uint32, width int, value, size uint32) program {
		return append(program{bpf.LoadIndirect{Off: offset, Size: width}}, when(value, keep(size)...)...)
	}
	drop := program{bpf.RetConstant{}}
	transport := func(icmp, unreachable, ipSize uint32) program {
		return slices.Concat(
			when(unix.IPPROTO_TCP, keep(tcpSize)...),
			when(unix.IPPROTO_UDP, slices.Concat(keepIf(0, 2, dnsPort, udpSize), keepIf(2, 2, dnsPort, udpSize), drop)...),
			when(icmp, keepIf(0, 1, unreachable, icmpSize+ipSize+quotedSize)...), drop)
	}
	const fragmentAt, fragmentOffset, protocolAt, nextHeaderAt = 6, 0x1fff, 9, 6
	return bpf.Assemble(slices.Concat(
		program{bpf.LoadExtension{Num: bpf.ExtProto}},
		when(unix.ETH_P_IP, slices.Concat(
			program{bpf.LoadAbsolute{Off: fragmentAt, Size: 2}, bpf.JumpIf{Cond: bpf.JumpBitsSet, Val: fragmentOffset, SkipFalse: 1}}, drop,
			program{bpf.LoadMemShift{}, bpf.LoadAbsolute{Off: protocolAt, Size: 1}},
			transport(unix.IPPROTO_ICMP, unreachable4, ipv4Size))...),
		when(unix.ETH_P_IPV6, slices.Concat(
			program{bpf.LoadConstant{Dst: bpf.RegX, Val: ipv6Size}, bpf.LoadAbsolute{Off: nextHeaderAt, Size: 1}},
			transport(unix.IPPROTO_ICMPV6, unreachable6, ipv6Size))...),
		drop))
}

// parse reads the headers of a packet whose whole length is given. It reports whether it is of any use.
func (p *packet) parse(headers []byte, length int) bool {
	*p = packet{}
	protocol, transport := p.parseEnds(headers)
	switch {
	case protocol == unix.IPPROTO_TCP && len(transport) >= tcpSize:
		p.seq, p.ack, p.flags = binary.BigEndian.Uint32(transport[4:]), binary.BigEndian.Uint32(transport[8:]), transport[13]
		p.size = uint32(max(0, length-(len(headers)-len(transport))-int(transport[12]>>4)*4))
		return true
	case protocol == unix.IPPROTO_UDP:
		return true
	case protocol == unix.IPPROTO_ICMP && transport[1] != tooBig4, protocol == unix.IPPROTO_ICMPV6:
		p.bounced = lines.Unreachable
		if code := transport[1]; protocol == unix.IPPROTO_ICMP && code == closedPort4 || protocol == unix.IPPROTO_ICMPV6 && code == closedPort6 {
			p.bounced = lines.Refused
		}
		protocol, _ = p.parseEnds(transport[icmpSize:])
		p.from, p.to = p.to, p.from
		return protocol == unix.IPPROTO_TCP || protocol == unix.IPPROTO_UDP
	}
	return false
}

// parseEnds returns the protocol and at least quotedSize bytes of its header, or else no protocol.
func (p *packet) parseEnds(ip []byte) (protocol uint8, transport []byte) {
	var from, to netip.Addr
	switch {
	case len(ip) >= ipv4Size && ip[0]>>4 == 4:
		from, to = netip.AddrFrom4([4]byte(ip[12:])), netip.AddrFrom4([4]byte(ip[16:]))
		protocol, transport = ip[9], ip[min(len(ip), int(ip[0]&0x0f)*4):]
	case len(ip) >= ipv6Size && ip[0]>>4 == 6:
		from, to = netip.AddrFrom16([16]byte(ip[8:])), netip.AddrFrom16([16]byte(ip[24:]))
		protocol, transport = ip[6], ip[ipv6Size:]
	}
	if len(transport) < quotedSize {
		return 0, nil
	}
	p.from, p.to = netip.AddrPortFrom(from, binary.BigEndian.Uint16(transport)), netip.AddrPortFrom(to, binary.BigEndian.Uint16(transport[2:]))
	p.udp = protocol == unix.IPPROTO_UDP
	return protocol, transport
}
