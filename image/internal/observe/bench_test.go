package observe

import (
	"net"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kubectl-lab/kubectl-lab/image/internal/container/containertest"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
)

// coreShare runs a benchmark's iterations, and reports this process's CPU use in per cent of a core.
func coreShare(b *testing.B, each func()) {
	used := func() time.Duration {
		var usage unix.Rusage
		_ = unix.Getrusage(unix.RUSAGE_SELF, &usage)
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	before := used()
	for b.Loop() {
		each()
	}
	b.ReportMetric(100*float64(used()-before)/float64(b.Elapsed()), "%core")
	b.ReportMetric(0, "ns/op")
}

func startWatchingAgent(b *testing.B) {
	a := startAgent(b)
	var set []wire.Container
	for _, name := range []string{"a", "b", "c"} {
		set = append(set, containertest.NewPod(b, containertest.Node(b), name).Run(b, containertest.Sleeper()))
	}
	order(b, a, wire.Observe, shop)
	order(b, a, wire.Track, set)
}

// BenchmarkIdleAgent observes a Service and three pods without traffic, for five
// seconds an iteration. The goal is under 1% of a core, here with the plugin's end included.
func BenchmarkIdleAgent(b *testing.B) {
	startWatchingAgent(b)
	coreShare(b, func() { time.Sleep(5 * time.Second) })
}

// BenchmarkBusyAgent makes 200 refused connections a second, with and without an agent. The difference is the agent's.
func BenchmarkBusyAgent(b *testing.B) {
	for _, name := range []string{"without", "with"} {
		b.Run(name, func(b *testing.B) {
			if name == "with" {
				startWatchingAgent(b)
			} else {
				startAgent(b) // writes the rules, and observes nothing
			}
			tick := time.Tick(time.Second / 200)
			coreShare(b, func() {
				for range 1000 {
					<-tick
					_, _ = net.Dial("tcp", "127.96.0.1:80")
				}
			})
		})
	}
}
