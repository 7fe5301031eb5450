package inject

import (
	"encoding/binary"
	"errors"
	"math"
	"net/netip"
	"os"
	"slices"
	"time"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/google/nftables/userdata"
	"golang.org/x/sys/unix"
)

// family is what rules must know of IPv4 or IPv6.
type family struct {
	id      nftables.TableFamily
	address nftables.SetDatatype
	// source and destination are offsets in the IP header.
	source, destination uint32
	// loopback is how a loopback address begins.
	loopback []byte
}

var (
	ipv4 = family{nftables.TableFamilyIPv4, nftables.TypeIPAddr, 12, 16, []byte{127}}
	ipv6 = family{nftables.TableFamilyIPv6, nftables.TypeIP6Addr, 8, 24, netip.IPv6Loopback().AsSlice()}
)

// among returns the peers of this family, which validate has parsed before.
func (f family) among(peers []string) (elements []nftables.SetElement) {
	for _, peer := range peers {
		if key := netip.MustParseAddr(peer).Unmap().AsSlice(); len(key) == int(f.address.Bytes) {
			elements = append(elements, nftables.SetElement{Key: key})
		}
	}
	return elements
}

// familiesOf returns the families of the peers, or with no peers those that the kernel has.
func familiesOf(peers []string) []family {
	if _, err := os.Stat("/proc/sys/net/ipv6"); err != nil && len(peers) == 0 {
		return []family{ipv4}
	}
	return slices.DeleteFunc([]family{ipv4, ipv6}, func(f family) bool { return len(peers) > 0 && f.among(peers) == nil })
}

// steps are a part of a rule.
type steps = []expr.Any

// table builds the rules of one family.
type table struct {
	*nftables.Table
	family family
	// armed matches while the fault is in force.
	armed steps
	// peers is nil when the fault is against every peer.
	peers *nftables.Set
	// port is zero when the fault is against every port of the pod.
	port uint16

	conn     *nftables.Conn
	chains   []*nftables.Chain
	switches []timeSwitch
	sets     uint32
	err      error
}

// timeSwitch is a set that holds the table's family from the start of the fault, for at most some time.
type timeSwitch struct {
	set   *nftables.Set
	lasts time.Duration
}

func newTable(conn *nftables.Conn, name string, f family, peers []string) *table {
	t := &table{Table: conn.AddTable(&nftables.Table{Name: name, Family: f.id}), family: f, conn: conn}
	t.armed = t.during("armed", math.MaxInt64)
	if len(peers) > 0 {
		t.peers = t.set(&nftables.Set{Name: "peers", KeyType: f.address}, f.among(peers)...)
	}
	return t
}

func (t *table) set(s *nftables.Set, elements ...nftables.SetElement) *nftables.Set {
	t.sets++ // the library's own numbering is not safe for concurrent use
	s.Table, s.ID = t.Table, t.sets
	t.err = errors.Join(t.err, t.conn.AddSet(s, elements))
	return s
}

// during returns a match for the first part of the fault.
func (t *table) during(name string, lasts time.Duration) steps {
	set := t.set(&nftables.Set{Name: name, KeyType: nftables.TypeNFProto, HasTimeout: true})
	t.switches = append(t.switches, timeSwitch{set, lasts})
	return steps{&expr.Meta{Key: expr.MetaKeyNFPROTO, Register: 1}, lookup(set, 1)}
}

// Chains run before connection tracking on the way in, and after NAT on the way out.
const (
	beforeConntrack nftables.ChainPriority = -450
	afterNAT        nftables.ChainPriority = 200
)

// chain adds a base chain. A change of address in the output chain makes the kernel route again.
func (t *table) chain(name string, hook *nftables.ChainHook) *nftables.Chain {
	chain := &nftables.Chain{Table: t.Table, Name: name, Hooknum: hook, Type: nftables.ChainTypeFilter, Priority: new(afterNAT)}
	switch hook {
	case nftables.ChainHookOutput:
		chain.Type = nftables.ChainTypeRoute
	case nftables.ChainHookPrerouting, nftables.ChainHookInput:
		chain.Priority = new(beforeConntrack)
	}
	t.chains = append(t.chains, t.conn.AddChain(chain))
	if t.family.id == ipv6.id {
		// Neighbour and multicast discovery are to IPv6 what ARP is to IPv4: without them, silence turns into "no route to host".
		t.rule(chain, "neighbours", protocol(unix.IPPROTO_ICMPV6), steps{
			&expr.Payload{Base: expr.PayloadBaseTransportHeader, Len: 1, DestRegister: 1},
			&expr.Range{Op: expr.CmpOpEq, Register: 1, FromData: []byte{130}, ToData: []byte{143}},
		}, accept)
	}
	return chain
}

// rule appends a rule. The label is its comment, and names what it counts.
func (t *table) rule(chain *nftables.Chain, label string, parts ...steps) {
	t.conn.AddRule(&nftables.Rule{
		Table: t.Table, Chain: chain, Exprs: slices.Concat(parts...),
		UserData: userdata.AppendString(nil, userdata.TypeComment, label),
	})
}

// loopbackIndex is the same in every network namespace.
const loopbackIndex = 1

// fromPeer matches what the pod receives from a peer while the fault is in force.
func (t *table) fromPeer() steps {
	return t.withPeer(expr.MetaKeyIIF, t.family.source, destinationPort)
}

// toPeer matches what the pod sends to a peer while the fault is in force.
func (t *table) toPeer() steps { return t.withPeer(expr.MetaKeyOIF, t.family.destination, sourcePort) }

func (t *table) withPeer(link expr.MetaKey, offset, ownPort uint32) steps {
	peer := steps{t.address(offset, 1)}
	if t.peers != nil {
		peer = append(peer, lookup(t.peers, 1))
	} else {
		// What NAT has just redirected to a sidecar still names its former link.
		peer = steps{
			&expr.Payload{Base: expr.PayloadBaseNetworkHeader, Offset: offset, Len: uint32(len(t.family.loopback)), DestRegister: 1},
			&expr.Cmp{Op: expr.CmpOpNeq, Register: 1, Data: t.family.loopback},
		}
	}
	if t.port != 0 {
		peer = slices.Concat(peer, protocol(unix.IPPROTO_TCP), steps{
			&expr.Payload{Base: expr.PayloadBaseTransportHeader, Offset: ownPort, Len: 2, DestRegister: 1},
			&expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: binary.BigEndian.AppendUint16(nil, t.port)},
		})
	}
	return slices.Concat(t.armed, meta(link, expr.CmpOpNeq, native(loopbackIndex)), peer)
}

func (t *table) address(offset, register uint32) expr.Any {
	return &expr.Payload{Base: expr.PayloadBaseNetworkHeader, Offset: offset, Len: t.family.address.Bytes, DestRegister: register}
}

var (
	count   = steps{&expr.Counter{}}
	accept  = steps{&expr.Verdict{Kind: expr.VerdictAccept}}
	discard = steps{&expr.Verdict{Kind: expr.VerdictDrop}}
)

func lookup(set *nftables.Set, register uint32) expr.Any {
	return &expr.Lookup{SetName: set.Name, SetID: set.ID, SourceRegister: register}
}

func meta(key expr.MetaKey, op expr.CmpOp, value []byte) steps {
	return steps{&expr.Meta{Key: key, Register: 1}, &expr.Cmp{Op: op, Register: 1, Data: value}}
}

func setMeta(key expr.MetaKey, value uint32) steps {
	return steps{&expr.Immediate{Register: 1, Data: native(value)}, &expr.Meta{Key: key, SourceRegister: true, Register: 1}}
}

func protocol(number byte) steps { return meta(expr.MetaKeyL4PROTO, expr.CmpOpEq, []byte{number}) }

func native(value uint32) []byte { return binary.NativeEndian.AppendUint32(nil, value) }
