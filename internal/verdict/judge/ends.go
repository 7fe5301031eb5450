package judge

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// The kernel's numbers for TCP states.
const (
	tcpEstablished = 1
	tcpFinWait1    = 4
	tcpCloseWait   = 8
)

func endsKind() kind {
	return kind{
		check: checkEnds,
		claim: func(p *cell.Prediction) string {
			switch {
			case p.Band == nil:
				return "every kept connection to survive"
			case p.Tunnel:
				return "each client's tunnel to end " + span(*p.Band) + " after " + instants[p.From]
			}
			return "each kept connection to end " + span(*p.Band) + " after " + instants[p.From]
		},
		measure: func(p *cell.Prediction) Measure {
			if p.Band == nil {
				return Measure{"connections that ended", Sockets}
			}
			return Measure{"time until the connections ended", Time}
		},
		lacks: func(p *cell.Prediction) string {
			if instants[p.From] == "" {
				return `a known instant in "from"`
			}
			return ""
		},
	}
}

// lastGoodCalls returns each client's last successful call that began before a stamp.
func (s *Search) lastGoodCalls(before float64) map[string]*lines.Request {
	found := map[string]*lines.Request{}
	for i := range s.run.Requests {
		r := &s.run.Requests[i]
		if r.T < before && r.Outcome == lines.OK && s.run.Within(r.T) && (found[r.Client] == nil || r.T >= found[r.Client].T) {
			found[r.Client] = r
		}
	}
	return found
}

// firstCalls returns each client's first call from a stamp on.
func (s *Search) firstCalls(from float64) map[string]*lines.Request {
	found := map[string]*lines.Request{}
	for i := range s.run.Requests {
		r := &s.run.Requests[i]
		if r.T >= from && s.run.Within(r.T) && (found[r.Client] == nil || r.T < found[r.Client].T) {
			found[r.Client] = r
		}
	}
	return found
}

func checkEnds(t *trial, p *cell.Prediction) error {
	from := t.Ref(p.From)
	if from == nil {
		return missing(p.From)
	}
	before := t.lastGoodCalls(*from)
	switch {
	case len(before) == 0:
		return fmt.Errorf("no client had a successful request before %s", instants[p.From])
	case p.Tunnel && p.Band == nil:
		return errors.New("a prediction about tunnels needs a band")
	case p.Tunnel && t.run.Acts.Heal == nil:
		return missing(cell.FromHeal)
	}
	t.facts.Closes = map[string]*Seconds{}
	if p.Tunnel {
		checkTunnels(t, p, *from, sortedKeys(before))
	} else {
		checkSockets(t, p, *from, before)
	}
	closes := slices.Collect(maps.Values(t.facts.Closes))
	if p.Band != nil {
		t.value = medianOf(closes)
	} else {
		t.count(len(slices.DeleteFunc(closes, func(s *Seconds) bool { return s == nil })))
	}
	return nil
}

func checkSockets(t *trial, p *cell.Prediction, from float64, before map[string]*lines.Request) {
	sockets := byTime(all[*lines.Socket](t.Search))
	resumed := t.firstCalls(*cmp.Or(t.run.Acts.Heal, &from))
	for _, client := range sortedKeys(before) {
		port := before[client].LocalPort
		closed := first(sockets, from, func(l *lines.Socket) bool { return l.Client == client && l.What == "close" && l.T <= t.run.End })
		var elapsed *Seconds
		if closed != nil {
			elapsed = t.since(&from, &closed.T)
		}
		t.facts.Closes[client] = elapsed

		switch next := resumed[client]; {
		case p.Band != nil && closed == nil:
			t.problem("the connection of %s never ended", client)
		case p.Band != nil && port != 0 && closed.LocalPort != 0 && closed.LocalPort != port:
			t.problem("the connection that %s closed was not the one that it had been using", client)
		case p.Band != nil && !t.inBand(*elapsed, *p.Band):
			t.problem("the connection of %s ended %s after %s, outside %s", client, elapsed, instants[p.From], span(*p.Band))
		case p.Band != nil:
		case closed != nil:
			t.problem("the connection of %s ended %s after %s", client, elapsed, instants[p.From])
		case next == nil || next.Outcome != lines.OK:
			t.problem("the next request of %s did not succeed, so its connection is not shown to have survived", client)
		case next.LocalPort != port:
			t.problem("the next request of %s went over a new connection", client)
		}
	}
}

func checkTunnels(t *trial, p *cell.Prediction, from float64, clients []string) {
	sockets, states := byTime(all[*lines.Socket](t.Search)), byTime(all[*lines.TunnelState](t.Search))
	served, resumed := t.lastGoodCalls(*t.run.Acts.Heal), t.firstCalls(*t.run.Acts.Heal)
	for _, client := range clients {
		t.facts.Closes[client] = nil
		replica := -1
		for i := range t.run.Replicas {
			if replica < 0 && served[client] != nil && t.run.Replicas[i].Pod == served[client].Backend {
				replica = i
			}
		}
		if replica < 0 {
			t.problem("the replica that served %s is not known", client)
			continue
		}
		opened := first(sockets, math.Inf(-1), func(l *lines.Socket) bool { return l.Client == client && l.LocalAddress != "" })
		if opened == nil {
			t.problem("the address of %s is not known", client)
			continue
		}
		change := first(states, from, func(l *lines.TunnelState) bool {
			return l.T <= t.run.End && l.Old == tcpEstablished && strings.HasPrefix(l.Source, opened.LocalAddress+":") &&
				l.Destination == fmt.Sprint(t.run.Replicas[replica].IP, ":", history.TunnelPort)
		})
		if change == nil {
			t.problem("the tunnel of %s never ended", client)
			continue
		}
		t.facts.Closes[client] = t.since(&from, &change.T)
		checkTunnelEnd(t, p, client, change.New)
		if next := resumed[client]; next == nil || next.Outcome != lines.OK {
			t.problem("the first request of %s after the heal did not succeed", client)
		}
	}
}

func checkTunnelEnd(t *trial, p *cell.Prediction, client string, state int) {
	side, band := "near", *p.Band
	if state == tcpCloseWait && p.Answer != nil {
		side, band = "far", *p.Answer
	} else if state != tcpFinWait1 {
		t.problem("the tunnel of %s was not closed by its near end: it went to TCP state %d", client, state)
		return
	}
	if elapsed := t.facts.Closes[client]; !t.inBand(*elapsed, band) {
		t.problem("the %s end closed the tunnel of %s %s after %s, outside %s", side, client, elapsed, instants[p.From], span(band))
	}
}
