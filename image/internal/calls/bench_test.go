package calls

import (
	"net"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

func cpuTime(clock int32) time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(clock, &now)
	return time.Duration(now.Nano())
}

// BenchmarkCall is the CPU time that the tap takes to turn a real call on a kept connection into an encoded line. An iteration
// is the calls between two readings when each of 500 requests a second passes ten workloads. The baseline is making the calls.
func BenchmarkCall(b *testing.B) {
	const perSecond = 500 * 9
	n, log, told := newNode(b), wire.NewLog("agent/worker"), 0
	n.api.serve(apiPod)
	r, err := openRing(0, nodeBlocks)
	must(b, err)
	defer r.close()
	emit := func(line lines.Line) {
		if call, is := line.(*lines.Call); is && call.Outcome == lines.OK {
			told += 1 + call.More
		}
		log.Emit(line)
	}
	tap := &Tap{emit: emit, ring: r, tracker: newTracker(originOnNode, "", emit), isPodLink: podLinks()}
	conns := make([]net.Conn, perSecond*readEvery/time.Second)
	for i := range conns {
		conns[i] = n.front.connect(apiService)
	}
	runtime.LockOSThread()
	var reading time.Duration
	began, answer := cpuTime(unix.CLOCK_PROCESS_CPUTIME_ID), make([]byte, 1)
	for b.Loop() {
		for _, conn := range conns {
			_, _ = conn.Write([]byte("a"))
			_, _ = conn.Read(answer)
		}
		time.Sleep(readEvery)
		before := cpuTime(unix.CLOCK_THREAD_CPUTIME_ID)
		tap.read(tap.tracker.sweep)
		reading += cpuTime(unix.CLOCK_THREAD_CPUTIME_ID) - before
	}
	calling, calls := cpuTime(unix.CLOCK_PROCESS_CPUTIME_ID)-began-reading, b.N*len(conns)
	if Flush(tap); told != calls {
		b.Fatalf("%d of %d calls have a line", told, calls)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(reading)/float64(calls), "cpu-ns/call")
	b.ReportMetric(100*reading.Seconds()/float64(calls)*perSecond, "%core")
	b.ReportMetric(float64(reading)/float64(calling), "of-calling")
}
