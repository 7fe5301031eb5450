package client

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	vegeta "github.com/tsenart/vegeta/v12/lib"

	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/mix"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// targetEnv turns the test binary into the benchmarks' target, so that its CPU time is counted apart.
const targetEnv = "LAB_BENCH_TARGET"

func TestMain(m *testing.M) {
	if os.Getenv(targetEnv) == "" {
		os.Exit(m.Run())
	}
	listener, err := net.FileListener(os.NewFile(3, "listener"))
	if err != nil {
		panic(err)
	}
	go func() { _ = http.Serve(listener, http.HandlerFunc(sayOK)) }()
	_, _ = io.Copy(io.Discard, os.Stdin) // ends with the parent
}

func startTarget(b *testing.B) string {
	listener := listen(b)
	file, err := listener.(*net.TCPListener).File()
	must(b, err)
	defer file.Close()
	child := exec.Command(os.Args[0])
	child.Env, child.ExtraFiles = append(os.Environ(), targetEnv+"=1"), []*os.File{file}
	lifeline, err := child.StdinPipe()
	must(b, err)
	must(b, child.Start())
	b.Cleanup(func() {
		_ = lifeline.Close()
		_ = child.Wait()
	})
	return listener.Addr().String()
}

// load is a stretch of traffic for either tool.
type load struct {
	address           string
	connections, rate int
	length            time.Duration
	mix               []mix.Request // for the lab alone
}

// delivery is how a load went.
type delivery struct {
	late []float64 // of each request, in milliseconds
	// prompt counts the requests that succeeded within promptWithin of their due time.
	prompt int
	cpu    time.Duration
}

const (
	promptWithin = 100 // milliseconds
	benchTimeout = time.Second
)

func (d *delivery) add(ok bool, late, duration float64) {
	d.late = append(d.late, late)
	if ok && late+duration < promptWithin {
		d.prompt++
	}
}

func (d *delivery) lateness(quantile float64) float64 {
	slices.Sort(d.late)
	return d.late[int(quantile*float64(len(d.late)-1))]
}

func (d *delivery) cpuEach() float64 { return float64(d.cpu.Microseconds()) / float64(len(d.late)) }

// tool adds a load's requests to a delivery. Each encodes its results, as it does in use.
type tool func(*testing.B, load, *delivery)

func withLab(b *testing.B, l load, d *delivery) {
	log := wire.NewLog("bench")
	c := newClient(func(line lines.Line) {
		log.Emit(line)
		if r, is := line.(*lines.Request); is { // under the ledger's lock
			d.add(r.Outcome == lines.OK, r.Late, r.Duration)
		}
	}, "client-abcde", "lab-worker")
	spec := trafficTo(l.address, cell.HTTP1, l.connections)
	spec.Clients.Rate, spec.Clients.Timeout = float64(l.rate), cell.Duration(benchTimeout)
	spec.Mix = l.mix
	must(b, c.start(spec))
	time.Sleep(l.length)
	c.traffic.stop()
	must(b, c.ledger.settle(context.Background(), wire.Cutoff{Before: clock.Now(), Patience: long}))
}

func withVegeta(b *testing.B, l load, d *delivery) {
	options := []func(*vegeta.Attacker){vegeta.Timeout(benchTimeout), vegeta.Proxy(nil), vegeta.KeepAlive(l.connections > 0)}
	if l.connections > 0 {
		options = append(options, vegeta.MaxConnections(l.connections))
	}
	targeter := vegeta.NewStaticTargeter(vegeta.Target{Method: http.MethodGet, URL: "http://" + l.address + "/"})
	encoder, period := vegeta.NewEncoder(io.Discard), time.Second/time.Duration(l.rate)
	began := time.Now()
	for r := range vegeta.NewAttacker(options...).Attack(targeter, vegeta.Rate{Freq: l.rate, Per: time.Second}, l.length, "") {
		must(b, encoder.Encode(r))
		due := began.Add(time.Duration(r.Seq+1) * period)
		d.add(r.Code == http.StatusOK, clock.Millis(max(0, r.Timestamp.Sub(due))), clock.Millis(r.Latency))
	}
}

func (send tool) measure(b *testing.B, l load, d *delivery) {
	runtime.GC()
	before := cpuTime(b)
	send(b, l, d)
	d.cpu += cpuTime(b) - before
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func eachStyle(b *testing.B, run func(*testing.B, load)) {
	b.Run("fresh", func(b *testing.B) { run(b, load{address: startTarget(b), length: time.Second}) })
	b.Run("kept", func(b *testing.B) { run(b, load{address: startTarget(b), length: time.Second, connections: 32}) })
}

// BenchmarkCost alternates the tools at 200 and at 2,000 requests a second.
func BenchmarkCost(b *testing.B) {
	for _, rate := range []struct {
		name      string
		perSecond int
	}{{"200", 200}, {"2000", 2000}} {
		b.Run(rate.name, func(b *testing.B) {
			eachStyle(b, func(b *testing.B, l load) {
				l.rate = rate.perSecond
				var ours, theirs delivery
				for b.Loop() {
					for range 3 {
						tool(withLab).measure(b, l, &ours)
						tool(withVegeta).measure(b, l, &theirs)
					}
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(ours.cpuEach()/theirs.cpuEach(), "cpu/vegeta")
				for name, d := range map[string]*delivery{"lab": &ours, "vegeta": &theirs} {
					b.ReportMetric(d.cpuEach(), name+"-cpu-µs/req")
					b.ReportMetric(d.lateness(0.5), name+"-late-p50-ms")
					b.ReportMetric(d.lateness(0.99), name+"-late-p99-ms")
				}
			})
		})
	}
}

// mixOf20 has ten plain reads, five whose answers are searched, and five writes with a new ID each. All carry a token.
func mixOf20() (requests []mix.Request) {
	for i := range 20 {
		r := get(fmt.Sprintf("/api/items/%d?page=1", i), 1)
		switch i % 4 {
		case 0:
			r = post("/api/orders", 1)
		case 1:
			r.Contains = mix.Fixed("ok")
		}
		r.Headers = []mix.Header{{Name: "Authorization", Value: mix.Fixed("Bearer 0123456789abcdef0123456789abcdef")}}
		requests = append(requests, r)
	}
	return requests
}

// BenchmarkMix alternates one bare GET, a mix of 20 requests and vegeta's one GET, at 2,000 requests a second.
func BenchmarkMix(b *testing.B) {
	eachStyle(b, func(b *testing.B, l load) {
		l.rate = 2000
		mixed := l
		mixed.mix = mixOf20()
		var one, twenty, theirs delivery
		for b.Loop() {
			for range 3 {
				tool(withLab).measure(b, l, &one)
				tool(withLab).measure(b, mixed, &twenty)
				tool(withVegeta).measure(b, l, &theirs)
			}
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(twenty.cpuEach(), "mix-cpu-µs/req")
		b.ReportMetric(twenty.cpuEach()/one.cpuEach(), "cpu/one")
		b.ReportMetric(twenty.cpuEach()/theirs.cpuEach(), "cpu/vegeta")
	})
}

// BenchmarkHighestRate finds the highest rate at which 99% of the requests that are due succeed promptly.
func BenchmarkHighestRate(b *testing.B) {
	eachStyle(b, func(b *testing.B, l load) {
		var ours, theirs float64
		for b.Loop() {
			ours, theirs = tool(withLab).highestRate(b, l), tool(withVegeta).highestRate(b, l)
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(ours, "lab-req/s")
		b.ReportMetric(theirs, "vegeta-req/s")
		b.ReportMetric(ours/theirs, "rate/vegeta")
	})
}

func (send tool) highestRate(b *testing.B, l load) float64 {
	holds := func(rate int) bool {
		var d delivery
		l.rate = rate
		send.measure(b, l, &d)
		return float64(d.prompt) >= 0.99*float64(rate)*l.length.Seconds()
	}
	held, failed := 0, 4000
	for holds(failed) {
		held, failed = failed, 2*failed
	}
	for range 3 {
		if middle := (held + failed) / 2; holds(middle) {
			held = middle
		} else {
			failed = middle
		}
	}
	return float64(held)
}
