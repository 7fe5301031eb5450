package client

import (
	"context"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

func (r *rig) openCalls() int {
	r.ledger.mu.Lock()
	defer r.ledger.mu.Unlock()
	return len(r.ledger.open)
}

func (r *rig) settle(patience cell.Duration) {
	must(r.t, r.ledger.settle(context.Background(), wire.Cutoff{Before: clock.Now(), Patience: patience}))
}

func TestASilentServerDoesNotSlowTheRateAndOpenRequestsAreCountedOnce(t *testing.T) {
	release := make(chan struct{})
	_, address := serveHTTP(t, func(http.ResponseWriter, *http.Request) { <-release })
	r := newRig(t)
	spec := trafficTo(address, cell.HTTP1, 0)
	spec.Phase = 0.4
	must(t, r.start(spec))
	eventually(t, "requests to pile up", func() bool { return r.openCalls() >= 30 })
	must(t, r.setPaused(true))
	r.settle(10 * cell.Millisecond)

	open := r.requests(30)
	var ticks []int
	for _, request := range open {
		if request.Outcome != lines.StillOpen || request.Client != "client-a" || request.Node != "node-a" {
			t.Fatalf("want an open request of client-a: %+v", request)
		}
		tick := (request.T-request.Late)/5 - spec.Phase
		if math.Abs(tick-math.Round(tick)) > 0.001 {
			t.Fatalf("a request was due off the grid, at tick %f", tick)
		}
		ticks = append(ticks, int(math.Round(tick)))
	}
	// On a busy machine the pause can overtake the last few ticks.
	if slices.Sort(ticks); ticks[19]-ticks[0] != 19 {
		t.Errorf("ticks were skipped or repeated: %v", ticks)
	}

	close(release)
	r.traffic.slots[0].calls.Wait()
	r.settle(long)
	if all := r.requests(0); len(all) != len(open) {
		t.Errorf("%d requests have %d lines", len(open), len(all))
	}
}

func TestANewRateKeepsTheConnections(t *testing.T) {
	_, address := serveHTTP(t, sayOK)
	r := newRig(t)
	must(t, r.start(trafficTo(address, cell.H2C, 1)))
	port := r.requests(1)[0].LocalPort
	must(t, r.pace(50))
	// The first may be a tick of the old rate that was on its way.
	for _, request := range r.nextRequests(8)[3:] {
		if tick := (request.T - request.Late) / 20; math.Abs(tick-math.Round(tick)) > 0.001 || request.LocalPort != port {
			t.Fatalf("a request was due at tick %f, on port %d after %d", tick, request.LocalPort, port)
		}
	}
}

func TestSettleWaitsForAnswersAndNoLonger(t *testing.T) {
	_, address := serveHTTP(t, func(http.ResponseWriter, *http.Request) { time.Sleep(50 * time.Millisecond) })
	r := newRig(t)
	must(t, r.start(trafficTo(address, cell.HTTP1, 0)))
	r.requests(1)
	ctx, cancel := context.WithTimeout(t.Context(), long.Std())
	defer cancel()
	cutoff := wire.Cutoff{Before: clock.Now() + 20, Patience: 100 * long}
	must(t, r.ledger.settle(ctx, cutoff))

	upToCutoff := func() int {
		return len(slices.DeleteFunc(r.requests(0), func(q *lines.Request) bool { return q.T > cutoff.Before || q.Outcome != lines.OK }))
	}
	settled := upToCutoff()
	r.settle(long)
	if later := upToCutoff(); later != settled {
		t.Errorf("%d requests came after Settle returned", later-settled)
	}
}

func TestPauseKeepsConnectionsAndSendsNothing(t *testing.T) {
	_, address := serveHTTP(t, sayOK)
	r := newRig(t)
	must(t, r.start(trafficTo(address, cell.HTTP1, 3)))
	r.requests(6)
	must(t, r.setPaused(true))
	time.Sleep(50 * time.Millisecond)
	must(t, r.setPaused(false))
	all := r.requests(len(r.requests(0)) + 6)

	conduct := emitted[*lines.Client](r)
	paused, resumed := conduct[1], conduct[2]
	if paused.What != "pause" || resumed.What != "resume" {
		t.Fatalf("got %q and %q", paused.What, resumed.What)
	}
	for _, request := range all {
		if request.T > paused.T && request.T < resumed.T {
			t.Errorf("sent while paused: %+v", request)
		}
	}
	if sockets := emitted[*lines.Socket](r); len(sockets) != 3 {
		t.Errorf("%d socket lines, want the 3 connects", len(sockets))
	}
}

func TestPlaceRedialsUntilThePodAnswers(t *testing.T) {
	address := serveRaw(t, func(n int, conn net.Conn) {
		answerAll(conn, fmt.Sprintf("HTTP/1.1 200 OK\r\nX-Pod: pod-%d\r\nContent-Length: 0\r\n\r\n", n%5))
	})
	r := newRig(t)
	spec := trafficTo(address, cell.HTTP1, 2)
	spec.BuiltIn = true
	must(t, r.start(spec))
	must(t, r.place(t.Context(), []string{"pod-4", "pod-3"}))
	placed := clock.Now()
	r.settle(long)
	backends := map[string]bool{}
	for _, request := range r.requests(len(r.requests(0)) + 8) {
		if request.T > placed {
			backends[request.Backend] = true
		}
	}
	if len(backends) != 2 || !backends["pod-4"] || !backends["pod-3"] {
		t.Errorf("requests went to %v", backends)
	}
	if err := r.place(t.Context(), []string{"pod-9"}); err == nil || !strings.Contains(err.Error(), "reached pod-9") {
		t.Errorf("placing on a pod that never answers: %v", err)
	}
	if err := r.place(t.Context(), []string{"a", "b", "c"}); err == nil || !strings.Contains(err.Error(), "keeps 2") {
		t.Errorf("placing too many: %v", err)
	}
}

func TestSampleShowsTheAnswerAndRecordsNothing(t *testing.T) {
	_, address := serveHTTP(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusUnauthorized)
		_, _ = io.WriteString(w, "log in"+strings.Repeat("!", 1e5))
	})
	r := newRig(t)
	answer, err := r.sample(t.Context(), trafficTo(address, cell.HTTP1, 2))
	must(t, err)
	if answer.Outcome != "status-401" || !strings.HasPrefix(answer.Body, "log in!") || len(answer.Body) != excerptLimit {
		t.Errorf("got %+v", answer)
	}
	if all := emitted[lines.Line](r); len(all) > 0 {
		t.Errorf("a sample wrote %+v", all[0])
	}
}

func TestPortsRotateAndFailedOnesRest(t *testing.T) {
	r := newRig(t)
	must(t, r.start(trafficTo(closedAddress(t), cell.HTTP1, 0)))
	failed := r.requests(1)[0]
	r.stop()
	r.settle(long)

	seen := map[int]bool{}
	for range portCount - 1000 {
		seen[r.ports.take()] = true
	}
	if len(seen) != portCount-1000 {
		t.Errorf("only %d ports in %d takes", len(seen), portCount-1000)
	}
	for range portCount {
		if r.ports.take() == failed.LocalPort {
			t.Fatalf("port %d came back while conntrack may remember it", failed.LocalPort)
		}
	}
}

func TestAPortInUseIsSkipped(t *testing.T) {
	_, address := serveHTTP(t, sayOK)
	taken := listen(t).Addr().(*net.TCPAddr).Port
	r := newRig(t)
	r.ports.next = taken - firstPort - 1
	expect(t, r.lane(trafficTo(address, cell.HTTP1, 0))(long), lines.OK)
}

func TestThePacerYieldsEveryTickAndNoneEarly(t *testing.T) {
	for _, rate := range []float64{500, 2500, 40_000} {
		p, err := newPacer(rate, 0.5)
		must(t, err)
		var dues []float64
		for due := range p.ticks {
			if now := clock.Now(); now < due {
				t.Fatalf("at %g a second, a tick came %f ms early", rate, due-now)
			}
			if dues = append(dues, due); len(dues) > int(rate/20) {
				break
			}
		}
		p.stop()
		if got := dues[len(dues)-1] - dues[0]; math.Abs(got-50) > 0.002 {
			t.Errorf("at %g a second, 50 ms of ticks span %f ms", rate, got)
		}
	}
}
