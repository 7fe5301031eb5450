//go:build e2e

package e2e

import (
	"slices"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// onlyRun runs a fault once, and returns that run.
func onlyRun(t *testing.T, args ...string) (measurement, *record.Run) {
	t.Helper()
	m := fault(t, append(args, "--runs", "1")...)
	if m.wantStatus(t, 0); len(m.Runs) != 1 {
		t.Fatalf("got %d counted runs", len(m.Runs))
	}
	return m, m.Runs[0]
}

// clientPort names one connection.
type clientPort struct {
	client string
	port   int
}

// stalledRun is one run of app-stall, by connection.
type stalledRun struct {
	*record.Run
	start, end float64
	// onTarget has the requests of each connection that led to the target when it stalled.
	onTarget map[clientPort][]lines.Request
	failures []*lines.Request
}

func stallOnePod(t *testing.T, args ...string) stalledRun {
	t.Helper()
	m, run := onlyRun(t, append([]string{"app-stall"}, args...)...)
	stall := record.Of[*lines.Stall](run)
	if len(stall) != 2 {
		t.Fatalf("got %d stall lines, want its start and its end", len(stall))
	}
	s := stalledRun{
		Run: run, start: stall[0].T, end: stall[1].T,
		onTarget: map[clientPort][]lines.Request{}, failures: judge.NewSearch(history.New(m.Header, run)).Failures(),
	}
	byConnection := map[clientPort][]lines.Request{}
	for _, r := range run.Requests {
		key := clientPort{r.Client, r.LocalPort}
		byConnection[key] = append(byConnection[key], r)
	}
	for key, requests := range byConnection {
		before := func(r lines.Request) bool { return r.T < s.start && r.Backend == run.Target.Pod }
		during := func(r lines.Request) bool { return r.T+r.Duration > s.start }
		if slices.ContainsFunc(requests, before) && slices.ContainsFunc(requests, during) {
			s.onTarget[key] = requests
		}
	}
	for _, r := range s.failures {
		if r.Outcome != lines.Timeout {
			t.Errorf("a stall gave %s (%s)", r.Outcome, r.Error)
		}
	}
	return s
}

func (s stalledRun) lastFailure() (last float64) {
	for _, r := range s.failures {
		last = max(last, r.T)
	}
	return last
}

// The stall of the HTTP/2 tests outlasts the pod's removal by enough to tell an early recovery from its end.
const (
	longStall     = "12s"
	clientTimeout = 2000 // milliseconds
)

func TestKeptHTTP1LosesARequestOrTwoForEachConnection(t *testing.T) {
	s := stallOnePod(t, "--connections", "8", "--on-target", "6")
	if len(s.onTarget) != 6 {
		t.Fatalf("%d connections were on the target, want 6", len(s.onTarget))
	}
	for key, requests := range s.onTarget {
		if lost := slices.DeleteFunc(requests, func(r lines.Request) bool { return r.Outcome == lines.OK }); len(lost) != 1 {
			t.Errorf("connection %v lost %d requests, want one", key, len(lost))
		}
	}
	// Each redial meets the stalled pod again with odds of one in two. That makes 12
	// losses on average, and over 36 less than once in 10,000 runs.
	if len(s.failures) > 36 {
		t.Errorf("%d requests failed", len(s.failures))
	}
}

func TestH2CLosesEveryRequestUntilTheStallEnds(t *testing.T) {
	s := stallOnePod(t, "--protocol", "h2c", "--on-target", "1", "--duration", longStall)
	if len(s.onTarget) != 1 {
		t.Fatalf("%d sessions were on the target, want 1", len(s.onTarget))
	}
	for key, requests := range s.onTarget {
		doomed := 0
		for _, r := range requests {
			if r.T > s.start && r.T+clientTimeout+judge.Noise < s.end {
				if doomed++; r.Outcome == lines.OK {
					t.Errorf("answered during the stall: %+v", r)
				}
			}
		}
		if doomed < 480 { // 10 s at 50 a second
			t.Errorf("only %d requests stayed on the stalled session", doomed)
		}
		if last := requests[len(requests)-1]; last.Outcome != lines.OK {
			t.Errorf("the session did not recover: %+v", last)
		}
		for _, r := range s.failures {
			if (clientPort{r.Client, r.LocalPort}) != key {
				t.Errorf("failed on another session: %+v", r)
			}
		}
	}
}

func TestTheSessionCheckRecoversEarly(t *testing.T) {
	s := stallOnePod(t, "--protocol", "h2c", "--on-target", "1", "--duration", longStall, "--session-check")
	checks := slices.DeleteFunc(record.Of[*lines.Client](s.Run), func(c *lines.Client) bool { return c.What != "session-check" })
	if len(checks) == 0 || s.onTarget[clientPort{checks[0].Client, checks[0].LocalPort}] == nil {
		t.Fatalf("the check did not close the stalled session: %+v", checks)
	}
	if after := checks[0].T - s.start; after < 1000-judge.Noise || after > 1500 {
		t.Errorf("the session was closed %.0f ms into the stall, want an idle time and a PING's timeout", after)
	}
	// Every failure belongs to a session that the check closed, about a second's worth each.
	if len(s.failures) < 45 || len(s.failures) > 75*len(checks) {
		t.Errorf("%d requests failed over %d sessions", len(s.failures), len(checks))
	}
	if last := s.lastFailure(); last+clientTimeout+500 > s.end {
		t.Errorf("requests still failed %.0f ms before the stall's end, as they do with no check", s.end-last)
	}
}

func TestGRPCIsProbedNativelyAndStopsGracefully(t *testing.T) {
	m, run := onlyRun(t, "pod-deletion", "--protocol", "grpc", "--on-target", "3")
	// The probe port speaks only gRPC, so any answer there was to a native probe.
	if !slices.ContainsFunc(record.Of[*lines.Probe](run), func(p *lines.Probe) bool { return p.Probe == "readiness" && p.Status == 200 }) {
		t.Error("no readiness probe was answered")
	}
	stops := record.Of[*lines.Stopping](run)
	if len(stops) != 1 || stops[0].Pod != run.Target.Pod {
		t.Fatalf("got the graceful stops %+v", stops)
	}
	left, arrived := map[string]bool{}, map[string]bool{}
	for _, r := range run.Requests {
		if r.Backend == run.Target.Pod && r.T > *run.Acts.Fault {
			left[r.Client] = true
		} else if r.Outcome == lines.OK && r.T > stops[0].T {
			arrived[r.Client] = true
		}
	}
	if m.Failures != 0 || len(left) != 3 || len(arrived) != 3 {
		t.Errorf("%d calls failed; %d channels were on the dying pod and %d went on elsewhere", m.Failures, len(left), len(arrived))
	}
}

func TestEveryRequestReadsRedis(t *testing.T) {
	m, run := onlyRun(t, "latency", "--duration", "3s")
	const delay = 300 // milliseconds
	var before, during []float64
	for _, r := range run.Requests {
		if r.T+r.Duration < *run.Acts.Fault {
			before = append(before, r.Duration)
		} else if r.T > *run.Acts.Fault+judge.Noise && r.T+delay < *run.Acts.Heal { // the heal releases delayed packets
			during = append(during, r.Duration)
		}
	}
	if m.Failures != 0 || len(before) == 0 || len(during) < 300 {
		t.Fatalf("%d failures, %d requests before the delay and %d during it", m.Failures, len(before), len(during))
	}
	if slices.Min(before) >= delay || slices.Min(during) < delay {
		t.Errorf("the fastest request took %.0f ms before Redis was delayed and %.0f ms while it was", slices.Min(before), slices.Min(during))
	}
}

// TestNoLineIsLostAt200ASecond also prints the clients' lateness, which is a figure and is not judged.
func TestNoLineIsLostAt200ASecond(t *testing.T) {
	slow(t)
	_, run := onlyRun(t, "app-stall", "--rate", "200")
	const period = 5 // milliseconds
	dues := map[string][]float64{}
	var late []float64
	for _, r := range run.Requests {
		if r.T >= run.Start && r.T+clientTimeout < run.End {
			dues[r.Client], late = append(dues[r.Client], r.T-r.Late), append(late, r.Late)
		}
	}
	if len(run.Gaps) > 0 || len(dues) != 3 {
		t.Fatalf("gaps %+v among %d clients", run.Gaps, len(dues))
	}
	for client, ticks := range dues {
		if missing := (slices.Max(ticks)-slices.Min(ticks))/period + 1 - float64(len(ticks)); missing > 0.5 || missing < -0.5 {
			t.Errorf("%s lacks the lines of %.0f ticks", client, missing)
		}
	}
	slices.Sort(late)
	t.Logf("%d requests; lateness: median %.3f ms, 99th percentile %.3f ms", len(late), late[len(late)/2], late[len(late)*99/100])
}
