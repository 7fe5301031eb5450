package calls

import (
	"math"
	"net/netip"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// The tracker's spans, in milliseconds.
const (
	// foldWithin bounds the lines of a chatty connection: a call that follows an answer so soon shares its line.
	foldWithin = 1
	// goodbyeWithin is how soon a close follows bytes that asked for no answer, such as TLS's last alert.
	goodbyeWithin = 5
	// bareAfter is how long a new connection may be silent and still count as opened for its first call.
	bareAfter = 100
	// askedAgainAfter parts a resolver's retry from the second query of one lookup.
	askedAgainAfter = 400
	slowAfter       = 1000
	// A connection is remembered past its end for its stragglers, and otherwise for as long as a pool may keep it.
	forgetEndedAfter = 5_000
	forgetIdleAfter  = 1_800_000
)

// ends identifies a connection by the view of one side.
type ends struct {
	local, remote netip.AddrPort
	udp           bool
}

// origin tells whether the local end opened a connection that is older than the tracker, and if so where it leads.
type origin func(ends) (outbound bool, backend netip.AddrPort)

// tracker turns the packets that callers send and receive into calls and hangups.
type tracker struct {
	emit   func(lines.Line)
	origin origin
	within string

	known map[ends]*connection
	// unrouted holds, by their marks, the connects and lookups that have yet to be seen on their way out.
	unrouted map[uint32]*connection
	// unwritten holds the connections for which a line may fall due with no further packet.
	unwritten map[*connection]struct{}
	forgot    float64
}

func newTracker(origin origin, within string, emit func(lines.Line)) *tracker {
	return &tracker{
		emit: emit, origin: origin, within: within,
		known: map[ends]*connection{}, unrouted: map[uint32]*connection{}, unwritten: map[*connection]struct{}{},
	}
}

type connection struct {
	seen float64 // its latest packet
	// inbound says that the local end is the callee. The caller's own node tells of it, so it is only recognised.
	inbound         bool
	out, in         direction
	reset           bool
	link            lines.Link
	remote          netip.AddrPort
	mark            uint32
	opened, active  float64
	established     float64 // zero before the handshake has ended
	queries         int     // that await an answer
	call            *lines.Call
	spoke, toldSlow bool // of call
	// answered waits for calls to be folded into it.
	answered *lines.Call
}

// direction is one side's stream of bytes.
type direction struct {
	next            uint32
	begun, finished bool
}

// advance reports whether a segment brings new bytes, which a retransmission and a keepalive do not.
func (d *direction) advance(p *packet) bool {
	end := p.seq + p.size
	if p.size == 0 || d.begun && int32(end-d.next) <= 0 {
		return false
	}
	d.next, d.begun = end, true
	return true
}

func (c *connection) hungUp() bool { return c.reset || c.out.finished || c.in.finished }

// linkAt describes the connection as it is before the packet of that stamp.
func (c *connection) linkAt(at float64) lines.Link {
	link := c.link
	link.Age, link.Idle = span(c.opened, at), span(c.active, at)
	return link
}

// span is in whole microseconds, to keep lines short.
func span(from, to float64) float64 { return max(0, math.Round((to-from)*1000)/1000) }

// add makes a connection, in place of any earlier one between the same ends.
func (t *tracker) add(key ends, at float64, inbound bool) *connection {
	if former := t.known[key]; former != nil {
		t.end(former, at, lines.Abandoned)
	}
	c := &connection{inbound: inbound, remote: key.remote, seen: at, opened: at, active: at}
	if !inbound {
		c.link = lines.Link{From: key.local.String(), To: key.remote.String(), Within: t.within}
	}
	t.known[key] = c
	return c
}

// find returns the connection of a segment that opens none. One that is older than the tracker counts from its first news.
func (t *tracker) find(key ends, p *packet) *connection {
	c := t.known[key]
	if c == nil && (p.size > 0 || p.flags&(fin|rst) != 0) {
		outbound, backend := t.origin(key)
		c = t.add(key, p.at, !outbound)
		c.link.Found, c.established = true, p.at
		c.leadsTo(backend)
	}
	if c != nil {
		c.seen = p.at
	}
	return c
}

func (c *connection) leadsTo(backend netip.AddrPort) {
	if backend.IsValid() && backend != c.remote {
		c.link.Backend = backend.String()
	}
}

// sent takes a packet that a pod sent, before any NAT.
func (t *tracker) sent(p *packet) {
	key := ends{p.from, p.to, p.udp}
	switch {
	case p.bounced != "":
	case p.udp:
		if p.to.Port() == dnsPort {
			t.ask(key, p)
		}
	case p.opens():
		c := t.known[key]
		if c == nil || c.inbound || c.mark != p.seq { // or else it is sent again
			c = t.add(key, p.at, false)
			c.mark, c.out = p.seq, direction{next: p.seq + 1, begun: true}
			t.begin(c, p.at)
		}
		if c.seen = p.at; c.call != nil {
			t.unrouted[c.mark] = c
		}
	default:
		if c := t.find(key, p); c != nil {
			if !c.inbound && c.out.advance(p) {
				t.speak(c, p.at)
			}
			t.close(c, p, &c.out)
		}
	}
}

// passed takes a packet that leaves by any link, after NAT.
func (t *tracker) passed(p *packet) {
	if p.bounced != "" || !p.opens() && (!p.udp || p.to.Port() != dnsPort) {
		return
	}
	if c := t.unrouted[p.mark()]; c != nil {
		delete(t.unrouted, c.mark)
		c.leadsTo(p.to)
		c.call.Backend = c.link.Backend
	}
}

// received takes a packet as a pod got it, after any NAT.
func (t *tracker) received(p *packet) {
	key := ends{p.to, p.from, p.udp}
	switch {
	case p.bounced != "":
		// TCP takes an ICMP error for final only while it connects.
		if c := t.known[key]; c != nil && c.established == 0 {
			c.reset = true
			t.end(c, p.at, p.bounced)
		}
	case p.udp:
		if c := t.known[key]; c != nil && c.call != nil {
			if c.queries--; c.queries == 0 {
				t.end(c, p.at, lines.OK)
			}
		}
	case p.opens():
		t.add(key, p.at, true)
	default:
		if c := t.find(key, p); c != nil {
			if !c.inbound {
				t.hear(c, p)
			}
			t.close(c, p, &c.in)
		}
	}
}

func (t *tracker) ask(key ends, p *packet) {
	c := t.known[key]
	if c == nil || c.call == nil || p.at-c.seen > askedAgainAfter {
		c = t.add(key, p.at, false)
		c.mark, c.reset = p.mark(), true // nothing is kept for long
		t.begin(c, p.at)
		c.call.Lookup, t.unrouted[c.mark] = true, c
	}
	c.seen = p.at
	c.queries++
}

func (t *tracker) begin(c *connection, at float64) {
	c.call = &lines.Call{Head: lines.Head{T: at}, Link: c.linkAt(at), Reused: c.established > 0}
	c.spoke, c.toldSlow = false, false
	t.unwritten[c] = struct{}{}
}

// bare reports whether the call is a handshake that succeeded, and nothing more.
func (c *connection) bare() bool { return c.call != nil && c.established > 0 && !c.spoke }

// speak takes new bytes from the caller.
func (t *tracker) speak(c *connection, at float64) {
	if c.bare() && at-c.established > bareAfter {
		t.end(c, c.established, lines.Connected)
	}
	if c.call == nil {
		t.begin(c, at)
	}
	if last := span(c.call.T, at); last >= 1 {
		c.call.Last = last
	}
	c.spoke, c.call.Taken, c.active = true, false, at
	if c.in.finished {
		t.end(c, at, lines.Closed)
	}
}

// hear takes a segment from the callee.
func (t *tracker) hear(c *connection, p *packet) {
	if p.flags&syn != 0 && c.established == 0 {
		c.established, c.in = p.at, direction{next: p.seq + 1, begun: true}
		t.unwritten[c] = struct{}{}
	}
	if c.call != nil && p.flags&(ack|rst) == ack && int32(p.ack-c.out.next) >= 0 {
		c.call.Taken = c.established > 0
	}
	if c.established > 0 && c.in.advance(p) {
		t.end(c, p.at, lines.OK)
		c.active = p.at
	}
}

// close acts on a segment's FIN or reset, if it has one.
func (t *tracker) close(c *connection, p *packet, side *direction) {
	reset, byCallee := p.flags&rst != 0, side == &c.in
	// Before the handshake, a caller resets what is left of an earlier connection, and goes on.
	if p.flags&(fin|rst) == 0 || !c.inbound && c.established == 0 && (!byCallee || !reset) {
		return
	}
	switch {
	case c.call == nil:
	case c.established == 0:
		t.end(c, p.at, lines.Refused)
	case byCallee && reset:
		t.end(c, p.at, lines.Reset)
	case byCallee:
		t.end(c, p.at, lines.Closed)
	case c.bare():
		t.end(c, c.established, lines.Connected)
	case c.call.Reused && p.at-c.call.T < goodbyeWithin:
		c.call = nil
	default:
		t.end(c, p.at, lines.Abandoned)
	}
	if !c.inbound && c.established > 0 && !c.hungUp() {
		t.release(c)
		t.emit(&lines.Hangup{Head: lines.Head{T: p.at}, Link: c.linkAt(p.at), ByCallee: byCallee, Reset: reset})
	}
	c.reset, side.finished = c.reset || reset, true
}

// end settles the connection's call, if it has one.
func (t *tracker) end(c *connection, at float64, outcome lines.Outcome) {
	call, before := c.call, c.answered
	if call == nil {
		return
	}
	if c.call = nil; t.unrouted[c.mark] == c {
		delete(t.unrouted, c.mark)
	}
	call.Duration, call.Outcome = span(call.T, at), outcome
	switch {
	case outcome != lines.OK:
		t.release(c)
		t.emit(call)
	case before != nil && !c.toldSlow && call.T-(before.T+before.Duration) < foldWithin:
		before.Duration, before.Last = span(before.T, at), span(before.T, call.T+call.Last)
		before.More++
	default:
		t.release(c)
		call.Taken, c.answered, t.unwritten[c] = false, call, struct{}{}
	}
}

func (t *tracker) release(c *connection) {
	if c.answered != nil {
		t.emit(c.answered)
		c.answered = nil
	}
}

// sweep writes the lines that are due, given that every packet up to now has been taken.
func (t *tracker) sweep(now float64) {
	for c := range t.unwritten {
		t.release(c)
		switch {
		case c.bare() && now-c.established > bareAfter:
			t.end(c, c.established, lines.Connected)
		case c.call != nil && !c.toldSlow && now-c.call.T >= slowAfter:
			c.toldSlow = true
			t.tellOpen(c, now)
		}
		if c.call == nil || c.toldSlow && !c.bare() {
			delete(t.unwritten, c)
		}
	}
	if now-t.forgot < forgetEndedAfter {
		return
	}
	t.forgot = now
	for key, c := range t.known {
		ended := c.call == nil && (c.reset || c.out.finished && c.in.finished)
		if silent := now - c.seen; ended && silent > forgetEndedAfter || silent > forgetIdleAfter {
			if delete(t.known, key); t.unrouted[c.mark] == c {
				delete(t.unrouted, c.mark)
			}
		}
	}
}

func (t *tracker) tellOpen(c *connection, now float64) {
	open := *c.call
	open.Duration, open.Outcome = span(open.T, now), lines.StillOpen
	t.emit(&open)
}

// flush is sweep for the end of a run. It also tells of the calls that were begun by a stamp and are not yet slow.
func (t *tracker) flush(begunBy, now float64) {
	t.sweep(now)
	for c := range t.unwritten {
		if !c.bare() && c.call.T <= begunBy {
			t.tellOpen(c, now)
		}
	}
}
