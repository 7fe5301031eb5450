package arrivals

import (
	"encoding/binary"
	"net/netip"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

const (
	// leastGap, in milliseconds, bounds the lines of a busy pod.
	leastGap = 1
	// mostFlows bounds the memory of connections. Forgetting one costs a repeated line at most.
	mostFlows = 1 << 16
)

// sieve picks out the segments that begin a connection or carry new data.
type sieve struct {
	pods    map[netip.AddrPort]string
	ignored map[netip.Addr]bool
	// newest is the sequence number that each connection had last.
	newest map[[2]netip.AddrPort]uint32
	told   map[sort]float64
}

type sort struct {
	pod     string
	connect bool
}

func newSieve() *sieve {
	return &sieve{
		pods: map[netip.AddrPort]string{}, ignored: map[netip.Addr]bool{},
		newest: map[[2]netip.AddrPort]uint32{}, told: map[sort]float64{},
	}
}

// sift takes the start of an IPv4 packet that carries TCP.
func (s *sieve) sift(stamp float64, packet []byte) *lines.Arrival {
	const leastHeader, syn = 20, 0x02
	if len(packet) < leastHeader {
		return nil
	}
	ipLength := int(packet[0]&0x0f) * 4
	if len(packet) < ipLength+leastHeader {
		return nil
	}
	tcp := packet[ipLength:]
	from := netip.AddrPortFrom(netip.AddrFrom4([4]byte(packet[12:])), binary.BigEndian.Uint16(tcp))
	to := netip.AddrPortFrom(netip.AddrFrom4([4]byte(packet[16:])), binary.BigEndian.Uint16(tcp[2:]))
	seen := sort{s.pods[to], tcp[13]&syn != 0}
	payload := int(binary.BigEndian.Uint16(packet[2:])) - ipLength - int(tcp[12]>>4)*4
	if seen.pod == "" || s.ignored[from.Addr()] || !seen.connect && payload <= 0 {
		return nil
	}

	// A packet passes several interfaces, and the proxy's kernel repeats one that gets no answer.
	flow, sequence := [2]netip.AddrPort{from, to}, binary.BigEndian.Uint32(tcp[4:])
	if newest, known := s.newest[flow]; known && (sequence == newest || !seen.connect && int32(sequence-newest) < 0) {
		return nil
	}
	if len(s.newest) >= mostFlows {
		clear(s.newest)
	}
	s.newest[flow] = sequence

	if stamp < s.told[seen]+leastGap {
		return nil
	}
	s.told[seen] = stamp
	return &lines.Arrival{Head: lines.Head{T: stamp}, Pod: seen.pod, From: from.String(), Connect: seen.connect}
}
