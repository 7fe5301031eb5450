package rules

import (
	"fmt"
	"net/netip"
	"os"
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/image/internal/nodetest"
)

// proxy writes rules as one mode of kube-proxy does, with the same tools. Beside
// the Service it writes neighbours that differ only in protocol, port or address.
type proxy struct {
	name, dataplane string
	tool            string
	announces       bool // whether the kernel tells of its changes
	script          func(service netip.AddrPort, backends []netip.AddrPort) string
	clear           string
}

var proxies = []proxy{
	{"iptables-nft", "iptables", "iptables-nft-restore", true, iptablesScript, "nft flush ruleset"},
	{"iptables-legacy", "iptables", "iptables-legacy-restore", false, iptablesScript, ""},
	{"endpoint chains", "nftables", "nft", true, nftScript(endpointChains), "nft flush ruleset"},
	{"dnat in the service chain", "nftables", "nft", true, nftScript(directDNAT), "nft flush ruleset"},
}

func (p proxy) command(service netip.AddrPort) string {
	if p.tool == "nft" {
		return "nft -f -"
	}
	if service.Addr().Is6() {
		return strings.Replace(p.tool, "iptables", "ip6tables", 1) + " --noflush"
	}
	return p.tool + " --noflush"
}

func (p proxy) start(t testing.TB, service netip.AddrPort, backends ...netip.AddrPort) {
	t.Helper()
	nodetest.Need(t, "nft", p.tool)
	if _, err := os.Stat(legacyABIs[family(service.Addr())].names); err != nil && !p.announces {
		t.Skip("needs a kernel with the legacy tables loaded")
	}
	t.Cleanup(func() {
		if p.clear != "" {
			nodetest.Run(t, p.clear, "")
		} else {
			nodetest.Run(t, strings.Fields(p.command(service))[0], "*nat\nCOMMIT\n")
		}
	})
	p.sync(t, service, backends...)
}

func (p proxy) sync(t testing.TB, service netip.AddrPort, backends ...netip.AddrPort) {
	t.Helper()
	nodetest.Run(t, p.command(service), p.script(service, backends))
}

// pods returns backends of the Service's family, whose names sort as their numbers do.
func pods(service netip.AddrPort, numbers ...int) []netip.AddrPort {
	format := "10.244.1.%d:8080"
	if service.Addr().Is6() {
		format = "[fd00:10:244::%d]:8080"
	}
	backends := []netip.AddrPort{}
	for _, number := range numbers {
		backends = append(backends, netip.MustParseAddrPort(fmt.Sprintf(format, number)))
	}
	return backends
}

type frontend struct {
	protocol string
	netip.AddrPort
	backends []netip.AddrPort
}

func frontends(service netip.AddrPort, backends []netip.AddrPort) []frontend {
	all := []frontend{
		{"udp", service, pods(service, 91)},
		{"tcp", netip.AddrPortFrom(service.Addr(), service.Port()+1), pods(service, 92, 93)},
		{"tcp", netip.AddrPortFrom(service.Addr().Next(), service.Port()), pods(service, 94)},
	}
	if len(backends) > 0 {
		all = append(all, frontend{"tcp", service, backends})
	}
	return all
}

// iptablesScript makes two commits, and leaves the chains of departed endpoints behind as a partial sync does.
func iptablesScript(service netip.AddrPort, backends []netip.AddrPort) string {
	var chains, rules strings.Builder
	for i, f := range frontends(service, backends) {
		fmt.Fprintf(&chains, ":KUBE-SVC-%d -\n", i)
		fmt.Fprintf(&rules, "-A KUBE-SERVICES -m comment --comment shop -m %[1]s -p %[1]s -d %s --dport %d -j KUBE-SVC-%d\n", f.protocol, f.Addr(), f.Port(), i)
		fmt.Fprintf(&rules, "-A KUBE-SVC-%d -m %[2]s -p %[2]s -d %s --dport %d -j KUBE-MARK-MASQ\n", i, f.protocol, f.Addr(), f.Port())
		for _, backend := range f.backends {
			chain := fmt.Sprintf("KUBE-SEP-%X", backend.Addr().As16()[15])
			fmt.Fprintf(&chains, ":%s -\n", chain)
			fmt.Fprintf(&rules, "-A KUBE-SVC-%d -m statistic --mode random --probability 0.5 -j %s\n", i, chain)
			fmt.Fprintf(&rules, "-A %s -s %s -j KUBE-MARK-MASQ\n", chain, backend.Addr())
			fmt.Fprintf(&rules, "-A %s -m %[2]s -p %[2]s -j DNAT --to-destination %s\n", chain, f.protocol, backend)
		}
	}
	return "*filter\n:KUBE-SERVICES -\n-A KUBE-SERVICES -p tcp --dport 9 -j REJECT\nCOMMIT\n" +
		"*nat\n:KUBE-SERVICES -\n:KUBE-MARK-MASQ -\n" + chains.String() +
		"-A KUBE-MARK-MASQ -j MARK --or-mark 0x4000\n" + rules.String() + "COMMIT\n"
}

func nftScript(choose func(ip, chain string, f frontend) string) func(netip.AddrPort, []netip.AddrPort) string {
	return func(service netip.AddrPort, backends []netip.AddrPort) string {
		ip, address := "ip", "ipv4_addr"
		if service.Addr().Is6() {
			ip, address = "ip6", "ipv6_addr"
		}
		script := "add table TABLE\nadd map TABLE service-ips { type " + address + " . inet_proto . inet_service : verdict ; }\nflush map TABLE service-ips\n"
		for i, f := range frontends(service, backends) {
			chain := fmt.Sprintf("service-%d-default/shop/tcp/http", i)
			script += fmt.Sprintf("add chain TABLE %[1]s\nflush chain TABLE %[1]s\n", chain) + choose(ip, chain, f)
			script += fmt.Sprintf("add element TABLE service-ips { %s . %s . %d : goto %s }\n", f.Addr(), f.protocol, f.Port(), chain)
		}
		return strings.ReplaceAll(script, "TABLE", ip+" kube-proxy")
	}
}

func endpointChains(_, chain string, f frontend) (script string) {
	var choices []string
	for i, backend := range f.backends {
		endpoint := fmt.Sprintf("endpoint-%X", backend.Addr().As16()[15])
		script += fmt.Sprintf("add chain TABLE %[1]s\nflush chain TABLE %[1]s\nadd rule TABLE %[1]s meta l4proto %s dnat to %s\n", endpoint, f.protocol, backend)
		choices = append(choices, fmt.Sprintf("%d : goto %s", i, endpoint))
	}
	return script + fmt.Sprintf("add rule TABLE %s numgen random mod %d vmap { %s }\n", chain, len(choices), strings.Join(choices, ", "))
}

func directDNAT(ip, chain string, f frontend) string {
	rule := fmt.Sprintf("add rule TABLE %s meta l4proto %s dnat ", chain, f.protocol)
	if len(f.backends) == 1 {
		return rule + fmt.Sprintf("to %s\n", f.backends[0])
	}
	var choices []string
	for i, backend := range f.backends {
		choices = append(choices, fmt.Sprintf("%d : %s . %d", i, backend.Addr(), backend.Port()))
	}
	return rule + fmt.Sprintf("%s addr . port to numgen random mod %d map { %s }\n", ip, len(choices), strings.Join(choices, ", "))
}
