package history

import (
	"cmp"
	"slices"
	"sort"
	"strconv"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// Hop is a workload's way to one callee. The clients' own hop is not among them: its calls are the run's requests.
type Hop struct {
	Way
	// Service lists the callee's pods. It is empty if the record knows of none that does.
	Service *Service
	// Aside says that the caller used it before the fault, and not for the requests: it pushes metrics, say.
	Aside bool
	// brokeAtRest has the ways in which its calls broke before the fault.
	brokeAtRest []lines.Outcome
}

// Way is what tells one hop from another.
type Way struct {
	// To is nil if the callee is no workload of the system. Address is then what the caller dialled.
	From, To *Workload
	Address  string
	// Direct says that the caller dials the pods themselves, and Within that the calls never leave its pod.
	Direct, Within, DNS bool
}

// BrokeAtRest reports whether a call ended so before the fault, which then proves nothing about others that do.
func (h *Hop) BrokeAtRest(outcome lines.Outcome) bool { return slices.Contains(h.brokeAtRest, outcome) }

// Exchange is what one pod did on one hop.
type Exchange struct {
	*Hop
	Caller *Pod
	// Calls are by their start. Hangups are the callee's, by time, each as a call of no length.
	Calls, Hangups []Call
}

// Call is an attempt to get an answer.
type Call struct {
	*lines.Call
	// Callee is nil if it reached no known pod.
	Callee *Pod
}

// End is when the call was answered or broke. It is Never if neither was seen.
func (c Call) End() float64 {
	if c.Outcome == lines.StillOpen {
		return Never
	}
	return c.T + c.Duration
}

// Broke reports whether the call got no answer. A handshake that was all that the caller wanted needs none.
func (c Call) Broke() bool { return c.Outcome != lines.OK && c.Outcome != lines.Connected }

// Split parts calls at a stamp, into those that began before it and the rest.
func Split(calls []Call, t float64) (before, rest []Call) {
	i := sort.Search(len(calls), func(i int) bool { return calls[i].T >= t })
	return calls[:i], calls[i:]
}

// ExchangesOf returns a pod's calls, by hop. The first use sorts those of the whole run, which a run with no failure is spared.
func (h *History) ExchangesOf(p *Pod) []*Exchange { return h.exchanges()[p] }

// Reached is the address of the pod that took a connection, or the address dialled if no node changed it.
func Reached(link *lines.Link) string { return cmp.Or(link.Backend, link.To) }

// caller returns the workload's pod that opened a connection, or nil.
func (h *History) caller(link *lines.Link, t float64) *Pod {
	p := h.byUID[link.Within]
	if link.Within == "" {
		ip, _ := SplitAddress(link.From)
		p = h.At(ip, t)
	}
	if p == nil || p.Workload == nil {
		return nil
	}
	return p
}

// noteArrival stamps a call on the pod that it reached. What the lab's clients send is no proxy's.
func (h *History) noteArrival(call *lines.Call) {
	to, _ := SplitAddress(Reached(&call.Link))
	p := h.At(to, call.T)
	if p == nil || call.Within != "" || call.Lookup {
		return
	}
	if from := h.caller(&call.Link, call.T); from != nil && from.Workload != p.Workload {
		if p.Arrivals = append(p.Arrivals, call.T+call.Last); !call.Reused {
			p.Connects = append(p.Connects, call.T)
		}
	}
}

// switchboard sorts calls into exchanges.
type switchboard struct {
	*History
	hops     map[hopKey]*Hop
	byCaller map[*Pod][]*Exchange
}

type hopKey struct {
	Way
	service *Service
}

func (h *History) readExchanges() map[*Pod][]*Exchange {
	b := switchboard{h, map[hopKey]*Hop{}, map[*Pod][]*Exchange{}}
	for _, line := range h.Lines {
		switch line := line.(type) {
		case *lines.Call:
			if e, call := b.place(line); e != nil {
				e.Calls = append(e.Calls, call)
				// Calls that share a line may have been made for different requests. The line tells when the last began.
				if line.More > 0 && line.Last > 0 {
					last := *line
					last.T, last.Duration, last.Reused, last.More, last.Last = line.T+line.Last, line.Duration-line.Last, true, 0, 0
					e.Calls = append(e.Calls, Call{&last, call.Callee})
				}
			}
		case *lines.Segment:
			if refused := h.refusalIn(line); refused != nil {
				e, call := b.place(refused)
				e.Calls = append(e.Calls, call)
			}
		case *lines.Hangup:
			if !line.ByCallee {
				continue
			}
			asCall := &lines.Call{Head: line.Head, Link: line.Link, Outcome: lines.Closed, Reused: true}
			if line.Reset {
				asCall.Outcome = lines.Reset
			}
			if e, call := b.place(asCall); e != nil {
				e.Hangups = append(e.Hangups, call)
			}
		}
	}
	for _, exchanges := range b.byCaller {
		for _, e := range exchanges {
			b.settle(e)
		}
		slices.SortFunc(exchanges, func(a, b *Exchange) int { return cmp.Compare(a.name(), b.name()) })
	}
	return b.byCaller
}

// name orders a pod's hops, whatever the order of the record's lines.
func (h *Hop) name() string {
	name := h.Address + h.Service.Settings.Name + strconv.FormatBool(h.Direct)
	if h.To != nil {
		name += h.To.Settings.Workload
	}
	return name
}

// place finds the exchange of a call, or nil if no pod of the system made it.
func (b switchboard) place(line *lines.Call) (*Exchange, Call) {
	caller := b.caller(&line.Link, line.T)
	if caller == nil {
		return nil, Call{}
	}
	ip, _ := SplitAddress(Reached(&line.Link))
	call, key := Call{line, b.At(ip, line.T)}, hopKey{Way{From: caller.Workload, DNS: line.Lookup}, b.byAddress[line.To]}
	switch {
	case line.Within != "":
		call.Callee, key.To, key.Within, key.Address = caller, caller.Workload, true, line.To
	case key.service != nil && len(key.service.Workloads) > 0:
		key.To = key.service.Workloads[0]
	case call.Callee != nil && call.Callee.Workload != nil:
		key.To, key.service, key.Direct = call.Callee.Workload, call.Callee.Workload.Service, line.Backend == ""
	default:
		key.Address = line.To
	}
	hop := b.hops[key]
	if hop == nil {
		hop = &Hop{Way: key.Way, Service: key.service}
		if b.hops[key] = hop; hop.Service == nil {
			hop.Service = &Service{}
		}
	}
	exchanges := b.byCaller[caller]
	i := slices.IndexFunc(exchanges, func(e *Exchange) bool { return e.Hop == hop })
	if i < 0 {
		i, b.byCaller[caller] = len(exchanges), append(exchanges, &Exchange{Hop: hop, Caller: caller})
	}
	return b.byCaller[caller][i], call
}

// settle orders an exchange, and notes on its hop what it did before the fault.
func (b switchboard) settle(e *Exchange) {
	order := func(a, b Call) int {
		return cmp.Or(cmp.Compare(a.T, b.T), cmp.Compare(a.From, b.From), cmp.Compare(a.End(), b.End()))
	}
	slices.SortFunc(e.Hangups, order)
	slices.SortFunc(e.Calls, order)
	// A slow call is written as open, and again when it ends.
	e.Calls = slices.CompactFunc(e.Calls, func(a, b Call) bool { return a.T == b.T && a.From == b.From })
	if b.Acts.Fault == nil {
		return
	}
	atRest, _ := Split(e.Calls, *b.Acts.Fault)
	e.Aside = e.Aside || len(atRest) > 0 && !b.servesRequests(e.Hop)
	for _, call := range atRest {
		if call.Broke() && call.End() < *b.Acts.Fault && !e.BrokeAtRest(call.Outcome) {
			e.brokeAtRest = append(e.brokeAtRest, call.Outcome)
		}
	}
}

// servesRequests reports whether a hop leads to a workload of the system, or the control showed requests taking it.
func (h *History) servesRequests(hop *Hop) bool {
	if hop.To != nil && !hop.Within || h.Header.System == nil {
		return true
	}
	ip, port := SplitAddress(hop.Address)
	return slices.ContainsFunc(h.Header.System.Hops, func(known record.Hop) bool {
		return hop.From.is(known.From) && known.Within == hop.Within && known.Port == port && (hop.Within || known.To.Address == ip)
	})
}

func (w *Workload) is(party record.Party) bool {
	return w.Settings.Workload == party.Workload && w.Settings.InNamespace(party.Namespace)
}

// Opaque reports whether the clients went through a proxy that the record does not describe. It then shows only what arrived from it.
func (h *History) Opaque() bool {
	return h.Via() != "" && h.Entry == h.Subject.Service && (h.Header.System == nil || h.Header.System.Entry != h.Entry.ref())
}

// Proxied reports whether another workload picks a workload's pods by a view of its own, and not by the nodes' rules.
func (h *History) Proxied(w *Workload) bool {
	return w == h.Subject && h.Opaque() ||
		h.Header.System != nil && slices.ContainsFunc(h.Header.System.Hops, func(hop record.Hop) bool { return hop.Direct && w.is(hop.To) && !w.is(hop.From) })
}
