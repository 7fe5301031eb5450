package rules

import (
	"errors"
	"fmt"
	"net/netip"

	"golang.org/x/sys/unix"
)

var iptables = onNFTables("iptables", layout{table: "nat", written: hasServicesChain, backends: iptablesBackends})

const servicesChain = "KUBE-SERVICES"

func hasServicesChain(nat *table) bool { return nat.chains[servicesChain] != nil }

func iptablesBackends(nat *table, service netip.AddrPort) ([]netip.AddrPort, error) {
	if !hasServicesChain(nat) {
		return nil, errors.New("the nat table has no chain " + servicesChain)
	}
	for _, rule := range nat.chains[servicesChain] {
		if rule.err != nil {
			return nil, fmt.Errorf("chain %s: %w", servicesChain, rule.err)
		}
		matches := rule.protocol == unix.IPPROTO_TCP && netip.AddrPortFrom(rule.destination, rule.port) == service
		// Older kube-proxies mark for masquerading here too, with the same match.
		if matches && rule.jump != "KUBE-MARK-MASQ" {
			return nat.backendsBelow(rule.jump)
		}
	}
	return nil, nil
}
