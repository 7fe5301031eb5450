package topology

import (
	"cmp"
	"net/netip"
	"slices"
	"sort"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// commonShare is the share of the requests from which a hop's calls are too many to be a timer's.
const commonShare = 0.1

// Traffic is what the clients sent with no fault, and the calls that the cluster's pods made meanwhile.
type Traffic struct {
	Requests []*lines.Request
	Calls    []*lines.Call
}

// span is the time for which a workload had a call to answer, in milliseconds.
type span struct{ from, to float64 }

// edge is a hop while it is traced.
type edge struct {
	record.Hop
	through Frontend
	// callee is one of its pods, or nil.
	callee *corev1.Pod
	spans  []span
}

// trace returns the hops that requests take, nearest first. A caller counts only once requests are
// known to reach it, which leaves out scrapers and whatever else calls the system from aside.
func (a *atlas) trace(entry Frontend, traffic Traffic) []*edge {
	byCaller := a.edges(traffic.Calls)
	found := a.firstHops(entry, traffic.Requests)
	busy := map[record.Party][]span{}
	for i := 0; i < len(found); i++ {
		if found[i].callee == nil || found[i].Within || found[i].DNS {
			continue
		}
		caller := found[i].To
		busy[caller] = merged(append(busy[caller], found[i].spans...))
		byCaller[caller] = slices.DeleteFunc(byCaller[caller], func(e *edge) bool {
			serves := e.servesRequests(len(traffic.Requests), busy[caller])
			if serves {
				found = append(found, e)
			}
			return serves
		})
	}
	return found
}

// firstHops are the clients' own: to the entry's workloads and, if a rule picks the pods, to those of its other Services.
func (a *atlas) firstHops(entry Frontend, requests []*lines.Request) (found []*edge) {
	var spans []span
	reused := 0
	for _, request := range requests {
		if spans = append(spans, span{request.T, request.T + request.Duration}); request.Reused {
			reused++
		}
	}
	known := map[record.Party]bool{}
	add := func(pod *corev1.Pod, port int, through Frontend) {
		hop := record.Hop{To: partyOf(pod), Port: port, Service: through.name(), Calls: len(requests), Reused: reused}
		found, known[hop.To] = append(found, &edge{Hop: hop, through: through, callee: pod, spans: spans}), true
	}
	for _, pod := range a.pods {
		if entry.selects(pod) && !known[partyOf(pod)] {
			add(pod, entry.portOn(pod), entry)
		}
	}
	for _, request := range requests {
		picked, _ := netip.ParseAddrPort(request.To)
		if pod := a.callee(picked, Frontend{}); pod != nil && !known[partyOf(pod)] {
			add(pod, int(picked.Port()), a.listing(pod, int(picked.Port())))
		}
	}
	return found
}

// servesRequests tells a hop that requests take from a health check or a push of metrics: its
// calls are many, or most of them begin while the caller has a call to answer.
func (e *edge) servesRequests(requests int, busy []span) bool {
	within := 0
	for _, call := range e.spans {
		if i := sort.Search(len(busy), func(i int) bool { return busy[i].to >= call.from }); i < len(busy) && busy[i].from <= call.from {
			within++
		}
	}
	return float64(e.Calls) >= commonShare*float64(requests) || 2*within > e.Calls
}

// merged returns the spans in order, with those that overlap joined.
func merged(spans []span) (joined []span) {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	for _, next := range spans {
		if last := len(joined) - 1; last >= 0 && next.from <= joined[last].to {
			joined[last].to = max(joined[last].to, next.to)
		} else {
			joined = append(joined, next)
		}
	}
	return joined
}

// edges groups the calls by hop, and the hops by caller in the order of their first calls.
func (a *atlas) edges(calls []*lines.Call) map[record.Party][]*edge {
	byCaller, byHop := map[record.Party][]*edge{}, map[record.Hop]*edge{}
	for _, call := range slices.SortedStableFunc(slices.Values(calls), func(a, b *lines.Call) int { return cmp.Compare(a.T, b.T) }) {
		for _, caller := range a.callers(call) {
			fresh := a.edgeOf(caller, call)
			e := byHop[fresh.Hop]
			if e == nil {
				e, byHop[fresh.Hop] = fresh, fresh
				byCaller[e.From] = append(byCaller[e.From], e)
			}
			if e.Calls++; call.Reused {
				e.Reused++
			}
			e.spans = append(e.spans, span{call.T, call.T + call.Duration})
		}
	}
	return byCaller
}

// callers returns the pod that made a call or, on a node's network, all that may have.
func (a *atlas) callers(call *lines.Call) []*corev1.Pod {
	if pod := a.byUID[call.Within]; pod != nil && call.Within != "" {
		return []*corev1.Pod{pod}
	}
	from, _ := netip.ParseAddrPort(call.From)
	return a.byIP[from.Addr()]
}

func (a *atlas) edgeOf(caller *corev1.Pod, call *lines.Call) *edge {
	dialled, _ := netip.ParseAddrPort(call.To)
	reached, _ := netip.ParseAddrPort(cmp.Or(call.Backend, call.To))
	e := &edge{Hop: record.Hop{From: partyOf(caller), Port: int(reached.Port()), DNS: call.Lookup, Within: call.Within != ""}}
	if e.Within {
		e.callee, e.To = caller, e.From
		e.To.Container = containerOn(caller, e.Port)
		return e
	}
	e.through = a.byAddress[dialled]
	e.callee = a.callee(reached, e.through)
	if i := slices.IndexFunc(a.pods, e.through.selects); e.callee == nil && i >= 0 { // no rule chose one, or it has gone
		e.callee, e.Port = a.pods[i], e.through.portOn(a.pods[i])
	}
	if e.callee == nil {
		e.To.Address = reached.Addr().String()
	} else if e.To = partyOf(e.callee); e.through.Service == nil {
		e.through, e.Direct = a.listing(e.callee, e.Port), true
	}
	e.Service = e.through.name()
	return e
}
