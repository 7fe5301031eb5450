package calls

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// wiretap plays both ends of one connection to a tracker.
type wiretap struct {
	*tracker
	caller, callee netip.AddrPort
	out, in        uint32
	got            []lines.Line
}

func newWiretap() *wiretap {
	w := &wiretap{caller: netip.MustParseAddrPort("10.0.0.1:40000"), callee: netip.MustParseAddrPort("10.0.0.2:80"), out: 1<<32 - 20}
	w.tracker = newTracker(func(ends) (bool, netip.AddrPort) { return true, netip.AddrPort{} }, "", func(line lines.Line) { w.got = append(w.got, line) })
	return w
}

func (w *wiretap) send(at float64, flags uint8, size uint32) {
	w.sent(&packet{at: at, from: w.caller, to: w.callee, flags: flags, seq: w.out, ack: w.in, size: size})
	w.out += size + uint32(flags&syn)/syn
}

func (w *wiretap) reply(at float64, flags uint8, size uint32) {
	w.received(&packet{at: at, from: w.callee, to: w.caller, flags: flags | ack, seq: w.in, ack: w.out, size: size})
	w.in += size + uint32(flags&syn)/syn
}

func (w *wiretap) connect(at float64) {
	w.send(at, syn, 0)
	w.reply(at+0.25, syn, 0)
}

func (w *wiretap) exchange(at, took float64) {
	w.send(at, ack, 10)
	w.reply(at+took, 0, 10)
}

func (w *wiretap) calls() string {
	var told []string
	for _, line := range w.got {
		if call, is := line.(*lines.Call); is {
			told = append(told, fmt.Sprintf("%g+%g %s%s", call.T, call.Duration, call.Outcome, strings.Repeat("+", call.More)))
		}
	}
	return strings.Join(told, ", ")
}

func TestWhatCountsAsOneCall(t *testing.T) {
	for want, play := range map[string]func(*wiretap){
		"10+3 ok++, 20+1 ok": func(w *wiretap) { // a chatty protocol
			w.exchange(10.5, 0.5)
			w.exchange(11.5, 0.5)
			w.exchange(12.5, 0.5)
			w.exchange(20, 1)
		},
		"10+0.25 connected, 500+1 ok": func(w *wiretap) { w.exchange(500, 1) }, // a pool fills ahead of time
		"10+2 ok":                     func(w *wiretap) { w.reply(12, 0, 10) }, // the callee speaks first
		"10+1 ok": func(w *wiretap) { // a goodbye
			w.exchange(10.5, 0.5)
			w.send(50, ack, 10)
			w.send(50.1, ack|fin, 0)
		},
		"10+1 ok, 20+1080 open, 20+3000 ok": func(w *wiretap) { // a slow answer, and a retransmission after it
			w.exchange(10.5, 0.5)
			w.send(20, ack, 10)
			w.sweep(1100)
			w.sweep(2200)
			w.reply(3020, 0, 10)
			w.out -= 10
			w.send(3021, ack, 10)
		},
	} {
		w := newWiretap()
		w.connect(10)
		play(w)
		if w.sweep(10_000); w.calls() != want {
			t.Errorf("got %s, want %s", w.calls(), want)
		}
	}
}

func TestAnyPacketsGiveSaneLinesAndAreForgotten(t *testing.T) {
	for seed := range uint64(2000) {
		random, w, at := rand.New(rand.NewPCG(seed, 0)), newWiretap(), 1.0
		for range 30 {
			at += random.ExpFloat64() * []float64{0.2, 300}[random.IntN(2)]
			flags := []uint8{ack, ack, ack, syn, syn | ack, ack | fin, rst}[random.IntN(7)]
			[]func(float64, uint8, uint32){w.send, w.reply}[random.IntN(2)](at, flags, uint32(random.IntN(2)))
			switch random.IntN(8) {
			case 0:
				w.flush(at, at)
			case 1:
				w.passed(&packet{from: w.caller, to: w.callee, flags: syn, seq: w.out - 1})
			}
		}
		w.sweep(at + 2*forgetIdleAfter)
		if len(w.known)+len(w.unrouted)+len(w.unwritten) > 0 {
			t.Fatalf("seed %d: it still holds %v, %v and %v", seed, w.known, w.unrouted, w.unwritten)
		}
		settled := map[float64]bool{}
		for _, line := range w.got {
			if call, is := line.(*lines.Call); is {
				if settled[call.T] || call.Outcome == "" || call.Outcome == lines.Refused && call.Reused {
					t.Fatalf("seed %d: got %+v in %s", seed, call, w.calls())
				}
				settled[call.T] = call.Outcome != lines.StillOpen
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	segment := []byte{0x45, 0, 0, 40, 0, 0, 0, 0, 64, 6, 0, 0, 10, 0, 0, 9, 10, 0, 0, 1, 0, 1, 0, 80, 0, 0, 0, 1, 0, 0, 0, 0, 0x50, syn, 0, 0, 0, 0, 0, 0}
	f.Add(segment, 40)
	f.Add(append([]byte{0x45, 0, 0, 56, 0, 0, 0, 0, 64, 1, 0, 0, 10, 0, 0, 1, 10, 0, 0, 9, 3, 3, 0, 0, 0, 0, 0, 0}, segment[:28]...), 56)
	f.Fuzz(func(t *testing.T, headers []byte, length int) {
		if p := new(packet); p.parse(headers, length) && (!p.from.IsValid() || !p.to.IsValid()) {
			t.Errorf("got %+v", p)
		}
	})
}
