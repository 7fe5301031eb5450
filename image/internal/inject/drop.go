package inject

import (
	"fmt"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

// Labels of the rules that count.
const (
	inbound  = "inbound"
	outbound = "outbound"
)

// lostMark has none of the bits that kube-proxy, Istio and Cilium test for.
const lostMark = 0x6c620000

func planDrop(s *site) (harm, error) {
	return &firewall{at: s, describe: describeDrops, build: func(t *table) {
		lose := t.lose(t.chain("prerouting", nftables.ChainHookPrerouting))
		t.rule(t.chain("input", nftables.ChainHookInput), inbound, t.fromPeer(), count, discard)
		t.rule(t.chain("output", nftables.ChainHookOutput), outbound, t.toPeer(), count, lose)
	}}, nil
}

// lose returns the steps by which the output chain loses a packet as a network would.
//
// A drop there is reported to the sender: UDP gets EPERM, and TCP takes the
// segment for unsent and runs other timers. So the packet is readdressed to its
// own source, leaves by loopback, and is dropped as it comes back in.
func (t *table) lose(prerouting *nftables.Chain) steps {
	t.rule(prerouting, "lost", meta(expr.MetaKeyMARK, expr.CmpOpEq, native(lostMark)), discard)
	readdress := &expr.Payload{
		OperationType: expr.PayloadWrite, SourceRegister: 1,
		Base: expr.PayloadBaseNetworkHeader, Offset: t.family.destination, Len: t.family.address.Bytes,
	}
	if t.family.id == ipv4.id {
		readdress.CsumType, readdress.CsumOffset = expr.CsumTypeInet, 10
	}
	return slices.Concat(setMeta(expr.MetaKeyMARK, lostMark), steps{t.address(t.family.source, 1), readdress}, accept)
}

func describeDrops(c counts) evidence {
	return evidence{
		effective: c[inbound]+c[outbound] > 0,
		words:     fmt.Sprintf("dropped %d packets in and %d out", c[inbound], c[outbound]),
	}
}

func planReset(s *site) (harm, error) {
	build := func(t *table) {
		t.rule(t.chain("input", nftables.ChainHookInput), inbound,
			t.fromPeer(), protocol(unix.IPPROTO_TCP), count, steps{&expr.Reject{Type: unix.NFT_REJECT_TCP_RST}})
	}
	return &firewall{at: s, build: build, describe: func(c counts) evidence {
		return evidence{effective: c[inbound] > 0, words: fmt.Sprintf("answered %d packets with a reset", c[inbound])}
	}}, nil
}
