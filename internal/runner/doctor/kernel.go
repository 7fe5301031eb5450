package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kind"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
)

// rulesSource is the one source without which no run can be judged.
const rulesSource = "rules"

// opNeeds says which faults rest on each of the agent's acts, and what the act needs of the kernel.
var opNeeds = map[wire.NodeOp]struct{ faults, kernel string }{
	wire.OpThrottle: {"cpu-throttle", "CONFIG_CFS_BANDWIDTH, and the cpu controller delegated to containers"},
	wire.OpDrop:     {"blackhole and peer-gone-without-close", "the module nf_tables"},
	wire.OpReset:    {"rst", "the modules nf_tables and nft_reject_ipv4"},
	wire.OpDelay:    {"latency", "the module sch_netem, or xt_NFQUEUE and nfnetlink_queue"},
	wire.OpForget:   {"idle with a middlebox", "the module nf_tables"},
	wire.OpRetries:  {"blackhole with its own tcp_retries2", "a writable /proc/sys/net"},
	wire.OpIsolate:  {"zone-loss", "the module nf_tables"},
}

// sourceNeeds holds the needs of the sources that do not rest on tracepoints.
var sourceNeeds = map[string]string{
	"commit-stamps": "kube-proxy on nf_tables, not on iptables-legacy",
	"connections":   "the module nf_conntrack_netlink, with CONFIG_NF_CONNTRACK_EVENTS",
	"cpu-waiting":   "CONFIG_PSI, and psi=1 where it is off by default",
}

const tracepointNeeds = "eBPF on tracepoints, with CONFIG_DEBUG_INFO_BTF"

func (e *exam) checkClock(context.Context) []Finding {
	clocks := groupBy(e.agents, func(a agentReport) (string, string) { return a.node, a.info.Clock })
	if len(clocks) > 1 {
		return []Finding{failure(fmt.Sprintf("the monotonic clock of %s is not that of %s", clocks[0].where, clocks[1].where),
			"run all nodes on one kernel, with no time namespace")}
	}
	return []Finding{good("every node has the same monotonic clock")}
}

func (e *exam) checkDataplane(ctx context.Context) []Finding {
	proxy, err := kind.ReadProxy(ctx, e.cluster.Client)
	if err != nil {
		return failed(err)
	}
	return judgeDataplane(proxy, e.agents)
}

func judgeDataplane(proxy kind.Proxy, agents []agentReport) (findings []Finding) {
	const logs = `see "kubectl -n kube-system logs daemonset/kube-proxy"`
	type rules struct{ dataplane, problem string }
	for _, group := range groupBy(agents, func(a agentReport) (string, rules) {
		return a.node, rules{a.info.Dataplane, a.info.Missing[rulesSource]}
	}) {
		switch found := group.value; {
		case !slices.Contains(kind.Dataplanes(), cmp.Or(found.dataplane, proxy.Dataplane)):
			findings = append(findings, failure(group.where+": Services are routed by neither kube-proxy nor Cilium, whose rules the lab reads", `create a cluster with "kubectl lab up"`))
		case found.dataplane == kind.Cilium && found.problem == "":
			findings = append(findings, good("%s: Cilium", group.where))
		case proxy.Dataplane == kind.Cilium:
			findings = append(findings, failure(group.where+": "+cmp.Or(found.problem, "Cilium's agent does not answer"), `see "kubectl -n kube-system logs daemonset/cilium"`))
		case found.dataplane == "" || found.problem != "":
			findings = append(findings, failure(group.where+": "+cmp.Or(found.problem, "kube-proxy has written no rules"), logs))
		case found.dataplane != proxy.Dataplane:
			findings = append(findings, warning(fmt.Sprintf("%s: the rules are in %s, but kube-proxy is set to %q", group.where, found.dataplane, proxy.Dataplane),
				"kubectl -n kube-system rollout restart daemonset/kube-proxy"))
		default:
			findings = append(findings, good("%s: %s, with syncs at least %s apart", group.where, found.dataplane, proxy.MinSyncPeriod))
		}
	}
	return findings
}

func (e *exam) checkCgroups(context.Context) (findings []Finding) {
	for _, group := range groupBy(e.agents, func(a agentReport) (string, int) { return a.node, a.info.Cgroups }) {
		findings = append(findings, good("%s: version %d", group.where, group.value))
	}
	return findings
}

func (e *exam) checkFaults(context.Context) (findings []Finding) {
	for _, lack := range lacks(e.agents, func(a agentReport) map[wire.NodeOp]string { return a.unable }) {
		needs := opNeeds[lack.what]
		findings = append(findings, warning(fmt.Sprintf("%s cannot work on %s: %s", cmp.Or(needs.faults, string(lack.what)), lack.where, lack.why),
			kernelRemedy(needs.kernel)))
	}
	return orGood(findings, "the kernel has what each fault needs")
}

func (e *exam) checkSources(context.Context) (findings []Finding) {
	for _, lack := range lacks(e.agents, func(a agentReport) map[string]string { return a.info.Missing }) {
		if lack.what != rulesSource {
			findings = append(findings, warning(fmt.Sprintf("runs go on without %q on %s: %s", lack.what, lack.where, lack.why),
				kernelRemedy(cmp.Or(sourceNeeds[lack.what], tracepointNeeds))))
		}
	}
	return orGood(findings, "the kernel has what each observation needs")
}

func kernelRemedy(needs string) string {
	if needs == "" {
		return ""
	}
	return "where the engine runs, it needs " + needs
}

// lack is one thing that some nodes cannot do, for one reason.
type lack[K ~string] struct {
	what       K
	where, why string
}

func lacks[K ~string](agents []agentReport, reasons func(agentReport) map[K]string) []lack[K] {
	all := map[K]string{}
	for _, agent := range agents {
		maps.Copy(all, reasons(agent))
	}
	var found []lack[K]
	for _, what := range slices.Sorted(maps.Keys(all)) {
		for _, group := range groupBy(agents, func(a agentReport) (string, string) { return a.node, reasons(a)[what] }) {
			if group.value != "" {
				found = append(found, lack[K]{what, group.where, group.value})
			}
		}
	}
	return found
}
