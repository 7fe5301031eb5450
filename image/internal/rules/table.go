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
func (r *rule) extend(family uint8, name string, revision uint64, data []byte) error {
	r.dnat = r.dnat || name == "DNAT"
	// iptables chooses the latest revision, and no kernel that runs Kubernetes stops at DNAT's first.
	if name != "tcp" && (name != "DNAT" || revision == 0) {
		return nil
	}
	info, err := xt.Unmarshal(name, xt.TableFamily(family), uint32(revision), data)
	switch info := info.(type) {
	case *xt.Tcp:
		if info.DstPorts[0] == info.DstPorts[1] {
			r.port = info.DstPorts[0]
		}
	case *xt.NatRange:
		r.backend = addrPort(info.MinIP, info.MinPort)
	case *xt.NatRange2:
		r.backend = addrPort(info.MinIP, info.MinPort)
	}
	return err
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
