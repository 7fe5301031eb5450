//go:build unix

// Command tier is one tier of a user's system, for the cluster tests. It calls the next tiers in turn, and logs each
// request's true fate, against which the lab's attribution is checked. It dies of SIGTERM at once, and never retries.
//
// With -collect it prints the others' logs instead, so that they outlive their pods.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptrace"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const logPort = "5140"

// fate is a line of the log.
type fate struct {
	// ID is the client's address and port, which the first tier passes on.
	ID   string
	Tier string
	// Broke is the callee that gave no answer, if any. Kept says that the call went over a kept connection.
	Broke, Error string
	Kept         bool
	// At is when the tier was done with the request, in milliseconds on the lab's clock.
	At float64
}

var (
	name    = flag.String("name", "", "this tier")
	listen  = flag.String("listen", ":8080", "its address")
	next    = flag.String("next", "", "its callees, as NAME=HOST:PORT with commas between")
	keep    = flag.Bool("keep", false, "keep the connections to them")
	timeout = flag.Duration("timeout", time.Second, "of a call")
	work    = flag.Duration("work", 10*time.Millisecond, "how long a request takes before the calls")
	collect = flag.Bool("collect", false, "print the tiers' logs")
)

func main() {
	if flag.Parse(); *collect {
		conn, err := net.ListenPacket("udp", ":"+logPort)
		if err == nil {
			_ = conn.(*net.UDPConn).SetReadBuffer(4 << 20)
			_, err = io.Copy(os.Stdout, conn.(*net.UDPConn))
		}
		log.Fatal(err)
	}
	// Ten of these must share two cores with a cluster.
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(800)
	client := &http.Client{Timeout: *timeout, Transport: &http.Transport{DisableKeepAlives: !*keep, DisableCompression: true, MaxIdleConnsPerHost: 256}}
	log.Fatal(http.ListenAndServe(*listen, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f := fate{ID: cmp.Or(r.Header.Get("X-Request-Id"), r.RemoteAddr), Tier: *name}
		time.Sleep(*work)
		ok := true
		for _, callee := range strings.FieldsFunc(*next, func(c rune) bool { return c == ',' }) {
			ok = ok && f.call(client, callee)
		}
		if f.write(); !ok {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})))
}

func (f *fate) call(client *http.Client, callee string) (ok bool) {
	tier, address, _ := strings.Cut(callee, "=")
	kept := false
	ctx := httptrace.WithClientTrace(context.Background(), &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) { kept = got.Reused }})
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+address, nil) // Go would send a GET again
	if err != nil {
		log.Fatal(err)
	}
	request.Header.Set("X-Request-Id", f.ID)
	response, err := client.Do(request)
	if err != nil {
		f.Broke, f.Error, f.Kept = tier, err.Error(), kept
		return false
	}
	_ = response.Body.Close()
	return response.StatusCode == http.StatusOK
}

// write sends a datagram, which is no hop.
func (f *fate) write() {
	collector := os.Getenv("FATES_SERVICE_HOST")
	if collector == "" {
		return
	}
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now)
	f.At = float64(now.Nano()) / 1e6
	if conn, err := net.Dial("udp", net.JoinHostPort(collector, logPort)); err == nil {
		_ = json.NewEncoder(conn).Encode(f)
		_ = conn.Close()
	}
}
