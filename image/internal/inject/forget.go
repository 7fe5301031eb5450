package inject

import (
	"fmt"
	"slices"
	"time"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
)

const (
	// passed labels the rules that refresh a flow.
	passed = "passed"
	// mostFlows is 1,000 new connections a second for eight minutes.
	mostFlows = 500_000
)

func checkForget(fault wire.NodeFault) error {
	if fault.Silence.Std() < time.Millisecond || fault.Silence.Std() > longestFault {
		return fmt.Errorf("a middlebox forgets a flow after 1ms to %s of silence, not %s", longestFault, fault.Silence)
	}
	return nil
}

// planForget is a middlebox with a table of TCP flows. A SYN enters a flow, any
// packet refreshes it, and packets of a flow that has expired are lost. It does
// not use conntrack, whose timeouts would also break a mesh's local leg.
func planForget(s *site) (harm, error) {
	silence := s.fault.Silence.Std()
	build := func(t *table) {
		flows := t.set(&nftables.Set{
			Name: "flows", Dynamic: true, HasTimeout: true, Timeout: silence, Size: mostFlows,
			KeyType: nftables.MustConcatSetType(t.family.address, nftables.TypeInetService, nftables.TypeInetService),
		})
		// Flows that are older than the fault count as heard when it began.
		learning := t.during("learning", silence)
		known := steps{lookup(flows, unix.NFT_REG32_00)}
		refresh := steps{&expr.Dynset{SetName: flows.Name, SetID: flows.ID, SrcRegKey: unix.NFT_REG32_00, Operation: unix.NFT_DYNSET_OP_UPDATE}}
		guard := func(chain *nftables.Chain, label string, peer, flow, forget steps) {
			tcp := slices.Concat(peer, protocol(unix.IPPROTO_TCP))
			for _, alive := range []steps{slices.Concat(flow, known), syn, learning} {
				t.rule(chain, passed, tcp, alive, flow, refresh, count, accept)
			}
			t.rule(chain, label, tcp, count, forget)
		}
		lose := t.lose(t.chain("prerouting", nftables.ChainHookPrerouting))
		guard(t.chain("input", nftables.ChainHookInput), inbound, t.fromPeer(), t.flow(t.family.source, sourcePort, destinationPort), discard)
		guard(t.chain("output", nftables.ChainHookOutput), outbound, t.toPeer(), t.flow(t.family.destination, destinationPort, sourcePort), lose)
	}
	// A middlebox that keepalives outpace drops nothing, and has still been tried.
	return &firewall{at: s, build: build, describe: func(c counts) evidence {
		dropped := c[inbound] + c[outbound]
		return evidence{
			effective: c[passed]+dropped > 0,
			words:     fmt.Sprintf("the middlebox passed %d packets and dropped %d of forgotten flows", c[passed], dropped),
		}
	}}, nil
}

// Places in a TCP header.
const (
	sourcePort      = 0
	destinationPort = 2
	tcpFlags        = 13
	synFlag         = 0x02
)

var syn = steps{
	&expr.Payload{Base: expr.PayloadBaseTransportHeader, Offset: tcpFlags, Len: 1, DestRegister: 1},
	&expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: 1, Mask: []byte{synFlag}, Xor: []byte{0}},
	&expr.Cmp{Op: expr.CmpOpNeq, Register: 1, Data: []byte{0}},
}

// flow loads the key of a packet's flow, which is the same in both directions.
func (t *table) flow(peerAddress, peerPort, ownPort uint32) steps {
	ports := unix.NFT_REG32_00 + t.family.address.Bytes/4
	return steps{
		t.address(peerAddress, unix.NFT_REG32_00),
		&expr.Payload{Base: expr.PayloadBaseTransportHeader, Offset: peerPort, Len: 2, DestRegister: ports},
		&expr.Payload{Base: expr.PayloadBaseTransportHeader, Offset: ownPort, Len: 2, DestRegister: ports + 1},
	}
}
