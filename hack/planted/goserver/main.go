// Command goserver is the benchmark's app on Go's net/http. It answers after ?ms= milliseconds.
package main

import (
	"context"
	"flag"
	"log"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"
)

func main() {
	stop := flag.String("stop", "shutdown", "what to do at SIGTERM: shutdown, close or nothing")
	flag.Parse()
	server := &http.Server{Addr: ":8080", ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		ms, _ := strconv.Atoi(r.FormValue("ms")) // none means at once
		time.Sleep(time.Duration(ms) * time.Millisecond)
	})}
	signals := make(chan os.Signal, 1)
	if *stop != "nothing" {
		signal.Notify(signals, syscall.SIGTERM)
	}
	go func() { log.Print(server.ListenAndServe()) }()
	<-signals
	if *stop == "close" {
		log.Print(server.Close())
		return
	}
	log.Print(server.Shutdown(context.Background()))
}
