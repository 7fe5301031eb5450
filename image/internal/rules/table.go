package rules

import (
	"encoding/binary"
	"fmt"
	"net/netip"

	"github.com/google/nftables/xt"
	"golang.org/x/sys/unix"
)

// table is what matters of one netfilter table: where its rules can send a packet.
type table struct {
	chains map[string]map[uint64]rule    // by name and handle
	maps   map[string]map[string]element // by name and key
}

func newTable() *table {
	return &table{chains: map[string]map[uint64]rule{}, maps: map[string]map[string]element{}}
}

// rule has zero values for what it does not test or do.
type rule struct {
	destination netip.Addr
	protocol    uint8
	port        uint16

	jump    string
	lookup  string // the map that gives its verdict or, with dnat, its backend
	dnat    bool
	backend netip.AddrPort
	// err is why the rule could not be read, which counts only if the Service's packets reach it.
	err error
}

// element is an entry of a map: a chain to go to, or data.
type element struct {
	jump string
	data []byte
}

func family(addr netip.Addr) uint8 {
	if addr.Is4() {
		return unix.NFPROTO_IPV4
	}
	return unix.NFPROTO_IPV6
}

// extend takes in an iptables match or target.
func (r *rule) extend(name string, info xt.InfoAny) {
	if tcp, is := info.(*xt.Tcp); is && tcp.DstPorts[0] == tcp.DstPorts[1] {
		r.port = tcp.DstPorts[0]
	}
	if name != "DNAT" {
		return
	}
	r.dnat = true
	switch to := info.(type) {
	case *xt.NatRange2:
		r.backend = addrPort(to.MinIP, to.MinPort)
	case *xt.NatRange:
		r.backend = addrPort(to.MinIP, to.MinPort)
	case *xt.NatIPv4MultiRangeCompat:
		r.backend = addrPort((*to)[0].MinIP, (*to)[0].MinPort)
	}
}

// backendsBelow returns every DNAT destination that a packet entering a Service's chain can get.
// kube-proxy sends no packet to the chain of a Service without endpoints, so
// finding none means that its layout is not understood.
func (t *table) backendsBelow(top string) ([]netip.AddrPort, error) {
	var backends []netip.AddrPort
	seen := map[string]bool{"": true}
	for pending := []string{top}; len(pending) > 0; pending = pending[1:] {
		chain := pending[0]
		if seen[chain] {
			continue
		}
		seen[chain] = true
		for _, rule := range t.chains[chain] {
			if rule.err != nil {
				return nil, fmt.Errorf("chain %s: %w", chain, rule.err)
			}
			pending = append(pending, rule.jump)
			if rule.dnat && rule.lookup == "" {
				backends = append(backends, rule.backend)
			}
			for _, element := range t.maps[rule.lookup] {
				pending = append(pending, element.jump)
				if rule.dnat {
					backends = append(backends, element.backend())
				}
			}
		}
	}
	for _, backend := range backends {
		if !backend.IsValid() || backend.Port() == 0 {
			return nil, fmt.Errorf("chain %s leads to a DNAT that names no address and port", top)
		}
	}
	if len(backends) == 0 {
		return nil, fmt.Errorf("chain %s leads to no DNAT", top)
	}
	return backends, nil
}

// backend reads "address . port". Each part of a concatenation is padded to 4 bytes.
func (e element) backend() netip.AddrPort {
	port := len(e.data) - 4
	if port < 0 {
		return netip.AddrPort{}
	}
	return addrPort(e.data[:port], binary.BigEndian.Uint16(e.data[port:]))
}
