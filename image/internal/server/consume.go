package server

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
)

const (
	// burnSlice is how often the consumer looks at its portions.
	burnSlice = 50 * time.Millisecond
	// mostOwed bounds, in time at the asked rate, how much CPU is made up for later.
	mostOwed = time.Second
	// The bounds of one portion.
	longestPortion = 10 * time.Second
	largestPortion = 256 << 20
)

// consumer uses the CPU and the memory of the portions that it has been given, until each expires.
type consumer struct {
	mu       sync.Mutex
	portions []portion
}

type portion struct {
	wire.Portion
	memory  []byte
	expires time.Time
}

func (c *consumer) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST "+wire.PortionPath, c.take)
	mux.HandleFunc("GET /metrics", c.expose)
	return mux
}

func (c *consumer) take(w http.ResponseWriter, r *http.Request) {
	var p portion
	err := json.NewDecoder(io.LimitReader(r.Body, 1024)).Decode(&p.Portion)
	if err != nil || p.Millicores < 0 || p.Bytes < 0 || p.Bytes > largestPortion || p.For <= 0 || p.For.Std() > longestPortion {
		http.Error(w, "a portion is JSON with millicores, at most 256 MiB in bytes, metric, and at most 10s in for", http.StatusBadRequest)
		return
	}
	p.expires = time.Now().Add(p.For.Std())
	if p.Bytes > 0 {
		// Outside Go's heap, so that it is back with the kernel as soon as it expires.
		if p.memory, err = unix.Mmap(-1, 0, p.Bytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_POPULATE); err != nil {
			http.Error(w, err.Error(), http.StatusInsufficientStorage)
			return
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.portions = append(c.portions, p)
	w.WriteHeader(http.StatusNoContent)
}

// total lets go of the portions that have expired, and adds up the others.
func (c *consumer) total() (sum wire.Portion) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	c.portions = slices.DeleteFunc(c.portions, func(p portion) bool {
		if now.Before(p.expires) {
			sum.Millicores, sum.Bytes, sum.Metric = sum.Millicores+p.Millicores, sum.Bytes+p.Bytes, sum.Metric+p.Metric
			return false
		}
		if p.memory != nil {
			_ = unix.Munmap(p.memory) // it fails only for what was never mapped
		}
		return true
	})
	return sum
}

// expose writes Prometheus' text format.
func (c *consumer) expose(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	fmt.Fprintf(w, "# HELP %[1]s This replica's share of the load's metric.\n# TYPE %[1]s gauge\n%[1]s %g\n", "kubectl_lab_load", c.total().Metric)
}

// burn keeps the whole process at the CPU that its portions ask for, until ctx ends.
// What it spends on requests counts toward that.
func (c *consumer) burn(ctx context.Context) {
	var account budget
	for last, used := time.Now(), processCPU(); ctx.Err() == nil; {
		now, usedNow, cores := time.Now(), processCPU(), c.total().Millicores/1000
		goal := usedNow + account.owed(cores, now.Sub(last), usedNow-used)
		last, used = now, usedNow

		end := now.Add(burnSlice)
		var spinning sync.WaitGroup
		for range min(runtime.GOMAXPROCS(0)-1, int(cores)) {
			spinning.Go(func() { spin(goal, end) })
		}
		spin(goal, end)
		spinning.Wait()
		time.Sleep(time.Until(end))
	}
}

// budget is the CPU time that has been asked for and not yet used.
type budget time.Duration

// owed books a stretch of time in which the process used some CPU, and returns what is left to use.
func (b *budget) owed(cores float64, elapsed, used time.Duration) time.Duration {
	limit := time.Duration(cores * float64(mostOwed))
	*b = budget(max(-limit, min(limit, time.Duration(*b)+time.Duration(cores*float64(elapsed))-used)))
	return time.Duration(*b)
}

func spin(untilCPU time.Duration, end time.Time) {
	for processCPU() < untilCPU && time.Now().Before(end) { // asking the kernel is the work
	}
}

func processCPU() time.Duration {
	var used unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &used) // every Linux has this clock
	return time.Duration(used.Nano())
}

// consume takes portions on a listener until ctx ends.
func consume(ctx context.Context, listener net.Listener) {
	var c consumer
	go c.burn(ctx)
	_ = (&http.Server{Handler: c.handler(), ReadTimeout: longestPortion}).Serve(listener) // it ends with the listener
}
